"""What is known about assignments of networks to devices without simulating them, and which are worth a trial.

An assignment's *ceiling* is the factor on all times at which a device is full, or a network is late even alone. No
policy tolerates more. A beam search lists the assignments with the highest ceilings.

A *placement* is one way to put a task's layers on devices, and placements are numbered task by task. An assignment is
an array with the number of one placement for each task.
"""

import functools
import math

import numpy as np

from layerplan.core.vectors import Floats, Ints, ints
from layerplan.simulation.online_policy import OnlineSimulator

WIDEST_BEAM = 20_000
"""The most assignments that the beam keeps. It lists all of them if there are no more."""
BEAM_CELLS = 20_000_000
"""The most loads and uses that the beam search adds up, which narrows the beam for a large workload."""


class Estimates:
    """What is known about assignments without simulating them."""

    def __init__(self, simulator: OnlineSimulator) -> None:
        self.simulator = simulator
        placements = simulator.placements
        task = np.repeat(np.arange(len(simulator.gap)), np.diff(simulator.first_placement))
        alone = np.array([placement.alone for placement in placements])
        self.load = np.array([placement.load for placement in placements])
        """[placement, device]: the share of the device's time that the placement takes."""
        self.uses = np.array([placement.uses for placement in placements])
        """[placement, cap]: its watts, and then its segments on each device that caps them."""
        self.ceiling_alone = _ratio(simulator.deadline[task], alone)
        """By placement: the factor at which it is late even with the board to itself."""
        self._response = alone * np.array([float(each.weight) for each in simulator.workload.tasks])[task]
        self.listed = self._beam(with_blocking=False)
        """Assignments as rows of placements, the highest ceiling first."""
        self.lists_all = len(self.listed) == math.prod(np.diff(simulator.first_placement).tolist())

    @functools.cached_property
    def listed_for_fifo(self) -> Ints:
        """Assignments that keep long networks away from short deadlines, the most promising first."""
        return self._beam(with_blocking=True)

    def options(self, task: int) -> range:
        """The numbers of a task's placements."""
        return range(self.simulator.first_placement[task], self.simulator.first_placement[task + 1])

    def excess(self, placement: Ints) -> float:
        """By how much an assignment is over the caps on power and segments."""
        return float(self.simulator.caps.excess(self.simulator.constant_uses + self.uses[placement].sum(axis=0)))

    def ceiling(self, placement: Ints) -> float:
        """An assignment's ceiling."""
        busiest = float(self.load[placement].sum(axis=0).max())
        return min(1 / busiest if busiest else math.inf, float(self.ceiling_alone[placement].min()))

    def response(self, placement: Ints) -> float:
        """An assignment's weighted response if each network had the board to itself."""
        return float(self._response[placement].sum())

    def fastest(self) -> Ints:
        """Put each network on the device that runs it fastest. Among equals, take the least loaded."""
        placements = self.simulator.placements
        load = np.zeros(self.load.shape[1])
        chosen = []
        for task in range(len(self.simulator.gap)):
            # A placement with a home runs on one device all the layers that this device can run.
            own = [number for number in self.options(task) if placements[number].has_home]
            _, _, best = min((placements[number].alone, self.load[number] @ load, number) for number in own)
            chosen.append(best)
            load += self.load[best]
        return ints(chosen)

    def _beam(self, *, with_blocking: bool) -> Ints:
        """Assign the tasks one by one, and keep the partial assignments with the highest ceilings after each.

        `with_blocking` lowers a ceiling to where each deadline has room for a job of every task on the same hardware.
        """
        simulator = self.simulator
        tasks = range(len(simulator.gap))
        least_load = np.array([self.load[self.options(task)].sum(axis=1).min() for task in tasks])
        width = min(WIDEST_BEAM, max(1, BEAM_CELLS // (self.load.size + self.uses.size + len(tasks) ** 2)))
        # These arrays have a row for each partial assignment. `work` is the time that one job of each task takes on
        # each device, and `shortest_deadline` is that of the tasks on the device. `simulator.gap` is a task's period.
        chosen = np.zeros((1, len(tasks)), dtype=np.int64)
        load = work = np.zeros((1, self.load.shape[1]))
        shortest_deadline = np.full(load.shape, np.inf)
        uses = simulator.constant_uses[np.newaxis]
        ceiling = np.full(1, np.inf)
        # The heaviest tasks go first.
        for task in np.argsort(-least_load * (simulator.gap if with_blocking else 1), kind="stable").tolist():
            # Every pair of a partial assignment and a placement of this task.
            parent, option = (grid.ravel() for grid in np.meshgrid(range(len(chosen)), self.options(task)))
            added = self.load[option]
            load = load[parent] + added
            uses = uses[parent] + self.uses[option]
            ceiling = np.minimum.reduce([ceiling[parent], self.ceiling_alone[option], _ratio(1.0, load.max(axis=1))])
            if with_blocking:
                work = work[parent] + added * simulator.gap[task]
                deadline = np.where(added > 0, simulator.deadline[task], np.inf)
                shortest_deadline = np.minimum(shortest_deadline[parent], deadline)
                ceiling = np.minimum(ceiling, _ratio(shortest_deadline, work).min(axis=1))
            # Keep those least over the caps, then with the highest ceilings, then with the most even loads.
            kept = np.lexsort((np.square(load).sum(axis=1), -ceiling, simulator.caps.excess(uses)))[:width]
            load = load[kept]
            uses = uses[kept]
            ceiling = ceiling[kept]
            if with_blocking:
                work = work[kept]
                shortest_deadline = shortest_deadline[kept]
            chosen = chosen[parent[kept]]
            chosen[:, task] = option[kept]
        return chosen


def _ratio(available: float | Floats, needed: Floats) -> Floats:
    """The time available over the time needed, which is infinite where none is needed."""
    with np.errstate(over="ignore"):
        ratio: Floats = np.divide(available, needed, out=np.full(needed.shape, np.inf), where=needed > 0)
    return ratio
