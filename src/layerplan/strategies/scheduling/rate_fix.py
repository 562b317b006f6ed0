"""Find the fix that lowers rates: it gives as few tasks as possible a longer period, each a round number."""

from collections.abc import Iterator
from fractions import Fraction

from layerplan.core import limits
from layerplan.core.budget import Budget
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.periods import gcd_of
from layerplan.instances.scheduling.result import Fix
from layerplan.instances.scheduling.round_periods import NEAR_MISS, period_edit, round_periods
from layerplan.strategies.deletion_filter import minimal_failing_subset
from layerplan.strategies.scheduling.fixes import FixFinder

PrecedenceGroup = tuple[str, ...]
"""The names of tasks that `after` links, and that must therefore share one period."""
Periods = dict[PrecedenceGroup, Fraction]
"""The new period of each group. A group that is left out keeps its own."""

SMALL_SLOWDOWN = 2
"""Up to this factor, slowing one group alone is preferred to a smaller change of several."""
MOST_PERIODS_COMPARED = 8
"""How many of the workload's periods are used to derive candidates. A larger value gives more candidates to try."""
TRIAL_SHARE = 0.15
"""The share of the time left for each trial. A larger value makes trials more reliable, and fewer."""


class RateSearch:
    """Tries sets of new periods, and remembers those that have a schedule."""

    def __init__(self, finder: FixFinder, budget: Budget) -> None:
        self.finder = finder
        self.budget = budget
        self.unit = finder.workload.unit
        # A sporadic task's arrivals are not ours to change. Tasks in the conflict come first, then by least weight.
        periodic = [name for name, task in finder.tasks.items() if not task.min_gap]
        periodic.sort(key=lambda name: (name not in finder.suspects, finder.tasks[name].weight))
        self.periods: Periods = {}
        """The present period of each group, in the order in which to change them."""
        seen: set[str] = set()
        for name in periodic:
            if name in seen:
                continue
            group = tuple(finder.with_followers({name}, both_ways=True))
            self.periods[group] = finder.timings[name].period
            seen.update(group)
        self._others = list(dict.fromkeys(self.periods.values()))[:MOST_PERIODS_COMPARED]
        """The workload's distinct periods, from which more candidates are derived."""
        self._tried: dict[frozenset[tuple[PrecedenceGroup, Fraction]], Fix | None] = {}

    def fix(self, periods: Periods) -> Fix | None:
        """Return the fix that sets these periods, if a short search finds a schedule for it."""
        key = frozenset(periods.items())
        if key not in self._tried and periods and not self.budget.spent:
            new = {name: period for group, period in periods.items() for name in group}
            edits = [period_edit(task, self.unit, new[name]) for name, task in self.finder.tasks.items() if name in new]
            self._tried[key] = self.finder.confirmed_by_search(
                self.finder.editing("period", edits), self.budget, TRIAL_SHARE
            )
        return self._tried.get(key)

    def candidates(self, group: PrecedenceGroup, longest: Fraction) -> list[Fraction]:
        """Return the periods up to `longest` that are round for every task of the group, in rising order."""
        period = self.periods[group]
        tasks = [self.finder.tasks[name] for name in group]
        # What is round depends only on whether a task states a rate or a period, so one task of each kind will do.
        one_of_each = {bool(task.rate): task for task in tasks}.values()
        lists = [round_periods(task, self.unit, period, longest, self._others) for task in one_of_each]
        return sorted(set(lists[0]).intersection(*lists))

    def all_slowed(self, slowdown: Fraction, most: Fraction) -> Periods:
        """Slow every group by a factor from `slowdown` to `most`, keeping the gcd of the periods as large as can be."""
        chosen: Periods = {}
        common = Fraction(0)  # the gcd of the periods chosen so far
        for group, period in sorted(self.periods.items(), key=lambda item: item[1]):
            least = period * slowdown if slowdown > 1 else 0
            options = [value for value in self.candidates(group, period * most) if value >= least]
            if slowdown == 1:
                options.append(period)
            if options:
                chosen[group] = max(options, key=lambda value: (gcd_of([common, value]) if common else 0, -value))
                common = gcd_of([common, chosen[group]])
        return {group: period for group, period in chosen.items() if period != self.periods[group]}

    def trials(self) -> Iterator[Periods]:
        """Yield changes to try, mildest first: make near misses exact, slow a suspect, and then slow all groups."""
        yield self._near_misses()
        # A suspect is a task that is blamed for the failure. Its group is slowed alone, or with all of the same period.
        suspects = [group for group in self.periods if set(group) & set(self.finder.suspects)]
        same_period = [
            tuple(other for other in self.periods if self.periods[other] == self.periods[group]) for group in suspects
        ]
        changes = []  # each as (tasks changed, slowdown, new periods), to be sorted by the first two
        for together in dict.fromkeys([*((group,) for group in suspects), *same_period]):
            period = self.periods[together[0]]
            lists = [self.candidates(group, SMALL_SLOWDOWN * period) for group in together]
            shared = set(lists[0]).intersection(*lists)
            changes += [(sum(map(len, together)), value / period, dict.fromkeys(together, value)) for value in shared]
        yield from (periods for *_, periods in sorted(changes, key=lambda change: change[:2]))
        slowdown = Fraction(1)
        longest = max(self.periods.values(), default=Fraction(0))
        while 0 < slowdown * longest <= limits.LONGEST_SECONDS * PER_SECOND[self.unit]:
            yield self.all_slowed(slowdown, 2 * slowdown)
            slowdown *= 2

    def _near_misses(self) -> Periods:
        """Replace each period that is nearly that of a whole rate, such as 33.3 ms, by the exact one."""
        second = PER_SECOND[self.unit]
        exact = {}
        for group, period in self.periods.items():
            near = self.candidates(group, period * Fraction(1 + NEAR_MISS))
            whole = [value for value in near if (second / value).denominator == 1]
            if whole and (second / period).denominator != 1:
                exact[group] = whole[0]
        return exact

    def reduced(self, periods: Periods) -> Periods:
        """Give as many groups as possible their own period back, and slow the rest as little as possible."""
        least_suspect_first = [group for group in reversed(self.periods) if group in periods]

        def suffices(groups: list[PrecedenceGroup]) -> bool:
            return self.fix({group: periods[group] for group in groups}) is not None

        kept = minimal_failing_subset(least_suspect_first, suffices, self.budget)
        periods = {group: periods[group] for group in kept}
        for group in kept:
            milder = (periods | {group: value} for value in self.candidates(group, periods[group]))
            periods = next(filter(self.fix, milder), periods)
        return periods


def rate_fix(finder: FixFinder, budget: Budget) -> Fix | None:
    """Find new rates or periods that give the workload a schedule, if longer periods can."""
    search = RateSearch(finder, budget)
    for periods in search.trials():
        if budget.spent:
            break
        if search.fix(periods):
            return search.fix(search.reduced(periods))
    return None
