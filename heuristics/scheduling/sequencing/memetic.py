"""A memetic search for the makespan: a population of schedules, whose blends are improved by tabu search.

A child takes each job's devices from one of two parents, and orders the layers by a weighted mean of their starts in
both. That keeps every order on which the parents agree. The *distance* between two members is the mean difference of a
layer's rank by start. Members must stay a least distance apart, which shrinks to nothing as the budget is spent, so the
search explores first and converges at the end (as by Constantino and Segura).

An *option* is one layer on one device that can run it. A *walker* is one of the tabu searches that run side by side.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.scheduling.sequencing.frame import frame_of
from layerplan.heuristics.scheduling.sequencing.graph import build, new_sequences
from layerplan.heuristics.scheduling.sequencing.tabu import TabuParameters, new_tabu_state, tabu_search
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.arrays import NEVER, Placement, ScheduleArrays, ends_of, layer_of_option

LAYERS_PER_ROUND = 200_000
"""A round's moves times the layers, for each tabu search. That takes a few milliseconds."""
LEAST_WALKERS = 2
"""The tabu searches that run side by side, unless a timed search has more workers."""
LATENESS_WEIGHT = 4
"""The cost of a tick past a deadline against one of makespan, when members are compared."""
MEMBERS = 8
"""The size of the population."""
CHILDREN = 120
"""How many children the budget is divided among. Fewer get longer tabu searches."""
LEAST_MOVES_PER_LAYER = 4
"""The shortest tabu search, however small the budget."""
FIRST_DISTANCE = 0.5
"""The least distance between members at first, as a share of the mean distance among the first ones."""


class _Member(NamedTuple):
    cost: int
    """The makespan, plus the weighted lateness."""
    placement: Placement


class MemeticSearch:
    """The population, and the tabu searches that are under way."""

    def __init__(self, arrays: ScheduleArrays, budget: Budget, pool: ThreadPool) -> None:
        self.best: Placement | None = None
        """The best valid schedule so far."""
        self.moves = 0
        """The moves that each tabu search has made."""
        self._arrays = arrays
        self._pool = pool
        self._frame = frame_of(arrays)
        self._rng = np.random.default_rng(budget.seed)
        walkers = budget.parallel_runs(LEAST_WALKERS)
        self._graphs = [new_sequences(arrays, self._frame) for _ in range(walkers)]
        self._states = [new_tabu_state(arrays, budget.seed, number) for number in range(walkers)]
        self._tabu_parameters = [TabuParameters()] * walkers
        """Each child draws its own `work_weight`, since the best value differs widely between workloads."""
        self._members: list[_Member] = []
        self._best_makespan = NEVER
        self._first_distance = 0.0
        self._began: tuple[int, float] | None = None
        """The moves and the share of the budget at which the children in hand were made."""

    def advance(self, workers: int, progress: float) -> None:
        """Run one round. `progress` is the share of the budget that is spent."""
        arrays = self._arrays
        if self._began is None or self._are_children_done(*self._began, progress):
            if self._began:
                self._admit([self._member_from(state.best) for state in self._states], progress)
            for number in range(len(self._states)):
                self._begin(number)
            self._began = self.moves, progress
        moves = max(2, LAYERS_PER_ROUND // arrays.num_layers)

        def run(number: int) -> None:
            tabu_search(
                arrays, self._frame, self._graphs[number], self._states[number], self._tabu_parameters[number], moves
            )

        shortest_before = [int(state.progress["shortest"][0]) for state in self._states]
        self._pool.share(run, range(len(self._states)), workers)
        self.moves += moves
        for state, shortest in zip(self._states, shortest_before, strict=True):
            if state.progress["shortest"][0] < shortest:
                self._keep_if_best(state.best)

    def _are_children_done(self, first_move: int, first_progress: float, progress: float) -> bool:
        had_their_share = progress - first_progress >= len(self._states) / CHILDREN
        return had_their_share and self.moves - first_move >= LEAST_MOVES_PER_LAYER * self._arrays.num_layers

    def _keep_if_best(self, placement: Placement) -> None:
        ends = ends_of(self._arrays, placement)
        if ends.max() < self._best_makespan and (ends <= self._frame.due).all():
            self._best_makespan = int(ends.max())
            self.best = placement.copy()

    def _member_from(self, placement: Placement) -> _Member:
        ends = ends_of(self._arrays, placement)
        cost = int(ends.max()) + LATENESS_WEIGHT * max(0, int((ends - self._frame.due).max()))
        return _Member(cost, placement.copy())

    def _begin(self, number: int) -> None:
        """Start a tabu search from a child of two members, or from a random schedule while there are too few."""
        arrays = self._arrays
        option, priority = self._child() if len(self._members) == MEMBERS else self._random_schedule()
        self._tabu_parameters[number] = TabuParameters(work_weight=self._rng.random())
        graph = self._graphs[number]
        graph.option[:-1] = option  # the last entry is the graph's source and sink
        graph.order[:] = np.argsort(priority, kind="stable")
        # Without a valid schedule, the target is the last deadline, so that the longest path measures lateness.
        build(arrays, self._frame, graph, min(self._best_makespan - 1, int(self._frame.due.max())))
        self._states[number].progress["shortest"] = NEVER

    def _random_schedule(self) -> tuple[Ints, Floats]:
        """Draw a quick option for each layer, and priorities that rise along every precedence edge."""
        arrays = self._arrays
        noisy = np.where(self._frame.usable, arrays.duration * self._rng.uniform(1, 1.3, len(arrays.device)), np.inf)
        # Sort each layer's options by noisy duration, and take the first.
        option = np.lexsort((noisy, layer_of_option(arrays)))[arrays.first_option[:-1]]
        # Priorities grow by random steps, which add up to about 1 over a job. A job that runs `after` another counts
        # on from all the jobs before it, and any other job counts from 0.
        steps = self._rng.exponential(size=arrays.num_layers) / np.diff(arrays.first_layer)[arrays.job]
        elapsed = steps.cumsum()
        has_leader = np.diff(arrays.first_predecessor)[arrays.first_layer[:-1]] > 0
        origin = np.where(has_leader, 0.0, (elapsed - steps)[arrays.first_layer[:-1]])
        return option, elapsed - origin[arrays.job]

    def _child(self) -> tuple[Ints, Floats]:
        """Blend two random members."""
        first, second = (self._members[index].placement for index in self._rng.choice(len(self._members), 2, False))
        share = self._rng.uniform(0.35, 0.65)
        from_first = (self._rng.random(self._arrays.num_jobs) < share)[self._arrays.job]
        return np.where(from_first, first.option, second.option), share * first.start + (1 - share) * second.start

    def _admit(self, children: list[_Member], progress: float) -> None:
        """Choose the next population: the best member that is far enough from those chosen, or else the farthest."""
        candidates = sorted([*children, *self._members], key=lambda member: member.cost)
        if len(candidates) <= MEMBERS:
            self._members = candidates
            return
        ranks = np.array([member.placement.start.argsort(kind="stable").argsort() for member in candidates])
        distances = abs(ranks[:, None] - ranks[None]).mean(axis=2)
        self._first_distance = self._first_distance or FIRST_DISTANCE * float(distances.mean())
        least = self._first_distance * max(0.0, 1 - progress)
        # By candidate: its distance to the nearest chosen member, or -1 once it is chosen itself. The candidates are
        # sorted by cost, so the first that is far enough is the best.
        nearest = np.full(len(candidates), math.inf)
        self._members = []
        for _ in range(MEMBERS):
            index = int(np.argmax(nearest > least if (nearest > least).any() else nearest))
            self._members.append(candidates[index])
            nearest = np.minimum(nearest, distances[index])
            nearest[index] = -1.0
