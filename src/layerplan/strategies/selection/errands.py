"""Smaller solves that a strategy runs within its own budget."""

import math
from dataclasses import replace

from layerplan.instances.budget import Budget


def errand(budget: Budget, seconds: float, iterations: int | None, *, any_answer: bool = False) -> Budget:
    """A part of `budget` for an objective to maximise, which takes these seconds and iterations at most."""
    part = budget.part(1.0, any_answer)
    seconds = max(0.0, min(seconds, budget.remaining))
    return replace(part, time_limit=None if seconds == math.inf else seconds, iterations=iterations, sense="max")
