"""Exact arithmetic on periods."""

import math
from collections.abc import Iterable
from fractions import Fraction


def gcd_of(values: Iterable[Fraction]) -> Fraction:
    values = list(values)
    return Fraction(math.gcd(*(v.numerator for v in values)), math.lcm(*(v.denominator for v in values)))


def hyperperiod(periods: Iterable[Fraction]) -> Fraction:
    periods = list(periods)
    return Fraction(math.lcm(*(p.numerator for p in periods)), math.gcd(*(p.denominator for p in periods)))
