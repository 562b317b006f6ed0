"""`highs`: the MIP alone, from a cold start unless asked otherwise."""

from layerplan.formulations.process import POLL_SECONDS, warm_up_highs
from layerplan.formulations.selection.exact import ExactRun, seconds_to_start
from layerplan.heuristics.selection import grasp
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.selection.arrays import Priced, worth
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints
from layerplan.strategies.selection.errands import errand

INSTEAD = "Try `--solver auto`, which needs no MIP, or a longer --time-limit."


class Options(Data):
    warm_start: bool = False


def solve(priced: Priced, options: Options, budget: Budget) -> Outcome[Ints]:
    knapsack, best = priced.knapsack, Outcome[Ints]()
    if options.warm_start:
        best = grasp.solve(priced, grasp.Options(), errand(budget, budget.remaining, iterations=2))
        if best.solution is not None:
            budget.record_objective(worth(knapsack, best.solution))
    if (seconds := seconds_to_start(knapsack)) > budget.remaining and best.solution is None:
        return Outcome(reason=f"The MIP would take {seconds:.1f} s to set up. {INSTEAD}")
    refused: list[Ints] = []
    while not budget.spent:
        with ExactRun(knapsack, budget, budget.remaining, best.solution, refused) as run:
            while run.running and not budget.spent:
                run.collect(min(POLL_SECONDS, max(0.0, budget.remaining)))
        if run.best is not None:
            best = Outcome(run.best, "highs")
        if run.overdrawn is None:
            if best.solution is None:
                return Outcome(infeasible=run.infeasible, reason=f"HiGHS found no choice. {INSTEAD}", notes=run.notes)
            return Outcome(best.solution, best.found_by, notes=run.notes)
        refused.append(run.overdrawn)
    return best


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, warm_up=warm_up_highs)
