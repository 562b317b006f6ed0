"""What happens around every selection solver: the array form, the quick proofs, and the answer in the user's terms."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.formulations.bounds.selection.obstacles import joint_obstacle, obstacle
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data
from layerplan.instances.selection.arrays import keeping
from layerplan.instances.selection.choice import SelectionGoal
from layerplan.instances.selection.menu import build_menu
from layerplan.instances.selection.selection import Selection
from layerplan.instances.solver import Outcome, Solver
from layerplan.instances.validation import validated_options
from layerplan.instances.vectors import Ints
from layerplan.strategies.selection.fairness import pack_fairly
from layerplan.strategies.selection.packing import pack

# Hashing the problem and checking a choice take about this many times as long as building the array form.
CHECKING_COST = 6.0


def run(selection: Selection, goal: SelectionGoal, solver: Solver, options: Data, budget: Budget) -> Outcome[Any]:
    menu = build_menu(selection)
    budget.reserved = CHECKING_COST * budget.elapsed
    if cause := obstacle(menu):
        outcome = Outcome[Ints](infeasible=True)
    elif goal.objective == "fair":
        outcome = pack_fairly(menu, solver, options, budget)
    else:
        outcome = pack(keeping(menu.knapsack, menu.allowed), solver, options, budget)
    if outcome.solution is not None:
        return Outcome(menu.named(outcome.solution), outcome.found_by, notes=outcome.notes, details=outcome.details)
    if outcome.infeasible:
        cause = cause or joint_obstacle(menu)
        reason = cause if solver.proves else f"{cause} (A search gives no proofs; `--solver auto` does.)"
        return Outcome(infeasible=solver.proves, reason=reason)
    advice = "a longer --time-limit" if solver.proves else "`--solver auto`"
    return replace(outcome, reason=outcome.reason or f"No choice that fits was found. Try {advice}, or more capacity.")


def export(selection: Selection, goal: SelectionGoal, path: Path, options: dict[str, object]) -> None:
    from layerplan.formulations.selection import exact

    validated_options(Data, options)
    menu = build_menu(selection)
    if keeping(menu.knapsack, menu.allowed) is None:
        raise InputError(f"there is no MIP to write: {obstacle(menu)}")
    exact.export(menu.knapsack, menu.allowed, menu.shares() if goal.objective == "fair" else None, path)


def sample() -> Selection:
    """A selection just large enough to take every solver through its paces."""
    variants = [{"name": f"size{size}", "score": size, "uses": {"memory": size}} for size in (1, 3)]
    tasks = [{"name": name, "variants": variants} for name in ("first", "second")]
    return Selection.model_validate({"capacity": {"memory": 5}, "tasks": tasks})
