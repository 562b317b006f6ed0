"""A schedule's timeline: a row per device, then a row per task with its jobs, and then the chains' paths.

A chain's path is the jobs that its data passes through at its worst, from a sensor to an output.
"""

import itertools
from typing import NamedTuple

from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.problem import Workload
from layerplan.reports.figures.figure import area_keys
from layerplan.reports.figures.timeline import Timeline, Track
from layerplan.reports.parts import shown
from layerplan.reports.scheduling import chain_tracks, job_tracks
from layerplan.reports.scheduling.chain_paths import WorstPath, worst_paths
from layerplan.reports.scheduling.chains import reserved_remark
from layerplan.reports.scheduling.device_tracks import device_tracks

MOST_RUNS_IN_VIEW = 1_000_000
"""About as many runs as a browser draws in a moment. A longer time is seen by moving along it."""
MOST_PATH_ROWS = 20
"""The largest number of chains' paths that are drawn."""
MOST_PERIODS = 50
"""If the hyperperiod is more than this many times the longest period, only its start is in view at first."""


class _Window(NamedTuple):
    """The time from 0 that a timeline shows, and the paths as they are drawn in it."""

    span: float
    """The end of the time that is in view at first."""
    end: float
    """Until when the reader can move."""
    widest: float
    """The longest time that may be in view at once."""
    cycle: float
    """The hyperperiod."""
    paths: list[WorstPath]
    remarks: list[str]


def timeline(workload: Workload, jobs: Jobs, stretch: float = 1.0) -> Timeline:
    """A Gantt chart of one hyperperiod, and on to the end of the chains' paths.

    The chains are followed with all times multiplied by `stretch`.
    """
    paths = list(worst_paths(workload, jobs, stretch))
    drawn_paths = paths if len(paths) <= MOST_PATH_ROWS else sorted(paths, key=lambda path: not path.is_late)
    window = _window(jobs, drawn_paths[:MOST_PATH_ROWS], workload.unit)
    tracks, remarks = _schedule_tracks(workload, jobs, repeating=True)
    if paths:
        series_of = {name: series for series, name in enumerate(jobs)}
        tracks += [chain_tracks.path_track(path, series_of, workload.unit) for path in window.paths]
        remarks += _path_remarks(window.paths, len(paths), stretch)
    return Timeline(
        title="Timeline",
        caption=" ".join([*window.remarks, *remarks]),
        legend=area_keys(list(jobs)),
        unit=workload.unit,
        tracks=tracks,
        extent=(0, window.end),
        opening=(0, window.span),
        widest=window.widest,
        cycle=window.cycle,
    )


def one_off_timeline(workload: Workload, jobs: Jobs) -> Timeline:
    """A Gantt chart of jobs that run once, up to the end of the last."""
    tracks, remarks = _schedule_tracks(workload, jobs, repeating=False)
    end = 1.01 * max(job.end for own in jobs.values() for job in own)
    return Timeline(
        title="Timeline",
        caption=" ".join(remarks),
        legend=area_keys(list(jobs)),
        unit=workload.unit,
        tracks=tracks,
        extent=(0, end),
        opening=(0, end),
        widest=end,
    )


def _schedule_tracks(workload: Workload, jobs: Jobs, *, repeating: bool) -> tuple[list[Track], list[str]]:
    """The tracks of the devices and of the tasks, and the caption's sentences on them."""
    devices = device_tracks(workload, jobs, repeating=repeating)
    remarks = ["The shaded devices belong to a pool."] if any(track.is_shaded for track in devices) else []
    if any(group.style == "occupied" for track in devices for group in track.groups):
        remarks.append("A hatched bar without a name shows a device kept busy by one that occupies it.")
    tasks = job_tracks.job_tracks(jobs, workload.unit, repeating=repeating)
    remarks.append(job_tracks.CAPTION)
    remarks += [job_tracks.LANES_CAPTION] if any(track.lanes > 1 for track in tasks) else []
    return devices + tasks, remarks


def _window(jobs: Jobs, paths: list[WorstPath], unit: str) -> _Window:
    """Choose how much of the schedule is in view at first, and how far the reader can go."""
    tasks = list(jobs.values())
    cycle = hyperperiod(own[0].timing.period for own in tasks)
    longest = max(own[0].timing.period for own in tasks)
    first_part = float(cycle if cycle <= MOST_PERIODS * longest else 4 * longest)
    runs_per_unit = sum(len(own[0].runs) / float(own[0].timing.period) for own in tasks)
    widest = MOST_RUNS_IN_VIEW / runs_per_unit

    remarks = []
    is_beyond = [path.origin >= min(widest, first_part) for path in paths]
    for path in itertools.compress(paths, is_beyond):
        when = f"{shown(path.origin)} {unit}"
        remarks.append(f"The worst {path.measure} of {path.chain} begins only at {when}, so it is drawn from 0.")
    paths = [path.moved_to_zero() if beyond else path for path, beyond in zip(paths, is_beyond, strict=True)]
    firsts = [own[0] for own in tasks]
    reaches = [_job_reach(job, first_part) for job in firsts]
    reach = max([first_part, *reaches, *map(_path_reach, paths)])
    span = min(widest, reach)

    if span == float(cycle):
        extent = f"One hyperperiod: {shown(span)} {unit}."
    elif span > float(cycle):
        extent = f"The schedule repeats every {shown(float(cycle))} {unit}, at each dashed line."
    else:
        extent = f"The start of the hyperperiod: {shown(span)} {unit}."
    end = max(reach, *(float(job.repeats) for job in firsts), *(own[-1].end for own in tasks))
    return _Window(span, end, widest, float(cycle), paths, [extent, *remarks])


def _job_reach(job: ScheduledJob, span: float) -> float:
    """How far the view must reach to show a task's first job.

    That is the job's end, or its deadline if that is longer than the period and not far beyond `span`.
    """
    is_near = job.timing.deadline > job.timing.period and job.due <= 1.5 * span
    return max(job.end, job.due if is_near else 0.0)


def _path_reach(path: WorstPath) -> float:
    """How far the view must reach to show a path: to its end, or on to its limit unless that would dwarf the path."""
    is_near = path.limit is not None and path.length < path.limit <= 2 * path.length
    return path.origin + path.limit if path.limit and is_near else path.end


def _path_remarks(drawn: list[WorstPath], count: int, stretch: float) -> list[str]:
    """The caption's sentences on the chains' rows, which show the paths in `drawn` out of `count`."""
    remarks = [chain_tracks.CAPTION]
    remarks += [chain_tracks.REACTION_CAPTION] if any(path.measure == "reaction" for path in drawn) else []
    remarks += [f"Only {len(drawn)} of the {count} paths have such a row."] if len(drawn) < count else []
    return remarks + ([reserved_remark(stretch)] if stretch != 1 else [])
