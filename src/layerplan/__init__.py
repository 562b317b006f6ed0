"""Fit several neural networks onto one edge board, and prove that they meet their deadlines."""

import importlib

TYPE_CHECKING = False  # importing `typing` would cost more than all the rest of this module
if TYPE_CHECKING:
    from layerplan.api.checking import check as check
    from layerplan.api.generating import generate as generate
    from layerplan.api.loading import load as load
    from layerplan.api.loading import load_result as load_result
    from layerplan.api.solving import InvalidAnswerError as InvalidAnswerError
    from layerplan.api.solving import solve as solve
    from layerplan.instances.errors import InputError as InputError
    from layerplan.instances.result import Result as Result
    from layerplan.instances.result import Verdict as Verdict
    from layerplan.instances.scheduling.edits import apply_fix as apply_fix
    from layerplan.instances.scheduling.schedule import ScheduleResult as ScheduleResult
    from layerplan.instances.scheduling.workload import Device as Device
    from layerplan.instances.scheduling.workload import Layer as Layer
    from layerplan.instances.scheduling.workload import Task as Task
    from layerplan.instances.scheduling.workload import Workload as Workload
    from layerplan.reports.exporting import export as export
    from layerplan.reports.page import report as report
    from layerplan.reports.study.runner import compare as compare

# Each name loads on first use, so that nobody pays for a library that their job does not need.
_NAMES = {
    "api.checking": ["check"],
    "api.generating": ["generate"],
    "api.loading": ["load", "load_result"],
    "api.solving": ["InvalidAnswerError", "solve"],
    "instances.errors": ["InputError"],
    "instances.result": ["Result", "Verdict"],
    "instances.scheduling.edits": ["apply_fix"],
    "instances.scheduling.schedule": ["ScheduleResult"],
    "instances.scheduling.workload": ["Device", "Layer", "Task", "Workload"],
    "reports.study.runner": ["compare"],
    "reports.exporting": ["export"],
    "reports.page": ["report"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("layerplan")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'layerplan' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"layerplan.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
