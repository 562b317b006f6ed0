"""The whole scheduling MIP: the shared rules, one form of rule 5, and the way back to an exact schedule."""

from layerplan.formulations.scheduling.compact import Compact
from layerplan.formulations.scheduling.conflicts import find_conflicts
from layerplan.formulations.scheduling.core import CoreModel
from layerplan.formulations.scheduling.hyperperiod import Hyperperiod
from layerplan.formulations.scheduling.retiming import retime
from layerplan.formulations.scheduling.statement import Statement
from layerplan.instances.scheduling.arrays import Placement


class ScheduleModel:
    def __init__(self, statement: Statement) -> None:
        self.arrays = statement.arrays
        self.core = CoreModel(statement.relaxed, statement.tick_seconds)
        self.model = self.core.model
        self.model.cost.expr *= statement.objective_per_tick / self.core.tick
        conflicts = list(find_conflicts(statement.relaxed, self.core.windows))
        self.core.exclusions(conflicts)
        conflicts = [pair for pair in conflicts if pair.shared]
        self.rule_five = (
            Compact(self.core, conflicts)
            if statement.jobs is None
            else Hyperperiod(self.core, conflicts, statement.jobs)
        )
        if statement.start is not None:
            self.core.load(statement.start)
            self.rule_five.load(statement.start.start.tolist())

    def decode(self) -> Placement | None:
        options = self.core.chosen_options()
        return retime(self.arrays, options, self.rule_five.orders(options), self.core.windows.latest)
