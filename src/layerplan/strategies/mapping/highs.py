"""The `highs` solver: the assignment MIP alone, from a cold start unless asked otherwise."""

from dataclasses import replace

from layerplan.core.budget import Budget
from layerplan.core.fields import Data
from layerplan.core.solver import Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.formulations.highs_job import size_refusal, warm_up_highs
from layerplan.formulations.mapping.exact import estimate_rows, start_highs
from layerplan.instances.mapping.compiled import CompiledMapping


class Options(Data):
    """The options of `highs`. `warm_start` starts it from the placement that presolve found, if any."""

    warm_start: bool = False


def solve(compiled: CompiledMapping, options: Options, budget: Budget) -> Outcome[Ints]:
    """Solve the MIP with HiGHS, or decline if it is too large for the time or the memory."""
    start = compiled.incumbent if options.warm_start else None  # a placement and its cost
    rows = estimate_rows(compiled)
    if start:
        budget.record_objective(start[1])
    known = Outcome(start[0], "ullmann") if start else Outcome[Ints]()
    refusal = size_refusal(rows, budget.remaining)
    if refusal:
        return replace(known, notes=(refusal,)) if start else Outcome(reason=refusal)
    run = start_highs(compiled, known.solution, budget)
    # With `first`, any placement ends the solve.
    run.wait(until=lambda: compiled.first and budget.objective is not None)
    best = known if run.best is None else Outcome(run.best, "highs")
    return replace(best, infeasible=run.infeasible and best.solution is None, notes=run.notes)


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, warm_up=warm_up_highs)
