"""A schedule's verdict, tables and figures."""

from layerplan.instances.scheduling.schedule import ScheduleResult
from layerplan.instances.scheduling.workload import Workload
from layerplan.reports.parts import Cell, Figure, Table, colour, percent, plain, shown
from layerplan.reports.scheduling.runs import TaskRuns, task_runs
from layerplan.reports.scheduling.timeline import timeline

MOST_SLACK_BARS = 40


def promise(workload: Workload, result: ScheduleResult) -> str:
    return f"Every deadline is met. The weighted response is {shown(result.objective)} {workload.unit}"


def tables(workload: Workload, result: ScheduleResult) -> list[Table]:
    tasks = task_runs(workload, result)
    load = dict.fromkeys(workload.devices, 0.0)
    layers = dict.fromkeys(workload.devices, 0)
    for task in tasks:
        period = float(task.period)
        for run in task.runs:
            load[run.device] += run.time / period
            layers[run.device] += 1
    by_task: list[list[Cell]] = [[task.name, task.response, task.deadline, task.slack] for task in tasks]
    by_device: list[list[Cell]] = [[device, percent(load[device]), layers[device]] for device in workload.devices]
    return [
        Table("Tasks", ["task", *(f"{x} ({workload.unit})" for x in ("response", "deadline", "slack"))], by_task),
        Table("Devices", ["device", "load", "layers"], by_device),
    ]


def figures(workload: Workload, result: ScheduleResult) -> list[Figure]:
    tasks = task_runs(workload, result)
    return [timeline(workload, tasks), _slack(tasks, workload.unit)]


def _slack(tasks: list[TaskRuns], unit: str) -> Figure:
    used = [100 * task.response / task.deadline if task.deadline else 100.0 for task in tasks]
    order = sorted(range(len(tasks)), key=lambda index: -used[index])[:MOST_SLACK_BARS]
    rows = list(range(len(order)))
    shared = {"type": "bar", "orientation": "h", "y": rows, "hoverinfo": "text", "showlegend": False}
    response = {
        "x": [used[index] for index in order],
        "marker": {"color": [colour(index) for index in order]},
        "hovertext": [f"response {shown(tasks[index].response)} {unit}" for index in order],
    }
    labels = [f"slack {shown(tasks[index].slack)} {unit}" for index in order]
    slack = {
        "x": [max(0.0, 100 - used[index]) for index in order],
        "marker": {"color": "#e3e7ec"},
        "hovertext": labels,
        "text": labels,
        "textposition": "auto",
        "textangle": 0,
        "insidetextanchor": "start",
        "cliponaxis": False,
    }
    names = [plain(tasks[index].name) + " " for index in order]
    layout = {
        "height": 90 + 28 * len(order),
        "barmode": "stack",
        "xaxis": {"title": {"text": "share of the deadline"}, "ticksuffix": "%", "range": [0, max(115, *used)]},
        "yaxis": {"tickvals": rows, "ticktext": names, "autorange": "reversed", "showgrid": False, "fixedrange": True},
    }
    caption = f"The {MOST_SLACK_BARS} tightest tasks." if len(tasks) > MOST_SLACK_BARS else "Tightest first."
    return Figure("Slack per task", [shared | response, shared | slack], layout, caption)
