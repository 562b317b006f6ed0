"""Workloads whose tasks have variants."""

from functools import partial

from layerplan.api.kind import Kind
from layerplan.api.kinds import scheduling
from layerplan.core.files.documents import Document
from layerplan.instances.planning.checker import check_plan
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanGoal, PlanResult
from layerplan.instances.scheduling.loader import parse_with_tables
from layerplan.instances.selection.problem import signs_of_variants


def _likeness(document: Document) -> int:
    """It takes the signs of both a workload and a selection."""
    board, variants = scheduling.KIND.likeness(document), signs_of_variants(document)
    match document:
        case {"tasks": [{"layers": _} | {"variants": [{"layers": _}, *_]}, *_]}:
            board += 1
    return board + variants if board and variants else 0


KIND = Kind(
    name="plan",
    family="planning",
    command="plan",
    problem=Plan,
    goal=PlanGoal,
    result=PlanResult,
    likeness=_likeness,
    parse=partial(parse_with_tables, Plan, ("tasks", "variants")),
    check=check_plan,
    generator_module="layerplan.instances.planning.generator",
    solver_modules={name: f"layerplan.strategies.planning.{name}" for name in ("auto", "highs", "grasp", "pso")},
)
