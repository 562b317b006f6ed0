"""The settings and the results of a simulation of urgent arrivals. Times are in milliseconds.

Urgent tasks arrive at an accelerator on which background tasks already run. A policy is a way to make room for them,
and a load is their arrival rate times their run time.
"""

from typing import Annotated, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core.fields import Data, Version
from layerplan.core.result import Record

Policy = Literal["preempt", "wait", "pause"]
Positive = Annotated[float, Field(ge=1e-6, le=1e9, allow_inf_nan=False)]


class Scenario(Data):
    """The settings of a simulation in which urgent tasks arrive at random."""

    loads: list[Positive] = Field(default=[0.05, 0.1, 0.2, 0.4, 0.8], min_length=1)
    """The loads to simulate. A load is also the mean number of urgent tasks that would be running at once."""
    arrivals: Annotated[int, Field(gt=0, le=100_000)] = 1_000
    """How many urgent tasks arrive at each load."""
    run_time: Positive = 10.0
    """How long each urgent task runs once it is placed."""
    deadline: Positive | None = None
    """The time allowed from an urgent task's arrival to the end of its run. None means 1.5 run times."""
    solve_time: Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)] | None = None
    """The time charged for each attempt to place a task, so that a simulation repeats exactly.

    With None, the measured time is charged.
    """
    policies: list[Policy] = Field(default=["preempt", "wait", "pause"], min_length=1)
    """The policies to compare: take single elements, wait for free ones, or pause whole tasks."""
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def due(self) -> float:
        """The deadline in force, measured from a task's arrival."""
        return self.deadline or 1.5 * self.run_time

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.due < self.run_time:
            raise ValueError(f"the deadline {self.due:g} ms is below the run time {self.run_time:g} ms; lengthen it")
        return self


class Trial(Record):
    """What one policy achieved at one load."""

    policy: Policy
    load: float
    met: float
    """The fraction of urgent tasks that ended by their deadline."""
    frame_loss: float
    """The fraction of their frames that background tasks lost, on average."""
    median_response: float | None
    """The median time from arrival to end, among the tasks that ran. It is None if none did."""
    p99_response: float | None
    """The 99th percentile of the time from arrival to end, among the tasks that ran."""
    median_solve: float | None
    """The median time charged for one attempt to place a task."""


class Simulation(Record):
    """The result of a simulation of arrivals: a trial for each load and policy."""

    version: Version = 1
    kind: Literal["arrivals"] = "arrivals"
    problem_hash: str
    scenario: Scenario
    trials: list[Trial]

    def to_json(self) -> str:
        """Return the text of its result file."""
        return self.model_dump_json(ensure_ascii=True)
