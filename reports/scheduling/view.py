"""A schedule's verdict, tables and figures."""

from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.reports.figures.figure import Figure
from layerplan.reports.parts import Cell, Table, shown
from layerplan.reports.scheduling.chains import chain_tables, reserved_stretch
from layerplan.reports.scheduling.devices import device_table
from layerplan.reports.scheduling.moved import moved_sentence, moved_tables
from layerplan.reports.scheduling.nearest_miss import figures_without_answer as figures_without_answer
from layerplan.reports.scheduling.premise import premise as premise
from layerplan.reports.scheduling.premise import rules_met
from layerplan.reports.scheduling.resources import power_tables, usages
from layerplan.reports.scheduling.slack import slack_figure, slack_of, worst_response
from layerplan.reports.scheduling.timeline import timeline
from layerplan.reports.selection.picks import usage_tables


def promise(workload: Workload, result: ScheduleResult) -> str:
    """The sentences that say how many tasks re-planning has moved, that every rule is met, and the objective."""
    return " ".join(filter(None, [moved_sentence(result), _rules_and_objective(workload, result)]))


def _rules_and_objective(workload: Workload, result: ScheduleResult) -> str:
    objective = shown(result.objective)
    if result.objective_name == "margin":
        capacities = "Every capacity is met at the stated times. " if workload.capacity else ""
        met = rules_met(workload, with_capacities=False)
        return f"{capacities}{met}, even if all times grow by a factor of {objective}"
    met = rules_met(workload, with_capacities=bool(workload.capacity))
    if result.objective_name == "power":
        return f"{met}. The mean power is {objective} W"
    if result.objective_name == "makespan":
        return f"{met}. The makespan is {objective} {workload.unit}"
    ages = ", with the chains' ages," if any(chain.weight for chain in workload.chains) else ""
    return f"{met}. The weighted response{ages} is {objective} {workload.unit}"


def as_schedule(workload: Workload, result: ScheduleResult) -> tuple[Workload, ScheduleResult]:
    """The workload and schedule for a dispatch table, which here are the arguments themselves."""
    return workload, result


def tables(workload: Workload, result: ScheduleResult) -> list[Table]:
    """The tables of the chains, the tasks' responses, the devices' loads, the power and the capacities."""
    jobs = lay_out(workload, result.tasks or [])
    return [
        *moved_tables(workload, result),
        *chain_tables(workload, jobs, reserved_stretch(workload, jobs, result.objective_name)),
        _tasks(jobs, workload.unit),
        device_table(workload, jobs),
        *power_tables(workload, jobs),
        *usage_tables(usages(workload, jobs)),
    ]


def _tasks(jobs: Jobs, unit: str) -> Table:
    """The table of each task's response, deadline and slack. A column that applies to no task is left out."""
    first = [own[0] for own in jobs.values()]
    varies = any(len(own) > 1 for own in jobs.values())  # only a per-job schedule lists several jobs of a task
    columns: dict[str, list[Cell]] = {
        "worst response" if varies else "response": [worst_response(own) for own in jobs.values()],
        "deadline": [float(job.timing.deadline) for job in first],
        "slack": [slack_of(own) for own in jobs.values()],
        "mean response": [sum(job.response for job in own) / len(own) if varies else None for own in jobs.values()],
        # `phase_of` is set if the solver chose the release. `wait` is above 0 if arrivals wait for a reserved slot.
        "chosen release": [job.release if job.timing.phase_of else None for job in first],
        "slot period": [float(job.timing.wait) or None for job in first],
    }
    columns = {f"{name} ({unit})": cells for name, cells in columns.items() if any(x is not None for x in cells)}
    rows: list[list[Cell]] = [list(row) for row in zip(jobs, *columns.values(), strict=True)]
    late = frozenset(place for place, own in enumerate(jobs.values()) if slack_of(own) < 0)
    return Table("Tasks", ["task", *columns], rows, marked=late)


def parts(workload: Workload, result: ScheduleResult) -> list[Figure | Table]:
    """The timeline, the tables, and each task's slack."""
    drawn, slack = figures(workload, result)
    return [drawn, *tables(workload, result), slack]


def figures(workload: Workload, result: ScheduleResult) -> list[Figure]:
    """The timeline, and each task's slack."""
    jobs = lay_out(workload, result.tasks or [])
    stretch = reserved_stretch(workload, jobs, result.objective_name)
    return [timeline(workload, jobs, stretch), slack_figure(jobs, workload.unit)]
