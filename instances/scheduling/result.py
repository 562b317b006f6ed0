"""A schedule as results hold it, with times in the workload's unit.

In a *strictly periodic* schedule every job of a task repeats the first one's devices and offsets. In a *per-job* one
each job of the hyperperiod has its own. The *margin* is the factor by which all times may grow while the starts stay
fixed. A *chain* is a path of tasks from a sensor to an output.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import Field

from layerplan.core.errors import quoted
from layerplan.core.fields import Name
from layerplan.core.result import Record, Result, Sense
from layerplan.core.solver import Goal

Objective = Literal["response", "makespan", "margin", "power"]
LimitKind = Literal["device", "task", "chain", "capacity"]
"""What can hold a margin down. A capacity can do so only below 1, since it applies at the stated times."""
LARGEST_MARGIN = 1e6
"""The margin that is reported for a workload that takes no time, and so has an infinite one."""
Omitted: Any = Field(exclude_if=lambda value: value is None)
"""The annotation of a key that is left out of a file when its value is None."""
OmittedIfEmpty: Any = Field(exclude_if=lambda value: not value)
"""The same for a list or a mapping without entries."""

# `X | MaybeNone` is `X | None` at run time. A type checker knows the attributes of X, but demands no test for None,
# so that `result.tasks[0].layers[0].device` passes. Python's own type stubs do the same.
if TYPE_CHECKING:
    MaybeNone: TypeAlias = Any
else:
    MaybeNone = None


class ScheduleGoal(Goal):
    """What a schedule should optimise, and whether it must be strictly periodic."""

    objective: Objective = "response"
    per_job: bool = False
    """Whether to give each job in the hyperperiod its own devices and starts."""

    @property
    def sense(self) -> Sense:
        """Whether the objective is minimised or maximised. Only the margin is maximised."""
        return "max" if self.objective == "margin" else "min"


class MarginLimit(NamedTuple):
    """What holds a margin down."""

    kind: LimitKind
    name: str

    def sentence(self) -> str:
        """Say so for a user."""
        what = {"task": "deadline of the task", "capacity": "capacity of"}.get(self.kind, self.kind)
        return f"The margin is limited by the {what} {quoted(self.name)}."


class Slot(Record):
    """Where and when a layer runs."""

    name: Name
    device: Name
    start: float


class JobSchedule(Record):
    """The slots of one job's layers, in a per-job schedule."""

    layers: list[Slot]


class TaskSchedule(Record):
    """One task's part of a schedule: `layers` if the schedule is strictly periodic, and otherwise `jobs`."""

    name: Name
    response: float | None = None
    """The response time, as the mean over the task's jobs."""
    release: Annotated[float | None, Omitted] = None
    """The first job's release time, if the solver chose it."""
    period: Annotated[float | None, Omitted] = None
    """For a sporadic task, the period of the slot that is reserved for it."""
    layers: Annotated[list[Slot] | MaybeNone, Omitted] = None
    """The slots of the first job, which every job repeats. It is None in a per-job schedule."""
    jobs: Annotated[list[JobSchedule] | None, Omitted] = None
    """Each job in the hyperperiod, in a per-job schedule only."""


def slots_by_job(entry: TaskSchedule) -> list[list[Slot]]:
    """The slots of each job that a task's entry lists. A strictly periodic schedule lists one."""
    return [job.layers for job in entry.jobs] if entry.jobs else [entry.layers or []]


class ChainLatency(Record):
    """How long data takes along one chain, at worst."""

    name: Name
    age: float
    """The longest time from the release of the first task's job to the end of a last job that uses its data."""
    reaction: float
    """The longest time from such a release to the end of the last task's next job, which can show something new."""


class FirstFailure(Record):
    """The task whose deadline, or the chain whose limit, is missed first when all times grow."""

    kind: Literal["task", "chain"]
    name: Name


class Edit(Record):
    """A new value for one key of one task, as a workload file would hold it."""

    task: Name
    key: Literal["deadline", "period", "rate"]
    value: int | float | str


class ChainEdit(Record):
    """A new value for one limit of one chain."""

    chain: Name
    key: Literal["max_age", "max_reaction"]
    value: int | float


class Fix(Record):
    """A change that makes a workload fit, with the schedule that shows it."""

    change: Literal["deadline", "period", "speed_up", "per_job", "chain", "capacity"]
    text: str
    edits: list[Edit] = Field(default_factory=list)
    speed_up: float = Field(default=1.0, gt=0)
    """Every time, transfer and overhead is divided by this."""
    per_job: bool = False
    chain_edits: Annotated[list[ChainEdit], OmittedIfEmpty] = Field(default_factory=list)
    capacity: Annotated[dict[Name, float], OmittedIfEmpty] = Field(default_factory=dict)
    """The new capacity of each resource that gets one."""
    tasks: list[TaskSchedule] = Field(default_factory=list)


class Conflict(Record):
    """Tasks that have no schedule even without the others."""

    tasks: list[Name]
    proven: bool
    """Whether that is proven. If not, no schedule was found, and `tasks` names all tasks, as no cause is known."""
    chains: Annotated[list[Name], OmittedIfEmpty] = Field(default_factory=list)
    """The chains whose limits take part: without them, these tasks have a schedule."""
    capacities: Annotated[list[Name], OmittedIfEmpty] = Field(default_factory=list)
    """The resources whose capacities take part, likewise."""


class ScheduleResult(Result):
    """The result of solving a `Workload`: a schedule, or else the tasks in conflict and possible fixes."""

    solution_key = "tasks"
    also_checked = ("objective_name",)

    kind: Literal["workload"] = "workload"
    objective_name: Objective = "response"
    sense: Sense = "min"
    limit: Annotated[Name | None, Omitted] = None
    """For the `margin` objective: the device, task or chain that keeps this schedule's margin from being wider."""
    limit_kind: Annotated[LimitKind | None, Omitted] = None
    """What `limit` is the name of."""
    tasks: list[TaskSchedule] | MaybeNone = None
    """The schedule of each task. It is None if the status is `infeasible` or `unknown`."""
    chains: Annotated[list[ChainLatency], OmittedIfEmpty] = Field(default_factory=list)
    """The age and the reaction of each chain. For the `margin` objective, they are those at the reserved times."""
    power: Annotated[float | None, Omitted] = None
    """The board's mean power in watts, if the workload states any."""
    moved: Annotated[list[Name] | None, Omitted] = None
    """After re-planning, the tasks whose devices or starts have changed. Added and removed tasks are not among them."""
    moved_from: Annotated[list[TaskSchedule], OmittedIfEmpty] = Field(default_factory=list)
    """The former schedule of each of those tasks."""
    tolerance: float | None = None
    """The largest factor on all times at which the schedule's order still meets every deadline and chain limit.

    It is None if it is unbounded, or if the hyperperiod is too long to unroll.
    """
    fails_first: Annotated[FirstFailure | None, Omitted] = None
    """What is late first above the `tolerance`."""
    conflict: Annotated[Conflict | None, Omitted] = None
    fixes: Annotated[list[Fix] | None, Omitted] = None

    @property
    def per_job(self) -> bool:
        """Whether the schedule gives each job its own devices and starts."""
        return any(entry.jobs for entry in self.tasks or ())
