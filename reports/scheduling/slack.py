"""How much of its deadline each task has left."""

from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob
from layerplan.reports.parts import Figure, colour, plain, shown

MOST_BARS = 40
"""The largest number of tasks in the chart, which shows the tightest first."""


def worst_response(jobs: list[ScheduledJob]) -> float:
    """The longest response among one task's jobs."""
    return max(job.response for job in jobs)


def slack_of(jobs: list[ScheduledJob]) -> float:
    """A task's deadline less its worst response, given its jobs. It is negative if the task is late."""
    slack = float(jobs[0].timing.deadline) - worst_response(jobs)
    return 0.0 if abs(slack) < 1e-12 * jobs[-1].due else slack  # without the noise of subtracting floats


def slack_figure(jobs: Jobs, unit: str) -> Figure:
    """A bar for each task that shows how much of its deadline it uses, tightest first."""
    tasks = list(jobs.values())
    used = [
        100 * worst_response(own) / float(own[0].timing.deadline) if own[0].timing.deadline else 100.0 for own in tasks
    ]
    order = sorted(range(len(tasks)), key=lambda index: -used[index])[:MOST_BARS]
    rows = list(range(len(order)))
    shared = {"type": "bar", "orientation": "h", "y": rows, "hoverinfo": "text", "showlegend": False}
    response = {
        "x": [used[index] for index in order],
        "marker": {"color": [colour(index) for index in order]},
        "hovertext": [f"response {shown(worst_response(tasks[index]))} {unit}" for index in order],
    }
    slacks = [slack_of(tasks[index]) for index in order]
    labels = [f"{'slack' if slack >= 0 else 'late by'} {shown(abs(slack))} {unit}" for slack in slacks]
    rest = {
        "x": [max(0.0, 100 - used[index]) for index in order],
        "marker": {"color": "#e3e7ec"},
        "hovertext": labels,
        "text": labels,
        "textposition": "outside",
        "cliponaxis": False,
    }
    names = [plain(tasks[index][0].task.name) + " " for index in order]
    layout = {
        "height": 90 + 28 * len(order),
        "barmode": "stack",
        "xaxis": {"title": {"text": "share of the deadline"}, "ticksuffix": "%", "range": [0, 1.17 * max(100, *used)]},
        "yaxis": {"tickvals": rows, "ticktext": names, "autorange": "reversed", "showgrid": False, "fixedrange": True},
        "shapes": [{"type": "line", "x0": 100, "x1": 100, "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 1}}],
    }
    caption = f"The {MOST_BARS} tightest tasks." if len(tasks) > MOST_BARS else "Tightest first."
    return Figure("Slack per task", [shared | response, shared | rest], layout, caption)
