"""`highs` for a selection: solve the MIP alone, from a cold start unless asked otherwise."""

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.highs_job import USE_NO_MIP, size_refusal, warm_up_highs
from layerplan.formulations.selection.exact import estimate_rows, start_highs
from layerplan.heuristics.selection import grasp
from layerplan.instances.selection.arrays import Relaxation, objective_of


class Options(Data):
    """The options of HiGHS for a selection."""

    warm_start: bool = False
    """Whether HiGHS starts from the choice that two rounds of GRASP find."""


def solve(relaxation: Relaxation, options: Options, budget: Budget) -> Outcome[Ints]:
    """Run HiGHS, and run it again with a no-good cut whenever its answer fits only within its tolerances."""
    knapsack = relaxation.knapsack
    best = Outcome[Ints]()
    if options.warm_start:
        best = grasp.solve(relaxation, grasp.Options(), budget.sub_budget(budget.remaining, 2, sense="max"))
        if best.solution is not None:
            budget.record_objective(objective_of(knapsack, best.solution))
    if best.solution is None and (refusal := size_refusal(estimate_rows(knapsack), budget.remaining)):
        return Outcome(reason=refusal)
    refused: list[Ints] = []
    while not budget.spent:
        run = start_highs(knapsack, budget, budget.remaining, best.solution, refused)
        run.wait()
        if run.best is not None:
            best = Outcome(run.best, "highs")
        if run.rejected is not None:  # it fits only within HiGHS's tolerance, so solve again without it
            refused.append(run.rejected)
        elif best.solution is not None:
            return Outcome(best.solution, best.found_by, notes=run.notes)
        elif run.infeasible:
            return Outcome(infeasible=True)
        else:
            return Outcome(reason=f"HiGHS found no choice. {USE_NO_MIP}, or a longer --time-limit.", notes=run.notes)
    return best


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, warm_up=warm_up_highs)
