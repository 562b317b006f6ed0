"""Rule 5 by Korst's condition, with one integer for each pair of layers."""

from collections.abc import Iterator

from pyomo.core import ConstraintList, Integers, Var

from layerplan.formulations.scheduling.conflicts import Conflict
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.retiming import Order
from layerplan.instances.scheduling.arrays import predecessors_of


class Compact:
    """With g the gcd of the periods, and both layers on one device:  c1 ≤ s2 − s1 − g × lap ≤ g − c2.

    The variable counts laps from the first at which the two could overlap, so that it stays small.
    """

    def __init__(self, core: CoreModel, conflicts: list[Conflict]) -> None:
        self.core, self.conflicts = core, conflicts
        model, tick = core.model, core.tick
        bounds = [(_lap_of(pair, pair.least), _lap_of(pair, pair.most)) for pair in conflicts]
        model.lap = Var(range(len(conflicts)), within=Integers, bounds=lambda _, index: bounds[index])
        rows = model.no_overlap = ConstraintList()
        for index, pair in enumerate(conflicts):
            circle = self._shortest_circle(pair) * tick
            # Some lap always puts the phase in [0, g), so a layer's own time is all the big-M that is needed.
            phase = core.offset(pair.first, pair.second, pair.laps.start * pair.circle) - circle * model.lap[index]
            for first, second in pair.shared:
                together = model.runs[first] + model.runs[second] - 1
                rows.add(phase >= core.duration[first] * tick * together)
                rows.add(phase <= circle - core.duration[second] * tick * together)

        self.staircase()

    def _shortest_circle(self, pair: Conflict) -> int:
        """g, or less for two layers that can meet only once: then any circle that spans their windows will do."""
        if len(pair.laps) > 1:
            return pair.circle
        meeting, duration = pair.laps.start * pair.circle, self.core.duration
        spans = (max(duration[a] + meeting - pair.least, duration[b] + pair.most - meeting) for a, b in pair.shared)
        return min(pair.circle, max(spans))

    def staircase(self) -> None:
        """lap(i, j') ≤ lap(i, j) ≤ lap(i', j), for predecessors i' and j'.

        So one decision about two layers settles many about the layers before and after them.
        """
        arrays, rows = self.core.arrays, ConstraintList()
        self.core.model.staircase = rows
        laps = {
            (pair.first, pair.second): self.core.model.lap[index] + pair.laps.start
            for index, pair in enumerate(self.conflicts)
        }
        for (first, second), lap in laps.items():
            for before in predecessors_of(arrays, second).tolist():
                if (first, before) in laps:
                    rows.add(laps[first, before] <= lap)
            for before in predecessors_of(arrays, first).tolist():
                if (before, second) in laps:
                    rows.add(lap <= laps[before, second])

    def load(self, starts: list[int]) -> None:
        for index, pair in enumerate(self.conflicts):
            lap = _lap_of(pair, starts[pair.second] - starts[pair.first])
            self.core.model.lap[index].set_value(lap, skip_validation=True)

    def orders(self, options: list[int]) -> Iterator[Order]:
        for index, pair in enumerate(self.conflicts):
            if (options[pair.first], options[pair.second]) in pair.shared:
                lap = int(self.core.model.lap[index].value) + pair.laps.start
                yield Order(pair.first, pair.second, lap)
                yield Order(pair.second, pair.first, -lap - 1)


def _lap_of(pair: Conflict, offset: int) -> int:
    """The variable's value when the second layer starts `offset` ticks after the first."""
    return offset // pair.circle - pair.laps.start
