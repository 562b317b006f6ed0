"""The `auto` solver: a portfolio led by Ullmann's complete search, which finds a placement or proves there is none.

Beam search, GRASP and shaving join it when that is hard. Beam search and GRASP then lower the cost. Shaving
rules out an element for a node when even the nearby nodes cannot be placed with the node there.
"""

from contextlib import suppress

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.solver import NoOptions, Outcome, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping import beam, grasp, ullmann
from layerplan.heuristics.mapping.portfolio import MOST_SEARCHES, PlacementSearch, PortfolioDriver
from layerplan.heuristics.mapping.shaving import Shaver
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.mapping.compiled import CompiledMapping

OPENING_ITERATIONS = 60
"""The iterations for which the complete search runs alone.

It settles most cases before the others could even set up.
"""
PROVABLE_NODES = 20
"""Past this many nodes the complete search seldom proves a cost, so it gets little time for that."""
LEADERS_SHARE = 0.8
"""The part of the work that goes to the method with the lowest cost so far. A smaller value hedges more."""
USUAL_HOPS = 4
"""The hop limit that is tried first under a looser one, since good placements seldom have a longer edge."""


def solve(compiled: CompiledMapping, options: NoOptions, budget: Budget) -> Outcome[Ints]:
    """Run the complete search alone, then the portfolio until there is a placement, and then lower its cost."""
    driver = PortfolioDriver(compiled, budget)
    exact = ullmann.UllmannSearch(compiled, budget)
    if compiled.incumbent:
        driver.keep(*compiled.incumbent, exact.name)
    # Each heuristic runs one numbered copy per worker. With an iteration count, the answer must not depend on workers.
    numbers = range(2 if budget.iterations else min(budget.workers, MOST_SEARCHES))
    with ThreadPool(budget.workers) as pool, suppress(OutOfTimeError):
        while not driver.finished and driver.iterations < OPENING_ITERATIONS:
            driver.advance(pool, {exact: 1.0})
        if not driver.finished and driver.outcome.solution is None:
            # Two copies fewer, since the complete search and shaving need workers too.
            _find_one(driver, pool, exact, numbers[: max(1, len(numbers) - 2)])
        if not driver.finished:
            _lower_cost(driver, pool, exact, numbers)
    return driver.outcome


def _find_one(driver: PortfolioDriver, pool: ThreadPool, exact: ullmann.UllmannSearch, numbers: range) -> None:
    """Run the portfolio until it has a placement or a proof. `numbers` tell a heuristic's copies apart."""
    compiled = exact.filter_domains()
    seed = driver.budget.seed
    is_thin = beam.suits(compiled)  # whether the task's graph is long and thin
    shares = dict[PlacementSearch, float]()  # each search's work, as a multiple of a round's iterations
    if is_thin:
        shares |= {beam.BeamSearch(compiled, seed, number): 1.2 for number in range(len(numbers) + 1)}
        shares |= {exact: 0.5, grasp.GraspPlacementSearch(compiled, seed, 0): 0.1}
    else:
        shares |= {grasp.GraspPlacementSearch(compiled, seed, number): 2.0 for number in numbers}
        shares |= {exact: 1.5}
    # A mapping that is too large to filter comes back as it was, without the domain per node that shaving needs.
    shaver = None if compiled is exact.compiled else Shaver(compiled, seed)
    if shaver:
        shares[shaver] = 1.0 if is_thin else 0.2
    while not driver.finished and driver.outcome.solution is None:
        driver.advance(pool, shares)
        if shaver:
            compiled.arrays.static.fits[:] = shaver.fits  # the other searches read the narrowed domains from here
    for search in shares:
        search.close()


def _lower_cost(driver: PortfolioDriver, pool: ThreadPool, exact: PlacementSearch, numbers: range) -> None:
    """Improve the incumbent, giving most of the work to whichever of beam search and GRASP is ahead."""
    compiled = driver.compiled
    seed = driver.budget.seed
    for_beam = compiled
    # Under a loose hop limit, beam search gets only as many hops as the incumbent uses, or USUAL_HOPS if that is more.
    if compiled.hops > USUAL_HOPS and driver.outcome.solution is not None:
        for_beam = compiled.within(int(compiled.hops_of(driver.outcome.solution).max(initial=USUAL_HOPS)))
    searches: list[PlacementSearch] = [beam.BeamSearch(for_beam, seed, number) for number in numbers]
    searches += [grasp.GraspPlacementSearch(compiled, seed, number) for number in numbers]
    proving = {exact: 1.5 if len(compiled.pattern.names) <= PROVABLE_NODES else 0.05}
    while not driver.finished:
        leader = min(searches, key=lambda search: search.cost).name
        shares = {search: LEADERS_SHARE if search.name == leader else 1 - LEADERS_SHARE for search in searches}
        driver.advance(pool, shares | proving)
    for search in searches:
        search.close()


SOLVER = Solver(solve, NoOptions, proves=True)
