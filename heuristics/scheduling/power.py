"""The mean power of a working schedule, and what it adds to the penalised cost.

The search counts its cost in ticks. `ticks_per_watt` converts, so that power and time weigh about the same.

A job's *price* for power is the ticks of delay that it accepts to save a watt, which steers it to frugal devices. An
*option* is one layer on one device that can run it.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import kernel
from layerplan.core.vectors import Floats
from layerplan.heuristics.rng import Rng, chance, uniform
from layerplan.heuristics.scheduling.costs import POWER_WEIGHT
from layerplan.heuristics.scheduling.state import WorkingSchedule
from layerplan.instances.scheduling.arrays import MEAN_POWER, ScheduleArrays

NO_PRICE = 0.15
"""The probability that a new price for power is zero."""
FRESH_PRICE = 0.5
"""The probability that a nonzero price is drawn from the whole range, and not near the job's present price."""
PRICE_RANGE = 30.0
"""A fresh price is within this factor of the job's `natural_price`, above or below."""
PRICE_STEP = 2.0
"""A nearby price is within this factor of the present one."""
POWER_STATUS = np.dtype(
    [
        ("total", float),  # the sum of `PowerLedger.by_job`
        ("weight", float),  # the cost of a watt: 0 unless power is the objective
        ("penalty", float),  # the further cost of a watt over the limit, which grows while the limit is exceeded
        ("ticks_per_watt", float),  # the jobs' mean shortest response over the mean range of their power
    ]
)


class PowerLedger(NamedTuple):
    """The watts that each job adds to the mean power."""

    by_job: Floats
    """By job: the power of its placed layers' options, plus that of the other layers' most frugal options."""
    natural_price: Floats
    """By job: its shortest response over the range of its power. At this price, time and power matter alike."""
    least: Floats
    """By layer: the power of its most frugal option."""
    status: np.ndarray
    """One POWER_STATUS record."""


def new_power_ledger(arrays: ScheduleArrays) -> PowerLedger:
    """Return the ledger of an empty schedule."""
    least = np.minimum.reduceat(arrays.power, arrays.first_option[:-1])
    most = np.maximum.reduceat(arrays.power, arrays.first_option[:-1])
    spread = np.add.reduceat(most - least, arrays.first_layer[:-1])
    time = arrays.shortest.clip(1, arrays.deadline.clip(1))
    status = np.zeros(1, POWER_STATUS)
    status["ticks_per_watt"] = time.mean() / (spread.mean() or 1.0)
    if arrays.objective == MEAN_POWER:
        status["weight"] = POWER_WEIGHT * status["ticks_per_watt"]
    natural_price = np.divide(time, spread, out=np.zeros(arrays.num_jobs), where=spread > 0)
    return PowerLedger(np.zeros(arrays.num_jobs), natural_price, least, status)


@kernel
def update_power(arrays: ScheduleArrays, schedule: WorkingSchedule, ledger: PowerLedger, job: int) -> None:
    """Record a job's present power in the ledger."""
    power = 0.0
    for step in range(arrays.first_layer[job], arrays.first_layer[job + 1]):
        layer = schedule.order[step]
        power += arrays.power[schedule.option[layer]] if step < schedule.next_step[job] else ledger.least[layer]
    ledger.status[0]["total"] += power - ledger.by_job[job]
    ledger.by_job[job] = power


@kernel
def total_power(ledger: PowerLedger) -> float:
    """Sum the jobs' power afresh, which rids the total of the rounding errors of its updates, and return it."""
    total = 0.0
    for power in ledger.by_job:
        total += power
    ledger.status[0]["total"] = total
    return total


@kernel
def power_cost(arrays: ScheduleArrays, ledger: PowerLedger) -> float:
    """Return what the power in the ledger costs."""
    status = ledger.status[0]
    return float(
        status["weight"] * status["total"] + status["penalty"] * max(0.0, status["total"] - arrays.power_limit)
    )


@kernel
def draw_watt_price(schedule: WorkingSchedule, ledger: PowerLedger, job: int, rng: Rng) -> None:
    """Give a job a new price for power."""
    if chance(rng, NO_PRICE):
        schedule.watt_price[job] = 0.0
    elif schedule.watt_price[job] == 0 or chance(rng, FRESH_PRICE):
        schedule.watt_price[job] = ledger.natural_price[job] * PRICE_RANGE ** (2 * uniform(rng) - 1)
    else:
        schedule.watt_price[job] *= PRICE_STEP ** (2 * uniform(rng) - 1)
