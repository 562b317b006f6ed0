"""The timeline's rows for the tasks, in which each job runs from its release to its end and on to its deadline."""

import math
from collections import defaultdict

from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob
from layerplan.reports.figures.timeline import Slice, SliceStyle, Track
from layerplan.reports.parts import shown
from layerplan.reports.scheduling.slack import slack_of, worst_response

HEADING = "Jobs"
CAPTION = (
    "A job runs from its release (▶) to its end, and is solid while one of its layers runs. "
    "The thin line is its slack, up to its own deadline (|)."
)
LANES_CAPTION = "Jobs of one task that overlap in time take turns in several lanes."
LANE_HEIGHT = 16
MOST_LANES = 4
"""The most jobs of a task that are drawn above each other. Deadlines that would take more lanes are left out."""
MOST_ECHOED_RUNS = 5_000
"""With more runs of layers than this, only the devices' rows show them, which keeps the page small."""
ABOUT: dict[SliceStyle, str] = {
    "slack": "has slack",
    "response": "responds",
    "work": "",
    "late": "is late",
    "release": "is released",
    "deadline": "is due",
}
"""The styles from the bottom up, each with what its tooltip says after the task's name."""


def job_tracks(jobs: Jobs, unit: str, *, repeating: bool) -> list[Track]:
    """A track for each task."""
    with_runs = sum(len(job.runs) for own in jobs.values() for job in own) <= MOST_ECHOED_RUNS
    return [_track(series, own, unit, repeating, with_runs) for series, own in enumerate(jobs.values())]


def _track(series: int, jobs: list[ScheduledJob], unit: str, repeating: bool, with_runs: bool) -> Track:
    """One task's track. Jobs whose times up to their deadlines overlap take turns in several lanes."""
    first = jobs[0]
    period = float(first.timing.period)

    def lanes_for(time: float) -> int:
        return max(1, math.ceil(time / period - 1e-9))

    slack = slack_of(jobs)
    busy = max(job.end - job.release for job in jobs)
    with_deadlines = slack < 0 or lanes_for(first.due - first.release) <= MOST_LANES
    lanes = min(MOST_LANES, lanes_for(max(busy, first.due - first.release) if with_deadlines else busy))
    track = Track(first.task.name, HEADING, LANE_HEIGHT, lanes, series, is_shaded=lanes > 1, is_late=slack < 0)
    if slack < 0:
        track.note = f"late by {shown(-slack)} {unit}"
    elif not with_deadlines:
        track.note = f"responds in {shown(worst_response(jobs))} of {shown(float(first.timing.deadline))} {unit}"

    # The picture repeats once both the listed jobs and the lanes have come round.
    count = math.lcm(len(jobs), lanes) if repeating else len(jobs)
    slices: dict[tuple[SliceStyle, int], list[Slice]] = defaultdict(list)
    for number in range(count):
        job = jobs[number % len(jobs)]
        shift = number // len(jobs) * float(job.repeats)
        for style, start, end in _spans(job, with_deadlines, with_runs):
            slices[style, number % lanes].append(Slice(start + shift, end - start))
    repeats = count * period if repeating else None
    for style, about in ABOUT.items():
        for lane in range(lanes):
            track.add(style, series, about, slices[style, lane], repeats=repeats, lane=lane)
    return track


def _spans(job: ScheduledJob, with_deadline: bool, with_runs: bool) -> list[tuple[SliceStyle, float, float]]:
    """The style, the start and the end of everything that is drawn for one job."""
    spans: list[tuple[SliceStyle, float, float]] = [("response", job.release, job.end)]
    spans.append(("release", job.release, job.release))
    if with_runs:
        spans += [("work", run.start, run.end) for run in job.runs]
    if with_deadline:
        spans.append(("deadline", job.due, job.due))
        spans.append(("late", job.due, job.end) if slack_of([job]) < 0 else ("slack", min(job.end, job.due), job.due))
    return spans
