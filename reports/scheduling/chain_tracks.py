"""The timeline's rows for the chains, each of which draws one worst path.

A chain is a path of tasks from a sensor to an output. Its worst path is the jobs that the data passes through when the
chain's age or reaction is longest. The jobs' times are counted from the path's `origin`.
"""

from layerplan.reports.figures.timeline import Slice, Track
from layerplan.reports.parts import shown
from layerplan.reports.scheduling.chain_paths import WorstPath

HEADING = "Chains"
CAPTION = (
    "A chain's row follows its data at its worst: from a release (▶), through a job of each task and the waits "
    "between them, to the output (●), against the limit (|)."
)
REACTION_CAPTION = "A reaction ends one job later: the pale job came too early to show what happened after ▶."
LANE_HEIGHT = 20


def path_track(path: WorstPath, series_of: dict[str, int], unit: str) -> Track:
    """The track of one path: its waits, its jobs in their tasks' colours, its two ends, its limit and any excess."""
    note = f"{path.measure} {shown(path.length)} {unit}"
    if path.limit is not None:
        note += f"{' >' if path.is_late else ','} limit {shown(path.limit)}"
    track = Track(path.chain, HEADING, LANE_HEIGHT, note=note, is_late=path.is_late)
    ready = 0.0
    for job in path.jobs:
        if job.start > ready:
            track.add("wait", None, f"waits for {job.task}", [Slice(path.origin + ready, job.start - ready)])
        ready = job.end
    for place, job in enumerate(path.jobs):
        is_stale = path.measure == "reaction" and place == len(path.jobs) - 2
        on_path = [Slice(path.origin + job.start, job.end - job.start)]
        track.add("stale" if is_stale else "step", series_of[job.task], f"on the path of {path.chain}", on_path)
    if path.limit is not None:
        due = path.origin + path.limit
        if path.is_late:
            track.add("excess", None, "is over its limit", [Slice(due, path.end - due)])
        track.add("deadline", None, f"reaches its max_{path.measure}", [Slice(due)])
    track.add("release", None, "begins", [Slice(path.origin)])
    track.add("output", None, "gives its output", [Slice(path.end)])
    return track
