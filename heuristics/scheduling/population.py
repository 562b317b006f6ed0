"""Streams on one board, and the best schedule among them. Every scheduling heuristic is one of these."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats
from layerplan.heuristics.scheduling.links import find_links
from layerplan.heuristics.scheduling.stream import Stream, new_stream
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.arrays import FIXED, Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload

STREAMS = 8
CAUTIOUS = 0.3
MOST_LAYERS_IN_ALL = 800_000
"""Over all streams, which bounds their memory to about 300 MB, though never to fewer than two streams."""
MOST_WORDS_IN_ALL = 150_000_000
"""Likewise for what grows with the devices: about 1.2 GB."""
WORDS_PER_OPTION = 22


class Population:
    def __init__(self, compiled: CompiledWorkload, budget: Budget) -> None:
        self.compiled, self.budget, self.arrays, self.links = (
            compiled,
            budget,
            compiled.arrays,
            find_links(compiled.arrays),
        )
        self.best: Placement | None = compiled.warm_start
        self.pool = ThreadPool(budget.workers)
        # Counted work must not depend on the workers. Timed work may as well use them all.
        count = STREAMS if budget.iterations else max(STREAMS, budget.workers)
        words = len(self.arrays.device) * (WORDS_PER_OPTION + self.links.capped * self.arrays.num_devices)
        words += 2 * self.arrays.num_jobs * self.arrays.num_devices
        self.count = max(2, min(count, MOST_LAYERS_IN_ALL // self.arrays.num_layers, MOST_WORDS_IN_ALL // words))
        self._streams: list[Stream | None] = [None] * self.count
        self._best_cost = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.shutdown()

    def stream(self, number: int) -> Stream:
        stream = self._streams[number] or new_stream(self.arrays, self.links, self.budget.seed, number)
        self._streams[number] = stream
        return stream

    def streams(self) -> Iterator[Stream]:
        return filter(None, self._streams)

    def greedy_priorities(self, boldness: float = CAUTIOUS, noise: Floats | float = 0.0) -> Floats:
        """By task, least first: short and heavy ones, by Smith's rule.

        With little `boldness` that only orders tasks of one urgency, as a short period is the hardest to fit in later.
        """
        arrays = self.arrays
        first_job = arrays.first_job[arrays.task]
        urgency = np.minimum(arrays.period[arrays.period_class], arrays.deadline).clip(1).astype(float)
        smith = np.log((arrays.shortest + 1) / (arrays.weight + (1e-9 * arrays.weight.max() or 1.0)))
        smith = (smith - smith.min()) / (np.ptp(smith) or 1.0)
        # Later jobs come later, which also spares shifting long lanes.
        priorities: Floats = urgency * np.exp(boldness * (smith + 0.3 * noise)) + (
            arrays.release - arrays.release[first_job]
        )
        return priorities

    def prepare(self, stream: Stream, priorities: Floats, phases: Floats) -> None:
        """Set up a cleared stream's construction. `priorities` is by task, and `phases` by source, in [0, 1]."""
        arrays = self.arrays
        stream.queue[:] = np.lexsort((priorities, self.links.depth))
        stream.draft.phase[:] = np.where(
            arrays.phase == FIXED, 0, (phases * arrays.latest_phase)[arrays.phase] * (1 - 1e-15)
        )

    def collect_best(self) -> None:
        leader = min(self.streams(), key=lambda stream: stream.standing["best"][0], default=None)
        if leader and leader.standing["best"][0] < self._best_cost:
            self._best_cost = leader.standing["best"][0]
            found = Placement(leader.best.option.copy(), leader.best.start.copy())
            # A phase that the draft left too early can make a later schedule look better than it is.
            objective = self.compiled.objective(found)
            if self.best is None or objective < self.compiled.objective(self.best):
                self.best = found
                self.budget.record_objective(objective)
