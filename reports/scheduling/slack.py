"""How much of its deadline each task has left."""

from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob
from layerplan.reports.figures.bars import BarPiece, BarRow, Bars
from layerplan.reports.figures.figure import area_key
from layerplan.reports.parts import shown

MOST_BARS = 60
"""The largest number of tasks in the chart, which shows the least slack first."""


def worst_response(jobs: list[ScheduledJob]) -> float:
    """The longest response among one task's jobs."""
    return max(job.response for job in jobs)


def slack_of(jobs: list[ScheduledJob]) -> float:
    """A task's deadline less its worst response, given its jobs. It is negative if the task is late."""
    slack = float(jobs[0].timing.deadline) - worst_response(jobs)
    return 0.0 if abs(slack) < 1e-12 * jobs[-1].due else slack  # without the noise of subtracting floats


def slack_figure(jobs: Jobs, unit: str) -> Bars:
    """A bar for each task that shows how much of its deadline it uses, with the least slack first."""
    rows = []
    for series, own in sorted(enumerate(jobs.values()), key=lambda each: slack_of(each[1]))[:MOST_BARS]:
        name = own[0].task.name
        response = worst_response(own)
        deadline = float(own[0].timing.deadline)
        slack = slack_of(own)
        tip = f"{name}: response {shown(response)} of {shown(deadline)} {unit}"
        used = BarPiece(0, 100 * response / deadline if deadline else 100, key=area_key(series, name), tip=tip)
        text = f"{'slack' if slack >= 0 else 'late by'} {shown(abs(slack))} {unit}"
        rows.append(BarRow(name, text, [used], limit=100, is_late=slack < 0))
    caption = f"The {MOST_BARS} tasks with the least slack." if len(jobs) > MOST_BARS else "Least slack first."
    axis_title = "worst response, as a share of the deadline"
    return Bars(
        title="Slack per task",
        caption=caption,
        rows=rows,
        axis_title=axis_title,
        suffix="%",
        least_end=100,
        is_small=True,
    )
