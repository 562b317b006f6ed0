"""The `pso` solver: particle swarm optimisation over relaxed placements.

Each particle is a matrix that gives each node's probability of being on each processing element. A *dive*, which is a
short backtracking search with Ullmann refinement, follows these probabilities to a placement, which in turn guides the
swarm. A *refiner* does that for some of the particles. A *region* is the part of the accelerator that one swarm ranges
over, and its elements are the matrix's columns.
"""

import functools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.heuristics.mapping.annealing import BEST, anneal, load_placement, new_working_placement
from layerplan.heuristics.mapping.backtracker import Backtracker
from layerplan.heuristics.mapping.backtracking import ValueOrdering
from layerplan.heuristics.mapping.fitness import violation_and_cost
from layerplan.heuristics.mapping.grasp import affordable_moves
from layerplan.heuristics.mapping.particles import Discrete, Particles, Relaxed
from layerplan.heuristics.mapping.portfolio import PortfolioDriver
from layerplan.heuristics.mapping.quantized import Quantized
from layerplan.heuristics.mapping.region import Region, build_region, nearby_elements
from layerplan.heuristics.rng import new_rng
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.mapping.compiled import CompiledMapping, compile_mapping
from layerplan.instances.mapping.problem import Mapping

MOST_ENTRIES = 2_000_000
"""The most entries in all particles together. A move then takes under 0.1 s and 200 MB."""
FEWEST_PARTICLES = 2
"""The smallest swarm. A task that leaves memory for fewer particles is declined."""
REFINERS = 4
"""How many refiners share the particles. It is fixed, so that answers do not depend on the workers."""
RESEEDED_SHARE = 0.1
"""The fraction of the particles, worst first, that a stagnant swarm draws anew. A larger value diversifies more."""
STAGNATION = 5
"""The iterations without a gain before reseeding, or before leaving a region that gave no placement."""
STAGNATION_WITH_A_PLACEMENT = 100
"""The iterations without a gain before leaving a region that did give a placement."""
POLISHING_MOVES_PER_NODE = 100
"""The moves for each node in the annealing after each refinement. A larger value gives better but fewer iterations."""
POLISHING_START_TEMPERATURE = 0.3
"""The first temperature of that annealing, in units of the mean traffic.

A larger value strays further from the particle.
"""
POLISHING_END_TEMPERATURE = 0.1
"""The last temperature of that annealing, in the same units."""
POLISHING_PENALTY = 4
"""The cost of a hop over the limit during that annealing, in the same units.

The highest price of a preemption is added to it. A larger value keeps the placement valid more often.
"""
COST_WEIGHT = 0.3
"""The weight of cost against a particle's probabilities when an element is chosen. Zero follows the particle alone."""


class Options(PresetOptions):
    """The options of `pso`: the size of the swarm, and the form of its particles."""

    particles: Annotated[int, Field(ge=FEWEST_PARTICLES, le=4096)] = 64
    """The size of the swarm. It is lowered where that many would not fit in memory."""
    quantized: bool = False
    """Whether to keep positions and speeds in 8-bit integers."""
    discrete: bool = False
    """Whether each move puts every node on one element, in place of spreading it over several."""
    swarm: bool = True
    """If false, every iteration draws new particles: random starts, with the same refinement."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.quantized and self.discrete:
            raise ValueError("choose one of quantized and discrete")
        return self


class Refiner:
    """Turns particles into placements by a dive that follows their probabilities, and polishes each by annealing."""

    def __init__(self, compiled: CompiledMapping, region: Region, seed: int, published: bool) -> None:
        self._compiled = compiled
        self._region = region
        self._published = published
        self._backtracker = Backtracker(compiled, new_rng(seed, 300), region.arrays)
        self._working = new_working_placement(region.arrays, compiled.distances, self._backtracker.rng)

    def refine(self, preference: Floats) -> tuple[Ints, float] | None:
        """Return a placement that follows a particle's probabilities, with its cost, or None if a dive finds none."""
        ordering = ValueOrdering(
            preference.astype(np.float32), self._region.column, 0.0 if self._published else COST_WEIGHT
        )
        found = self._backtracker.dive(ordering)
        if not found or self._published:
            return found
        arrays = self._region.arrays
        working = self._working
        pattern = self._compiled.pattern
        working.totals[BEST] = math.inf
        load_placement(arrays, working, found[0])
        moves = min(POLISHING_MOVES_PER_NODE * len(pattern.names), affordable_moves(self._compiled))
        anneal(
            arrays,
            working,
            moves,
            POLISHING_START_TEMPERATURE * pattern.mean_traffic,
            POLISHING_END_TEMPERATURE * pattern.mean_traffic,
            POLISHING_PENALTY * pattern.mean_traffic + arrays.static.price.max(),
        )
        return working.best.copy(), pattern.base_cost + working.totals.item(BEST)


class RegionSwarmRun:
    """The run of one swarm over one region of the accelerator."""

    def __init__(
        self, driver: PortfolioDriver, region: Region, options: Options, count: int, rng: np.random.Generator
    ) -> None:
        self._driver = driver
        self._region = region
        self._options = options
        self._rng = rng
        form = Quantized if options.quantized else Discrete if options.discrete else Relaxed
        self._particles: Particles = form(region, count, rng)
        self._published = options.preset == "published"
        seeds = rng.integers(2**62, size=REFINERS).tolist()
        self._refiners = [Refiner(driver.compiled, region, seed, self._published) for seed in seeds]
        self._found: list[tuple[Ints, float] | None] = [None] * count
        """By particle: its last placement, as each node's element, and the cost of that."""
        self._fitness = np.full(count, np.inf)
        self._consensus: Floats | None = None
        """[node, column]: the share of the better placements that put the node there. None until there is one."""
        # One broken edge must outweigh any saving in cost.
        self._penalty_weight = (region.arrays.reach.limit + 1) * region.traffic.sum() + region.price.sum() + 1

    def run(self, pool: ThreadPool) -> None:
        """Evaluate and move the particles until the swarm stagnates or the solve is finished."""
        driver = self._driver
        particles = self._particles
        least = math.inf
        stalled = 0
        move_seconds = 0.0
        while stalled < (STAGNATION if self._consensus is None else STAGNATION_WITH_A_PLACEMENT):
            pool.share(self._evaluate, range(REFINERS), driver.budget.workers)
            driver.iterations += 1
            self._collect()
            particles.tell(self._fitness)
            stalled = 0 if self._fitness.min() < least and self._consensus is not None else stalled + 1
            least = min(least, self._fitness.min())
            if driver.budget.remaining < move_seconds:  # a move cannot be cut short, and its result would go unused
                driver.budget.reserve(move_seconds)
            if driver.finished:
                return
            began = driver.budget.elapsed
            if not self._options.swarm:
                particles.reseed(np.arange(len(self._found)))
                continue
            particles.move(self._consensus)
            move_seconds = driver.budget.elapsed - began
            if stalled and stalled % STAGNATION == 0:
                particles.reseed(np.argsort(self._fitness)[-math.ceil(RESEEDED_SHARE * len(self._found)) :])

    def _evaluate(self, refiner: int) -> None:
        """Refine one refiner's share of the particles, and record the placement and the fitness of each."""
        particles = self._particles
        budget = self._driver.budget
        for particle in range(refiner, len(self._found), REFINERS):
            self._found[particle] = None
            self._fitness[particle] = math.inf
            if budget.interrupted:
                continue
            matrix = particles.matrices[particle]
            found = self._found[particle] = self._refiners[refiner].refine(matrix / particles.full)
            if found and not self._published:
                # The particle moves halfway to its placement, or all the way if it is discrete, and is judged by the
                # placement's cost. A row sums to `particles.full`, and what it now lacks goes to the node's element.
                matrix[:] = 0 if self._options.discrete else matrix / 2
                lacking = particles.full - matrix.sum(axis=1)
                matrix[np.arange(len(matrix)), self._region.column[found[0]]] += lacking.astype(matrix.dtype)
                self._fitness[particle] = found[1]
            else:
                with suppress(OutOfTimeError):
                    broken, cost = violation_and_cost(self._region, matrix, particles.full, budget)
                    if not self._published:
                        broken += 1  # so that it ranks behind every particle that gave a placement
                    self._fitness[particle] = self._penalty_weight * broken + cost

    def _collect(self) -> None:
        """Update the incumbent, and the consensus: how often the better placements put each node on each element."""
        placements = sorted(filter(None, self._found), key=lambda found: found[1])
        if not placements:
            return
        if placements[0][1] < self._driver.cost:
            self._driver.keep(*placements[0], "pso")
        elite = placements[: 1 + len(placements) // 4]
        self._consensus = np.zeros(self._region.mask.shape)
        for element_of, _ in elite:
            self._consensus[np.arange(len(element_of)), self._region.column[element_of]] += 1 / len(elite)


def solve(compiled: CompiledMapping, options: Options, budget: Budget) -> Outcome[Ints]:
    """Run swarms over random regions, one after another, and return the best placement."""
    driver = PortfolioDriver(compiled, budget)
    rng = np.random.default_rng(budget.seed)
    notes = dict[str, str]()  # by subject, so that each region's note replaces the last
    _load_kernels()
    with ThreadPool(budget.workers) as pool, suppress(OutOfTimeError):
        while not driver.finished:
            elements = nearby_elements(compiled, rng)
            count = min(options.particles, MOST_ENTRIES // (len(elements) * len(compiled.pattern.names)))
            if count < FEWEST_PARTICLES:
                reason = f"Particles of {len(compiled.pattern.names):,} nodes are too large. Try `--solver auto`."
                return driver.outcome if driver.outcome.solution is not None else Outcome(reason=reason)
            if count < options.particles:
                notes["size"] = f"The swarm had {count} particles, since {options.particles} would be too large."
            RegionSwarmRun(driver, build_region(compiled, elements), options, count, rng).run(pool)
    return replace(driver.outcome, notes=tuple(notes.values()))


@functools.cache
def _load_kernels() -> None:
    """Compile or load the kernels for quantised particles and for fitness, which a default trial run would miss."""
    compiled = compile_mapping(
        Mapping.model_validate({"accelerator": {"elements": ["p"]}, "task": {"nodes": ["a"]}}), 1
    )
    region = build_region(compiled, ints([0]))
    particles = Quantized(region, 1, np.random.default_rng(0))
    particles.move(None)
    violation_and_cost(region, particles.matrices[0], particles.full)
    violation_and_cost(region, np.ones((1, 1)), 1.0)


SOLVER = Solver(solve, Options)
