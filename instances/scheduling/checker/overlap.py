"""Rule 5, without unrolling the hyperperiod.

Runs with periods T1 and T2 meet at every offset that is a multiple of gcd(T1, T2). So they overlap somewhere in the
hyperperiod exactly when they overlap on a circle of that length.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from operator import itemgetter

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.checker.jobs import Jobs, Run

MOST_OVERLAPS = 100


def circles(jobs: Jobs) -> Iterator[tuple[float, list[Run], list[Run]]]:
    """A circle's length, runs of one period on one device, and their rivals on it. With none, they are their own."""
    repeats = {own[0].repeats for own in jobs.values()}
    common = math.lcm(*(Fraction(period).denominator for period in repeats))
    lanes: dict[str, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for own in jobs.values():
        period = int(own[0].repeats * common)
        for run in (run for job in own for run in job.distinct_launches() if run.time > 0):
            lanes[run.device][period].append(run)
    for by_period in lanes.values():
        for index, (period, runs) in enumerate(by_period.items()):
            yield period / common, runs, []
            rivals: dict[int, list[Run]] = defaultdict(list)
            for other, others in itertools.islice(by_period.items(), index):
                rivals[math.gcd(period, other)] += others
            yield from ((circle / common, runs, others) for circle, others in rivals.items())


def overlap_faults(jobs: Jobs, tolerance: float) -> list[str]:
    return list(dict.fromkeys(itertools.islice(_faults(jobs, tolerance), MOST_OVERLAPS)))


def _faults(jobs: Jobs, tolerance: float) -> Iterator[str]:
    for circle, runs, others in circles(jobs):
        for run in [] if others else runs:
            if run.time > circle + tolerance:
                yield f"overlap: {run.label} overlaps its own next job on {quoted(run.device)}"
        for pair in _collisions(runs, others, circle, tolerance):
            first, second = sorted(pair, key=lambda run: (run.task, run.layer))
            yield f"overlap: {first.label} and {second.label} run at the same time on {quoted(first.device)}"


def _collisions(runs: list[Run], others: list[Run], circle: float, tolerance: float) -> Iterator[tuple[Run, Run]]:
    """Sweep twice round the circle for overlaps between `runs` and `others`, or among `runs` if there are no others."""
    sides = [runs, others] if others else [runs]
    starts = [(run.start % circle, side, run) for side, members in enumerate(sides) for run in members]
    starts.sort(key=itemgetter(0))
    busy_until = [-math.inf] * len(sides)
    holder = [members[0] for members in sides]
    for lap in (0.0, circle):
        for offset, side, run in starts:
            start, rival = lap + offset, len(sides) - 1 - side
            if lap and start >= max(busy_until):
                break
            # The second test lets a run shorter than the tolerance end where the other starts.
            other, end = holder[rival], busy_until[rival]
            if start < end - tolerance and start + run.time > end - other.time + tolerance and other is not run:
                yield other, run
            if not lap and start + run.time > busy_until[side]:
                busy_until[side], holder[side] = start + run.time, run
