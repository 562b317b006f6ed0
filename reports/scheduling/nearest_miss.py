"""The figures of a workload that has no schedule: what it overloads, and a schedule with what runs late.

A fix is a change that makes the workload fit, with a schedule that proves it. That schedule is the nearest miss when it
is drawn against the unchanged workload.
"""

from dataclasses import replace
from fractions import Fraction

from layerplan.core.errors import InputError, quoted
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import Fix, ScheduleResult
from layerplan.reports.figures.figure import Figure
from layerplan.reports.parts import joined, shown
from layerplan.reports.scheduling.falling_behind import until_late
from layerplan.reports.scheduling.overload import load_figures, resource_figures
from layerplan.reports.scheduling.resources import usages
from layerplan.reports.scheduling.slack import slack_figure
from layerplan.reports.scheduling.timeline import one_off_timeline, timeline

LOOSENINGS = ("chain", "capacity", "deadline")
"""The changes whose schedules can be drawn against the workload as it is, from the most telling to the least."""


def figures_without_answer(workload: Workload, result: ScheduleResult) -> list[Figure]:
    """Draw what is overloaded or late. Red marks what breaks a limit of the unchanged workload."""
    fixes = [fix for fix in result.fixes or () if _holds(workload, fix)]
    loosenings = [fix for fix in fixes if _only_loosens(workload, fix)]
    loosened = min(loosenings, key=lambda fix: LOOSENINGS.index(fix.change), default=None)
    jobs = lay_out(workload, loosened.tasks) if loosened else None
    loads = load_figures(workload)
    figures: list[Figure] = [
        figure for figure in loads + resource_figures(workload, jobs) if any(row.is_late for row in figure.rows)
    ]
    if loosened and jobs:
        drawn = _introduced(timeline(workload, jobs), "The nearest miss", _what_it_breaks(workload, jobs, loosened))
        return [*figures, drawn, slack_figure(jobs, workload.unit)]
    return (figures + _from_other_fixes(workload, fixes)) or list(loads)


def _from_other_fixes(workload: Workload, fixes: list[Fix]) -> list[Figure]:
    """Draw how the unchanged workload falls behind in a fix's order of layers, or else the first fix's own schedule."""
    for fix in sorted(fixes, key=lambda fix: fix.change != "speed_up"):
        if not fix.per_job and (late_jobs := until_late(workload, fix)):
            about = (
                "The workload as it is, with the devices and the order of layers that work after this change: "
                f"{fix.text} Each layer starts as soon as it can, and what runs late is red."
            )
            drawn = _introduced(one_off_timeline(workload, late_jobs), "The nearest miss", about)
            return [drawn, slack_figure(late_jobs, workload.unit)]
    if not fixes:
        return []
    changed = apply_fix(workload, fixes[0])
    drawn = timeline(changed, lay_out(changed, fixes[0].tasks))
    title = "The schedule with --per-job" if fixes[0].per_job else "The schedule after the first change"
    return [_introduced(drawn, title, f"It is valid only after this change: {fixes[0].text}")]


def _introduced(figure: Figure, title: str, about: str) -> Figure:
    return replace(figure, title=title, caption=f"{about} {figure.caption}")


def _holds(workload: Workload, fix: Fix) -> bool:
    """Whether the fix's schedule is valid for the changed workload. A saved result may have been edited."""
    try:
        return check_schedule(apply_fix(workload, fix), ScheduleResult(tasks=fix.tasks)).valid
    except InputError:
        return False


def _only_loosens(workload: Workload, fix: Fix) -> bool:
    """Whether the fix moves deadlines, chains' limits or capacities, and leaves every period and time as it is."""

    def periods(of: Workload) -> list[Fraction]:
        return [timing.period for timing in of.timings().values()]

    return fix.change in LOOSENINGS and fix.speed_up == 1 and periods(workload) == periods(apply_fix(workload, fix))


def _what_it_breaks(workload: Workload, jobs: Jobs, fix: Fix) -> str:
    """Say which of the workload's rules the fix's schedule breaks. The fix must be one that only loosens limits."""
    exceeded = [use for use in usages(workload, jobs) if use.is_exceeded]
    rules = ["the deadlines"] if fix.edits or fix.change == "deadline" else []
    rules += ["the chains' limits"] if fix.chain_edits else []
    sentences = ["What runs late is red."] if rules else []
    rules += ["the capacities"] if fix.capacity else []
    for use in exceeded:
        amount = f"{shown(use.used)} W" if use.resource == POWER else f"{shown(use.used)} of {quoted(use.resource)}"
        sentences.append(f"It uses {amount}, and the capacity is {shown(use.capacity)}.")
    return " ".join([f"This schedule keeps every rule{f' but {joined(rules)}' if rules else ''}.", *sentences])
