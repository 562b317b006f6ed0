"""The compact form of the no-overlap constraints: Korst's condition, with one integer for each pair of layers.

A lap is a multiple of the greatest common divisor of two layers' periods. A tick is the unit in which solvers count
time as whole numbers. For a pair of layers, `shared` lists the pairs of options (devices) on which they could overlap,
`laps` the laps at which they could, and `least` and `most` bound the second's start minus the first's.
"""

from collections.abc import Iterator

from pyomo.core import ConstraintList, Integers, Var

from layerplan.formulations.scheduling.arcs import LayerOrder
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.layer_pairs import LayerPair
from layerplan.instances.scheduling.arrays import predecessors_of


class Compact:
    """Keeps each pair of layers on one device apart:  c1 ≤ s2 − s1 − g × lap ≤ g − c2.

    s are the starts, c the durations, g the gcd of the two periods, and `lap` an integer variable. It counts from the
    first multiple of g at which the two could overlap, so that it stays small.
    """

    def __init__(self, core: CoreModel, pairs: list[LayerPair]) -> None:
        self.core = core
        self.pairs = pairs
        model = core.model
        tick = core.tick
        bounds = [(_lap_of(pair, pair.least), _lap_of(pair, pair.most)) for pair in pairs]
        model.lap = Var(range(len(pairs)), within=Integers, bounds=lambda _, index: bounds[index])
        rows = model.no_overlap = ConstraintList()
        for index, pair in enumerate(pairs):
            modulus = self._modulus(pair) * tick
            # Some lap always puts the remainder in [0, g), so a layer's own time is all the big-M that is needed.
            remainder = core.offset(pair.first, pair.second, pair.laps.start * pair.gcd) - modulus * model.lap[index]
            for first, second in pair.shared:
                together = model.runs[first] + model.runs[second] - 1  # 1 if both options are chosen, else at most 0
                rows.add(remainder >= core.duration[first] * tick * together)
                rows.add(remainder <= modulus - core.duration[second] * tick * together)

        self.staircase()

    def _modulus(self, pair: LayerPair) -> int:
        """The gcd, or less for two layers that can meet only once, as any modulus that spans their windows will do."""
        if len(pair.laps) > 1:
            return pair.gcd
        meeting = pair.laps.start * pair.gcd
        duration = self.core.duration
        spans = (
            max(duration[first] + meeting - pair.least, duration[second] + pair.most - meeting)
            for first, second in pair.shared
        )
        return min(pair.gcd, max(spans))

    def staircase(self) -> None:
        """Add the valid inequalities lap(i, j') ≤ lap(i, j) ≤ lap(i', j), where i' precedes i and j' precedes j.

        With them, one decision about two layers settles many about the layers before and after them.
        """
        arrays = self.core.arrays
        rows = ConstraintList()
        self.core.model.staircase = rows
        laps = {
            (pair.first, pair.second): self.core.model.lap[index] + pair.laps.start
            for index, pair in enumerate(self.pairs)
        }
        for (first, second), lap in laps.items():
            for predecessor in predecessors_of(arrays, second).tolist():
                if (first, predecessor) in laps:
                    rows.add(laps[first, predecessor] <= lap)
            for predecessor in predecessors_of(arrays, first).tolist():
                if (predecessor, second) in laps:
                    rows.add(lap <= laps[predecessor, second])

    def load(self, starts: list[int]) -> None:
        """Give the `lap` variables their values in a schedule with these starts."""
        for index, pair in enumerate(self.pairs):
            lap = _lap_of(pair, starts[pair.second] - starts[pair.first])
            self.core.model.lap[index].set_value(lap, skip_validation=True)

    def orders(self, options: list[int]) -> Iterator[LayerOrder]:
        """Read from the `lap` variables how the layers that share a device under these `options` are ordered."""
        for index, pair in enumerate(self.pairs):
            if (options[pair.first], options[pair.second]) in pair.shared:
                lap = int(self.core.model.lap[index].value) + pair.laps.start
                yield LayerOrder(pair.first, pair.second, lap)
                yield LayerOrder(pair.second, pair.first, -lap - 1)


def _lap_of(pair: LayerPair, offset: int) -> int:
    """The variable's value when the second layer starts `offset` ticks after the first."""
    return offset // pair.gcd - pair.laps.start
