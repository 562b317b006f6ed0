"""What a run measured. Times are in the workload's unit, except those that say seconds.

A response is the time from a job's release to its end. A block is a part of a model that runs as one layer. A ladder is
a list of levels, each with one variant for each task. A chain is a path of tasks from a sensor to an output, and an
output's age is how old the sensor's data is by then.
"""

from typing import Literal, NamedTuple

from pydantic import Field

from layerplan.core.fields import Version
from layerplan.core.result import Record
from layerplan.runtime.execution.run_statistics import Miss

PolicyName = Literal["plan", "priority", "threads"]


class TaskMeasurements(Record):
    """What was measured of one task's jobs. Times are in the workload's unit."""

    name: str
    jobs: int
    """The number of jobs that finished, ended early, were dropped or failed."""
    misses: int
    """The number of jobs that finished late, were dropped or failed."""
    median: float | None
    p99: float | None
    worst: float | None
    """The longest response. Like `median` and `p99`, it covers only the jobs that finished."""
    planned: float | None
    """The worst response in the schedule, or None if the run had no schedule."""
    deadline: float
    over_plan: int = 0
    """Jobs that finished, but later than the `planned` response."""
    dropped: int
    failed: int
    overruns: int
    """Runs of its blocks that took longer than the workload states."""
    skipped: int
    """Releases without a job: during a change of level, or because the clock's frame did not come."""
    undelivered: int
    """Outputs that a slow callback lost."""
    ended_early: int = 0
    """Jobs that a function ended with `SKIP`. They are no misses, and have no response time."""
    doubled: int = 0
    """Frames that were turned away, since they came within half a period of the one before."""


class LevelMeasurements(Record):
    """What was measured of one task's jobs at one level of a ladder. Times are in the workload's unit."""

    level: int
    task: str
    variant: str | None
    finished: int
    """The number of jobs that finished at this level."""
    median: float | None
    p99: float | None
    worst: float | None
    planned: float | None
    """The worst response in this level's schedule."""
    over_plan: int
    """Jobs that finished, but later than that."""


class ChainMeasurements(Record):
    """The measured ages of one chain's outputs. Times are in the workload's unit."""

    name: str
    outputs: int
    """The number of finished jobs of the chain's last task that data from its first task had reached."""
    median: float | None
    p99: float | None
    worst: float | None
    planned: float | None
    """The chain's age in the schedule, or None if the run had no schedule."""
    max_age: float | None
    over_plan: int
    """Outputs whose age was above the `planned` one."""
    misses: int
    """Outputs whose age was above `max_age`."""


class BlockMeasurements(Record):
    """The measured times of consecutive layers that ran as one."""

    task: str
    variant: str | None
    layers: str
    device: str
    batch: int
    runs: int
    overruns: int
    planned: float
    median: float | None
    worst: float


class Failure(Record):
    """An exception that a callback, a function or a block raised, or a function's hang, and how often it happened."""

    task: str | None
    where: str
    """The place that raised: `inputs`, `outputs`, a function such as `app.py:resize`, or the layers."""
    count: int
    message: str
    traceback: str
    """The traceback of the first such exception, which `message` describes too."""


class Switch(Record):
    """A change to another level of the ladder, at `seconds` into the run."""

    seconds: float
    previous_level: int = 0
    level: int
    reason: str


class Misses(NamedTuple):
    """Jobs of one task that missed in the same way, and were released at about the same time."""

    task: str
    how: Miss
    seconds: float
    jobs: int


class BlockRun(NamedTuple):
    """One run of a block for one job, beside its plan. Times are in the workload's unit."""

    task: str
    job: int
    layers: str
    device: str
    start: float
    end: float
    planned_start: float | None
    planned_time: float


class Measurements(Record):
    """The response times, block times and errors of a run."""

    version: Version = 1
    kind: Literal["run"] = "run"
    policy: PolicyName
    unit: str
    seconds: float
    interrupted: bool = False
    tasks: list[TaskMeasurements]
    chains: list[ChainMeasurements] = Field(default_factory=list)
    blocks: list[BlockMeasurements]
    errors: list[Failure]
    switches: list[Switch] = Field(default_factory=list)
    """The governor's changes of level, from level 0."""
    levels: list[LevelMeasurements] = Field(default_factory=list)
    """Each task at each level at which it finished a job, if the run changed level."""
    notes: list[str] = Field(default_factory=list)
    recent: list[BlockRun] = Field(default_factory=list, exclude=True, repr=False)
    """The last runs of blocks."""
    history: dict[str, list[tuple[float, float]]] = Field(default_factory=dict, exclude=True, repr=False)
    """For each task, pairs of the seconds into the run and the worst response around then."""
    misses: list[Misses] = Field(default_factory=list, exclude=True, repr=False)
    """When jobs were late, were dropped or failed."""

    def to_json(self) -> str:
        """Return the measurements as JSON, without `recent`, `history` and `misses`."""
        return self.model_dump_json(ensure_ascii=True)
