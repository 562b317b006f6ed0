"""The record of scheduling: a device and a start for each layer. Adding a solver is one new file and one row here."""

from functools import partial
from pathlib import Path

from layerplan.api.kind import Kind
from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.loader import parse_workload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleGoal, ScheduleResult


def _format_score(document: Document) -> int:
    """Count the keys that suggest a workload. A file is read as the kind of problem with the highest such score.

    `capacity` counts only beside `devices`, since by itself it suggests a selection.
    """
    keys = {"devices", "unit", "chains", "idle_power"} | ({"capacity"} if "devices" in document else set())
    return len(document.keys() & keys)


def _read_table(workload: Workload, path: Path) -> Document:
    from layerplan.instances.scheduling.dispatch_reader import read_dispatch_table

    return read_dispatch_table(workload, path)


KIND = Kind(
    name="workload",
    family="scheduling",
    command="schedule",
    problem=Workload,
    goal=ScheduleGoal,
    result=ScheduleResult,
    format_score=_format_score,
    parse=parse_workload,
    check=partial(check_schedule, with_tolerance=True),
    read_table=_read_table,
    generator_module="layerplan.instances.scheduling.generator",
    solver_modules={
        "auto": "layerplan.strategies.scheduling.auto",
        "highs": "layerplan.strategies.scheduling.highs",
        "grasp": "layerplan.heuristics.scheduling.portfolio",
        "pso": "layerplan.heuristics.scheduling.pso",
        "fastest-device": "layerplan.heuristics.scheduling.baselines:FASTEST_DEVICE",
        "whole-model": "layerplan.heuristics.scheduling.baselines:WHOLE_MODEL",
        "cpsat": "layerplan.strategies.scheduling.cpsat",
    },
)
