"""The plot of a replay: headroom, level and swing index over time, above the levels of the other policies."""

from typing import Any

import numpy as np

from layerplan.reports.parts import Figure, colour
from layerplan.runtime.governor.ladder import RESOURCES
from layerplan.runtime.governor.replay.costs import Series
from layerplan.runtime.governor.replay.simulation import PolicyRun, Replay

MOST_BUCKETS = 4000
"""A long trace is thinned to this many stretches of time. A larger value gives a finer plot and a larger page."""
PANELS = {
    "headroom": 2.2,
    "governor": 1.3,
    "swing": 0.8,
    "thresholds": 1,
    "back-off": 1,
    "window": 1,
    "hindsight": 1,
}
"""The panels from top to bottom, each with its relative height."""
GAP = 0.03
"""The space between two panels, as a share of the figure's height."""
GOVERNOR_COLOUR = "#1c2430"
OVERLOAD_COLOUR = "#d7191c"


def timeline(replay: Replay) -> Figure:
    """Draw a replay as one Plotly figure, with the panels on a common time axis."""
    times = replay.trace.seconds - replay.trace.seconds[0]
    ours = replay.courses["governor"]
    axes = {name: f"y{index + 1}" for index, name in enumerate(PANELS)}
    axes["headroom"] = "y"
    data = [
        _line(times, ours.headroom[:, index], resource, "y", colour(index), width=1) | {"showlegend": True}
        for index, resource in enumerate(RESOURCES)
        if resource in replay.trace.recorded or any(footprint[index] for footprint in replay.ladder.footprints)
    ]
    data.append(_line(times, replay.swing_index, "swing index", axes["swing"], colour(6)))
    for name, run in replay.courses.items():
        data.append(
            _line(times, run.levels.astype(float), name, axes[name], GOVERNOR_COLOUR if run is ours else "#5b6675")
        )
        data.append(_overloads(times, run, axes[name]) | {"showlegend": run is ours})
    caption = "Headroom is the free share with the governor's level running. The other panels show each policy's level."
    return Figure("Over time", data, _layout(replay), caption)


def _layout(replay: Replay) -> dict[str, Any]:
    top = 1.0
    unit = (1 - GAP * (len(PANELS) - 1)) / sum(PANELS.values())
    highest = len(replay.ladder.scores) - 1
    layout: dict[str, Any] = {
        "height": 900,
        "legend": {"orientation": "h", "y": 1.0, "yanchor": "bottom"},
        "xaxis": {"title": {"text": "seconds"}, "anchor": f"y{len(PANELS)}"},
    }
    for index, (name, height) in enumerate(PANELS.items()):
        axis: dict[str, Any] = {"title": {"text": name}, "domain": [max(0.0, top - height * unit), top]}
        if name == "headroom":
            axis |= {"tickformat": ".0%", "rangemode": "tozero", "zeroline": True, "zerolinecolor": OVERLOAD_COLOUR}
        elif name == "swing":
            axis |= {"range": [-0.2, max(3.0, 1.1 * float(replay.swing_index.max()))]}
        else:
            axis |= {"range": [-0.4 - highest / 20, highest * 1.05 + 0.4], "dtick": 1 + highest // 5}
        layout[f"yaxis{index + 1}" if index else "yaxis"] = axis
        top -= height * unit + GAP
    return layout


def _line(times: Series, values: Series, name: str, axis: str, line_colour: str, width: float = 1.5) -> dict[str, Any]:
    """A step line through the samples at which the value changes."""
    kept = np.flatnonzero(np.diff(values, prepend=np.inf))
    if len(kept) > 2 * MOST_BUCKETS:  # each stretch keeps its extremes, so that no overload drops out of the picture
        stretches = np.array_split(np.arange(len(values)), MOST_BUCKETS)
        kept = np.unique([stretch[pick(values[stretch])] for stretch in stretches for pick in (np.argmin, np.argmax)])
    kept = np.append(kept, len(values) - 1)
    style = {"mode": "lines", "line": {"shape": "hv", "color": line_colour, "width": width}, "showlegend": False}
    return {
        "name": name,
        "x": times[kept].round(3).tolist(),
        "y": values[kept].round(4).tolist(),
        "yaxis": axis,
    } | style


def _overloads(times: Series, run: PolicyRun, axis: str) -> dict[str, Any]:
    """Markers on a policy's line at the samples that were overdrawn, at most one in each stretch of time."""
    samples = np.flatnonzero((run.headroom < 0).any(axis=1))
    samples = samples[np.unique(samples * MOST_BUCKETS // len(times), return_index=True)[1]]
    points = {"x": times[samples].round(3).tolist(), "y": run.levels[samples].tolist()}
    return {
        "name": "overdrawn",
        "mode": "markers",
        "marker": {"color": OVERLOAD_COLOUR, "size": 5},
        "yaxis": axis,
    } | points
