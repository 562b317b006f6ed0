"""`auto`: the complete search finds a placement or proves that there is none, and GRASP beside it lowers the cost."""

import functools

from layerplan.heuristics.mapping import grasp, ullmann
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

OPENING_ITERATIONS = 200
"""The complete search settles most cases alone, before GRASP has its table of distances."""
PROVABLE_NODES = 20
"""Past this size it seldom proves a cost, and gets little time once there is a placement."""


class Options(Data):
    pass


def solve(site: Site, options: Options, budget: Budget) -> Outcome[Ints]:
    if site.known:
        budget.record_objective(site.known[1])
        if site.first or budget.proven:
            return Outcome(site.known[0], "ullmann")
    exact = ullmann.Search(site, budget)
    while not (exact.finished or budget.spent) and exact.iterations < OPENING_ITERATIONS:
        exact.advance()
        exact.report()
        if exact.best is not None:
            break
    if exact.finished or budget.spent:
        return Outcome(exact.best, "ullmann", infeasible=exact.best is None and exact.descent.exhausted)
    with grasp.Search(site, budget) as search:
        while not (search.finished or exact.descent.exhausted or (site.first and exact.best is not None)):
            promising = budget.objective is None or len(site.shape.names) <= PROVABLE_NODES
            search.advance([functools.partial(exact.advance, 40 if promising else 2)])
            exact.report(search.cost)
    if exact.best is None and search.best is not None:
        return Outcome(search.best, "grasp")
    return Outcome(exact.best, "ullmann", infeasible=exact.best is None and exact.descent.exhausted)


SOLVER = Solver(solve, Options, proves=True)
