"""The granularity of a selection's objective, which sharpens every bound.

If all scores have one decimal, a better total is better by at least 0.1, and a bound of 12.37 is as good as 12.3.
"""

import math

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.instances.selection.arrays import EPSILON

GRANULARITIES = np.array([1.0, 0.1, 0.01, 0.001])
"""The units that are tried, coarsest first."""
MAX_UNITS = 1e9
"""The most units that one value may hold. A thousand larger values could not be summed to a hundredth of a unit."""
TIE = 1e-10
"""Totals that differ by less than this fraction count as equal. Telling all true ties apart would take for ever."""


def granularity_of(values: Floats) -> float:
    """Return the coarsest of `GRANULARITIES` that divides all the values, or 0 if none does."""
    units = values / GRANULARITIES[:, None]  # [granularity, value]
    sizes = np.abs(units)
    divides = ((np.abs(units - units.round()) <= 4 * EPSILON * sizes) & (sizes <= MAX_UNITS)).all(axis=1)
    return float(GRANULARITIES[divides.argmax()]) if divides.any() else 0.0


def rounded_down(bound: float, granularity: float) -> float:
    """Round an upper bound down to a multiple of the granularity, allowing a hundredth of one for rounding errors."""
    if not granularity:
        return bound
    return round(math.floor(bound / granularity + 0.01) * granularity, 3)


def min_improvement(granularity: float, total: float) -> float:
    """Return by how much a choice must beat one whose objective is `total` in order to be better."""
    # Just under one unit, so that rounding cannot hide a gain of exactly one. A granularity of 0 means there is none.
    return 0.99 * granularity or TIE * abs(total)
