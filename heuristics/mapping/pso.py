"""`pso`: a swarm of relaxed placements. Ullmann refinement turns particles into placements, which guide the swarm."""

import functools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from layerplan.core.budget import Budget
from layerplan.core.errors import OutOfTimeError
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.heuristics.mapping.annealing import BEST, adopt, anneal, new_draft
from layerplan.heuristics.mapping.backtracking import Taste
from layerplan.heuristics.mapping.descent import Descent
from layerplan.heuristics.mapping.grasp import affordable_moves
from layerplan.heuristics.mapping.misfit import misfit
from layerplan.heuristics.mapping.particles import Discrete, Particles, Relaxed
from layerplan.heuristics.mapping.quantized import Quantized
from layerplan.heuristics.mapping.region import Region, build_region, nearby_elements
from layerplan.heuristics.mapping.rounds import Rounds, quick_rng
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.mapping.compiled import CompiledMapping, compile_mapping
from layerplan.instances.mapping.problem import Mapping

MOST_ENTRIES = 2_000_000
"""In all particles together. A move then takes under 0.1 s and 200 MB."""
FEWEST_PARTICLES = 2
REFINERS = 4
RESEEDED_SHARE, STAGNATION = 0.1, 5
PATIENCE_WITH_A_REGION = 100
"""Iterations without a gain. A region that has given no placement at all gets only STAGNATION."""
POLISHING_MOVES_PER_NODE = 100
THRIFT = 0.3


class Options(PresetOptions):
    particles: Annotated[int, Field(ge=FEWEST_PARTICLES, le=4096)] = 64
    quantized: bool = False
    discrete: bool = False
    swarm: bool = True
    """If false, every iteration draws new particles: random starts, with the same refinement."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.quantized and self.discrete:
            raise ValueError("choose one of quantized and discrete")
        return self


class Refiner:
    """Turns particles into placements."""

    def __init__(self, compiled: CompiledMapping, region: Region, seed: int, published: bool) -> None:
        self._site, self._region, self._published = compiled, region, published
        self._descent = Descent(compiled, quick_rng(seed, 300), region.arrays)
        self._draft = new_draft(region.arrays, compiled.distances, self._descent.rng)

    def refine(self, liking: Floats) -> tuple[Ints, float] | None:
        taste = Taste(liking.astype(np.float32), self._region.column, 0.0 if self._published else THRIFT)
        if not (found := self._descent.glance(taste)) or self._published:
            return found
        arrays, draft, shape = self._region.arrays, self._draft, self._site.shape
        draft.figures[BEST] = math.inf
        adopt(arrays, draft, found[0])
        moves = min(POLISHING_MOVES_PER_NODE * len(shape.names), affordable_moves(self._site))
        anneal(arrays, draft, moves, 0.3 * shape.unit, 0.1 * shape.unit, 4 * shape.unit + arrays.ground.price.max())
        return draft.best.copy(), shape.floor + draft.figures.item(BEST)


class Flight:
    """One swarm over one region."""

    def __init__(self, rounds: Rounds, region: Region, options: Options, count: int, rng: np.random.Generator) -> None:
        self._rounds, self._region, self._options, self._dice = rounds, region, options, rng
        form = Quantized if options.quantized else Discrete if options.discrete else Relaxed
        self._particles: Particles = form(region, count, rng)
        self._published = options.preset == "published"
        seeds = rng.integers(2**62, size=REFINERS).tolist()
        self._refiners = [Refiner(rounds.compiled, region, seed, self._published) for seed in seeds]
        self._found: list[tuple[Ints, float] | None] = [None] * count
        self._fitness = np.full(count, np.inf)
        self._consensus: Floats | None = None
        # One broken edge must outweigh any saving in cost.
        self._fine = (region.arrays.reach.limit + 1) * region.traffic.sum() + region.price.sum() + 1

    def fly(self, pool: ThreadPool) -> None:
        rounds, particles, least, stalled = self._rounds, self._particles, math.inf, 0
        moving = 0.0
        while stalled < (STAGNATION if self._consensus is None else PATIENCE_WITH_A_REGION):
            pool.share(self._evaluate, range(REFINERS), rounds.budget.workers)
            rounds.iterations += 1
            self._collect()
            particles.tell(self._fitness)
            stalled = 0 if self._fitness.min() < least and self._consensus is not None else stalled + 1
            least = min(least, self._fitness.min())
            if rounds.budget.remaining < moving:  # a move cannot be interrupted, and there would be no time to use it
                rounds.budget.reserve(moving)
            if rounds.finished:
                return
            began = rounds.budget.elapsed
            if not self._options.swarm:
                particles.reseed(np.arange(len(self._found)))
                continue
            particles.move(self._consensus)
            moving = rounds.budget.elapsed - began
            if stalled and stalled % STAGNATION == 0:
                particles.reseed(np.argsort(self._fitness)[-math.ceil(RESEEDED_SHARE * len(self._found)) :])

    def _evaluate(self, refiner: int) -> None:
        particles, budget = self._particles, self._rounds.budget
        for particle in range(refiner, len(self._found), REFINERS):
            self._found[particle], self._fitness[particle] = None, math.inf
            if budget.interrupted:
                continue
            matrix = particles.matrices[particle]
            found = self._found[particle] = self._refiners[refiner].refine(matrix / particles.full)
            if found and not self._published:
                # The particle moves halfway to its placement, and is judged by what that really costs.
                matrix[:] = 0 if self._options.discrete else matrix / 2
                share = particles.full - matrix.sum(axis=1)
                matrix[np.arange(len(matrix)), self._region.column[found[0]]] += share.astype(matrix.dtype)
                self._fitness[particle] = found[1]
            else:
                with suppress(OutOfTimeError):
                    broken, cost = misfit(self._region, matrix, particles.full, budget)
                    self._fitness[particle] = self._fine * (broken + (not self._published)) + cost

    def _collect(self) -> None:
        """The consensus is the share of this iteration's better placements that put each node on each element."""
        if not (placements := sorted(filter(None, self._found), key=lambda found: found[1])):
            return
        if placements[0][1] < self._rounds.cost:
            self._rounds.keep(*placements[0], "pso")
        elite, self._consensus = placements[: 1 + len(placements) // 4], np.zeros(self._region.mask.shape)
        for at, _ in elite:
            self._consensus[np.arange(len(at)), self._region.column[at]] += 1 / len(elite)


def solve(compiled: CompiledMapping, options: Options, budget: Budget) -> Outcome[Ints]:
    rounds, rng, notes = Rounds(compiled, budget), np.random.default_rng(budget.seed), dict[str, str]()
    _load_kernels()
    with ThreadPool(budget.workers) as pool, suppress(OutOfTimeError):
        while not rounds.finished:
            elements = nearby_elements(compiled, rng)
            count = min(options.particles, MOST_ENTRIES // (len(elements) * len(compiled.shape.names)))
            if count < FEWEST_PARTICLES:
                reason = f"Particles of {len(compiled.shape.names):,} nodes are too large. Try `--solver auto`."
                return rounds.outcome if rounds.outcome.solution is not None else Outcome(reason=reason)
            if count < options.particles:
                notes["size"] = f"The swarm had {count} particles, since {options.particles} would be too large."
            Flight(rounds, build_region(compiled, elements), options, count, rng).fly(pool)
    return replace(rounds.outcome, notes=tuple(notes.values()))


@functools.cache
def _load_kernels() -> None:
    """The trial run that loads kernels has the default options, and so would miss these."""
    compiled = compile_mapping(
        Mapping.model_validate({"accelerator": {"elements": ["p"]}, "task": {"nodes": ["a"]}}), 1
    )
    region = build_region(compiled, ints([0]))
    particles = Quantized(region, 1, np.random.default_rng(0))
    particles.move(None)
    misfit(region, particles.matrices[0], particles.full)
    misfit(region, np.ones((1, 1)), 1.0)


SOLVER = Solver(solve, Options)
