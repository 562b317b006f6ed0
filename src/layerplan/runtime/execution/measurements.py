"""What a run measured. Times are in the workload's unit, except those that say seconds."""

from typing import Literal, NamedTuple, get_args

from pydantic import Field

from layerplan.core.fields import Version
from layerplan.core.result import Record
from layerplan.runtime.execution.loaded_tasks import LoadedChain, LoadedTask
from layerplan.runtime.execution.run_statistics import JobEvent, Miss, RunStatistics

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


def summarise(
    statistics: RunStatistics,
    tasks: list[LoadedTask],
    chains: list[str],
    ladder: dict[int, list[LoadedTask]],
    **facts: object,
) -> Measurements:
    """Turn a run's statistics into `Measurements`.

    `tasks` has each task once, and `chains` each chain's name, in the workload's order. `ladder` has the tasks of
    the levels that are to be listed apart. `facts` are the fields that describe the run as a whole.
    """
    per_second = tasks[0].per_second

    def time(seconds: float | None) -> float | None:
        return None if seconds is None else float(f"{seconds * per_second:.6g}")

    def of_task(task: LoadedTask) -> dict[str, object]:
        histogram = statistics.responses[task.name]
        name = task.name
        counts = {key: statistics.events[name, key] for key in get_args(JobEvent) if key != "late"}
        lost = counts["dropped"] + counts["failed"]
        return counts | {
            "name": name,
            "jobs": histogram.count + counts["ended_early"] + lost,
            "misses": statistics.events[name, "late"] + lost,
            "median": time(histogram.quantile(0.5)),
            "p99": time(histogram.quantile(0.99)),
            "worst": time(histogram.quantile(1)),
            "planned": time(task.planned_response),
            "deadline": time(task.deadline),
            "overruns": sum(count for step, count in statistics.overruns.items() if step.task.name == name),
        }

    def of_level(level: int, task: LoadedTask) -> LevelMeasurements:
        histogram = statistics.responses_by_level[task]
        return LevelMeasurements(
            level=level,
            task=task.name,
            variant=task.variant,
            finished=histogram.count,
            median=time(histogram.quantile(0.5)),
            p99=time(histogram.quantile(0.99)),
            worst=time(histogram.quantile(1)),
            planned=time(task.planned_response),
            over_plan=statistics.over_plan_by_level[task],
        )

    def of_chain(chain: LoadedChain) -> ChainMeasurements:
        histogram = statistics.ages[chain.name]
        return ChainMeasurements(
            name=chain.name,
            outputs=histogram.count,
            median=time(histogram.quantile(0.5)),
            p99=time(histogram.quantile(0.99)),
            worst=time(histogram.quantile(1)),
            planned=time(chain.planned_age),
            max_age=time(chain.max_age),
            over_plan=statistics.ages_over_plan[chain.name],
            misses=statistics.ages_over_limit[chain.name],
        )

    loaded_chains = {chain.name: chain for task in tasks for chain in task.chains}
    with statistics.lock:
        order = {task.name: index for index, task in enumerate(tasks)}
        blocks = [
            {"task": step.task.name, "variant": step.task.variant, "layers": step.layers, "device": step.device.name}
            | {"batch": statistics.batched[step], "runs": histogram.count, "overruns": statistics.overruns[step]}
            | {"planned": time(step.planned), "median": time(histogram.quantile(0.5)), "worst": time(histogram.worst)}
            for step, histogram in sorted(statistics.times.items(), key=lambda item: order[item[0].task.name])
        ]
        errors = [
            Failure(task=key[0], where=key[1], count=statistics.errors[key], message=message, traceback=trace)
            for key, (message, trace) in statistics.first_errors.items()
        ]
        recent = [
            BlockRun(
                task=ran.step.task.name,
                job=ran.job,
                layers=ran.step.layers,
                device=ran.step.device.name,
                start=ran.start * per_second,
                end=ran.end * per_second,
                planned_start=None if ran.planned_start is None else ran.planned_start * per_second,
                planned_time=ran.step.planned * per_second,
            )
            for ran in statistics.recent
        ]
        history: dict[str, list[tuple[float, float | None]]] = {name: [] for name in order}
        for (name, index), worst in sorted(statistics.worst_by_window.items()):
            history[name].append((index * statistics.window_seconds, time(worst)))
        found = {"tasks": list(map(of_task, tasks)), "blocks": blocks, "errors": errors}
        found["chains"] = [of_chain(loaded_chains[name]) for name in chains]
        found["levels"] = [
            of_level(level, task)
            for level, loaded in ladder.items()
            for task in loaded
            if task in statistics.responses_by_level
        ]
        found["misses"] = [
            Misses(name, how, index * statistics.window_seconds, jobs)
            for (name, how, index), jobs in sorted(statistics.misses_by_window.items())
        ]
    return Measurements.model_validate(facts | found | {"recent": recent, "history": history})
