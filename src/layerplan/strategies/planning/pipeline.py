"""The steps around every plan solver, which are few: reserve the time for checking, and run it."""

from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.solver import Outcome
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanGoal
from layerplan.instances.scheduling import tolerance
from layerplan.strategies.pipeline import Pipeline, Request
from layerplan.strategies.planning.auto import PlanInstance
from layerplan.strategies.planning.ladder import CHECKING_SECONDS_PER_LAYER

HASHING_SECONDS_PER_LAYER = 3e-6
"""The time kept back for hashing the problem, for each layer of each variant."""


def _compile(plan: Plan, request: Request) -> PlanInstance:
    tolerance.load_kernels()  # this takes time only in the trial run before the first solve
    sizes = [[len(variant.layers) for variant in task.alternatives] for task in plan.tasks]  # [task][variant]
    request.budget.reserve(HASHING_SECONDS_PER_LAYER * sum(map(sum, sizes)))
    request.budget.reserve((CHECKING_SECONDS_PER_LAYER + tolerance.SECONDS_PER_LAYER) * sum(map(max, sizes)))
    return PlanInstance(plan, request.goal)


def _optimise(instance: PlanInstance, request: Request) -> Outcome[Any]:
    return request.solver.run(instance, request.options, request.budget)


def export(plan: Plan, goal: PlanGoal, path: Path, options: dict[str, object]) -> None:
    """Refuse to export, since a plan is solved by decomposition and has no single MIP."""
    raise InputError("a workload with variants has no single MIP; export one that gives `layers` for every task")


def sample() -> Plan:
    """Return a plan that is just large enough to reach the selection's and the schedule's kernels."""
    variants = [
        {"name": f"size{size}", "score": size, "layers": [{"name": "layer", "time": {"device": size}}]}
        for size in (1, 3)
    ]
    tasks = [{"name": name, "period": 5, "variants": variants} for name in ("first", "second")]
    return Plan.model_validate({"devices": ["device", "spare"], "tasks": tasks})


PIPELINE = Pipeline(_compile, _optimise, export, sample)
