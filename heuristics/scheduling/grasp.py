"""GRASP: construct schedules, improve them, keep the best, and begin again.

The streams work in rounds of a few milliseconds. An *epoch* takes them from fresh constructions to cold. On the way the
weakest stream is replaced by a copy of the strongest, so that the effort gathers where it pays.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome, PresetOptions, Solver
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.scheduling.annealing import anneal
from layerplan.heuristics.scheduling.mix import PUBLISHED, Mix
from layerplan.heuristics.scheduling.population import CAUTIOUS, Population
from layerplan.heuristics.scheduling.stream import Stream, clear, start_from, take_over
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload

WORK_PER_ROUND = 15_000
"""What a stream does between two looks at the clock: about two milliseconds."""
MOVES_PER_TASK_TO_ANNEAL = 60
TASKS_FULLY_SHUFFLED = 10
"""Among more, noise moves a task by as many places in the queue, and not by as large a share of it."""
BOLDEST_FOR_MAKESPAN = 2.3
WARM_STREAMS = 4
"""After a warm start, this many begin each epoch from the best schedule so far. The others construct afresh."""
COURTESY, HIGHEST_FIRST_TOLL = 0.3, 20.0
DETAILED: dict[str, Any] = {
    "from_the_top": 0.35,
    "one_more_rival": 0.7,
    "interleave": 0.65,
    "keep_devices": 0.15,
    "force_device": 0.4,
    "new_toll": 0.55,
    "highest_toll": 1.3,
    "hold_back": 0.15,
    "pessimism": 0.15,
}


class Regime(NamedTuple):
    mix: Mix = Mix()
    hot: float = 0.6
    cold: float = 0.03
    """Temperatures, as shares of the mean task's cost on an empty board."""
    replacements: float = 16
    first_epoch: float = 60
    """In moves per layer."""
    epoch_growth: float = 3
    boldest: float = 18.0
    """The streams' constructions range from cautious to this."""
    detail: float = 3
    """Over the number of tasks, this is the share of rounds that make small, interleaving moves."""


PRESETS = {
    "default": Regime(),
    "published": Regime(PUBLISHED, 0.0, 0.0, replacements=0, first_epoch=20, epoch_growth=1, detail=0),
}


class Search(Population):
    """A search that can pause between rounds, so that a strategy can run something else beside it."""

    def __init__(
        self, compiled: CompiledWorkload, budget: Budget, regime: Regime = PRESETS["default"], homes: Ints | None = None
    ) -> None:
        super().__init__(compiled, budget)
        self.regime, self.epochs, self._homes = regime, 0, homes
        self._moves, self._epoch_of = [0] * self.count, [-1] * self.count
        self._detail_due = [number / self.count for number in range(self.count)]
        weights = 1.0 if self.arrays.makespan or not self.arrays.weight.any() else self.arrays.weight
        self._typical_cost = float(np.mean(weights * self.arrays.shortest))
        self._epoch_moves = regime.first_epoch * self.arrays.num_layers
        self._epoch_began, self._replacements, self._opening = (0.0, 0), 0, True

    @property
    def finished(self) -> bool:
        return self.budget.spent or min(self._moves) >= (self.budget.iterations or math.inf)

    def advance(self, workers: int) -> None:
        """Run one round."""
        progress, regime = self._epoch_progress(), self.regime
        if progress >= 1:
            self.epochs, progress = self.epochs + 1, 0.0
            self._epoch_moves *= regime.epoch_growth
            self._epoch_began, self._replacements = (min(self._spent_share(), 0.999), min(self._moves)), 0
        while self._replacements < int(progress * regime.replacements):
            self._replacements += 1
            self._replace_weakest()
        temperature = (
            self._typical_cost * self._patience(progress) * regime.hot ** (1 - progress) * regime.cold**progress
        )
        # One greedy construction comes before all else, so that there is an answer as early as can be.
        numbers = range(1 if self._opening else self.count)
        self.pool.share(lambda number: self._run_stream(number, temperature), numbers, workers)
        self._opening &= self.stream(0).standing["built"][0] < self.arrays.num_jobs
        self.collect_best()

    def _run_stream(self, number: int, temperature: float) -> None:
        moves = min(WORK_PER_ROUND, (self.budget.iterations or math.inf) - self._moves[number])
        if self.budget.interrupted or not moves:
            return
        stream = self.stream(number)
        if self._epoch_of[number] < self.epochs:
            self._epoch_of[number] = self.epochs
            self._begin_construction(stream, number)
        moves = 0 if self._opening else int(moves)
        # The fewer the tasks, the sooner their order is settled, and the more depends on how they interleave.
        self._detail_due[number] += min(0.7, self.regime.detail / self.arrays.num_tasks)
        in_detail, self._detail_due[number] = divmod(self._detail_due[number], 1)
        mix = self.regime.mix._replace(**DETAILED) if in_detail else self.regime.mix
        self._moves[number] += anneal(self.arrays, self.links, stream, mix, temperature, moves, WORK_PER_ROUND)

    def _begin_construction(self, stream: Stream, number: int) -> None:
        arrays, rng = self.arrays, np.random.default_rng([self.budget.seed, number, self.epochs])
        sources = arrays.num_tasks
        noise = rng.random(sources)[arrays.task] * (not self._opening)
        if self.regime.mix.layer_by_layer:
            priorities = arrays.release + noise * arrays.period[arrays.period_class]
        else:
            # Urgency first is what fits a tight board, and Smith's rule is what pays on one with many tasks.
            boldest = BOLDEST_FOR_MAKESPAN if arrays.makespan else self.regime.boldest
            boldness = CAUTIOUS * (boldest / CAUTIOUS) ** ((number + rng.random()) / self.count * (not self._opening))
            priorities = self.greedy_priorities(boldness, noise * min(1.0, TASKS_FULLY_SHUFFLED / sources))
        clear(arrays, stream)
        self.prepare(stream, priorities, rng.random(sources) * (not arrays.makespan))
        if number % 2 and self.regime.mix.new_toll and not arrays.makespan:
            stream.draft.toll[stream.queue, :-1] = self._tolls(stream.queue, COURTESY * rng.random())[:, None]
        if self._homes is not None:
            stream.draft.home[:] = self._homes
        elif self.compiled.warm_start is not None and number < WARM_STREAMS and self.best is not None:
            start_from(arrays, stream, self.best)

    def _tolls(self, queue: Ints, courtesy: float) -> Floats:
        """Time on a device delays those later in the queue, so each task pays by their weight against its own."""
        weight = self.arrays.weight[queue]
        behind = courtesy * (weight.sum() - weight.cumsum()).clip(0) / self.arrays.num_devices
        tolls: Floats = behind / np.maximum(weight, behind / HIGHEST_FIRST_TOLL + 1e-300)
        return tolls

    def _patience(self, progress: float) -> float:
        """An epoch with few moves for each task cannot afford to go uphill."""
        expected_moves = (min(self._moves) - self._epoch_began[1]) / max(progress, 1e-3)
        return min(1.0, expected_moves / (MOVES_PER_TASK_TO_ANNEAL * self.arrays.num_jobs))

    def _spent_share(self) -> float:
        if self.budget.iterations or self.budget.time_limit is None:
            return min(self._moves) / (self.budget.iterations or math.inf)
        return self.budget.elapsed / (self.budget.elapsed + max(self.budget.remaining, 1e-9))

    def _epoch_progress(self) -> float:
        share_before, moves_before = self._epoch_began
        by_budget = (self._spent_share() - share_before) / (1 - share_before)
        by_moves = (min(self._moves) - moves_before) / self._epoch_moves
        # An epoch that would leave too little for the next takes all that is left.
        return by_moves if by_moves > self.regime.epoch_growth * by_budget else min(by_budget, 0.999)

    def _replace_weakest(self) -> None:
        built = (stream for stream in self.streams() if stream.standing["built"][0] == self.arrays.num_jobs)
        ranked = sorted(built, key=lambda stream: stream.standing[["late", "objective"]].item())
        if len(ranked) > 1:
            take_over(ranked[-1], ranked[0])

    def run(self) -> Placement | None:
        with self:
            while not self.finished:
                self.advance(self.budget.workers)
        return self.best


def solve(compiled: CompiledWorkload, options: PresetOptions, budget: Budget) -> Outcome[Placement]:
    return Outcome(Search(compiled, budget, PRESETS[options.preset]).run(), "grasp")


SOLVER = Solver(solve, PresetOptions)
