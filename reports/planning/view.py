"""The view of a plan's result: the tables and figures of its choice and of its schedule, and the ladder.

A choice is one variant for each task. A ladder is a list of such choices, called levels, from the lightest to the best.
A level's footprint is its share of the board's compute, memory and power.
"""

from dataclasses import replace

from layerplan.instances.planning.problem import Plan, PlanVariant
from layerplan.instances.planning.result import Level, PlanResult
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.reports.figures.figure import Figure
from layerplan.reports.figures.plot import PERCENT, Plot, curve, line_keys
from layerplan.reports.figures.tabs import Tabs
from layerplan.reports.parts import Cell, Table, percent, shown
from layerplan.reports.planning.lost_variants import lost_variant_tables
from layerplan.reports.scheduling import view as schedule_view
from layerplan.reports.scheduling.premise import premise as premise
from layerplan.reports.scheduling.premise import rules_met
from layerplan.reports.scheduling.resources import usages, uses_by_task
from layerplan.reports.selection.budgets import use_figures
from layerplan.reports.selection.matrices import metric_grids, score_grid
from layerplan.reports.selection.picks import Pick, choice_table, picks_of
from layerplan.reports.selection.upgrades import blocked_by, upgrades_of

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
    """Whether anything besides the variants' own `uses` counts against a capacity.

    Only then does the verdict mention capacities, since it goes without saying that the chosen variants fit.
    """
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


def finding(plan: Plan, result: PlanResult) -> str:
    """Name the chosen variants."""
    return f"The choice is {_changes({}, result.choice)}." if result.choice else ""


def parts(plan: Plan, result: PlanResult) -> list[Figure | Table | Tabs]:
    """Return each level's timeline, the choice and why better variants lost, the tables, and the other figures."""
    picks = _picks(plan, result)
    workload, schedule = as_schedule(plan, result)
    timeline, slack = schedule_view.figures(workload, schedule)
    jobs = lay_out(workload, schedule.tasks or [])
    used = usages(workload, jobs)
    # What another variant's layers would draw depends on its schedule, so then the power is no simple sum.
    summed = [usage for usage in used if usage.resource != POWER or not workload.layers_draw_power()]
    upgrades = upgrades_of(picks, summed, plan.scoring)
    uses = uses_by_task(workload, jobs)
    by_task = {task.name: uses[task.name] for task in plan.tasks if task.variants or any(uses[task.name].values())}
    idle_power = plan.idle_power if POWER in plan.capacity else 0.0
    return [
        _level_timelines(plan, result, timeline) if result.levels else timeline,
        *([score_grid(picks, plan.scoring)] if picks else []),
        *lost_variant_tables(plan, result, upgrades),
        *tables(plan, result),
        *metric_grids(picks, plan.scoring),
        *(replace(figure, is_small=True) for figure in use_figures(by_task, used, blocked_by(upgrades), idle_power)),
        slack,
        *([_ladder_figure(result.levels)] if result.levels else []),
    ]


def _level_timelines(plan: Plan, result: PlanResult, of_answer: Figure) -> Tabs:
    """A timeline for each level of the ladder. The answer's shows at first."""
    panels: dict[str, Figure] = {}
    first = None
    for number, level in enumerate(result.levels or ()):
        drawn = of_answer
        if (level.choice, level.tasks) == (result.choice, result.tasks):
            first = number
        else:
            drawn, _ = schedule_view.figures(plan.workload(level.choice), ScheduleResult(tasks=level.tasks))
        legend = [
            replace(key, name=f"{key.name} ({level.choice[key.name]})") if key.name in level.choice else key
            for key in drawn.legend
        ]
        label = f"Level {number}{', the answer' if first == number else ''}"
        title = f"Timeline of level {number}, which scores {shown(level.score)}"
        panels[label] = replace(drawn, title=title, legend=legend)
    if first is None:
        first = len(panels)
        panels["The answer"] = of_answer
    return Tabs(panels, first)


def figures_without_answer(plan: Plan, result: PlanResult) -> list[Figure]:
    """What is overloaded or late with the lightest variants, which are those that any fixes are for."""
    choice = result.lightest or {
        task.name: min(task.variants, key=_least_time).name for task in plan.tasks if task.variants
    }
    failure = ScheduleResult(status=result.status, fixes=result.fixes)
    figures = schedule_view.figures_without_answer(plan.workload(choice), failure)
    about = f"This is the lightest choice: {_changes({}, choice)}. " if choice else ""
    return [replace(figure, caption=about + figure.caption) for figure in figures]


def _least_time(variant: PlanVariant) -> float:
    return sum(min(layer.time.values()) for layer in variant.layers)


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
    return Table("Ladder", ["level", "score", *FOOTPRINT, "changes"], rows, ends_in_text=True)


def _ladder_figure(levels: list[Level]) -> Plot:
    used = [index for index in range(len(FOOTPRINT)) if any(level.footprint[index] for level in levels)]
    legend = line_keys((FOOTPRINT[index] for index in used), with_markers=True)
    tips = {"hovertext": [f"level {number}" for number in range(len(levels))]}
    traces = [
        curve(legend, series, (level.footprint[index] for level in levels), (level.score for level in levels)) | tips
        for series, index in enumerate(used)
    ]
    return Plot(
        title="Score against footprint",
        caption="Each point is a level of the ladder, with its own schedule.",
        legend=legend,
        traces=traces,
        x_title="share of the board",
        y_title="total score",
        layout={"xaxis": PERCENT | {"range": [0, 1.03]}},
        height=200,
        is_small=True,
    )
