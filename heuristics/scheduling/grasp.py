"""GRASP: construct schedules, improve them, keep the best, and begin again.

The streams work in rounds of a few milliseconds. An *epoch* takes them from fresh constructions to cold. On the way the
weakest stream is replaced by a copy of the strongest, so that the effort gathers where it pays.
"""

import math
from typing import Self

import numpy as np

from layerplan.heuristics.scheduling.annealing import Stream, anneal, new_stream
from layerplan.heuristics.scheduling.moves import Mix
from layerplan.heuristics.streams import Crew
from layerplan.instances.budget import Budget
from layerplan.instances.fields import Data
from layerplan.instances.scheduling.arrays import Placement, shortest_responses
from layerplan.instances.scheduling.board import Board
from layerplan.instances.solver import Outcome, Solver

STREAMS = 8
WORK_PER_ROUND = 60_000
"""Layers that a stream places between two looks at the clock: about two milliseconds."""
FIRST_EPOCH_MOVES_PER_LAYER = 60
EPOCH_GROWTH = 3
HOT, COLD = 0.3, 0.01
"""Temperatures, as shares of the mean task's cost on an empty board."""
REPLACEMENTS = 16


class Options(Data):
    pass


class Search:
    """A search that can pause between rounds, so that a strategy can run something else beside it."""

    def __init__(self, board: Board, budget: Budget, mix: Mix | None = None) -> None:
        self.board, self.budget, self.mix = board, budget, mix or Mix()
        self.best: Placement | None = None
        self.epochs = 0
        self._best_cost = math.inf
        # Counted work must not depend on the workers. Timed work may as well use them all.
        count = STREAMS if budget.iterations else max(STREAMS, budget.workers)
        self._streams: list[Stream | None] = [None] * count
        self._moves = [0] * count
        self._crew = Crew(budget.workers)
        arrays = board.arrays
        weights = arrays.weight if arrays.weight.any() else 1.0
        self._typical_cost = float(np.mean(weights * shortest_responses(arrays)))
        self._epoch_moves = FIRST_EPOCH_MOVES_PER_LAYER * len(arrays.task)
        self._epoch_began, self._replacements, self._rounds = (0.0, 0), 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._crew.shutdown()

    @property
    def finished(self) -> bool:
        return self.budget.spent or min(self._moves) >= (self.budget.iterations or math.inf)

    def advance(self, workers: int) -> None:
        """Run one round."""
        progress = self._epoch_progress()
        if progress >= 1:
            self._begin_epoch()
            progress = 0.0
        while self._replacements < int(progress * REPLACEMENTS):
            self._replacements += 1
            self._replace_weakest()
        temperature = self._typical_cost * HOT * (COLD / HOT) ** progress
        # The first round is one greedy construction, so that there is an answer as early as can be.
        numbers = range(len(self._streams) if self._rounds else 1)
        self._crew.share(lambda number: self._run_stream(number, temperature), numbers, workers)
        self._rounds += 1
        self._collect_best()

    def _run_stream(self, number: int, temperature: float) -> None:
        if self._rounds and (self.budget.remaining <= 0 or self.budget.cancel.is_set()):
            return
        stream = self._streams[number] = self._streams[number] or new_stream(
            self.board.arrays, self.budget.seed, number
        )
        moves = self.budget.iterations - self._moves[number] if self.budget.iterations else WORK_PER_ROUND
        work, disorder = (WORK_PER_ROUND, 1.0) if self._rounds else (1, 0.0)
        moves = min(moves, WORK_PER_ROUND)
        self._moves[number] += anneal(self.board.arrays, stream, self.mix, disorder, temperature, moves, work)

    def _spent_share(self) -> float:
        by_count = min(self._moves) / (self.budget.iterations or math.inf)
        if self.budget.iterations or self.budget.time_limit is None:
            return by_count
        return self.budget.elapsed / (self.budget.elapsed + max(self.budget.remaining, 1e-9))

    def _epoch_progress(self) -> float:
        share_before, moves_before = self._epoch_began
        by_budget = (self._spent_share() - share_before) / (1 - share_before)
        by_moves = (min(self._moves) - moves_before) / self._epoch_moves
        # An epoch that would leave too little for a longer one takes all that is left.
        return by_moves if by_moves > EPOCH_GROWTH * by_budget else min(by_budget, 0.999)

    def _begin_epoch(self) -> None:
        self.epochs += 1
        self._epoch_moves *= EPOCH_GROWTH
        self._epoch_began, self._replacements = (min(self._spent_share(), 0.999), min(self._moves)), 0
        for stream in filter(None, self._streams):
            stream.standing["moves"] = 0

    def _replace_weakest(self) -> None:
        ranked = sorted(filter(None, self._streams), key=lambda stream: stream.standing[["late", "cost"]].item())
        if len(ranked) > 1:
            strongest, weakest = ranked[0], ranked[-1]
            for draft in weakest.current, weakest.trial:
                for target, source in zip(draft, strongest.current, strict=True):
                    np.copyto(target, source)
            weakest.fine[:] = strongest.fine
            weakest.standing[["late", "cost"]] = strongest.standing[["late", "cost"]]

    def _collect_best(self) -> None:
        leader = min(filter(None, self._streams), key=lambda stream: stream.standing["best"][0])
        if leader.standing["best"][0] < self._best_cost:
            self._best_cost = leader.standing["best"][0]
            self.best = Placement(leader.best.option.copy(), leader.best.start.copy())
            self.budget.record_objective(self.board.objective(self.board.responses(self.best)))


def solve(board: Board, options: Options, budget: Budget) -> Outcome[Placement]:
    with Search(board, budget) as search:
        while not search.finished:
            search.advance(budget.workers)
    return Outcome(search.best, "grasp")


SOLVER = Solver(solve, Options)
