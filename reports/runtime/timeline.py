"""The last blocks of a run as a timeline, each under its plan.

A block is consecutive operators of a model that run in one go. It overruns if it takes longer than planned.
"""

import itertools
import statistics
from collections import defaultdict

from layerplan.reports.figures.figure import area_keys
from layerplan.reports.figures.timeline import Slice, SliceStyle, Timeline, Track
from layerplan.reports.parts import rounded, shown
from layerplan.runtime.execution.measurements import BlockRun, Measurements

LANE_HEIGHT = 22
PERIODS_IN_VIEW = 2.1
"""How many of the longest period the timeline shows at first."""


def timeline(run: Measurements) -> Timeline:
    """Draw the last blocks that ran. It opens at the largest overrun, or at the start if there is none."""
    has_plan = any(block.planned_start is not None for block in run.recent)
    times = [time for block in run.recent for time in _starts_and_ends(block)]
    first = min(times)
    last = max(times)
    worst = max(run.recent, key=_overrun)
    span = min(last - first, max(PERIODS_IN_VIEW * _longest_period(run), 1.5 * (worst.end - worst.start)))
    start = (worst.start + worst.end - span) / 2 if _overrun(worst) > 0 else first
    start = max(first, min(start, last - span))

    caption = f"The last {len(run.recent):,} runs of blocks."
    caption += " In each row, the pale bars above are the plan, and those below what ran." if has_plan else ""
    if _overrun(worst) > 0:
        caption += (
            f" A red edge and ▲ mark an overrun. The view opens at the largest, by "
            f"{shown(rounded(_overrun(worst)))} {run.unit} in {worst.task}, and a search for “overrun” finds all."
        )
    return Timeline(
        title="Measured against planned" if has_plan else "Timeline",
        caption=caption,
        legend=area_keys([task.name for task in run.tasks]),
        unit=run.unit,
        tracks=_tracks(run, has_plan),
        extent=(first, last),
        opening=(start, start + span),
        widest=last - first,
    )


def _starts_and_ends(block: BlockRun) -> list[float]:
    """When a block started and ended, and when it was planned to, if there is a plan."""
    if block.planned_start is None:
        return [block.start, block.end]
    return [block.start, block.end, block.planned_start, block.planned_start + block.planned_time]


def _overrun(block: BlockRun) -> float:
    """How much longer than planned a block took. It is negative if the block was quicker."""
    return block.end - block.start - block.planned_time


def _longest_period(run: Measurements) -> float:
    """The longest of the tasks' usual times between two jobs, or the whole run if no task had two."""
    starts: dict[str, dict[int, float]] = defaultdict(dict)
    for block in run.recent:
        starts[block.task].setdefault(block.job, block.start)
    gaps = [[later - earlier for earlier, later in itertools.pairwise(sorted(own.values()))] for own in starts.values()]
    return max((statistics.median(own) for own in gaps if own), default=run.recent[-1].end)


def _tracks(run: Measurements, has_plan: bool) -> list[Track]:
    """A track for each device, or for each task under the `threads` policy, where the kernel chooses the cores."""
    series_of = {task.name: series for series, task in enumerate(run.tasks)}
    slices: dict[tuple[str, SliceStyle, str], list[Slice]] = defaultdict(list)
    for block in run.recent:
        row = block.task if run.policy == "threads" else block.device
        remark = f"job {block.job}, planned {shown(rounded(block.planned_time))} {run.unit}"
        measured = Slice(round(block.start, 6), round(block.end - block.start, 6), block.layers, remark)
        slices[row, "overrun" if _overrun(block) > 0 else "run", block.task].append(measured)
        if block.planned_start is not None:
            slices[row, "planned", block.task].append(Slice(block.planned_start, block.planned_time, block.layers))
    rows = sorted({row for row, *_ in slices})
    tracks = {row: Track(row, "", LANE_HEIGHT, lanes=2 if has_plan else 1, is_shaded=True) for row in rows}
    about: dict[SliceStyle, str] = {"planned": "as planned", "run": "as it ran", "overrun": "in an overrun"}
    # Overruns come last, so that they are drawn on top. With a plan, lane 0 has the plan and lane 1 what ran.
    for (row, style, task), own in sorted(slices.items(), key=lambda item: item[0][1] == "overrun"):
        tracks[row].add(style, series_of[task], about[style], own, lane=int(has_plan and style != "planned"))
    return list(tracks.values())
