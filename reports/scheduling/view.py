"""A schedule's verdict, tables and figures."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

from layerplan.core.errors import InputError
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out
from layerplan.instances.scheduling.checker.rules import count_segments
from layerplan.instances.scheduling.edits import apply_fix
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Fix, ScheduleResult
from layerplan.reports.parts import Cell, Figure, Table, percent, shown
from layerplan.reports.scheduling.premise import deadlines_met
from layerplan.reports.scheduling.premise import premise as premise
from layerplan.reports.scheduling.slack import slack_figure, slack_of, worst_response
from layerplan.reports.scheduling.timeline import timeline


def promise(workload: Workload, result: ScheduleResult) -> str:
    """The sentence that says that every deadline is met, and gives the objective."""
    if result.objective_name == "margin":
        return f"{deadlines_met(workload)}, even if all times grow by a factor of {shown(result.objective)}"
    what = "weighted response" if result.objective_name == "response" else "makespan"
    return f"{deadlines_met(workload)}. The {what} is {shown(result.objective)} {workload.unit}"


def as_schedule(workload: Workload, result: ScheduleResult) -> tuple[Workload, ScheduleResult]:
    """The workload and schedule for a dispatch table, which here are the arguments themselves."""
    return workload, result


def tables(workload: Workload, result: ScheduleResult) -> list[Table]:
    """A table of the tasks' responses, and one of the devices' loads."""
    jobs = lay_out(workload, result.tasks or [])
    return [_tasks(jobs, workload.unit), _devices(workload, jobs)]


def _tasks(jobs: Jobs, unit: str) -> Table:
    first = [own[0] for own in jobs.values()]
    varies = any(len(own) > 1 for own in jobs.values())
    columns: dict[str, list[Cell]] = {
        "worst response" if varies else "response": [worst_response(own) for own in jobs.values()],
        "deadline": [float(job.timing.deadline) for job in first],
        "slack": [slack_of(own) for own in jobs.values()],
        "mean response": [sum(job.response for job in own) / len(own) if varies else None for own in jobs.values()],
        "chosen release": [job.release if job.timing.phase_of else None for job in first],
        "slot period": [float(job.timing.wait) or None for job in first],
    }
    columns = {f"{name} ({unit})": cells for name, cells in columns.items() if any(x is not None for x in cells)}
    return Table("Tasks", ["task", *columns], [list(row) for row in zip(jobs, *columns.values(), strict=True)])


def _devices(workload: Workload, jobs: Jobs) -> Table:
    load = dict.fromkeys(workload.device_names(), 0.0)
    layers = Counter[str]()
    for own in jobs.values():
        runs = [run for job in own for run in job.runs]
        repeats = float(own[0].repeats)
        for run in runs:
            load[run.device] += run.time / repeats
        # Jobs that put a layer on the same device count it once.
        distinct = runs if len(own) == 1 else {(run.layer, run.device): run for run in runs}.values()
        layers.update([run.device for run in distinct])
    counts = count_segments(workload, jobs)
    segments = {
        device.name: str(counts[device.name]) + ("" if device.max_segments is None else f" of {device.max_segments}")
        for device in workload.segmented_devices()
    }
    columns = ["device", "load", "layers"]
    rows: list[list[Cell]] = [[device, percent(share), layers[device]] for device, share in load.items()]
    if segments:
        columns.append("segments")
        for row, device in zip(rows, load, strict=True):
            row.append(segments.get(device))
    return Table("Devices", columns, rows)


def figures(workload: Workload, result: ScheduleResult) -> list[Figure]:
    """The timeline, and each task's slack."""
    jobs = lay_out(workload, result.tasks or [])
    return [timeline(workload, jobs), slack_figure(jobs, workload.unit)]


def _holds(workload: Workload, fix: Fix) -> bool:
    """Whether the fix's schedule is valid for the changed workload. A saved result may have been edited."""
    try:
        return check_schedule(apply_fix(workload, fix), ScheduleResult(tasks=fix.tasks)).valid
    except InputError:
        return False


def _only_later(workload: Workload, fix: Fix) -> bool:
    """Whether the fix moves deadlines and leaves every period as it is."""

    def periods(of: Workload) -> list[Fraction]:
        return [timing.period for timing in of.timings().values()]

    return fix.change == "deadline" and periods(workload) == periods(apply_fix(workload, fix))


def figures_without_answer(workload: Workload, result: ScheduleResult) -> list[Figure]:
    """The nearest miss: a schedule that breaks only deadlines if one is known, or else that of the first fix."""
    fixes = [fix for fix in result.fixes or () if _holds(workload, fix)]
    if not fixes:
        return []
    late = next((fix for fix in fixes if _only_later(workload, fix)), None)
    if late:
        jobs = lay_out(workload, late.tasks)
        about = "This schedule keeps every rule but the deadlines. What runs late is red."
    else:
        workload = apply_fix(workload, fixes[0])
        jobs = lay_out(workload, fixes[0].tasks)
        about = f"The schedule after this change: {fixes[0].text}"
    drawn = timeline(workload, jobs)
    return [
        replace(drawn, title="The nearest miss", caption=f"{about} {drawn.caption}"),
        slack_figure(jobs, workload.unit),
    ]
