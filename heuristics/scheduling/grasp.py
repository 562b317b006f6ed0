"""Randomised greedy constructions (GRASP), improved by large neighbourhood search under simulated annealing.

Several trajectories, each with its own schedule, work in *rounds* of a few milliseconds. An *epoch* takes them from new
constructions down to the final temperature, and each epoch is longer than the last. During an epoch the worst
trajectory is now and then replaced by a copy of the best, so that the effort gathers where it pays.

*Smith's rule* puts short and heavy jobs first. A job's *price* for a device or for power is an extra cost that makes it
leave the device to others, or save power. A *phase* is the part of a release that the solver chooses.
"""

import math

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.scheduling.annealing import anneal
from layerplan.heuristics.scheduling.driver import ScheduleDriver
from layerplan.heuristics.scheduling.power import PRICE_RANGE
from layerplan.heuristics.scheduling.presets import (
    LEAST_SMITH_WEIGHT,
    AnnealingParameters,
    small_moves,
    suited_to,
)
from layerplan.heuristics.scheduling.trajectory import ScheduleTrajectory, clear, copy_state, is_constructed, start_from
from layerplan.instances.scheduling.arrays import MAKESPAN, RESPONSE, Placement, ScheduleArrays, stages_of
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.former_arrays import FormerArrays

WORK_PER_ROUND = 15_000
"""The layers that a trajectory places between two looks at the clock, in about 2 ms.

A larger value overruns a limit by more.
"""
MOVES_PER_JOB_TO_ANNEAL = 60
"""An epoch with fewer moves for each job runs proportionally colder. A larger value makes short epochs greedier."""
TASKS_FULLY_SHUFFLED = 10
"""With more tasks than this, a construction's noise is scaled down, so that it moves a task by no more places."""
MOST_SMITH_WEIGHT_FOR_MAKESPAN = 2.3
"""Replaces `most_smith_weight` when the objective is the makespan, to which the tasks' weights do not matter."""
MOST_SMALL_MOVE_SHARE = 0.7
"""The largest share of rounds that make small moves, however few the tasks."""
WARM_TRAJECTORIES = 4
"""After a warm start, this many trajectories begin each epoch from the incumbent. The others construct afresh."""
INITIAL_PRICE_SCALE = 0.3
"""The largest scale of a construction's device prices. A larger value makes early jobs leave more to later ones."""
HIGHEST_INITIAL_PRICE = 20.0
"""The cap on those prices, which would otherwise be infinite for a job without weight."""
ALMOST_DONE = 0.999
"""The cap on a share of the budget, so that no epoch begins with nothing left."""


def _typical_cost(arrays: ScheduleArrays) -> float:
    """Return the mean job's cost on idle devices, with its part of the chains' weights. It sets the temperature."""
    weights = arrays.weight.copy()
    chains = arrays.chains
    for chain in range(chains.num_chains):
        # Each task on the chain gets the chain's weight, divided among its jobs.
        weights += (
            chains.weight[chain]
            * np.isin(arrays.task, chains.task[stages_of(chains, chain)])
            / np.diff(arrays.first_job)[arrays.task]
        )
    if arrays.objective != RESPONSE or not weights.any():
        weights[:] = 1.0
    return float(np.mean(weights * arrays.shortest))


class GraspSearch(ScheduleDriver):
    """A GRASP run that can pause between rounds, so that a strategy can run something else beside it."""

    def __init__(
        self,
        compiled: CompiledWorkload,
        budget: Budget,
        parameters: AnnealingParameters | None = None,
        homes: Ints | None = None,
        former: FormerArrays | None = None,
    ) -> None:
        """`homes` gives the device on which each job begins, for parameters that keep networks whole."""
        parameters = parameters or suited_to(compiled.arrays)
        super().__init__(compiled, budget, parameters.trajectories, former)
        self.parameters = parameters
        self.epochs = 0
        """How many epochs have ended."""
        self._homes = homes
        self._starts_warm = compiled.warm_start is not None
        self._typical_cost = _typical_cost(self.arrays)
        # One greedy construction comes before all else, so that there is an answer as early as can be.
        self._in_first_construction = True
        # By trajectory.
        self._moves = [0] * self.num_trajectories
        self._epoch_of = [-1] * self.num_trajectories
        # A round uses small moves whenever this credit reaches 1. It starts staggered, so the trajectories take turns.
        self._small_move_credit = [number / self.num_trajectories for number in range(self.num_trajectories)]
        # About the current epoch.
        self._epoch_moves = parameters.first_epoch * self.arrays.num_layers
        self._share_before_epoch = 0.0
        self._moves_before_epoch = 0
        self._replacements = 0

    @property
    def moves(self) -> int:
        """How many moves each trajectory has made, at least."""
        return min(self._moves)

    @property
    def finished(self) -> bool:
        """Whether the budget is spent, or every trajectory has made its number of moves."""
        return self.budget.spent or self.moves >= (self.budget.iterations or math.inf)

    def run(self) -> Placement | None:
        """Run rounds until the search is finished, end its threads, and return the incumbent."""
        with self:
            while not self.finished:
                self.advance(self.budget.workers)
        return self.incumbent

    def advance(self, workers: int) -> None:
        """Run one round on this many threads, and update the incumbent."""
        progress = self._epoch_progress()
        if progress >= 1:
            self._begin_epoch()
            progress = 0.0
        while self._replacements < int(progress * self.parameters.replacements):
            self._replacements += 1
            self._replace_worst()
        temperature = self._temperature(progress)
        numbers = range(1 if self._in_first_construction else self.num_trajectories)
        self.pool.share(lambda number: self._run_trajectory(number, temperature), numbers, workers)
        if is_constructed(self.trajectory(0)):
            self._in_first_construction = False
        self.update_incumbent()

    def count_moves(self, moves: int) -> None:
        """Charge every trajectory this many moves, for work that another search did with the same budget."""
        self._moves = [made + moves for made in self._moves]
        self._moves_before_epoch += moves

    def restart_from_incumbent(self, parameters: AnnealingParameters) -> None:
        """Begin a last epoch with these parameters, which starts from the incumbent and takes all the budget left."""
        self.parameters = parameters
        self._starts_warm = True
        self._epoch_moves = math.inf
        self._begin_epoch()

    def _begin_epoch(self) -> None:
        self.epochs += 1
        self._epoch_moves *= self.parameters.epoch_growth
        self._share_before_epoch = min(self.spent_share(), ALMOST_DONE)
        self._moves_before_epoch = self.moves
        self._replacements = 0

    def _run_trajectory(self, number: int, temperature: float) -> None:
        """Do one trajectory's work for this round, beginning with a new construction if the epoch is new."""
        moves_left = min(WORK_PER_ROUND, (self.budget.iterations or math.inf) - self._moves[number])
        if self.budget.interrupted or moves_left <= 0:
            return
        trajectory = self.trajectory(number)
        if self._epoch_of[number] < self.epochs:
            self._epoch_of[number] = self.epochs
            self._begin_construction(trajectory, number)
        moves = 0 if self._in_first_construction else int(moves_left)
        # The fewer the tasks, the sooner their order is settled, and the more depends on how they interleave.
        credit = self._small_move_credit
        credit[number] += min(MOST_SMALL_MOVE_SHARE, self.parameters.small_move_rate / self.arrays.num_tasks)
        move_parameters = self.parameters.moves
        if credit[number] >= 1:
            credit[number] -= 1
            move_parameters = small_moves(move_parameters)
        self._moves[number] += anneal(
            self.arrays, self.structure, trajectory, move_parameters, temperature, moves, WORK_PER_ROUND
        )

    def _begin_construction(self, trajectory: ScheduleTrajectory, number: int) -> None:
        """Clear a trajectory, and draw the order, the phases and the prices of its next construction."""
        arrays = self.arrays
        rng = np.random.default_rng([self.budget.seed, number, self.epochs])
        priorities = self._random_priorities(number, rng)
        phases = rng.random(arrays.num_tasks)
        if arrays.objective == MAKESPAN:
            phases[:] = 0.0
        clear(arrays, trajectory)
        # For variety, trajectories 0 and 1 of every four place producers before their readers, and the odd ones start
        # with device prices.
        self.prepare(trajectory, priorities, phases, along_chains=number % 4 < 2)
        if self.structure.counts_power:
            exponent = 1.0 if self._in_first_construction else 2 * rng.random() - 1
            trajectory.schedule.watt_price[:] = trajectory.power.status["ticks_per_watt"] * PRICE_RANGE**exponent
        if number % 2 == 1 and self.parameters.moves.new_price > 0 and arrays.objective == RESPONSE:
            prices = self._initial_prices(trajectory.queue, INITIAL_PRICE_SCALE * rng.random())
            trajectory.schedule.price[trajectory.queue, :-1] = prices[:, None]  # the last column is not a device
        if self._homes is not None:
            trajectory.schedule.home[:] = self._homes
        elif self._starts_warm and number < WARM_TRAJECTORIES and self.incumbent is not None:
            start_from(arrays, trajectory, self.incumbent)

    def _random_priorities(self, number: int, rng: np.random.Generator) -> Floats:
        """Draw the jobs' priorities for one trajectory's construction. The very first has no noise."""
        arrays = self.arrays
        randomness = 0.0 if self._in_first_construction else 1.0
        noise = rng.random(arrays.num_tasks)[arrays.task] * randomness
        if self.parameters.moves.layer_by_layer:
            by_arrival: Floats = arrays.release + noise * arrays.period[arrays.period_class]
            return by_arrival
        # Short periods first is what fits a tight workload, and Smith's rule is what pays with many tasks. So the
        # trajectories spread their weights of Smith's rule over the whole range, on a logarithmic scale.
        most = MOST_SMITH_WEIGHT_FOR_MAKESPAN if arrays.objective == MAKESPAN else self.parameters.most_smith_weight
        position = (number + rng.random()) / self.num_trajectories * randomness
        smith_weight = LEAST_SMITH_WEIGHT * (most / LEAST_SMITH_WEIGHT) ** position
        return self.greedy_priorities(smith_weight, noise * min(1.0, TASKS_FULLY_SHUFFLED / arrays.num_tasks))

    def _initial_prices(self, queue: Ints, scale: float) -> Floats:
        """Return a price for each job in the queue: the weight of the jobs that it would delay, over its own weight."""
        weight = self.arrays.weight[queue]
        behind = scale * (weight.sum() - weight.cumsum()).clip(0) / self.arrays.num_devices
        # The maximum caps the price at HIGHEST_INITIAL_PRICE, and the tiny term avoids 0 / 0.
        prices: Floats = behind / np.maximum(weight, behind / HIGHEST_INITIAL_PRICE + 1e-300)
        return prices

    def _temperature(self, progress: float) -> float:
        """Return the temperature at this share of the epoch. It is lower if the epoch is too short to go uphill."""
        expected_moves = (self.moves - self._moves_before_epoch) / max(progress, 1e-3)
        damping = min(1.0, expected_moves / (MOVES_PER_JOB_TO_ANNEAL * self.arrays.num_jobs))
        initial = self.parameters.initial_temperature
        final = self.parameters.final_temperature
        return float(self._typical_cost * damping * initial ** (1 - progress) * final**progress)

    def spent_share(self) -> float:
        """Return the share of the iterations that is used, or else that of the time."""
        if self.budget.iterations or self.budget.time_limit is None:
            return self.moves / (self.budget.iterations or math.inf)
        return self.budget.elapsed / (self.budget.elapsed + max(self.budget.remaining, 1e-9))

    def _epoch_progress(self) -> float:
        """Return the share of the epoch that is done. At 1 or more, it is over."""
        by_budget = (self.spent_share() - self._share_before_epoch) / (1 - self._share_before_epoch)
        by_moves = (self.moves - self._moves_before_epoch) / self._epoch_moves
        # An epoch normally ends after its moves. One that would leave too little for the next takes all the budget.
        return by_moves if by_moves > self.parameters.epoch_growth * by_budget else min(by_budget, ALMOST_DONE)

    def _replace_worst(self) -> None:
        """Overwrite the worst trajectory with the best, comparing violations, then moved tasks, then objectives."""
        constructed = filter(is_constructed, self.trajectories())
        ranked = sorted(
            constructed, key=lambda trajectory: trajectory.status[["violations", "moved", "objective"]].item()
        )
        if len(ranked) > 1:
            copy_state(source=ranked[0], target=ranked[-1])
