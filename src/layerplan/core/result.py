"""The result that a solver returns and the verdict that a checker returns, for every kind of problem."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from layerplan.core.fields import ChangeValue, Version

Status = Literal["optimal", "feasible", "infeasible", "unknown"]
Sense = Literal["min", "max"]
OPTIMALITY_GAP = 1e-4
"""The relative optimality gap within which an answer is reported as `optimal`."""
ROUNDING = 1e-9
"""The relative gap below which a difference is put down to floating-point rounding."""
CLAIM_TOLERANCE = 1e-3
"""How far a stated figure may be from the real one, since other tools round what they print."""
FALSE_CLAIM = "claim: "
"""The prefix of a violation that is about a figure in the result, and not about its solution."""


class Record(BaseModel):
    """The immutable base class of a result and its parts. It ignores unknown keys, which other tools may write."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Result(Record):
    """An answer and how it was reached. Each kind of problem adds its own solution key."""

    solution_key: ClassVar[str]
    """The name of the field that holds the solution, such as `tasks`."""
    also_checked: ClassVar[tuple[str, ...]] = ()
    """Further keys that the checker reads, and that are therefore kept from another tool's result."""

    version: Version = 1
    kind: str
    problem_hash: str | None = None
    set: dict[str, ChangeValue] = Field(default_factory=dict, exclude_if=lambda changes: not changes)
    """The value of each `NAME.KEY` that `--set` changed before the solve. Only workloads and plans have any."""
    objective_name: str
    sense: Sense
    status: Status = "feasible"
    objective: float | None = None
    bound: float | None = None
    reason: str | None = None
    notes: list[str] = Field(default_factory=list)
    solver: str | None = None
    found_by: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    seconds: float | None = None
    # Each improvement of the objective and of the bound, as (seconds since the start, new value).
    trace: list[tuple[float, float]] = Field(default_factory=list)
    bound_trace: list[tuple[float, float]] = Field(default_factory=list)

    @property
    def solution(self) -> Any:
        """The value of the kind's own solution key, or None when there is no answer."""
        return getattr(self, self.solution_key)

    @property
    def gap(self) -> float | None:
        """The relative optimality gap, |objective - bound| / |objective|, or None if either is missing."""
        if self.objective is None or self.bound is None:
            return None
        return abs(self.objective - self.bound) / abs(self.objective) if self.objective else 0.0

    def to_json(self) -> str:
        """Return the result as the text of a file that `load_result` reads back."""
        return self.model_dump_json(ensure_ascii=True)


@dataclass(frozen=True)
class Verdict:
    """A checker's findings: each broken rule in the user's own names, and the objective that it recomputed."""

    objective: float | None
    violations: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    """What else the checker worked out, such as a schedule's `chains` and `power`, under the result's own keys."""

    @property
    def valid(self) -> bool:
        """Whether the answer breaks no rule and states no false figure."""
        return not self.violations
