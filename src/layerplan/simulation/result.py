"""The settings and the results of a workload's simulation. Times are in the workload's unit, except the duration."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from layerplan.core import limits
from layerplan.core.fields import ChangeValue, Data, Version
from layerplan.core.result import Record
from layerplan.instances.scheduling.result import FirstFailure, Omitted, OmittedIfEmpty

PolicyName = Literal["plan", "edf", "priority", "fifo", "fastest"]
MOST_NOISE = 2.0
"""The largest log-deviation. At 2, one run in a hundred already takes a hundred times its stated time."""


class Settings(Data):
    """The options of a workload's simulation."""

    noise: Annotated[float, Field(ge=0, le=MOST_NOISE, allow_inf_nan=False)] = 0.0
    """Each run of a layer takes its time multiplied by a log-normal factor with median 1 and this log-deviation."""
    seed: Annotated[int, Field(ge=0)] = 0
    duration: Annotated[float, Field(gt=0, le=limits.LONGEST_SECONDS, allow_inf_nan=False)] | None = None
    """The seconds to simulate, which are rounded up to whole hyperperiods."""
    policies: list[PolicyName] = Field(default=list(get_args(PolicyName)), min_length=1)


class Spread(Record):
    """The responses of a task, or the ages of a chain. The times are None if there was nothing to measure."""

    name: str
    median: float | None
    p99: float | None
    """The 99th percentile."""
    worst: float | None


class SimulatedTask(Spread):
    """One task's responses under one policy, over its jobs that ended."""

    deadline: float
    jobs: int
    misses: int
    """The jobs that were late or dropped."""
    dropped: int
    devices: list[str]
    """The devices that run its layers, in the order of their first use."""
    release: Annotated[float | None, Omitted] = None
    """The first release that was chosen for a task with `release: auto`."""


class SimulatedChain(Spread):
    """One chain's ages under one policy, over the outputs of its last task."""

    worst_reaction: float | None
    max_age: float | None
    max_reaction: float | None
    misses: int
    """The outputs that were past `max_age` or `max_reaction`."""


class SimulatedPolicy(Record):
    """What one policy achieved."""

    name: PolicyName
    tolerance: float | None
    """The largest factor on all times at which it misses nothing, without noise. None if nothing takes time."""
    fails_first: Annotated[FirstFailure | None, Omitted] = None
    """What is late just above the tolerance."""
    misses: int
    """The jobs that were late, were dropped, or gave an output past a chain's limit."""
    jobs: int
    runs: int
    """How many runs of layers were simulated."""
    tasks: list[SimulatedTask]
    chains: list[SimulatedChain]
    power: Annotated[float | None, Omitted] = None
    """The board's mean watts at the stated times, if the workload states any."""
    exceeds: Annotated[list[str], OmittedIfEmpty] = Field(default_factory=list)
    """The caps on power and segments that its choice of devices breaks, in words."""


class WorkloadSimulation(Record):
    """The result of simulating a workload: what each policy achieved. It is evidence, and proves nothing."""

    version: Version = 1
    kind: Literal["simulation"] = "simulation"
    problem_hash: str
    set: Annotated[dict[str, ChangeValue], OmittedIfEmpty] = Field(default_factory=dict)
    """The changes that were made to the workload, by NAME.KEY."""
    unit: str
    duration: float
    """The simulated seconds."""
    noise: float
    seed: int
    objective_name: str | None
    """The objective for which the schedule was solved, or None if there is no schedule."""
    policies: list[SimulatedPolicy]
    notes: list[str]

    def to_json(self) -> str:
        """Return the text of its file."""
        return self.model_dump_json(ensure_ascii=True)
