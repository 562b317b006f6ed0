"""Find a conflict: a small set of tasks that has no schedule even without the others.

With few tasks the subsets are enumerated, and with many a deletion filter shrinks the set.
"""

import itertools
import math
from collections.abc import Callable, Iterator

from layerplan.core.budget import Budget
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.result import Conflict
from layerplan.strategies.deletion_filter import minimal_failing_subset
from layerplan.strategies.scheduling import highs
from layerplan.strategies.scheduling.quick_search import quick_search

MOST_SUBSETS = 100
"""If there are at most this many smaller subsets, all are tried.

A larger value finds the smallest conflict more often, and takes longer.
"""
MOST_TASKS_ENUMERATED = 20
"""From this many tasks on, the subsets are not even counted."""
SEARCH_SHARE = 0.25
"""The share of the time left that the search gets for one subset."""
PROOF_SHARE = 0.8
"""The share of the time left that HiGHS gets for one subset."""
PROOF_SECONDS = 10.0
"""The most that HiGHS gets for one subset, however long the time limit."""
Names = frozenset[str]
"""A set of tasks, by name."""


class _Subsets:
    """Tests whether subsets of a workload's tasks have a schedule, and remembers those that do."""

    def __init__(self, compiled: CompiledWorkload, budget: Budget) -> None:
        self.compiled = compiled
        self.budget = budget
        self.fitting: list[Names] = []
        load = {
            task.name: sum(min(layer.time.values()) for layer in task.layers) / timing.period
            for task, timing in compiled.tasks
        }
        self.lightest_first = sorted(load, key=load.__getitem__)

    def part(self, names: Names) -> CompiledWorkload:
        """Compile the workload with only these tasks."""
        return compile_workload(self.compiled.workload, self.compiled.goal, only=names)

    def has_certificate(self, names: Names) -> bool:
        """Return whether the presolve finds an infeasibility certificate for these tasks."""
        return infeasibility_certificate(self.part(names)) is not None

    def search_fails(self, names: Names) -> bool:
        """Return whether a short search, not cut off by the budget, finds no schedule for these tasks."""
        if any(names <= known for known in self.fitting):
            return False
        fits = quick_search(self.part(names), self.budget, SEARCH_SHARE) is not None
        if fits:
            self.fitting.append(names)
        return not fits and not self.budget.spent

    def shrunk(self, names: Names, still_fails: Callable[[Names], bool]) -> Names:
        """Return what a deletion filter leaves of these tasks, deleting the lightest first."""
        members = [name for name in self.lightest_first if name in names]
        return frozenset(minimal_failing_subset(members, lambda rest: still_fails(frozenset(rest)), self.budget))

    def smaller_than(self, names: Names) -> Iterator[Names]:
        """Yield smaller sets that the search fails on: all, smallest first, if there are few, and otherwise one."""
        sizes = range(1, len(names))
        tasks = self.lightest_first[::-1]
        if len(names) < MOST_TASKS_ENUMERATED and sum(math.comb(len(tasks), size) for size in sizes) <= MOST_SUBSETS:
            subsets = (frozenset(subset) for size in sizes for subset in itertools.combinations(tasks, size))
            yield from filter(self.search_fails, itertools.takewhile(lambda _: not self.budget.spent, subsets))
            return
        smaller = self.shrunk(names, self.search_fails)
        if smaller != names:
            yield smaller


def prove_infeasible(compiled: CompiledWorkload, budget: Budget) -> bool | None:
    """Return True if the workload is proven to have no schedule, False if it has one, and otherwise None."""
    if infeasibility_certificate(compiled):
        return True
    if budget.iterations:
        return None
    share = min(PROOF_SHARE, PROOF_SECONDS / max(budget.remaining, 1e-9))
    outcome = highs.solve(compiled, highs.Options(), budget.part(share, first_is_enough=True))
    if outcome.infeasible:
        return True
    return False if outcome.solution else None


def find_conflict(compiled: CompiledWorkload, proven: bool, budget: Budget) -> tuple[Conflict, list[str]]:
    """Return the conflict, and the suspects: the tasks that fixes should change first.

    `proven` says whether the workload is known to have no schedule. The conflict leaves out a task only if the rest
    are proven to have none, since a short search fails on many sets that do fit. A set on which the search fails
    without a proof can still become the suspects.
    """
    subsets = _Subsets(compiled, budget)
    names = frozenset(subsets.lightest_first)
    if infeasibility_certificate(compiled):
        names = subsets.shrunk(names, subsets.has_certificate)
    suspects = None
    for smaller in subsets.smaller_than(names):
        proof = prove_infeasible(subsets.part(smaller), budget)
        if proof:
            names = smaller
            proven = True
            break
        if proof is None and not proven:
            suspects = smaller
            break
    in_file_order = [task.name for task in compiled.workload.tasks]
    conflict = Conflict(tasks=[name for name in in_file_order if name in names], proven=proven)
    return conflict, [name for name in in_file_order if name in (suspects or names)]
