"""Suggest looser limits on chains, or larger capacities, for a workload that has no schedule.

Each fix *lifts* (removes) some limits, solves, and suggests the values that this schedule reaches. A *headroom* is a
factor of safety on such a value. A chain is a path of tasks, whose latencies are its age and its reaction.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from layerplan.core import limits
from layerplan.core.budget import Budget
from layerplan.core.errors import quoted
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.capacities import constant_use
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import ChainEdit, Fix, Objective, ScheduleGoal, ScheduleResult, TaskSchedule
from layerplan.strategies.scheduling.fixes import CONFIRMING_SHARE, HEADROOMS, MOST_SUSPECTS, FixFinder, rounded_up
from layerplan.strategies.scheduling.quick_search import quick_search

LIFTED_SHARE = 0.35
"""The share of the remaining time that is given to a trial with some limits lifted."""
LIFTED_CHAIN_WEIGHT = 10
"""In that trial, a chain's weight is this many times all tasks' together, so that its age comes first."""


def chain_fix(finder: FixFinder, budget: Budget) -> Fix | None:
    """Find longer limits for chains: lift one chain's, or else all, and see what latencies they then get."""
    workload = finder.workload
    limited = [chain.name for chain in workload.chains if chain.limits()]
    suspects = (finder.conflict.chains or limited)[:MOST_SUSPECTS]
    weight = min(LIFTED_CHAIN_WEIGHT * (sum(task.weight for task in workload.tasks) or 1), Fraction(limits.WEIGHT))
    lifted = {"max_age": None, "max_reaction": None, "weight": weight}
    # Each suspect alone, and then all limited chains, without trying the same set twice.
    for names in dict.fromkeys([*((name,) for name in suspects), tuple(limited)]):
        chains = [chain.model_copy(update=lifted) if chain.name in names else chain for chain in workload.chains]
        found = _solve_lifted(finder, workload.model_copy(update={"chains": chains}), "response", budget)
        if found:
            tasks, figures = found
            return _confirmed(finder, functools.partial(_longer_limits, workload, figures["chains"]), tasks, budget)
    return None


def _longer_limits(workload: Workload, latencies: list[dict[str, Any]], headroom: float) -> Fix:
    """Return the untested fix that lengthens each limit which these latencies exceed."""
    edits = [
        ChainEdit(chain=chain.name, key=key, value=_plain(rounded_up(headroom * time)))
        for chain, latency in zip(workload.chains, latencies, strict=True)
        for key, limit in chain.limits().items()
        if (time := latency[key.removeprefix("max_")]) > float(limit)
    ]
    settings = "; ".join(f"`{edit.key}: {edit.value}` for the chain {quoted(edit.chain)}" for edit in edits)
    return Fix(change="chain", text=f"Set {settings}.", chain_edits=edits)


def _plain(number: float) -> int | float:
    """The number as a user would type it: without a decimal point if it is whole."""
    return int(number) if number.is_integer() else number


def capacity_fix(finder: FixFinder, budget: Budget) -> Fix | None:
    """Raise each capacity to the tasks' fixed demand, and that of power to the lowest value that a search finds."""
    workload = finder.workload
    found = _solve_lifted(finder, workload.model_copy(update={"capacity": {}}), "power", budget)
    if not found:
        return None
    tasks, figures = found
    used = {name: constant_use(workload, name) for name in workload.capacity} | {POWER: figures.get("power", 0.0)}

    def larger_capacities(headroom: float) -> Fix:
        capacity = {
            name: rounded_up(headroom * used[name]) if name == POWER else float(f"{used[name]:.15g}")
            for name, amount in workload.capacity.items()
            if used[name] > amount
        }
        settings = " and ".join(f"{quoted(name)} to {amount:.15g}" for name, amount in capacity.items())
        return Fix(change="capacity", text=f"Raise the capacity of {settings}.", capacity=capacity)

    return _confirmed(finder, larger_capacities, tasks, budget)


def _solve_lifted(
    finder: FixFinder, lifted: Workload, objective: Objective, budget: Budget
) -> tuple[list[TaskSchedule], dict[str, Any]] | None:
    """Return a good schedule of a workload with some limits lifted, and the checker's figures for it."""
    if budget.spent:
        return None
    compiled = compile_workload(lifted, ScheduleGoal(objective=objective, per_job=finder.compiled.goal.per_job))
    placement = quick_search(compiled, budget, LIFTED_SHARE, first_is_enough=False)
    if placement is None:
        return None
    tasks = compiled.schedule(placement)
    return tasks, check_schedule(lifted, ScheduleResult(tasks=tasks)).figures


def _confirmed(
    finder: FixFinder, fix_with: Callable[[float], Fix], tasks: list[TaskSchedule], budget: Budget
) -> Fix | None:
    """Return the fix at the least headroom for which a new search soon finds a schedule.

    If there is none, return the fix at the first headroom, with `tasks` as its schedule.
    """
    for headroom in HEADROOMS:
        if solved := finder.confirmed_by_search(fix_with(headroom), budget, CONFIRMING_SHARE):
            return solved
    return finder.confirmed_by_checker(fix_with(HEADROOMS[0]).model_copy(update={"tasks": tasks}))
