"""`auto`: the complete search finds a placement or proves that there is none, with help when that is hard.

The beam then lowers the cost, with GRASP beside it for tasks that are not long and thin.
"""

from contextlib import suppress

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping import beam, grasp, ullmann
from layerplan.heuristics.mapping.rounds import MOST_STREAMS, Rounds, Stream
from layerplan.heuristics.mapping.shaving import Shaver
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.mapping.compiled import CompiledMapping

OPENING_ITERATIONS = 60
"""The complete search settles most cases alone, before the others have their table of distances."""
PROVABLE_NODES = 20
"""Past this size it seldom proves a cost, and gets little time once there is a placement."""
LEADERS_SHARE = 0.8
USUAL_HOPS = 4
"""Good placements seldom have a longer edge, whatever the limit allows."""


def solve(compiled: CompiledMapping, options: NoOptions, budget: Budget) -> Outcome[Ints]:
    rounds, exact = Rounds(compiled, budget), ullmann.Search(compiled, budget)
    if compiled.known:
        rounds.keep(*compiled.known, exact.name)
    # Counted work must not depend on the workers.
    numbers = range(2 if budget.iterations else min(budget.workers, MOST_STREAMS))
    with ThreadPool(budget.workers) as pool, suppress(OutOfTimeError):
        while not rounds.finished and rounds.iterations < OPENING_ITERATIONS:
            rounds.advance(pool, {exact: 1.0})
        if not rounds.finished and rounds.outcome.solution is None:
            _find_one(rounds, pool, exact, numbers[: max(1, len(numbers) - 2)])
        if not rounds.finished:
            _lower_cost(rounds, pool, exact, numbers)
    return rounds.outcome


def _find_one(rounds: Rounds, pool: ThreadPool, exact: ullmann.Search, numbers: range) -> None:
    compiled, seed = exact.sift(), rounds.budget.seed
    is_thin, shares = beam.suits(compiled), dict[Stream, float]()
    if is_thin:
        shares |= {beam.Sweeps(compiled, seed, number): 1.2 for number in range(len(numbers) + 1)}
        shares |= {exact: 0.5, grasp.Starts(compiled, seed, 0): 0.1}
    else:
        shares |= {grasp.Starts(compiled, seed, number): 2.0 for number in numbers}
        shares |= {exact: 1.5}
    if shaver := compiled is not exact.compiled and Shaver(compiled, seed):
        shares[shaver] = 1.0 if is_thin else 0.2
    while not rounds.finished and rounds.outcome.solution is None:
        rounds.advance(pool, shares)
        if shaver:
            compiled.arrays.ground.fits[:] = shaver.fits
    for stream in shares:
        stream.close()


def _lower_cost(rounds: Rounds, pool: ThreadPool, exact: Stream, numbers: range) -> None:
    compiled, seed = rounds.compiled, rounds.budget.seed
    close = compiled
    if compiled.hops > USUAL_HOPS and rounds.outcome.solution is not None:
        close = compiled.within(int(compiled.hops_of(rounds.outcome.solution).max(initial=USUAL_HOPS)))
    streams: list[Stream] = [beam.Sweeps(close, seed, number) for number in numbers]
    streams += [grasp.Starts(compiled, seed, number) for number in numbers]
    proving = {exact: 1.5 if len(compiled.shape.names) <= PROVABLE_NODES else 0.05}
    while not rounds.finished:
        leader = min(streams, key=lambda stream: stream.cost).name
        shares = {stream: LEADERS_SHARE if stream.name == leader else 1 - LEADERS_SHARE for stream in streams}
        rounds.advance(pool, shares | proving)
    for stream in streams:
        stream.close()


SOLVER = Solver(solve, NoOptions, proves=True)
