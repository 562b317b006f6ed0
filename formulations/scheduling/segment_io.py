"""The MIP's constraints that a segment needs all its inputs when it starts, and that its outputs leave when it ends.

A segment is a run of consecutive layers that a device launches as one engine. Between consecutive layers, plain
precedence is enough. These constraints (rows) are for skip connections, and for the order of a task's jobs.

An option is one layer on one device that can run it. A tick is the unit in which solvers count time as whole numbers.
"""

from typing import Any

from pyomo.core import Binary, ConstraintList, Var, quicksum

from layerplan.formulations.scheduling.arcs import job_orders, segment_ends
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.instances.scheduling.arrays import CONTINUES, Placement, layer_of_edge, layers_of


class SegmentIO:
    """Adds to the MIP the precedence constraints between whole segments.

    `begin[l]` is at or before the start of layer l's segment, and `finish[l]` at or after its end.
    """

    def __init__(self, core: CoreModel) -> None:
        self.core = core
        self.model = core.model
        arrays = core.arrays
        self._continuing = {
            layer: quicksum(core.model.runs[option] for option in continuing)
            for layer, options in enumerate(core.windows.options)
            if (continuing := [option for option in options if arrays.role[option] == CONTINUES])
        }
        """For each layer that can continue a segment, the expression that is 1 if it does."""
        edges = zip(arrays.predecessor.tolist(), layer_of_edge(arrays).tolist(), strict=True)
        self._skips = [
            (predecessor, layer)
            for predecessor, layer in edges
            if predecessor < layer - 1
            and arrays.job[predecessor] == arrays.job[layer]
            and self._may_be_inside(predecessor, layer)
        ]
        orders = [order for order in job_orders(arrays) if self._may_be_inside(order.earlier, order.later)]
        jobs = sorted({int(arrays.job[layer]) for pair in (*self._skips, *orders) for layer in pair[:2]})
        spans = {job: self._span_of(job) for job in jobs}
        self._span = {layer: span for job, span in spans.items() for layer in layers_of(arrays, job)}
        layers = list(self._span)
        self.model.begin = Var(layers, bounds=lambda _, layer: (0, self._span[layer]))
        self.model.finish = Var(layers, bounds=lambda _, layer: (0, self._span[layer]))
        self.model.same_segment = Var(self._skips, within=Binary)
        self.boundaries(layers)
        self.precedence()
        rows = self.model.segment_job_order = ConstraintList()
        for earlier, later, laps in orders:
            # `laps` counts hyperperiods (`period[0]` here), and `core.tick` converts ticks to the MIP's unit.
            shift = core.release[later] - core.release[earlier] - laps * int(arrays.period[0])
            rows.add(self.model.begin[later] + shift * core.tick >= self.model.finish[earlier])

    def _may_be_inside(self, producer: int, consumer: int) -> bool:
        """Whether the producer may be before the end of a segment, or the consumer after the start of one."""
        return producer + 1 in self._continuing or consumer in self._continuing

    def _span_of(self, job: int) -> float:
        """The time from the job's release to its latest end, which is the big-M of its rows."""
        core = self.core
        return max(core.last_end(layer) - core.release[layer] for layer in layers_of(core.arrays, job)) * core.tick

    def boundaries(self, layers: list[int]) -> None:
        """Add begin ≤ start and finish ≥ end. A layer that continues a segment shares both with the layer before."""
        model = self.model
        rows = ConstraintList()
        model.segment_boundary = rows
        for layer in layers:
            rows.add(model.begin[layer] <= model.start[layer])
            rows.add(model.finish[layer] >= self.core.end(layer))
            if layer in self._continuing:
                unless_continuing = self._span[layer] * (1 - self._continuing[layer])
                rows.add(model.begin[layer] <= model.begin[layer - 1] + unless_continuing)
                rows.add(model.finish[layer - 1] >= model.finish[layer] - unless_continuing)

    def precedence(self) -> None:
        """Add begin ≥ the predecessor's finish + the transfer, unless the two layers are in one segment."""
        model = self.model
        rows = ConstraintList()
        model.segment_precedence = rows
        for predecessor, layer in self._skips:
            same = model.same_segment[predecessor, layer]
            between: list[Any] = [self._continuing.get(other, 0) for other in range(predecessor + 1, layer + 1)]
            rows.add(len(between) * same <= quicksum(between))
            wait = model.begin[layer] - model.finish[predecessor] + self._span[layer] * same
            self.core.cover_transfer(rows, wait, predecessor, layer)

    def load(self, placement: Placement) -> None:
        """Give the variables the values of a schedule."""
        core = self.core
        model = self.model
        first, last = segment_ends(core.arrays, placement.option.tolist())
        starts = placement.start - core.release
        ends = starts + core.arrays.duration[placement.option]
        for layer in model.begin:
            model.begin[layer].set_value(int(starts[first[layer]]) * core.tick, skip_validation=True)
            model.finish[layer].set_value(int(ends[last[layer]]) * core.tick, skip_validation=True)
        for predecessor, layer in self._skips:
            model.same_segment[predecessor, layer].value = int(first[predecessor] == first[layer])
