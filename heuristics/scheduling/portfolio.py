"""`grasp`: the large neighbourhood search, and a search over sequences in its place where that does better.

A search over sequences changes only the order of the layers or jobs and their devices, and starts each layer as early
as that allows. Which of the two searches does better depends on the workload. So each gets a short trial, and the one
with the better schedule gets the rest of the budget. The large neighbourhood search always runs last, since it alone
can reach every schedule.
"""

import functools

from layerplan.core.budget import Budget
from layerplan.core.jit.decorators import announcing_compilation
from layerplan.core.solver import Goal, Outcome, PresetOptions, Solver
from layerplan.heuristics.scheduling.grasp import ALMOST_DONE, GraspSearch
from layerplan.heuristics.scheduling.presets import POLISHING, PUBLISHED
from layerplan.heuristics.scheduling.sequencing.frame import suits_sequencing
from layerplan.heuristics.scheduling.sequencing.job_order import FEWEST_TASKS, JobOrderSearch, suits_job_order
from layerplan.heuristics.scheduling.sequencing.memetic import MemeticSearch
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.arrays import MAKESPAN, Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.problem import Workload

TRIAL_SHARE = 0.04
"""The share of the budget for each search's trial. A larger value picks the better one more surely."""
POLISHING_SHARE = 0.1
"""The share of the budget at the end in which the large neighbourhood search improves the other's schedule."""
MOVES_PER_ROUND = 100
"""The iterations that a round of the search over sequences counts as, since that many moves take about as long."""


class PortfolioSearch(GraspSearch):
    """A GRASP run that hands its budget to a search over sequences, if there is one and it wins their trial."""

    def __init__(self, compiled: CompiledWorkload, budget: Budget) -> None:
        super().__init__(compiled, budget)
        self._sequencing = self._suitable_sequencing()
        self._leads = False
        """Whether the search over sequences has improved the incumbent."""

    def _suitable_sequencing(self) -> MemeticSearch | JobOrderSearch | None:
        arrays = self.arrays
        is_makespan = arrays.objective == MAKESPAN
        if self.budget.first_is_enough or not (is_makespan or suits_job_order(arrays, self.structure)):
            return None
        if not suits_sequencing(arrays, self.structure):
            return None
        search = MemeticSearch if is_makespan else JobOrderSearch
        return search(arrays, self.budget, self.pool)

    def advance(self, workers: int) -> None:
        """Run one round of the search whose turn it is, on this many threads, and update the incumbent."""
        share = self.spent_share()
        if self._sequencing is None or share < TRIAL_SHARE:
            super().advance(workers)
            return
        progress = (share - TRIAL_SHARE) / (1 - TRIAL_SHARE - POLISHING_SHARE)
        self._sequencing.advance(workers, min(progress, ALMOST_DONE))
        self.count_moves(MOVES_PER_ROUND)
        self._leads |= self._sequencing.best is not None and self.offer(self._sequencing.best)
        has_lost = share >= 2 * TRIAL_SHARE and not self._leads
        if has_lost or progress >= 1:
            self._sequencing = None
            if self._leads:
                self.restart_from_incumbent(POLISHING)


def solve(compiled: CompiledWorkload, options: PresetOptions, budget: Budget) -> Outcome[Placement]:
    """Search with the chosen preset until the budget is spent."""
    search = GraspSearch(compiled, budget, PUBLISHED) if options.published else PortfolioSearch(compiled, budget)
    return Outcome(search.run(), "grasp")


def load_kernels_for(workload: Workload | Plan, goal: Goal) -> None:
    """Compile or load the kernels of the search over sequences that this solve may use, if there is one."""
    if workload.chains:
        return
    if goal.objective == "makespan":
        _run_one_round(MemeticSearch)
    elif len(workload.tasks) >= FEWEST_TASKS and not _has_several_periods(workload):
        _run_one_round(JobOrderSearch)


def _has_several_periods(workload: Workload | Plan) -> bool:
    """Return whether the tasks are known to have several periods. For a plan, that is not known before solving."""
    return isinstance(workload, Workload) and len({timing.period for timing in workload.timings().values()}) > 1


@functools.cache
def _run_one_round(search: type[MemeticSearch | JobOrderSearch]) -> None:
    """Run a search on a tiny workload, so that its kernels are compiled or loaded."""
    layers = [{"name": "layer", "time": {"device": 1}}]
    tasks = [{"name": name, "period": 2, "layers": layers} for name in ("first", "second")]
    arrays = compile_workload(Workload.model_validate({"devices": ["device"], "tasks": tasks})).arrays
    with announcing_compilation():
        search(arrays, Budget(iterations=1), ThreadPool(1)).advance(workers=1, progress=0.0)


SOLVER = Solver(solve, PresetOptions, load_kernels_for=load_kernels_for)
