"""Fit several neural networks onto one edge board, and prove that they meet their deadlines.

`load` reads a problem, `solve` returns its result, and `check` validates any result.
"""

import importlib

TYPE_CHECKING = False  # importing `typing` would cost more than all the rest of this module
if TYPE_CHECKING:
    from layerplan.api.checking import check as check
    from layerplan.api.generating import generate as generate
    from layerplan.api.loading import load as load
    from layerplan.api.loading import load_result as load_result
    from layerplan.api.solving import InvalidAnswerError as InvalidAnswerError
    from layerplan.api.solving import solve as solve
    from layerplan.api.sweeping import sweep as sweep
    from layerplan.core.errors import InputError as InputError
    from layerplan.core.errors import SolverCrashError as SolverCrashError
    from layerplan.core.result import Result as Result
    from layerplan.core.result import Verdict as Verdict
    from layerplan.instances.mapping.accelerator import Accelerator as Accelerator
    from layerplan.instances.mapping.accelerator import Element as Element
    from layerplan.instances.mapping.mesh import Mesh as Mesh
    from layerplan.instances.mapping.network import Edge as Edge
    from layerplan.instances.mapping.network import Network as Network
    from layerplan.instances.mapping.network import Node as Node
    from layerplan.instances.mapping.problem import Mapping as Mapping
    from layerplan.instances.mapping.problem import Running as Running
    from layerplan.instances.mapping.result import MappingResult as MappingResult
    from layerplan.instances.mapping.stages import fuse as fuse
    from layerplan.instances.planning.problem import Plan as Plan
    from layerplan.instances.planning.problem import PlanTask as PlanTask
    from layerplan.instances.planning.problem import PlanVariant as PlanVariant
    from layerplan.instances.planning.result import PlanResult as PlanResult
    from layerplan.instances.scheduling.chains import Chain as Chain
    from layerplan.instances.scheduling.changes import apply_changes as apply_changes
    from layerplan.instances.scheduling.edits import apply_fix as apply_fix
    from layerplan.instances.scheduling.hardware import Device as Device
    from layerplan.instances.scheduling.problem import Layer as Layer
    from layerplan.instances.scheduling.problem import Task as Task
    from layerplan.instances.scheduling.problem import Workload as Workload
    from layerplan.instances.scheduling.result import ScheduleResult as ScheduleResult
    from layerplan.instances.scheduling.steps import Step as Step
    from layerplan.instances.scheduling.sweep import Sweep as Sweep
    from layerplan.instances.scheduling.sweep import SweepPoint as SweepPoint
    from layerplan.instances.selection.problem import Scoring as Scoring
    from layerplan.instances.selection.problem import Selection as Selection
    from layerplan.instances.selection.problem import SelectionTask as SelectionTask
    from layerplan.instances.selection.problem import Variant as Variant
    from layerplan.instances.selection.result import SelectionResult as SelectionResult
    from layerplan.reports.compression.page import report_ladder as report_ladder
    from layerplan.reports.exporting import export as export
    from layerplan.reports.governor.governing import govern as govern
    from layerplan.reports.page import report as report
    from layerplan.reports.runtime.page import report_run as report_run
    from layerplan.reports.scheduling.sweep import report_sweep as report_sweep
    from layerplan.reports.schemas import schema as schema
    from layerplan.reports.simulation.page import report_simulation as report_simulation
    from layerplan.reports.study.runner import compare as compare
    from layerplan.runtime.execution.executor import Executor as Executor
    from layerplan.runtime.execution.jobs import Job as Job
    from layerplan.runtime.execution.jobs import JobDroppedError as JobDroppedError
    from layerplan.runtime.execution.jobs import JobSkippedError as JobSkippedError
    from layerplan.runtime.execution.measurements import Measurements as Measurements
    from layerplan.runtime.execution.timed_run import run as run
    from layerplan.runtime.governor.decision import Decision as Decision
    from layerplan.runtime.governor.governor import Governor as Governor
    from layerplan.runtime.governor.replay.simulation import Replay as Replay
    from layerplan.runtime.governor.sensors import Sensors as Sensors
    from layerplan.runtime.importers.formats import import_files as import_files
    from layerplan.runtime.importers.table import LayerTable as LayerTable
    from layerplan.runtime.pipelines.skip import SKIP as SKIP
    from layerplan.runtime.profiling.profiler import profile as profile
    from layerplan.runtime.splitting import split as split
    from layerplan.runtime.splitting import split_model as split_model
    from layerplan.simulation.result import WorkloadSimulation as WorkloadSimulation
    from layerplan.simulation.simulating import simulate as simulate
    from layerplan.strategies.mapping.live import Admission as Admission
    from layerplan.strategies.mapping.live import LiveAccelerator as LiveAccelerator

# Each name loads on first use, so that nobody pays for a library that their job does not need. The imports above
# are for type checkers and editors, and must name the same things as this table.
_NAMES = {
    "api.checking": ["check"],
    "api.generating": ["generate"],
    "api.loading": ["load", "load_result"],
    "api.solving": ["InvalidAnswerError", "solve"],
    "api.sweeping": ["sweep"],
    "core.errors": ["InputError", "SolverCrashError"],
    "instances.mapping.accelerator": ["Accelerator", "Element"],
    "instances.mapping.mesh": ["Mesh"],
    "instances.mapping.network": ["Edge", "Network", "Node"],
    "instances.mapping.result": ["MappingResult"],
    "instances.mapping.problem": ["Mapping", "Running"],
    "instances.mapping.stages": ["fuse"],
    "instances.planning.result": ["PlanResult"],
    "instances.planning.problem": ["Plan", "PlanTask", "PlanVariant"],
    "core.result": ["Result", "Verdict"],
    "instances.scheduling.changes": ["apply_changes"],
    "instances.scheduling.edits": ["apply_fix"],
    "instances.scheduling.result": ["ScheduleResult"],
    "instances.scheduling.sweep": ["Sweep", "SweepPoint"],
    "instances.scheduling.chains": ["Chain"],
    "instances.scheduling.hardware": ["Device"],
    "instances.scheduling.problem": ["Layer", "Task", "Workload"],
    "instances.scheduling.steps": ["Step"],
    "instances.selection.result": ["SelectionResult"],
    "instances.selection.problem": ["Scoring", "Selection", "SelectionTask", "Variant"],
    "reports.compression.page": ["report_ladder"],
    "reports.exporting": ["export"],
    "reports.governor.governing": ["govern"],
    "reports.page": ["report"],
    "reports.runtime.page": ["report_run"],
    "reports.scheduling.sweep": ["report_sweep"],
    "reports.schemas": ["schema"],
    "reports.simulation.page": ["report_simulation"],
    "reports.study.runner": ["compare"],
    "runtime.execution.executor": ["Executor"],
    "runtime.execution.jobs": ["Job", "JobDroppedError", "JobSkippedError"],
    "runtime.execution.measurements": ["Measurements"],
    "runtime.execution.timed_run": ["run"],
    "runtime.governor.decision": ["Decision"],
    "runtime.governor.governor": ["Governor"],
    "runtime.governor.replay.simulation": ["Replay"],
    "runtime.governor.sensors": ["Sensors"],
    "runtime.importers.formats": ["import_files"],
    "runtime.importers.table": ["LayerTable"],
    "runtime.pipelines.skip": ["SKIP"],
    "runtime.profiling.profiler": ["profile"],
    "runtime.splitting": ["split", "split_model"],
    "simulation.result": ["WorkloadSimulation"],
    "simulation.simulating": ["simulate"],
    "strategies.mapping.live": ["Admission", "LiveAccelerator"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}
_NEED_AN_EXTRA = "reports.runtime.", "reports.compression.", "runtime.execution.", "runtime.profiling.", "runtime.split"

if TYPE_CHECKING:
    __version__: str
else:  # hidden from type checkers, which would otherwise accept any misspelt name
    # `import *` must work without the extras.
    __all__ = sorted(name for name, module in _MODULE_OF.items() if not module.startswith(_NEED_AN_EXTRA))

    def __getattr__(name: str) -> object:
        """Import a public name's module when the name is first used."""
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("layerplan")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'layerplan' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"layerplan.{_MODULE_OF[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
