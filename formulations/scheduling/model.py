"""The whole scheduling MIP: the shared rules, one form of rule 5, and the way back to an exact schedule."""

import numpy as np

from layerplan.core.vectors import ints
from layerplan.formulations.scheduling.compact import Compact
from layerplan.formulations.scheduling.conflicts import find_conflicts
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.hyperperiod import Hyperperiod
from layerplan.formulations.scheduling.retiming import retime
from layerplan.formulations.scheduling.segment_io import SegmentIO
from layerplan.formulations.scheduling.segments import Segments
from layerplan.formulations.scheduling.statement import Statement
from layerplan.instances.scheduling.arrays import Placement

PHASE_SLIPS = (0.0, 1e-5, np.inf)
"""How far, in the model's unit, a phase may have to come down from the solver's floating-point value."""


class ScheduleModel:
    def __init__(self, statement: Statement) -> None:
        self.arrays = statement.arrays
        core = self.core = CoreModel(statement.relaxed, statement.latest, statement.tick_seconds)
        self.model = core.model
        self.model.cost.expr = self.model.cost.expr * (statement.tick / core.tick) + statement.constant
        segments = Segments(core)
        segment_io = SegmentIO(core)
        conflicts = list(find_conflicts(statement.relaxed, core.windows))
        core.exclusions(conflicts)
        conflicts = [pair for pair in conflicts if pair.shared]
        jobs = statement.jobs
        self.rule_five = Compact(core, conflicts) if jobs is None else Hyperperiod(core, conflicts, jobs)
        if statement.start is not None:
            core.load(statement.start)
            segments.load()
            segment_io.load(statement.start)
            self.rule_five.load(statement.start.start.tolist())

    def decode(self) -> Placement | None:
        options, phases = self.core.chosen_options(), np.zeros(self.arrays.num_tasks)
        orders = list(self.rule_five.orders(options))
        for source, variable in self.model.phase.items():
            phases[source] = variable.value or 0.0
        for slip in PHASE_SLIPS if phases.any() else PHASE_SLIPS[:1]:
            ticks = ints(np.rint(np.maximum(0.0, phases - slip) / self.core.tick))
            if placement := retime(self.arrays, options, orders, self.core.windows.latest, ticks):
                return placement
        return None
