"""The fix that slows as few tasks as will do to round rates or periods."""

from collections.abc import Iterator
from fractions import Fraction

from layerplan.core import limits
from layerplan.core.budget import Budget
from layerplan.instances.scheduling.periods import gcd_of
from layerplan.instances.scheduling.problem import PER_SECOND
from layerplan.instances.scheduling.result import Fix
from layerplan.instances.scheduling.round_periods import NEAR_MISS, period_edit, round_periods
from layerplan.strategies.deletion_filter import culprits
from layerplan.strategies.scheduling.fixes import Fixer

Family = tuple[str, ...]
"""Tasks that `after` ties to one period."""
Periods = dict[Family, Fraction]
"""New periods. A family that is left out keeps its own."""

SMALL_SLOWDOWN = 2
"""Up to this factor, slowing one family alone is preferred to a smaller change of several."""
MOST_PERIODS_COMPARED = 8
TRIAL_SHARE = 0.15
"""Of the time left, for each trial."""


class RateSearch:
    """Tries sets of new periods, and remembers those that have a schedule."""

    def __init__(self, fixer: Fixer, budget: Budget) -> None:
        self.fixer, self.budget, self.unit = fixer, budget, fixer.workload.unit
        # A sporadic task's arrivals are not ours to change. Suspects come first, and then what matters least.
        periodic = [name for name, task in fixer.tasks.items() if not task.min_gap]
        periodic.sort(key=lambda name: (name not in fixer.suspects, fixer.tasks[name].weight))
        self.periods: Periods = {}
        seen: set[str] = set()
        for name in (name for name in periodic if name not in seen):
            family = tuple(fixer.with_followers({name}, both_ways=True))
            self.periods[family] = fixer.timings[name].period
            seen.update(family)
        self._others = list(dict.fromkeys(self.periods.values()))[:MOST_PERIODS_COMPARED]
        self._tried: dict[frozenset[tuple[Family, Fraction]], Fix | None] = {}

    def fix(self, periods: Periods) -> Fix | None:
        """The fix that sets these periods, if a short search finds a schedule for it."""
        key = frozenset(periods.items())
        if key not in self._tried and periods and not self.budget.spent:
            new = {name: period for family, period in periods.items() for name in family}
            edits = [period_edit(task, self.unit, new[name]) for name, task in self.fixer.tasks.items() if name in new]
            self._tried[key] = self.fixer.solved(self.fixer.editing("period", edits), self.budget, TRIAL_SHARE)
        return self._tried.get(key)

    def candidates(self, family: Family, longest: Fraction) -> list[Fraction]:
        """The periods up to `longest` that are round for every task of the family, in rising order."""
        period, tasks = self.periods[family], [self.fixer.tasks[name] for name in family]
        by_key = {bool(task.rate): task for task in tasks}.values()
        lists = [round_periods(task, self.unit, period, longest, self._others) for task in by_key]
        return sorted(set(lists[0]).intersection(*lists))

    def in_step(self, slowdown: Fraction, most: Fraction) -> Periods:
        """Every family slowed by `slowdown` to `most`, each to the period that is most in step with the shorter."""
        chosen: Periods = {}
        common = Fraction(0)
        for family, period in sorted(self.periods.items(), key=lambda item: item[1]):
            least = period * slowdown if slowdown > 1 else 0
            options = [value for value in self.candidates(family, period * most) if value >= least]
            options += [period] if slowdown == 1 else []
            if options:
                chosen[family] = max(options, key=lambda value: (gcd_of([common, value]) if common else 0, -value))
                common = gcd_of([common, chosen[family]])
        return {family: period for family, period in chosen.items() if period != self.periods[family]}

    def trials(self) -> Iterator[Periods]:
        """Changes to try, from the mildest on: rounded periods put right, one suspect slowed, then all tasks."""
        yield self._near_misses()
        suspects = [family for family in self.periods if set(family) & set(self.fixer.suspects)]
        same_period = [[x for x in self.periods if self.periods[x] == self.periods[family]] for family in suspects]
        changes = []
        for group in {tuple(group): None for group in (*([family] for family in suspects), *same_period)}:
            period = self.periods[group[0]]
            lists = [self.candidates(family, SMALL_SLOWDOWN * period) for family in group]
            shared = set(lists[0]).intersection(*lists)
            changes += [(sum(map(len, group)), value / period, dict.fromkeys(group, value)) for value in shared]
        yield from (periods for *_, periods in sorted(changes, key=lambda change: change[:2]))
        slowdown, longest = Fraction(1), max(self.periods.values(), default=Fraction(0))
        while 0 < slowdown * longest <= limits.LONGEST_SECONDS * PER_SECOND[self.unit]:
            yield self.in_step(slowdown, 2 * slowdown)
            slowdown *= 2

    def _near_misses(self) -> Periods:
        """For each period that is nearly that of a whole rate, that one."""
        second, exact = PER_SECOND[self.unit], {}
        for family, period in self.periods.items():
            near = self.candidates(family, period * Fraction(1 + NEAR_MISS))
            if (second / period).denominator != 1 and (whole := [x for x in near if (second / x).denominator == 1]):
                exact[family] = whole[0]
        return exact

    def reduced(self, periods: Periods) -> Periods:
        """Give as many families as possible their own period back, and slow the rest as little as will do."""
        least_suspect_first = [family for family in reversed(self.periods) if family in periods]
        kept = culprits(least_suspect_first, lambda rest: bool(self.fix({x: periods[x] for x in rest})), self.budget)
        periods = {family: periods[family] for family in kept}
        for family in kept:
            milder = (periods | {family: value} for value in self.candidates(family, periods[family]))
            periods = next(filter(self.fix, milder), periods)
        return periods


def rate_fix(fixer: Fixer, budget: Budget) -> Fix | None:
    """New rates or periods that give the workload a schedule, if longer periods can."""
    search = RateSearch(fixer, budget)
    for periods in search.trials():
        if budget.spent:
            break
        if search.fix(periods):
            return search.fix(search.reduced(periods))
    return None
