"""Smaller solves that a strategy runs within its own budget."""

import math

from layerplan.instances.budget import Budget
from layerplan.instances.result import Sense


class _UntilAnswered(Budget):
    @property
    def spent(self) -> bool:
        return super().spent or self.objective is not None


def errand(
    budget: Budget, seconds: float, iterations: int | None, *, any_answer: bool = False, sense: Sense = "max"
) -> Budget:
    """A budget with its own trace, which ends with `budget` at the latest, or with `any_answer` at its first."""
    seconds = min(seconds, budget.remaining)
    return (_UntilAnswered if any_answer else Budget)(
        time_limit=None if seconds == math.inf else max(seconds, 0.0),
        iterations=iterations,
        workers=budget.workers,
        seed=budget.seed,
        sense=sense,
        cancel=budget.cancel,
    )


def interrupted(budget: Budget) -> bool:
    """Out of time or cancelled. Unlike `spent`, this holds even when the objective is proven best."""
    return budget.remaining <= 0 or budget.cancel.is_set()
