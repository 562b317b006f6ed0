"""`auto`: the complete search finds a placement or proves that there is none. The beam and GRASP join it if needed."""

from layerplan.heuristics.mapping import beam, grasp, ullmann
from layerplan.heuristics.mapping.rounds import Rounds, Stream
from layerplan.heuristics.streams import Crew
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

OPENING_ITERATIONS = 60
"""The complete search settles most cases alone, before the others have their table of distances."""
PROVABLE_NODES = 20
"""Past this size it seldom proves a cost, and gets little time once there is a placement."""


class Options(Data):
    pass


def solve(site: Site, options: Options, budget: Budget) -> Outcome[Ints]:
    rounds = Rounds(site, budget)
    if site.known:
        rounds.keep(*site.known, ullmann.Search.name)
    exact, helpers = ullmann.Search(site, budget), list[Stream]()
    with Crew(budget.workers) as crew:
        while not rounds.finished:
            if rounds.iterations < OPENING_ITERATIONS:
                rounds.advance(crew, {exact: 1.0})
                continue
            if not helpers:
                pairs = range(1 if budget.iterations else max(1, budget.workers // 2))
                helpers = [sort(site, budget.seed, number) for number in pairs for sort in (beam.Sweeps, grasp.Starts)]
            rounds.advance(crew, _shares(exact, helpers, rounds))
    for helper in helpers:
        helper.close()
    return rounds.outcome


def _shares(exact: Stream, helpers: list[Stream], rounds: Rounds) -> dict[Stream, float]:
    if rounds.outcome.solution is None:
        return {exact: 1.0} | {helper: 0.9 if helper.name == "beam" else 0.1 for helper in helpers}
    return dict.fromkeys(helpers, 1.0) | {exact: 1.0 if len(exact.site.shape.names) <= PROVABLE_NODES else 0.05}


SOLVER = Solver(solve, Options, proves=True)
