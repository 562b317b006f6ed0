"""`auto`: the complete search finds a placement or proves that there is none, with help when that is hard.

The beam then lowers the cost, with GRASP beside it for tasks that are not long and thin.
"""

from contextlib import suppress

from layerplan.heuristics.mapping import beam, grasp, ullmann
from layerplan.heuristics.mapping.rounds import MOST_STREAMS, Rounds, Stream
from layerplan.heuristics.mapping.shaving import Shaver
from layerplan.heuristics.streams import Crew
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.mapping.pacing import OutOfTimeError
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.vectors import Ints

OPENING_ITERATIONS = 60
"""The complete search settles most cases alone, before the others have their table of distances."""
PROVABLE_NODES = 20
"""Past this size it seldom proves a cost, and gets little time once there is a placement."""
LEADERS_SHARE = 0.8
USUAL_HOPS = 4
"""Good placements seldom have a longer edge, whatever the limit allows."""


class Options(Data):
    pass


def solve(site: Site, options: Options, budget: Budget) -> Outcome[Ints]:
    rounds, exact = Rounds(site, budget), ullmann.Search(site, budget)
    if site.known:
        rounds.keep(*site.known, exact.name)
    # Counted work must not depend on the workers.
    numbers = range(2 if budget.iterations else min(budget.workers, MOST_STREAMS))
    with Crew(budget.workers) as crew, suppress(OutOfTimeError):
        while not rounds.finished and rounds.iterations < OPENING_ITERATIONS:
            rounds.advance(crew, {exact: 1.0})
        if not rounds.finished and rounds.outcome.solution is None:
            _find_one(rounds, crew, exact, numbers[: max(1, len(numbers) - 2)])
        if not rounds.finished:
            _lower_cost(rounds, crew, exact, numbers)
    return rounds.outcome


def _find_one(rounds: Rounds, crew: Crew, exact: ullmann.Search, numbers: range) -> None:
    site, seed = exact.sift(), rounds.budget.seed
    is_thin, shares = beam.suits(site), dict[Stream, float]()
    if is_thin:
        shares |= {beam.Sweeps(site, seed, number): 1.2 for number in range(len(numbers) + 1)}
        shares |= {exact: 0.5, grasp.Starts(site, seed, 0): 0.1}
    else:
        shares |= {grasp.Starts(site, seed, number): 2.0 for number in numbers}
        shares |= {exact: 1.5}
    if shaver := site is not exact.site and Shaver(site, seed):
        shares[shaver] = 1.0 if is_thin else 0.2
    while not rounds.finished and rounds.outcome.solution is None:
        rounds.advance(crew, shares)
        if shaver:
            site.arrays.ground.fits[:] = shaver.fits
    for stream in shares:
        stream.close()


def _lower_cost(rounds: Rounds, crew: Crew, exact: Stream, numbers: range) -> None:
    site, seed = rounds.site, rounds.budget.seed
    close = site
    if site.hops > USUAL_HOPS and rounds.outcome.solution is not None:
        close = site.within(int(site.hops_of(rounds.outcome.solution).max(initial=USUAL_HOPS)))
    streams: list[Stream] = [beam.Sweeps(close, seed, number) for number in numbers]
    streams += [grasp.Starts(site, seed, number) for number in numbers]
    proving = {exact: 1.5 if len(site.shape.names) <= PROVABLE_NODES else 0.05}
    while not rounds.finished:
        leader = min(streams, key=lambda stream: stream.cost).name
        shares = {stream: LEADERS_SHARE if stream.name == leader else 1 - LEADERS_SHARE for stream in streams}
        rounds.advance(crew, shares | proving)
    for stream in streams:
        stream.close()


SOLVER = Solver(solve, Options, proves=True)
