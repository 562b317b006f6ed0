"""`pso`: particle swarm optimisation over random keys, which GRASP's greedy construction decodes into schedules.

A particle is a vector of *keys* in [0, 1]. In order, it holds:

- a priority for each job, of which the least is placed first;
- a phase for each task, which is the part of its release that the solver chooses;
- device preferences. With `preset=published` these are a device for each layer. By default they are a price for each
  job on each device, and one more for opening a segment, and dynamic programming chooses the devices;
- where power counts, each job's price for power.
"""

import numpy as np
from pydantic import Field

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Floats
from layerplan.heuristics.scheduling.annealing import anneal
from layerplan.heuristics.scheduling.driver import ScheduleDriver
from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.heuristics.scheduling.power import PRICE_RANGE
from layerplan.heuristics.scheduling.trajectory import clear, is_constructed
from layerplan.heuristics.swarm import PsoCoefficients, Swarm
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload

HIGHEST_PRICE = 4.0
"""The device price of a key of 1. Keys are cubed, so most prices are small.

A larger value pushes jobs to slower devices.
"""
INVALID_COST_FACTOR = 1000
"""The factor on the penalised cost of an invalid schedule, so that it ranks behind the valid ones."""
STALE_ITERATIONS = 25
"""The swarm restarts after this many iterations without improvement. A larger value lets it converge further."""
WORK_PER_CALL = 50_000
"""The layers that are decoded between two looks at the clock."""
MOST_KEYS = 1_000_000
"""A limit on the keys of all particles. A larger swarm would take longer to move than a time limit may overrun."""
LAYERS_WORTH_A_THREAD = 500
"""Smaller workloads are decoded on one thread, since most of their time is in Python, which threads cannot split."""


class Options(PresetOptions):
    """The options of `pso` for workloads."""

    particles: int = Field(default=32, ge=2, le=10_000)
    swarm: bool = True
    """Without it, every iteration draws fresh random keys, which shows what the swarm itself adds."""


class KeyDecoder(ScheduleDriver):
    """Turns particles, which are vectors of keys in [0, 1], into schedules, and keeps the best as the incumbent."""

    def __init__(self, compiled: CompiledWorkload, budget: Budget, by_layer: bool) -> None:
        """With `by_layer`, the keys choose a device for each layer. Otherwise they are each job's prices."""
        super().__init__(compiled, budget)
        arrays = self.arrays
        self.by_layer = by_layer
        self._parameters = MoveParameters()
        num_preferences = arrays.num_layers if by_layer else arrays.num_jobs * (arrays.num_devices + 1)
        num_watt_prices = arrays.num_jobs if self.structure.counts_power else 0
        self._preferences_end = arrays.num_jobs + arrays.num_tasks + num_preferences
        self.dimensions = self._preferences_end + num_watt_prices

    def greedy_keys(self) -> Floats:
        """Return the particle that has the greedy order, no phases and no prices."""
        num_jobs = self.arrays.num_jobs
        ranks = self.greedy_priorities().argsort(kind="stable").argsort()
        return np.concatenate([ranks / num_jobs, np.zeros(self.dimensions - num_jobs)])

    def costs(self, positions: Floats) -> Floats:
        """Decode every particle, update the incumbent, and return the costs. An interrupted one costs infinity."""
        costs = np.full(len(positions), np.inf)

        def decode_share(number: int) -> None:
            for particle in range(number, len(positions), self.num_trajectories):
                costs[particle] = self._decode(number, positions[particle])

        workers = self.budget.workers if self.arrays.num_layers >= LAYERS_WORTH_A_THREAD else 1
        self.pool.share(decode_share, range(self.num_trajectories), workers)
        self.update_incumbent()
        return costs

    def _decode(self, number: int, keys: Floats) -> float:
        """Construct one particle's schedule in the working memory (trajectory) with this number. Return its cost."""
        if self.budget.interrupted:
            return np.inf
        arrays = self.arrays
        trajectory = self.trajectory(number)
        phases_end = arrays.num_jobs + arrays.num_tasks
        preferences = keys[phases_end : self._preferences_end]
        clear(arrays, trajectory)
        self.prepare(trajectory, keys[: arrays.num_jobs], keys[arrays.num_jobs : phases_end], along_chains=True)
        if self.structure.counts_power:
            exponents = 2 * keys[self._preferences_end :] - 1
            trajectory.schedule.watt_price[:] = trajectory.power.natural_price * PRICE_RANGE**exponents
        if self.by_layer:
            # Each key picks one of its layer's options, and so a device. The factor keeps a key of 1 on the last.
            choice = (preferences * 0.999999 * np.diff(arrays.first_option)).astype(np.int64)
            trajectory.workspace.pin[:] = arrays.device[arrays.first_option[:-1] + choice]
        else:
            trajectory.schedule.price[:] = HIGHEST_PRICE * preferences.reshape(arrays.num_jobs, -1) ** 3
        while not is_constructed(trajectory):
            if self.budget.interrupted:
                return np.inf
            anneal(arrays, self.structure, trajectory, self._parameters, 0.0, 0, WORK_PER_CALL)  # with no moves
        violations, objective, cost = trajectory.status[["violations", "objective", "cost"]].item()
        return float(cost * INVALID_COST_FACTOR if violations else objective)


def solve(compiled: CompiledWorkload, options: Options, budget: Budget) -> Outcome[Placement]:
    """Run the swarm until the budget is spent. The default adds one greedy particle, and restarts on stagnation."""
    published = options.preset == "published"
    rng = np.random.default_rng(budget.seed)
    with KeyDecoder(compiled, budget, by_layer=published) as decoder:
        particles = max(2, min(options.particles, MOST_KEYS // decoder.dimensions))
        shape = (particles, decoder.dimensions)
        swarm = Swarm(rng.random(shape), PsoCoefficients(), rng)
        if not published:
            swarm.positions[0] = decoder.greedy_keys()
        iteration = 0
        stale = 0
        while not budget.spent and iteration < (budget.iterations or np.inf):
            iteration += 1
            former_best = swarm.best_cost
            swarm.tell(decoder.costs(swarm.positions))
            stale = 0 if swarm.best_cost < former_best else stale + 1
            if not options.swarm:
                swarm.positions[:] = rng.random(shape)
            elif stale >= STALE_ITERATIONS and not published:
                swarm = Swarm(rng.random(shape), PsoCoefficients(), rng)
                stale = 0
            else:
                swarm.move()
    return Outcome(decoder.incumbent, "pso")


SOLVER = Solver(solve, Options)
