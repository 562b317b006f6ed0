"""What happens around the solver of a plan."""

from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.solver import Outcome
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanGoal
from layerplan.strategies.pipeline import Pipeline, Request
from layerplan.strategies.planning.auto import Question
from layerplan.strategies.planning.ladder import CHECKING_SECONDS_PER_LAYER

HASHING_SECONDS_PER_LAYER = 3e-6


def _compile(plan: Plan, request: Request) -> Question:
    sizes = [[len(variant.layers) for variant in task.alternatives] for task in plan.tasks]
    request.budget.reserve(HASHING_SECONDS_PER_LAYER * sum(map(sum, sizes)))
    request.budget.reserve(CHECKING_SECONDS_PER_LAYER * sum(map(max, sizes)))
    return Question(plan, request.goal)


def _optimise(question: Question, request: Request) -> Outcome[Any]:
    return request.solver.run(question, request.options, request.budget)


def export(plan: Plan, goal: PlanGoal, path: Path, options: dict[str, object]) -> None:
    raise InputError("a workload with variants has no single MIP; export one that gives `layers` for every task")


def sample() -> Plan:
    """A plan just large enough to take the selection's and the schedule's kernels through their paces."""
    variants = [{"name": f"size{x}", "score": x, "layers": [{"name": "layer", "time": {"device": x}}]} for x in (1, 3)]
    tasks = [{"name": name, "period": 5, "variants": variants} for name in ("first", "second")]
    return Plan.model_validate({"devices": ["device", "spare"], "tasks": tasks})


PIPELINE = Pipeline(_compile, _optimise, export, sample)
