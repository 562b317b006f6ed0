"""Exact times as whole ticks, and what to do when no tick that fits in 64 bits divides them all.

A tick is the unit in which solvers count time as whole numbers.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from layerplan.core.vectors import Ints, ints
from layerplan.instances.scheduling.arrays import LONGEST_HORIZON
from layerplan.instances.scheduling.periods import gcd_of

Ratio = tuple[int, int]
"""A numerator and a denominator. Arithmetic on these is much quicker than on `Fraction`."""


def as_written(time: float) -> Ratio:
    """The decimal that the user typed, as a ratio, and not the binary number nearest to it."""
    return Decimal(repr(time)).as_integer_ratio()


@dataclass(frozen=True)
class TickScale:
    """The tick in which a workload's times are counted."""

    tick: Fraction
    """Its length, in the workload's unit."""
    exact: bool
    """Whether it divides every time, so that nothing is rounded."""
    horizon: int
    """The latest time that any solver looks at, in ticks."""

    def count(self, ratios: list[Ratio], *, up: bool) -> Ints:
        """Convert times to ticks, rounded up or down.

        A time past the horizon is cut to the horizon. No schedule can use either, and the cut one fits in 64 bits.
        """
        tick_numerator, tick_denominator = self.tick.as_integer_ratio()
        sign = -1 if up else 1  # -(-a // b) rounds up
        return ints(
            [
                min(sign * (sign * numerator * tick_denominator // (denominator * tick_numerator)), self.horizon)
                for numerator, denominator in ratios
            ]
        )

    def period_gcds(self, periods: list[Fraction], shortest_layer: int) -> tuple[Ints, int]:
        """Return the matrix of the gcd of each pair of periods in ticks, and the *drift*.

        The drift is the most ticks by which a multiple of a rounded gcd can be off within the horizon. It is 0 if every
        period is a whole number of ticks.
        """
        if all((period / self.tick).denominator == 1 for period in periods):
            ticks = self.count([period.as_integer_ratio() for period in periods], up=False)
            return np.gcd.outer(ticks, ticks), 0
        ratios = [period.as_integer_ratio() for period in periods]
        rows = [self.count([_gcd_of_ratios(first, second) for second in ratios], up=False) for first in ratios]
        gcd = np.maximum(np.array(rows), 1)
        # Tasks whose gcd is shorter than any layer never share a device.
        # Each multiple of any other gcd loses less than a tick.
        shortest_gcd = int(gcd[gcd + 1 >= shortest_layer].min(initial=self.horizon))
        return gcd, self.horizon // shortest_gcd + 2


def _gcd_of_ratios(first: Ratio, second: Ratio) -> Ratio:
    return math.gcd(first[0], second[0]), math.lcm(first[1], second[1])


def choose_clock(times: list[Ratio], periods: list[Fraction], horizon: Fraction, second: int) -> TickScale:
    """Choose the longest tick that divides all `times` and `periods`.

    If the `horizon` would then be too many ticks, choose the shortest tick that still reaches it, and accept rounding.
    `second` is one second in the workload's unit.
    """
    ratios = times + [period.as_integer_ratio() for period in periods]
    tick = Fraction(
        math.gcd(*(numerator for numerator, _ in ratios)), math.lcm(*{denominator for _, denominator in ratios})
    )
    exact = horizon / tick < LONGEST_HORIZON
    if not exact:
        # Keep the periods whole if possible, and with them every time that has few decimals.
        tick = gcd_of([*periods, Fraction(second)])
        if horizon / tick >= LONGEST_HORIZON:
            tick = Fraction(second)
        while 10 * horizon / tick < LONGEST_HORIZON:
            tick /= 10
    return TickScale(tick, exact, math.ceil(horizon / tick))
