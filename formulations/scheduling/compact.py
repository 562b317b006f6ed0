"""Rule 5 by Korst's condition, with one integer for each pair of layers."""

from collections.abc import Iterator

from pyomo.core import ConstraintList, Integers, Var

from layerplan.formulations.scheduling.conflicts import Conflict
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.retiming import Order
from layerplan.instances.scheduling.arrays import predecessors_of


class Compact:
    """With g the gcd of the periods, and both layers on one device:  c1 ≤ s2 − s1 − g × lap ≤ g − c2."""

    def __init__(self, core: CoreModel, conflicts: list[Conflict]) -> None:
        self.core, self.conflicts = core, conflicts
        model, tick = core.model, core.tick
        bounds = [(pair.least // pair.circle, pair.most // pair.circle) for pair in conflicts]
        model.lap = Var(range(len(conflicts)), within=Integers, bounds=lambda _, index: bounds[index])
        rows = model.no_overlap = ConstraintList()
        for index, pair in enumerate(conflicts):
            # Some lap always puts the phase in [0, g), so a layer's own time is all the big-M that is needed.
            phase = core.offset(pair.first, pair.second, 0) - pair.circle * tick * model.lap[index]
            for first, second in pair.shared:
                together = model.runs[first] + model.runs[second] - 1
                rows.add(phase >= core.duration[first] * tick * together)
                rows.add(phase <= pair.circle * tick - core.duration[second] * tick * together)

        self.staircase()

    def staircase(self) -> None:
        """lap(i, j') ≤ lap(i, j) ≤ lap(i', j), for predecessors i' and j'.

        So one decision about two layers settles many about the layers before and after them.
        """
        arrays, lap, rows = self.core.arrays, self.core.model.lap, ConstraintList()
        self.core.model.staircase = rows
        index_of = {(pair.first, pair.second): index for index, pair in enumerate(self.conflicts)}
        for (first, second), index in index_of.items():
            for before in predecessors_of(arrays, second).tolist():
                if (other := index_of.get((first, before))) is not None:
                    rows.add(lap[other] <= lap[index])
            for before in predecessors_of(arrays, first).tolist():
                if (other := index_of.get((before, second))) is not None:
                    rows.add(lap[index] <= lap[other])

    def load(self, starts: list[int]) -> None:
        for index, pair in enumerate(self.conflicts):
            lap = (starts[pair.second] - starts[pair.first]) // pair.circle
            self.core.model.lap[index].set_value(lap, skip_validation=True)

    def orders(self, options: list[int]) -> Iterator[Order]:
        for index, pair in enumerate(self.conflicts):
            if (options[pair.first], options[pair.second]) in pair.shared:
                lap = int(self.core.model.lap[index].value)
                yield Order(pair.first, pair.second, lap)
                yield Order(pair.second, pair.first, -lap - 1)
