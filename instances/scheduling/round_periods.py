"""The rates and periods that are worth suggesting to a user: round numbers that a sensor can run at.

A task that gives a `rate` is offered round rates, and one that gives a `period` round periods.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from layerplan.core.errors import quoted
from layerplan.core.fields import exact, spelled
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.problem import Task
from layerplan.instances.scheduling.result import Edit

LEADING_DIGITS = tuple(map(Fraction, ("1", "1.2", "1.5", "2", "2.4", "2.5", "3", "4", "5", "6", "7.5", "8", "9")))
"""A round number is one of these times a power of ten."""
NEAR_MISS = 0.02
"""A period this close to a round one was probably meant as that one, as 33.3 ms is for 30 Hz."""
MOST_STEPS = 12
"""How many multiples and fractions of another task's period are tried.

A larger value gives more and odder suggestions.
"""


def _round_numbers(low: Fraction, high: Fraction) -> list[Fraction]:
    """The round numbers of every decade from `low`'s to `high`'s. Some of them lie outside the two."""
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    return [digits * Fraction(10) ** power for power in powers for digits in LEADING_DIGITS]


def round_periods(
    task: Task, unit: str, period: Fraction, longest: Fraction, others: Iterable[Fraction]
) -> list[Fraction]:
    """The periods that the task could have in place of `period`, in rising order, from a near miss up to `longest`.

    Written as the task writes it, as a `rate` or as a `period`, each is a round number. Or it is a whole number, and
    the period divides one of the `others` or is a multiple of one.
    """
    second = PER_SECOND[unit]
    shortest = period * (1 - exact(NEAR_MISS))
    of_round_rates = {second / rate for rate in _round_numbers(second / longest, second / shortest)}
    steps = range(1, MOST_STEPS + 1)
    in_step = {value for other in others for step in steps for value in (other * step, other / step)}
    if task.rate:
        found = of_round_rates | {value for value in in_step if (second / value).denominator == 1}
    else:
        found = {*_round_numbers(shortest, longest), *(value for value in in_step if value.denominator == 1)}
        found |= {value for value in of_round_rates if abs(value / period - 1) <= NEAR_MISS}
    return sorted(value for value in found if shortest <= value <= longest and value != period)


def period_edit(task: Task, unit: str, period: Fraction) -> Edit:
    """The edit that gives the task this period, in the key that it uses."""
    if task.rate:
        return Edit(task=task.name, key="rate", value=spelled(PER_SECOND[unit] / period))
    return Edit(task=task.name, key="period", value=spelled(period))


def described(edits: list[Edit], unit: str) -> str:
    """All the edits in a phrase, such as: `rate: 30` for "front" and "rear"; `period: 200` for "map"."""
    tasks = defaultdict(list)
    for edit in edits:
        setting = f"`{edit.key}: {edit.value}`"
        if edit.key == "period" and isinstance(edit.value, str):  # a fraction
            setting += f" ({float(PER_SECOND[unit] / exact(edit.value)):.6g} Hz)"
        tasks[setting].append(quoted(edit.task))
    return "; ".join(f"{setting} for {_joined(names)}" for setting, names in tasks.items())


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
