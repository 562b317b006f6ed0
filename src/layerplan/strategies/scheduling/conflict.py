"""A smallest set of tasks that has no schedule even without the others."""

import itertools
import math
from collections.abc import Callable, Iterator

from layerplan.core.budget import Budget
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.result import Conflict
from layerplan.strategies.deletion_filter import culprits
from layerplan.strategies.scheduling import highs
from layerplan.strategies.scheduling.quick_search import quick_search

MOST_SUBSETS = 100
PROOF_SECONDS = 10.0
"""What one proof may take under however long a time limit."""
Names = frozenset[str]


class _Subsets:
    def __init__(self, compiled: CompiledWorkload, budget: Budget) -> None:
        self.compiled, self.budget = compiled, budget
        self.fitting: list[Names] = []
        load = {
            task.name: sum(min(x.time.values()) for x in task.layers) / timing.period for task, timing in compiled.tasks
        }
        self.lightest_first = sorted(load, key=load.__getitem__)

    def part(self, names: Names) -> CompiledWorkload:
        return compile_workload(self.compiled.workload, self.compiled.goal, only=names)

    def has_obstacle(self, names: Names) -> bool:
        return infeasibility_certificate(self.part(names)) is not None

    def defeats_search(self, names: Names) -> bool:
        if any(names <= known for known in self.fitting):
            return False
        if fits := quick_search(self.part(names), self.budget, share=0.25) is not None:
            self.fitting.append(names)
        return not fits and not self.budget.spent

    def proof(self, names: Names) -> bool | None:
        """Whether these tasks are proven to have no schedule, or None if that stays open."""
        if infeasibility_certificate(part := self.part(names)):
            return True
        if self.budget.iterations:
            return None
        share = min(0.8, PROOF_SECONDS / max(self.budget.remaining, 1e-9))
        outcome = highs.solve(part, highs.Options(), self.budget.part(share, first_is_enough=True))
        return True if outcome.infeasible else False if outcome.solution else None

    def shrunk(self, names: Names, still_fails: Callable[[Names], bool]) -> Names:
        members = [name for name in self.lightest_first if name in names]
        return frozenset(culprits(members, lambda rest: still_fails(frozenset(rest)), self.budget))

    def smaller_than(self, names: Names) -> Iterator[Names]:
        """Sets that the search fails on, smallest first: all if there are few, or else one by dropping tasks."""
        sizes = range(1, len(names))
        if len(names) < 20 and sum(math.comb(len(self.lightest_first), size) for size in sizes) <= MOST_SUBSETS:
            subsets = (frozenset(x) for size in sizes for x in itertools.combinations(self.lightest_first[::-1], size))
            yield from filter(self.defeats_search, itertools.takewhile(lambda _: not self.budget.spent, subsets))
        elif (smaller := self.shrunk(names, self.defeats_search)) != names:
            yield smaller


def find_conflict(compiled: CompiledWorkload, proven: bool, budget: Budget) -> tuple[Conflict, list[str]]:
    """The conflict, and the tasks that fixes should change first.

    `proven` says whether the workload is known to have no schedule. The conflict leaves out a task only if the rest
    are proven to have none, since a short search fails on many sets that do fit. Such a set still guides the fixes.
    """
    subsets = _Subsets(compiled, budget)
    names = frozenset(subsets.lightest_first)
    if infeasibility_certificate(compiled):
        names = subsets.shrunk(names, subsets.has_obstacle)
    suspects = None
    for smaller in subsets.smaller_than(names):
        proof = subsets.proof(smaller)
        if proof:
            names, proven, suspects = smaller, True, None
            break
        if proof is None and not proven:
            suspects = smaller
            break
    in_file_order = [task.name for task in compiled.workload.tasks]
    conflict = Conflict(tasks=[name for name in in_file_order if name in names], proven=proven)
    return conflict, [name for name in in_file_order if name in (suspects or names)]
