"""What a run measured. Times are in the workload's unit, except those that say seconds."""

from typing import Literal, NamedTuple

from pydantic import Field

from layerplan.core.fields import Version
from layerplan.core.result import Record
from layerplan.runtime.execution.duties import Duty
from layerplan.runtime.execution.tally import Tally

PolicyName = Literal["plan", "priority", "threads"]


class TaskMeasurements(Record):
    name: str
    jobs: int
    """Those that finished, were dropped or failed."""
    misses: int
    """Those that finished late, were dropped or failed."""
    median: float | None
    p99: float | None
    worst: float | None
    """Like the two above, of the responses of the jobs that finished."""
    planned: float | None
    deadline: float
    over_plan: int = 0
    """Jobs that finished, but later than the `planned` response."""
    dropped: int
    failed: int
    overruns: int
    """Runs of its blocks that took longer than the workload states."""
    skipped: int
    """Frames that were not released while the governor changed levels."""
    undelivered: int
    """Outputs that a slow callback lost."""


class BlockMeasurements(Record):
    """Of layers that ran as one."""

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
    task: str | None
    where: str
    """`inputs`, `outputs`, or the layers that raised."""
    count: int
    message: str
    traceback: str
    """Like the message, of the first."""


class Switch(Record):
    seconds: float
    level: int
    reason: str


class Bar(NamedTuple):
    task: str
    job: int
    layers: str
    device: str
    start: float
    end: float
    planned_start: float | None
    planned_time: float


class Measurements(Record):
    version: Version = 1
    kind: Literal["run"] = "run"
    policy: PolicyName
    unit: str
    seconds: float
    interrupted: bool = False
    tasks: list[TaskMeasurements]
    blocks: list[BlockMeasurements]
    errors: list[Failure]
    switches: list[Switch] = Field(default_factory=list)
    """The governor's changes of level, from level 0."""
    notes: list[str] = Field(default_factory=list)
    recent: list[Bar] = Field(default_factory=list, exclude=True, repr=False)
    """The last runs of blocks."""
    history: dict[str, list[tuple[float, float]]] = Field(default_factory=dict, exclude=True, repr=False)
    """By task: seconds into the run, and the worst response about then."""

    def to_json(self) -> str:
        return self.model_dump_json(ensure_ascii=True)


def summarise(tally: Tally, duties: list[Duty], **facts: object) -> Measurements:
    """`duties` has each task once, in the workload's order."""
    per_second = duties[0].per_second

    def time(seconds: float | None) -> float | None:
        return None if seconds is None else float(f"{seconds * per_second:.6g}")

    def task(duty: Duty) -> dict[str, object]:
        spread, name = tally.responses[duty.name], duty.name
        counts = {key: tally.mishaps[name, key] for key in ("over_plan", "dropped", "failed", "skipped", "undelivered")}
        lost = counts["dropped"] + counts["failed"]
        return counts | {
            "name": name,
            "jobs": spread.count + lost,
            "misses": tally.mishaps[name, "late"] + lost,
            "median": time(spread.quantile(0.5)),
            "p99": time(spread.quantile(0.99)),
            "worst": time(spread.quantile(1)),
            "planned": time(duty.planned_response),
            "deadline": time(duty.deadline),
            "overruns": sum(count for step, count in tally.overruns.items() if step.duty.name == name),
        }

    with tally.lock:
        order = {duty.name: index for index, duty in enumerate(duties)}
        blocks = [
            {"task": step.duty.name, "variant": step.duty.variant, "layers": step.layers, "device": step.device.name}
            | {"batch": tally.batched[step], "runs": spread.count, "overruns": tally.overruns[step]}
            | {"planned": time(step.planned), "median": time(spread.quantile(0.5)), "worst": time(spread.worst)}
            for step, spread in sorted(tally.times.items(), key=lambda item: order[item[0].duty.name])
        ]
        errors = [
            Failure(task=key[0], where=key[1], count=tally.errors[key], message=message, traceback=trace)
            for key, (message, trace) in tally.first_errors.items()
        ]
        recent = [
            Bar(step.duty.name, job, step.layers, step.device.name, start * per_second, end * per_second, *planned)
            for step, job, start, end, at in tally.recent
            for planned in [(None if at is None else at * per_second, step.planned * per_second)]
        ]
        history: dict[str, list[tuple[float, float | None]]] = {name: [] for name in order}
        for (name, index), worst in sorted(tally.worst_by_stretch.items()):
            history[name].append((index * tally.stretch, time(worst)))
        found = {"tasks": list(map(task, duties)), "blocks": blocks, "errors": errors}
    return Measurements.model_validate(facts | found | {"recent": recent, "history": history})
