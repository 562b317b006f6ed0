"""Exact arithmetic on periods."""

import math
from collections.abc import Iterable
from fractions import Fraction


def gcd_of(values: Iterable[Fraction]) -> Fraction:
    """The greatest fraction of which every value is a whole multiple."""
    values = list(values)
    return Fraction(
        math.gcd(*(value.numerator for value in values)), math.lcm(*(value.denominator for value in values))
    )


def hyperperiod(periods: Iterable[Fraction]) -> Fraction:
    """The least common multiple of the periods, after which a schedule repeats."""
    periods = list(periods)
    return Fraction(
        math.lcm(*(period.numerator for period in periods)), math.gcd(*(period.denominator for period in periods))
    )
