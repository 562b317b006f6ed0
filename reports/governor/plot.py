"""The plot of a replay: headroom, level and swing index over time, above the levels of the other policies.

A replay plays a recorded load through the governor and through simpler policies, each of which chooses a level (one
variant for each task) at each sample. Headroom is the free share of a resource, and is negative when overdrawn. The
swing index measures how much the governor oscillates.
"""

from typing import Any

import numpy as np

from layerplan.reports.figures.figure import INK, LATE, MUTED, LegendKey
from layerplan.reports.figures.plot import PERCENT, Plot, Trace, curve, line_keys, plain
from layerplan.runtime.governor.ladder import RESOURCES
from layerplan.runtime.governor.replay.costs import Series
from layerplan.runtime.governor.replay.simulation import PolicyRun, Replay

MOST_BUCKETS = 4000
"""A long trace is thinned to this many buckets of samples. A larger value gives a finer plot and a larger page."""
PANELS = {
    "headroom": ("headroom under the governor", 2.0),
    "governor": ("level: governor", 1.3),
    "swing": ("swing index of the governor", 0.7),
    "thresholds": ("level: thresholds", 1),
    "back-off": ("level: back-off", 1),
    "window": ("level: window", 1),
    "hindsight": ("level: hindsight", 1),
}
"""The panels from top to bottom, each with its title and its relative height."""
GAP = 0.04
"""The space between two panels, as a share of the figure's height."""
LONGEST_NAME = 12
"""The longest name of a level that an axis shows. If any name is longer, the axes have only the levels' numbers."""


def timeline(replay: Replay) -> Plot:
    """Draw a replay as one figure, with the panels on the trace's own time axis."""
    times = replay.trace.seconds
    axes = {name: f"y{index + 1}" if index else "y" for index, name in enumerate(PANELS)}
    used = [
        index
        for index, resource in enumerate(RESOURCES)
        if resource in replay.trace.recorded or any(footprint[index] for footprint in replay.ladder.footprints)
    ]
    legend = [*line_keys(RESOURCES[index] for index in used), LegendKey("overdrawn", LATE, symbol="x-thin-open")]
    is_blank = np.isnan(replay.trace.others)  # [sample, resource], where resource 0 is compute
    is_blank[:, 0] |= np.isnan(replay.trace.slowdown)
    headroom = np.where(is_blank, np.nan, replay.courses["governor"].headroom)
    traces = [
        curve(legend, series, *_steps(times, headroom[:, index]), steps=True) for series, index in enumerate(used)
    ]
    for trace in traces:
        trace["line"]["width"] = 1.2

    def unlisted(name: str, values: Series, line_colour: str, panel: str) -> Trace:
        """A step line that has no key in the legend."""
        line = curve([LegendKey(name, line_colour, dash="solid")], 0, *_steps(times, values), steps=True)
        return line | {"yaxis": axes[panel], "meta": None}

    traces.append(unlisted("swing index", replay.swing_index, MUTED, "swing"))
    for name, run in replay.courses.items():
        traces.append(unlisted(name, run.levels.astype(float), INK if name == "governor" else MUTED, name))
        marks = curve(legend, len(used), *_overloads(times, run))  # in the look of the last key, "overdrawn"
        traces.append(marks | {"yaxis": axes[name], "marker": marks["marker"] | {"size": 5}})
    caption = "Headroom is the free share of the board with the governor's level running."
    if is_blank.any():
        caption += " A gap is where the trace has no reading. The costs take the last reading to hold there."
    return Plot(
        title="Over time",
        caption=caption,
        legend=legend,
        traces=traces,
        x_title="time in the trace (s)",
        y_title="",
        layout=_layout(replay),
        height=700,
    )


def _layout(replay: Replay) -> dict[str, Any]:
    """Plotly's layout, which stacks the panels over one time axis, each with its own y axis and title."""
    top = 1.0
    unit = (1 - GAP * (len(PANELS) - 1)) / sum(height for _, height in PANELS.values())
    layout: dict[str, Any] = {
        "margin": {"t": 24},
        "xaxis": {"anchor": f"y{len(PANELS)}", "tickformat": ".12~g", "hoverformat": ".12~g"},
        "annotations": [],
    }
    for index, (name, (title, height)) in enumerate(PANELS.items()):
        axis: dict[str, Any] = {"domain": [max(0.0, top - height * unit), top]}
        if name == "headroom":
            axis |= PERCENT | {"rangemode": "tozero", "zeroline": True, "zerolinecolor": LATE}
        elif name == "swing":
            axis |= {"range": [-0.2, max(3.0, 1.1 * float(replay.swing_index.max()))]}
        else:
            axis |= _level_axis(replay)
        layout[f"yaxis{index + 1}" if index else "yaxis"] = axis
        place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "paper", "y": top, "yanchor": "bottom"}
        layout["annotations"].append({"text": title, "showarrow": False, **place})
        top -= height * unit + GAP
    return layout


def _level_axis(replay: Replay) -> dict[str, Any]:
    """An axis of the levels, which has their names beside their numbers if they are short."""
    names = replay.ladder.names
    highest = len(replay.ladder.scores) - 1
    levels = list(range(0, highest + 1, 1 + highest // 5))
    is_named = bool(names) and max(map(len, names)) <= LONGEST_NAME
    texts = [plain(f"{names[level]} {level}") if is_named else str(level) for level in levels]
    return {"range": [-0.4 - highest / 20, highest * 1.05 + 0.4], "tickvals": levels, "ticktext": texts}


def _steps(times: Series, values: Series) -> tuple[list[float], list[float | None]]:
    """The points of a step line: the samples at which the value changes, and both ends of each gap."""
    is_known = ~np.isnan(values)
    filled = np.where(is_known, values, 0.0)
    kept = np.flatnonzero(np.diff(filled, prepend=np.inf))
    if len(kept) > 2 * MOST_BUCKETS:  # each bucket keeps its extremes, so that no overload drops out of the picture
        buckets = np.array_split(np.arange(len(values)), MOST_BUCKETS)
        kept = np.array([bucket[pick(filled[bucket])] for bucket in buckets for pick in (np.argmin, np.argmax)])
    edges = np.flatnonzero(np.diff(is_known))  # the last sample before each gap, and the last one in it
    edges = edges[:: 1 + len(edges) // (2 * MOST_BUCKETS)]
    kept = np.unique(np.concatenate([kept, edges, edges + 1, [len(values) - 1]]))
    x: list[float] = []
    y: list[float | None] = []
    for time, value, known in zip(
        times[kept].round(3).tolist(), filled[kept].round(4).tolist(), is_known[kept], strict=True
    ):
        if not known and y and y[-1] is not None:  # the last reading holds until the gap begins
            x.append(time)
            y.append(y[-1])
        x.append(time)
        y.append(value if known else None)
    return x, y


def _overloads(times: Series, run: PolicyRun) -> tuple[list[float], list[int]]:
    """The times and levels of a policy's overdrawn samples, at most one in each bucket of samples."""
    samples = np.flatnonzero((run.headroom < 0).any(axis=1))
    samples = samples[np.unique(samples * MOST_BUCKETS // len(times), return_index=True)[1]]
    return times[samples].round(3).tolist(), run.levels[samples].tolist()
