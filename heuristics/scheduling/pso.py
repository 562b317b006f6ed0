"""Particle swarm optimisation over random keys, which the search's own builder decodes.

A particle holds a priority for each task, a phase for each free release, and device preferences: as published, a
device for each layer; by default, a toll for each task on each device, from which the dynamic programme picks.
"""

import numpy as np
from pydantic import Field

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Floats
from layerplan.heuristics.scheduling.annealing import anneal
from layerplan.heuristics.scheduling.mix import Mix
from layerplan.heuristics.scheduling.population import Population
from layerplan.heuristics.scheduling.stream import clear
from layerplan.heuristics.swarm import PsoCoefficients, Swarm
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload

HIGHEST_TOLL = 4.0
STALE_ITERATIONS = 25
WORK_PER_CALL = 50_000
MOST_KEYS = 1_000_000
"""Over all particles. A larger swarm would take longer to move than a time limit may overrun."""
LAYERS_WORTH_A_THREAD = 500
"""Decoding fewer takes less time than the interpreter's own share of it, which threads cannot split."""


class Options(PresetOptions):
    particles: int = Field(default=32, ge=2, le=10_000)
    swarm: bool = True
    """Without it, every iteration draws fresh random keys, which shows what the swarm itself adds."""


class Decoder(Population):
    def __init__(self, compiled: CompiledWorkload, budget: Budget, by_layer: bool) -> None:
        super().__init__(compiled, budget)
        self.by_layer, self.mix, self.sources = by_layer, Mix(), self.arrays.num_tasks
        self.tasks = self.arrays.num_jobs
        self.dimensions = (
            self.tasks
            + self.sources
            + (self.arrays.num_layers if by_layer else self.tasks * (self.arrays.num_devices + 1))
        )

    def greedy_keys(self) -> Floats:
        """The greedy order, and no tolls."""
        ranks = self.greedy_priorities().argsort(kind="stable").argsort()
        return np.concatenate([ranks / self.tasks, np.zeros(self.dimensions - self.tasks)])

    def costs(self, positions: Floats) -> Floats:
        costs = np.full(len(positions), np.inf)

        def decode_share(number: int) -> None:
            for particle in range(number, len(positions), self.count):
                costs[particle] = self._decode(number, positions[particle])

        workers = self.budget.workers if self.arrays.num_layers >= LAYERS_WORTH_A_THREAD else 1
        self.pool.share(decode_share, range(self.count), workers)
        self.collect_best()
        return costs

    def _decode(self, number: int, keys: Floats) -> float:
        if self.budget.interrupted:
            return np.inf
        arrays, stream = self.arrays, self.stream(number)
        preferences = keys[self.tasks + self.sources :]
        clear(arrays, stream)
        self.prepare(stream, keys[: self.tasks], keys[self.tasks : self.tasks + self.sources])
        if self.by_layer:
            choice = (preferences * 0.999999 * np.diff(arrays.first_option)).astype(np.int64)
            stream.paths.pin[:] = arrays.device[arrays.first_option[:-1] + choice]
        else:
            stream.draft.toll[:] = HIGHEST_TOLL * preferences.reshape(self.tasks, -1) ** 3
        while stream.standing["built"][0] < self.tasks:
            if self.budget.interrupted:
                return np.inf
            anneal(arrays, self.links, stream, self.mix, 0.0, 0, WORK_PER_CALL)
        late, objective, cost = stream.standing[["late", "objective", "cost"]].item()
        return float(cost * 1000 if late else objective)


def solve(compiled: CompiledWorkload, options: Options, budget: Budget) -> Outcome[Placement]:
    published, rng = options.preset == "published", np.random.default_rng(budget.seed)
    with Decoder(compiled, budget, by_layer=published) as decoder:
        shape = max(2, min(options.particles, MOST_KEYS // decoder.dimensions)), decoder.dimensions
        swarm, iteration, stale = Swarm(rng.random(shape), PsoCoefficients(), rng), 0, 0
        if not published:
            swarm.positions[0] = decoder.greedy_keys()
        while not budget.spent and iteration < (budget.iterations or np.inf):
            iteration, before = iteration + 1, swarm.best_cost
            swarm.tell(decoder.costs(swarm.positions))
            stale = 0 if swarm.best_cost < before else stale + 1
            if not options.swarm:
                swarm.positions[:] = rng.random(shape)
            elif stale >= STALE_ITERATIONS and not published:
                swarm, stale = Swarm(rng.random(shape), PsoCoefficients(), rng), 0
            else:
                swarm.move()
    return Outcome(decoder.best, "pso")


SOLVER = Solver(solve, Options)
