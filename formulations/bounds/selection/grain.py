"""Scores with few decimals cannot improve by less than their last digit, which sharpens every bound."""

import math

import numpy as np

from layerplan.instances.vectors import Floats

GRAINS = np.array([1.0, 0.1, 0.01, 0.001])


def grain_of(values: Floats) -> float:
    """A number that divides all the values, or 0."""
    counts = values / GRAINS[:, None]
    whole = (np.abs(counts - counts.round()) + 1e-16 * np.abs(counts)).max(axis=1) < 1e-7
    return float(GRAINS[whole.argmax()]) if whole.any() else 0.0


def rounded_down(bound: float, grain: float) -> float:
    return round(math.floor(bound / grain + 0.01) * grain, 3) if grain else bound


def least_gain(values: Floats) -> float:
    """A choice is better than another by at least this, or else by no more than rounding."""
    return 0.99 * grain_of(values) or 1e-10 * float(np.abs(values).max())
