"""The view of a plan's result: the tables and figures of its choice and of its schedule, and the ladder.

A choice is one variant for each task. A ladder is a list of levels from the lightest to the best, and a level is one
variant for each task.
"""

from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import Level, PlanResult
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.reports.parts import Cell, Figure, Table, colour, percent, plain, shown
from layerplan.reports.scheduling import view as schedule_view
from layerplan.reports.scheduling.premise import premise as premise
from layerplan.reports.scheduling.premise import rules_met
from layerplan.reports.scheduling.resources import usages, uses_by_task
from layerplan.reports.selection.budgets import LEGEND, fullest, use_figure
from layerplan.reports.selection.matrices import metric_grids, score_grid
from layerplan.reports.selection.picks import Pick, choice_table, picks_of

FOOTPRINT = ("compute", "memory", "power")
MOST_CHANGES = 4
"""The most changed tasks that a table's cell names. It counts the rest."""


def promise(plan: Plan, result: PlanResult) -> str:
    """Say in a sentence or two what a valid plan achieves."""
    met = rules_met(plan, with_capacities=_schedule_uses_capacity(plan, result))
    if not result.choice:
        return f"{met}. With no variants to choose from, the total score is 0"
    return f"{met}. The total score is {shown(result.objective)}"


def _schedule_uses_capacity(plan: Plan, result: PlanResult) -> bool:
    """Whether more than the variants counts against a capacity. That a choice of variants fits goes without saying."""
    if not plan.capacity:
        return False
    if plan.idle_power or any(task.uses for task in plan.tasks):
        return True
    return plan.workload(result.choice or {}).layers_draw_power()


def tables(plan: Plan, result: PlanResult) -> list[Table]:
    """Return the tables of the choice, the schedule, the resources, the ladder and the undecided choices."""
    picks = _picks(plan, result)
    drawn = [choice_table(picks)] if picks else []
    drawn += schedule_view.tables(*as_schedule(plan, result))
    if result.levels:
        drawn.append(_ladder_table(result.levels))
    if result.undecided:
        rows: list[list[Cell]] = [
            [_changes(result.choice or {}, other.choice), other.score] for other in result.undecided
        ]
        drawn.append(Table("Better choices left undecided", ["left undecided: the same, but with", "score"], rows))
    return drawn


def figures(plan: Plan, result: PlanResult) -> list[Figure]:
    """Return the timeline, the figures of the choice and the ladder, and then the schedule's other figures."""
    picks = _picks(plan, result)
    workload, schedule = as_schedule(plan, result)
    timeline, *others = schedule_view.figures(workload, schedule)
    drawn = [timeline, *([score_grid(picks, plan.scoring)] if picks else []), *metric_grids(picks, plan.scoring)]
    if result.levels:
        drawn.append(_ladder_figure(result.levels))
    return drawn + _use_figures(plan, workload, schedule) + others


def _use_figures(plan: Plan, workload: Workload, schedule: ScheduleResult) -> list[Figure]:
    """Draw each resource's use, by the tasks that have variants or use anything. Return one figure or none."""
    jobs = lay_out(workload, schedule.tasks or [])
    drawn = fullest(usages(workload, jobs))
    if not drawn:
        return []
    uses = uses_by_task(workload, jobs)
    by_task = {task.name: uses[task.name] for task in plan.tasks if task.variants or any(uses[task.name].values())}
    return [use_figure(by_task, drawn, plan.idle_power if POWER in plan.capacity else 0.0)]


def as_schedule(plan: Plan, result: PlanResult) -> tuple[Workload, ScheduleResult]:
    """Return the workload of the chosen variants and its schedule, for whatever shows or exports schedules."""
    return plan.workload(result.choice or {}), ScheduleResult(tasks=result.tasks)


def _picks(plan: Plan, result: PlanResult) -> list[Pick]:
    """Look up the chosen variant of each task that has variants."""
    picks = picks_of(plan.selection(), plan.completed(result.choice or {}))
    return [pick for pick, task in zip(picks, plan.tasks, strict=True) if task.variants]


def _changes(before: dict[str, str], after: dict[str, str]) -> str:
    """Name the tasks whose variant differs between two choices, each with its new one."""
    changes = [f"{task} → {variant}" for task, variant in after.items() if before.get(task) != variant]
    more = f" and {len(changes) - MOST_CHANGES} more" if len(changes) > MOST_CHANGES else ""
    return ", ".join(changes[:MOST_CHANGES]) + more


def _ladder_table(levels: list[Level]) -> Table:
    below = [{}, *(level.choice for level in levels)]
    rows: list[list[Cell]] = [
        [index, level.score, *map(percent, level.footprint), _changes(below[index], level.choice)]
        for index, level in enumerate(levels)
    ]
    return Table("Ladder", ["level", "score", *FOOTPRINT, "changes"], rows)


def _ladder_figure(levels: list[Level]) -> Figure:
    choices = [
        "<br>".join(plain(f"{task}: {variant}") for task, variant in list(level.choice.items())[:20])
        for level in levels
    ]
    data = [
        {
            "name": name,
            "x": [100 * level.footprint[index] for level in levels],
            "y": [level.score for level in levels],
            "mode": "lines+markers",
            "line": {"color": colour(index)},
            "hovertext": choices,
        }
        for index, name in enumerate(FOOTPRINT)
        if any(level.footprint[index] for level in levels)
    ]
    layout = {
        "height": 340,
        "showlegend": True,
        "legend": LEGEND,
        "xaxis": {"title": {"text": "share of the board"}, "ticksuffix": "%", "range": [0, 103]},
        "yaxis": {"title": {"text": "total score"}},
    }
    return Figure(
        "Score against footprint", data, layout, "Each point is a level of the ladder, with its own schedule."
    )
