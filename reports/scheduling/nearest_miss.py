"""The figures of a workload that has no schedule: that of one of its fixes, with what it breaks."""

from dataclasses import replace
from fractions import Fraction

from layerplan.core.errors import InputError, quoted
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.capacities import tolerance_for
from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import Fix, ScheduleResult
from layerplan.reports.parts import Figure, shown
from layerplan.reports.scheduling.premise import joined
from layerplan.reports.scheduling.resources import usages
from layerplan.reports.scheduling.slack import slack_figure
from layerplan.reports.scheduling.timeline import timeline

LOOSENINGS = ("chain", "capacity", "deadline")
"""The changes whose schedules can be drawn against the workload as it is, from the most telling to the least."""


def figures_without_answer(workload: Workload, result: ScheduleResult) -> list[Figure]:
    """The nearest miss: a schedule that only exceeds limits if one is known, or else that of the first fix."""
    fixes = [fix for fix in result.fixes or () if _holds(workload, fix)]
    if not fixes:
        return []
    loosenings = [fix for fix in fixes if _only_loosens(workload, fix)]
    if loosenings:
        fix = min(loosenings, key=lambda fix: LOOSENINGS.index(fix.change))
        jobs = lay_out(workload, fix.tasks)
        about = _what_it_breaks(workload, jobs, fix)
    else:
        workload = apply_fix(workload, fixes[0])
        jobs = lay_out(workload, fixes[0].tasks)
        about = f"The schedule after this change: {fixes[0].text}"
    drawn = timeline(workload, jobs)
    return [
        replace(drawn, title="The nearest miss", caption=f"{about} {drawn.caption}"),
        slack_figure(jobs, workload.unit),
    ]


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
    """Say which of the workload's rules the schedule of a fix that only loosens them does not keep."""
    exceeded = [use for use in usages(workload, jobs) if use.used > use.capacity * (1 + tolerance_for(use.resource))]
    rules = ["the deadlines"] if fix.edits or fix.change == "deadline" else []
    rules += ["the chains' limits"] if fix.chain_edits else []
    sentences = ["What runs late is red."] if rules else []
    rules += ["the capacities"] if fix.capacity else []
    for use in exceeded:
        amount = f"{shown(use.used)} W" if use.resource == POWER else f"{shown(use.used)} of {quoted(use.resource)}"
        sentences.append(f"It uses {amount}, and the capacity is {shown(use.capacity)}.")
    return " ".join([f"This schedule keeps every rule{f' but {joined(rules)}' if rules else ''}.", *sentences])
