"""The `grasp` solver: randomised greedy construction and then local search, repeated from new starts.

By default construction backtracks, and the local search is simulated annealing. `preset=published` has plain greedy
construction and plain descent.

A placement may break the hop limit during the search, and each hop over it costs the penalty weight. A reheat is an
annealing at a high temperature, for a start that breaks the limit.

A placement gives each node of a task its processing element. A *dive* is a short backtracking search for any valid
placement. A *step* is the search between two checks of the time limit, and its work is counted in annealing moves.
"""

import itertools
import random
from collections.abc import Generator, Iterator

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Ints
from layerplan.heuristics.mapping.annealing import (
    BEST,
    VIOLATION,
    WORK,
    anneal,
    construct,
    load_placement,
    new_working_placement,
)
from layerplan.heuristics.mapping.backtracker import Backtracker
from layerplan.heuristics.mapping.portfolio import PortfolioDriver, SteppedSearch
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.compiled import CompiledMapping

FIRST_MOVES_PER_NODE = 100
"""The moves for each node in the first start's local search. A larger value gives a better first answer, later."""
MOST_MOVES_PER_NODE = 100_000
"""The moves for each node in the longest local search."""
GROWTH = 1.8
"""The factor by which each local search is longer than the last. A smaller value gives more starts."""
MOVES_PER_STEP = 5_000
"""The usual number of moves between two checks of the time limit. It is fewer where moves are slow."""
PENALTY_RISE = 1.3
"""The penalty weight's factor after a step that ends over the hop limit. A larger value gets back within it sooner."""
PENALTY_FALL = 0.9
"""The penalty weight's factor after a step that ends valid. A smaller value explores invalid placements more."""
LEAST_PENALTY = 0.3
"""The lowest penalty weight, in units of the mean traffic."""
HIGHEST_PENALTY = 4
"""The highest penalty weight, in units of the heaviest edge or the costliest preemption."""
START_TEMPERATURE = 0.6
"""The first temperature of annealing, in units of the mean traffic. A larger value strays further from the start."""
END_TEMPERATURE = 0.12
"""The last temperature of annealing, in the same units. A smaller value ends closer to plain descent."""
REHEATING = (7, 2), (4, 30)
"""A reheat's (first, last) temperature and its (first, last) penalty weight, in units of the mean traffic."""
REHEATING_LENGTH = 8
"""How many times longer a reheat is than the annealing after it.

A larger value repairs more starts, but leaves fewer.
"""
FEWEST_STEPS = 8
"""The fewest steps of one annealing, and so the fewest chances to adapt its penalty weight."""
WORK_PER_CALL = 200
"""What one call from Python costs, counted in moves."""


def affordable_moves(compiled: CompiledMapping) -> int:
    """Return the number of annealing moves that take about 20 ms."""
    return 1 + int(10_000_000 / compiled.lookup_work)


class GraspPlacementSearch(SteppedSearch):
    """An endless series of GRASP starts, each improved for longer than the last."""

    name = "grasp"
    work_per_iteration = 1_500

    def __init__(self, compiled: CompiledMapping, seed: int, number: int, published: bool = False) -> None:
        super().__init__(compiled)
        self._published = published
        self._random = random.Random(f"{seed}/{number}")
        self._working = new_working_placement(compiled.arrays, compiled.distances, new_rng(seed, 100 + number))
        self._moves_per_step = min(MOVES_PER_STEP, affordable_moves(compiled))
        self._nodes = len(compiled.pattern.names)
        self._mean_traffic = compiled.pattern.mean_traffic
        self._highest_cost = float(
            max(self._mean_traffic, compiled.arrays.static.price.max(), compiled.pattern.traffic.max(initial=0.0))
        )

    def steps(self) -> Iterator[int]:
        """Construct a placement, reheat it if it breaks the hop limit, and improve it. Yield each step's work."""
        backtracker = None if self._published else Backtracker(self.compiled, self._working.rng)
        for start in itertools.count():
            constructed = yield from self._construct(backtracker)
            yield self._collect(100 * self._nodes + self.compiled.target_graph.size // 4)
            # The cap on the exponent only prevents an overflow.
            moves = int(min(FIRST_MOVES_PER_NODE * GROWTH ** min(start, 40), MOST_MOVES_PER_NODE) * self._nodes)
            if constructed and self._published:
                yield from self._improve(FIRST_MOVES_PER_NODE * self._nodes, 0.0)
            elif constructed:
                if self._working.totals[VIOLATION]:
                    yield from self._reheat(REHEATING_LENGTH * moves)
                yield from self._improve(moves, START_TEMPERATURE * self._mean_traffic * self._random.uniform(0.5, 1.5))

    def _construct(self, backtracker: Backtracker | None) -> Generator[int, None, bool]:
        """Construct a placement by a dive, or else greedily, which may leave edges too long. Return success."""
        found = backtracker.dive() if backtracker else None
        if found:
            load_placement(self.compiled.arrays, self._working, found[0])
            return True
        placed = 0
        noise = 2 * self._mean_traffic * self._random.random()
        while True:
            placed = construct(self.compiled.arrays, self._working, placed, noise, self._highest_cost)
            if placed < 0 or placed == self._nodes:
                return placed > 0
            yield self._working.progress.item(WORK) // 30  # array entries read, converted to moves

    def _reheat(self, moves: int) -> Iterator[int]:
        """Anneal at a high temperature, since a placement with edges too long is folded wrongly as a whole."""
        steps = max(FEWEST_STEPS, moves // self._moves_per_step)
        for step in range(steps):
            temperature, penalty_weight = (
                self._mean_traffic * first * (last / first) ** (step / steps) for first, last in REHEATING
            )
            anneal(self.compiled.arrays, self._working, moves // steps, temperature, temperature, penalty_weight)
            yield self._collect(moves // steps + WORK_PER_CALL)

    def _improve(self, moves: int, start_temperature: float) -> Iterator[int]:
        """Anneal from `start_temperature`, or descend if that is zero."""
        mean_traffic = self._mean_traffic
        steps = max(FEWEST_STEPS, moves // self._moves_per_step)
        penalty_weight = mean_traffic if start_temperature else HIGHEST_PENALTY * self._highest_cost
        cooling = (END_TEMPERATURE * mean_traffic / start_temperature) ** (1 / steps) if start_temperature else 1.0
        for step in range(steps):
            anneal(
                self.compiled.arrays,
                self._working,
                moves // steps,
                start_temperature * cooling**step,
                start_temperature * cooling ** (step + 1),
                penalty_weight,
            )
            yield self._collect(moves // steps + WORK_PER_CALL)
            if start_temperature:
                # The penalty adapts, to keep the search at the edge of what is valid. A high penalty early on would
                # freeze the search, so its cap starts near the mean traffic and rises slowly at first.
                progress = (step + 1) / steps
                highest = mean_traffic * (HIGHEST_PENALTY * self._highest_cost / mean_traffic) ** (progress**2)
                penalty_weight *= PENALTY_RISE if self._working.totals[VIOLATION] else PENALTY_FALL
                penalty_weight = min(max(penalty_weight, LEAST_PENALTY * mean_traffic), highest)

    def _collect(self, work: int) -> int:
        """Offer the best valid placement so far, and pass `work` on."""
        self.offer(self._working.best, self.compiled.pattern.base_cost + self._working.totals.item(BEST))
        return work


def solve(compiled: CompiledMapping, options: PresetOptions, budget: Budget) -> Outcome[Ints]:
    """Run several GRASP searches side by side, and return the best placement."""
    return PortfolioDriver(compiled, budget).run(
        lambda number: GraspPlacementSearch(compiled, budget.seed, number, options.preset == "published")
    )


SOLVER = Solver(solve, PresetOptions)
