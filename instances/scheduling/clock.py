"""Exact times as whole ticks, and what to do when no tick that fits in 64 bits divides them all."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from layerplan.core.vectors import Ints, ints
from layerplan.instances.scheduling.arrays import LONGEST_HORIZON
from layerplan.instances.scheduling.periods import gcd_of

Ratio = tuple[int, int]


def as_written(time: float) -> Ratio:
    """The decimal that the user typed, not the binary number nearest to it."""
    return Decimal(repr(time)).as_integer_ratio()


@dataclass(frozen=True)
class Clock:
    tick: Fraction
    """In the workload's unit."""
    exact: bool
    horizon: int

    def count(self, ratios: list[Ratio], *, up: bool) -> Ints:
        """Times in ticks, rounded up or down. Any time past the horizon is as useless as the horizon itself."""
        length, per = self.tick.as_integer_ratio()
        sign = -1 if up else 1
        return ints([min(sign * (sign * top * per // (bottom * length)), self.horizon) for top, bottom in ratios])

    def circles(self, periods: list[Fraction], shortest_layer: int) -> tuple[Ints, int]:
        """The gcd of each pair of periods in ticks, and how far its multiples can drift if it had to be rounded."""
        if all((period / self.tick).denominator == 1 for period in periods):
            ticks = self.count([period.as_integer_ratio() for period in periods], up=False)
            return np.gcd.outer(ticks, ticks), 0
        ratios = [period.as_integer_ratio() for period in periods]
        rows = [self.count([(math.gcd(a, c), math.lcm(b, d)) for c, d in ratios], up=False) for a, b in ratios]
        gcd = np.maximum(np.array(rows), 1)
        # Nothing shares a circle shorter than a layer. On the others, each lap loses less than a tick.
        shortest_circle = int(gcd[gcd + 1 >= shortest_layer].min(initial=self.horizon))
        return gcd, self.horizon // shortest_circle + 2


def choose_clock(times: list[Ratio], periods: list[Fraction], horizon: Fraction, second: int) -> Clock:
    """The longest tick that divides all `times` and `periods`, or else the shortest that reaches the `horizon`."""
    ratios = times + [period.as_integer_ratio() for period in periods]
    tick = Fraction(math.gcd(*(top for top, _ in ratios)), math.lcm(*{bottom for _, bottom in ratios}))
    exact = horizon / tick < LONGEST_HORIZON
    if not exact:
        # Keep the periods whole if possible, and with them every time that has few decimals.
        tick = gcd_of([*periods, Fraction(second)])
        if horizon / tick >= LONGEST_HORIZON:
            tick = Fraction(second)
        while 10 * horizon / tick < LONGEST_HORIZON:
            tick /= 10
    return Clock(tick, exact, math.ceil(horizon / tick))
