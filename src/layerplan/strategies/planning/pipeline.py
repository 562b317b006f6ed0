"""What happens around the solver of a plan."""

from pathlib import Path
from typing import Any

from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data
from layerplan.instances.planning.answer import PlanGoal
from layerplan.instances.planning.plan import Plan
from layerplan.instances.solver import Outcome, Solver
from layerplan.strategies.planning.auto import Question
from layerplan.strategies.planning.ladder import CHECKING_SECONDS_PER_LAYER

HASHING_SECONDS_PER_LAYER = 3e-6


def run(plan: Plan, goal: PlanGoal, solver: Solver, options: Data, budget: Budget) -> Outcome[Any]:
    sizes = [[len(variant.layers) for variant in task.alternatives] for task in plan.tasks]
    budget.reserved = HASHING_SECONDS_PER_LAYER * sum(map(sum, sizes)) + CHECKING_SECONDS_PER_LAYER * sum(
        map(max, sizes)
    )
    return solver.run(Question(plan, goal), options, budget)


def export(plan: Plan, goal: PlanGoal, path: Path, options: dict[str, object]) -> None:
    raise InputError("a workload with variants has no single MIP; export one that gives `layers` for every task")


def sample() -> Plan:
    """A plan just large enough to take the selection's and the schedule's kernels through their paces."""
    variants = [{"name": f"size{x}", "score": x, "layers": [{"name": "layer", "time": {"device": x}}]} for x in (1, 3)]
    tasks = [{"name": name, "period": 5, "variants": variants} for name in ("first", "second")]
    return Plan.model_validate({"devices": ["device", "spare"], "tasks": tasks})
