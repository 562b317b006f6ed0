"""Rule 5 as stated: one disjunction for each pair of jobs in the hyperperiod."""

import math
from collections.abc import Iterator

from pyomo.core import Binary, ConstraintList, Var

from layerplan.formulations.scheduling.conflicts import Conflict
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.retiming import Order


class Hyperperiod:
    """For job m of one layer and job n of another on the same device, one of these holds:

    s1 + m T1 + c1 ≤ s2 + n T2  (`before` is 1),   or   s2 + n T2 + c2 ≤ s1 + m T1  (`before` is 0).

    n also runs into the neighbouring hyperperiods, which covers overlaps across the end.
    """

    def __init__(self, core: CoreModel, conflicts: list[Conflict], jobs: list[int]) -> None:
        self.core = core
        jobs_of = [jobs[period_class] for period_class in core.arrays.period_class[core.arrays.job]]
        self.meetings = [
            (pair, lap) for pair in conflicts for lap in _job_offsets(pair, jobs_of[pair.first], jobs_of[pair.second])
        ]
        model, tick = core.model, core.tick
        model.before = Var(range(len(self.meetings)), within=Binary)
        rows = model.no_overlap = ConstraintList()
        for index, (pair, lap) in enumerate(self.meetings):
            shift, before = lap * pair.circle, model.before[index]
            offset = core.offset(pair.first, pair.second, shift)
            for first, second in pair.shared:
                together = model.runs[first] + model.runs[second] - 1
                # Each big-M is the most by which the windows let its side fail. On different devices the order is
                # that of the starts, so there a layer's own time is enough.
                time, big_m = core.duration[first], max(0, core.duration[first] - (pair.least - shift))
                rows.add(offset >= time * tick * together - big_m * tick * (1 - before))
                time, big_m = core.duration[second], max(0, core.duration[second] + (pair.most - shift))
                rows.add(-offset >= time * tick * together - big_m * tick * before)

    def load(self, starts: list[int]) -> None:
        for index, (pair, lap) in enumerate(self.meetings):
            self.core.model.before[index].value = int(starts[pair.second] - starts[pair.first] >= lap * pair.circle)

    def orders(self, options: list[int]) -> Iterator[Order]:
        for index, (pair, lap) in enumerate(self.meetings):
            if (options[pair.first], options[pair.second]) in pair.shared:
                before = self.core.model.before[index].value
                yield Order(pair.first, pair.second, lap) if before else Order(pair.second, pair.first, -lap)


def _job_offsets(pair: Conflict, first_jobs: int, second_jobs: int) -> Iterator[int]:
    """m T1 − n T2, counted in circles, for each pair of jobs whose windows meet."""
    common = math.gcd(first_jobs, second_jobs)
    first_period, second_period = second_jobs // common, first_jobs // common
    for job in range(first_jobs):
        lowest = pair.laps.start + (job * first_period - pair.laps.start) % second_period
        yield from range(lowest, pair.laps.stop, second_period)
