"""The record of planning: choosing the best variants that still have a schedule."""

from functools import partial

from layerplan.api.kind import Kind
from layerplan.api.kinds import scheduling
from layerplan.core.files.documents import Document
from layerplan.instances.planning.checker import check_plan
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanGoal, PlanResult
from layerplan.instances.scheduling.loader import parse_with_tables
from layerplan.instances.selection.problem import signs_of_variants


def _format_score(document: Document) -> int:
    """Count the keys that suggest a plan, which needs the keys of both a workload and a selection.

    A file is read as the kind of problem with the highest such score.
    """
    as_workload = scheduling.KIND.format_score(document)
    # `capacity` is one of the signs of variants, but does not count here, since any workload may have it.
    as_selection = signs_of_variants(document) - ("capacity" in document)
    match document:
        # The first task, or its first variant, has layers.
        case {"tasks": [{"layers": _} | {"variants": [{"layers": _}, *_]}, *_]}:
            as_workload += 1
    return as_workload + as_selection if as_workload and as_selection else 0


KIND = Kind(
    name="plan",
    family="planning",
    command="plan",
    problem=Plan,
    goal=PlanGoal,
    result=PlanResult,
    format_score=_format_score,
    parse=partial(parse_with_tables, Plan, ("tasks", "variants")),
    check=check_plan,
    generator_module="layerplan.instances.planning.generator",
    solver_modules={name: f"layerplan.strategies.planning.{name}" for name in ("auto", "highs", "grasp", "pso")},
)
