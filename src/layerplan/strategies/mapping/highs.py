"""`highs`: the MIP alone, from a cold start unless asked otherwise."""

from layerplan.formulations.mapping.exact import estimate_rows, run_highs
from layerplan.formulations.process import MOST_ROWS, seconds_to_build, warm_up_highs
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

INSTEAD = "Try `--solver auto`, which needs no MIP"


class Options(Data):
    warm_start: bool = False


def solve(site: Site, options: Options, budget: Budget) -> Outcome[Ints]:
    start, rows = site.known if options.warm_start else None, estimate_rows(site)
    if start:
        budget.record_objective(start[1])
    size = f"The MIP would be as large as one of {rows:,.0f} rows"
    if rows > MOST_ROWS:
        refusal = f"{size}, and the limit is {MOST_ROWS:,}. {INSTEAD}."
    elif (seconds := seconds_to_build(rows)) > budget.remaining:
        refusal = f"{size}, and take {seconds:.1f} s to set up. {INSTEAD}, or a longer --time-limit."
    else:
        return run_highs(site, start, budget)
    return Outcome(start[0], "ullmann", notes=(refusal,)) if start else Outcome(reason=refusal)


SOLVER = Solver(solve, Options, proves=True, counts_iterations=False, warm_up=warm_up_highs)
