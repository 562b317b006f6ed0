"""The hyperperiod form of the no-overlap constraints: one big-M disjunction for each pair of jobs that can meet.

A lap is a multiple of the greatest common divisor of two layers' periods. A tick is the unit in which solvers count
time as whole numbers. For a pair of layers, `shared` lists the pairs of options (devices) on which they could overlap,
`laps` the laps at which they could, and `least` and `most` bound the second's start minus the first's.
"""

import math
from collections.abc import Iterator

from pyomo.core import Binary, ConstraintList, Var

from layerplan.formulations.scheduling.arcs import LayerOrder
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.layer_pairs import LayerPair


class Hyperperiod:
    """Keeps each pair of runs on one device apart, with a binary variable for their order.

    With starts s, durations c and periods T, one of these holds for job m of one layer and job n of another:

    s1 + m T1 + c1 ≤ s2 + n T2  (`before` is 1),   or   s2 + n T2 + c2 ≤ s1 + m T1  (`before` is 0).

    n also runs into the neighbouring hyperperiods, which covers overlaps across the end.
    """

    def __init__(self, core: CoreModel, pairs: list[LayerPair], jobs: list[int]) -> None:
        """`jobs` gives the jobs per hyperperiod for each distinct period."""
        self.core = core
        jobs_of = [jobs[period_class] for period_class in core.arrays.period_class[core.arrays.job]]
        self.meetings = [
            (pair, lap) for pair in pairs for lap in _job_offsets(pair, jobs_of[pair.first], jobs_of[pair.second])
        ]
        model = core.model
        tick = core.tick
        model.before = Var(range(len(self.meetings)), within=Binary)
        rows = model.no_overlap = ConstraintList()
        for index, (pair, lap) in enumerate(self.meetings):
            shift = lap * pair.gcd
            before = model.before[index]
            offset = core.offset(pair.first, pair.second, shift)
            for first, second in pair.shared:
                together = model.runs[first] + model.runs[second] - 1  # 1 if both options are chosen, else at most 0
                # Each big-M is the most by which the windows let its side fail. On different devices the order is
                # that of the starts, so there a layer's own time is enough.
                time = core.duration[first]
                big_m = max(0, core.duration[first] - (pair.least - shift))
                rows.add(offset >= time * tick * together - big_m * tick * (1 - before))
                time = core.duration[second]
                big_m = max(0, core.duration[second] + (pair.most - shift))
                rows.add(-offset >= time * tick * together - big_m * tick * before)

    def load(self, starts: list[int]) -> None:
        """Give the `before` variables their values in a schedule with these starts."""
        for index, (pair, lap) in enumerate(self.meetings):
            self.core.model.before[index].value = int(starts[pair.second] - starts[pair.first] >= lap * pair.gcd)

    def orders(self, options: list[int]) -> Iterator[LayerOrder]:
        """Read from the `before` variables how the layers that share a device under these `options` are ordered."""
        for index, (pair, lap) in enumerate(self.meetings):
            if (options[pair.first], options[pair.second]) in pair.shared:
                before = self.core.model.before[index].value
                yield LayerOrder(pair.first, pair.second, lap) if before else LayerOrder(pair.second, pair.first, -lap)


def _job_offsets(pair: LayerPair, first_jobs: int, second_jobs: int) -> Iterator[int]:
    """Yield m T1 − n T2, in multiples of the periods' gcd, for each pair of jobs whose windows meet."""
    common = math.gcd(first_jobs, second_jobs)
    # T1 and T2 in multiples of their gcd. A period is inversely proportional to its number of jobs.
    first_period = second_jobs // common
    second_period = first_jobs // common
    for job in range(first_jobs):
        lowest = pair.laps.start + (job * first_period - pair.laps.start) % second_period
        yield from range(lowest, pair.laps.stop, second_period)
