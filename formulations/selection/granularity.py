"""Scores with few decimals cannot improve by less than their last digit, which sharpens every bound."""

import math

import numpy as np

from layerplan.core.vectors import Floats
from layerplan.instances.selection.arrays import EPSILON

GRAINS = np.array([1.0, 0.1, 0.01, 0.001])
MOST_GRAINS = 1e9
"""In one value. A thousand larger ones could not be summed to within a hundredth of a grain."""
TIE = 1e-10
"""Totals that differ by less than this share count as equal. Telling all true ties apart would take for ever."""


def granularity_of(values: Floats) -> float:
    """A number that divides all the values, or 0."""
    counts = values / GRAINS[:, None]
    sizes = np.abs(counts)
    whole = ((np.abs(counts - counts.round()) <= 4 * EPSILON * sizes) & (sizes <= MOST_GRAINS)).all(axis=1)
    return float(GRAINS[whole.argmax()]) if whole.any() else 0.0


def rounded_down(bound: float, grain: float) -> float:
    return round(math.floor(bound / grain + 0.01) * grain, 3) if grain else bound


def least_gain(grain: float, total: float) -> float:
    """By how much a choice must beat one that is worth `total` in order to be better."""
    return 0.99 * grain or TIE * abs(total)
