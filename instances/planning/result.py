"""What a plan's solve is asked for, and its result: a choice of one variant for each task, with its schedule.

A *ladder* lists such choices, its *levels*, from the lightest to the best. The *governor* switches between them while
the board runs.
"""

from typing import Annotated, Literal

from pydantic import Field

from layerplan.core.fields import Name
from layerplan.core.result import Record, Result, Sense
from layerplan.instances.scheduling.result import (
    ChainLatency,
    Conflict,
    FirstFailure,
    Fix,
    MaybeNone,
    Omitted,
    OmittedIfEmpty,
    ScheduleGoal,
    TaskSchedule,
)


class PlanGoal(ScheduleGoal):
    """What is asked of a plan: the best score, and perhaps a ladder. Its other fields apply to its schedules."""

    objective: Literal["score"] = "score"  # type: ignore[assignment]
    ladder: bool = False
    """Whether to add a ladder: lighter choices, each with its own schedule, for the governor to switch between."""
    levels: int = Field(default=8, ge=2, le=100)
    """The most levels that the ladder may have."""

    @property
    def sense(self) -> Sense:
        """The direction of the objective: the score is maximised."""
        return "max"

    def for_schedules(self) -> ScheduleGoal:
        """Return the goal with which each choice of variants is scheduled."""
        return ScheduleGoal(**self.model_dump(include=ScheduleGoal.model_fields.keys() - {"objective"}))


class Level(Record):
    """One level of a ladder: a choice of variants, its schedule, its score and what it uses."""

    choice: dict[Name, Name]
    tasks: list[TaskSchedule]
    score: float
    footprint: tuple[float, float, float]
    """The level's shares of compute (the busiest device's load), memory and power."""


class Undecided(Record):
    """A better choice, for which no schedule was found and none was ruled out."""

    choice: dict[Name, Name]
    score: float


class PlanResult(Result):
    """The result of solving a `Plan`: a variant for each task, and a schedule for them."""

    solution_key = "tasks"
    also_checked = ("choice", "levels")

    kind: Literal["plan"] = "plan"
    objective_name: Literal["score"] = "score"
    sense: Literal["max"] = "max"
    choice: dict[Name, Name] | None = None
    """The name of the variant that was chosen for each task."""
    tasks: list[TaskSchedule] | MaybeNone = None
    """The schedule of each task. It is None if the status is `infeasible` or `unknown`."""
    chains: Annotated[list[ChainLatency], OmittedIfEmpty] = Field(default_factory=list)
    """The age and the reaction of each chain."""
    power: Annotated[float | None, Omitted] = None
    """The board's mean power in watts, if the plan states any."""
    tolerance: float | None = None
    """The schedule's tolerance, as in a `ScheduleResult`."""
    fails_first: Annotated[FirstFailure | None, Omitted] = None
    undecided: list[Undecided] = Field(default_factory=list)
    levels: list[Level] | None = None
    conflict: Annotated[Conflict | None, Omitted] = None
    fixes: Annotated[list[Fix] | None, Omitted] = None
    """Changes that give the lightest variants a schedule, where there is no answer."""
    lightest: Annotated[dict[Name, Name] | None, Omitted] = None
    """Those lightest variants, by task."""
