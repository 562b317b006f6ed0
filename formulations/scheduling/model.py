"""The whole scheduling MIP: the shared constraints, one form of no-overlap, and the way back to an exact schedule."""

import numpy as np

from layerplan.core.vectors import ints
from layerplan.formulations.scheduling.chains import Chains
from layerplan.formulations.scheduling.compact import Compact
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.hyperperiod import Hyperperiod
from layerplan.formulations.scheduling.layer_pairs import find_layer_pairs
from layerplan.formulations.scheduling.mip_input import MipInput
from layerplan.formulations.scheduling.retiming import orders_around, retime
from layerplan.formulations.scheduling.segment_io import SegmentIO
from layerplan.formulations.scheduling.segments import Segments
from layerplan.formulations.scheduling.symmetry_breaking import break_symmetry
from layerplan.instances.scheduling.arrays import MEAN_POWER, Placement

PHASE_SLIPS = (0.0, 1e-5, np.inf)
"""The amounts, in the model's unit, by which the solver's phases are lowered in turn until exact starts are found.

A phase is the part of a release that the solver chooses. As a float, it may be a hair too late.
"""


class ScheduleModel:
    """The scheduling MIP, as the `Formulation` that the HiGHS driver solves."""

    def __init__(self, mip_input: MipInput) -> None:
        self.arrays = mip_input.arrays
        core = self.core = CoreModel(mip_input.relaxed, mip_input.latest, mip_input.tick_seconds)
        self.model = core.model
        self.chains = Chains(core)
        if self.arrays.objective != MEAN_POWER:
            # The factor converts from the model's unit to the workload's.
            self.model.cost.expr = (self.model.cost.expr + self.chains.weighted_ages()) * (mip_input.tick / core.tick)
        self.model.cost.expr += mip_input.constant
        break_symmetry(core)
        segments = Segments(core)
        segment_io = SegmentIO(core)
        pairs = list(find_layer_pairs(mip_input.relaxed, core.windows))
        core.exclusions(pairs)
        pairs = [pair for pair in pairs if pair.shared]
        jobs = mip_input.jobs
        self.no_overlap = Compact(core, pairs) if jobs is None else Hyperperiod(core, pairs, jobs)
        if mip_input.start is not None:
            core.load(mip_input.start)
            self.chains.load(mip_input.start)
            segments.load()
            segment_io.load(mip_input.start)
            self.no_overlap.load(mip_input.start.start.tolist())

    def decode(self) -> Placement | None:
        """Compute exact starts for the solver's devices and orders.

        None means that the solver's answer is valid only within its tolerance.
        """
        options = self.core.chosen_options()
        if self.arrays.power[options].sum() > self.arrays.power_limit:
            return None
        arcs = self.chains.arcs(self.arrays, options)
        phases = np.zeros(self.arrays.num_tasks)
        orders = list(self.no_overlap.orders(options))
        for task, variable in self.model.phase.items():
            phases[task] = variable.value or 0.0
        # The MIP's times are rounded down, so it does not keep apart a layer that is shorter than one tick.
        too_short = (self.core.arrays.duration[options] == 0) & (self.arrays.duration[options] > 0)
        latest = self.core.windows.latest
        for slip in PHASE_SLIPS if phases.any() else PHASE_SLIPS[:1]:
            ticks = ints(np.rint(np.maximum(0.0, phases - slip) / self.core.tick))
            placement = retime(self.arrays, options, orders, latest, ticks, arcs)
            if placement and too_short.any():
                around = orders_around(self.arrays, placement, np.flatnonzero(too_short).tolist())
                placement = retime(self.arrays, options, [*orders, *around], latest, ticks, arcs)
            if placement:
                return placement
        return None
