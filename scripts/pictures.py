"""Remake the manual's explanatory pictures: docs/rover.svg, docs/periods.svg and docs/chain.svg.

Usage: python scripts/pictures.py
"""

import re
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import yaml
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import layerplan

ROOT = Path(__file__).resolve().parent.parent
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#c00000", "#555555"
BAR_HEIGHT = 0.64


@dataclass(frozen=True)
class Bar:
    """One run of some layers, as it is drawn."""

    row: str
    start: float
    end: float
    colour: str
    label: str = ""


def draw_panel(axes: Axes, title: str, rows: list[str], bars: list[Bar], span: float) -> None:
    """Draw bars on a timeline, with the first row at the top. A row's position on the axis is its index."""
    for bar in bars:
        row = rows.index(bar.row)
        axes.barh(row, bar.end - bar.start, BAR_HEIGHT, bar.start, color=bar.colour, edgecolor="white")
        ink = "black" if bar.colour == ORANGE else "white"
        axes.text((bar.start + bar.end) / 2, row, bar.label, ha="center", va="center", color=ink, size=9)
    axes.set_title(title, loc="left", size=11, weight="bold")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(0, span), ylim=(len(rows) - 0.5, -0.5))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)


def draw_interval(axes: Axes, row: int, start: float, end: float, label: str, colour: str = GREY) -> None:
    """Mark a stretch of time with an arrow, and write its label above it."""
    arrow = {"arrowstyle": "|-|,widthA=0.25,widthB=0.25", "color": colour, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (end, row + 0.2), (start, row + 0.2), arrowprops=arrow)
    axes.text((start + end) / 2, row + 0.1, label, ha="center", va="bottom", color=colour, size=9)


def two_panels(height: float) -> tuple[Figure, list[Axes]]:
    """Make a figure of two timelines, one above the other."""
    figure, panels = plt.subplots(2, figsize=(9, height), layout="constrained")
    panels[1].set_xlabel("ms", loc="right")
    return figure, list(panels)


def scheduled_bars(workload: layerplan.Workload, result: layerplan.ScheduleResult, span: float) -> list[Bar]:
    """Return a bar on its device's row for each layer run of a two-task schedule that starts within `span`."""
    bars = []
    for task, placed, timing, colour in zip(
        workload.tasks, result.tasks, workload.timings().values(), (BLUE, ORANGE), strict=True
    ):
        for layer, slot in zip(task.layers, placed.layers, strict=True):
            start = slot.start
            while start < span:
                bars.append(Bar(slot.device, start, start + layer.time[slot.device], colour, layer.name))
                start += float(timing.period)
    return bars


def rover() -> Figure:
    """Draw examples/rover.yaml with every network on the GPU, above its schedule."""
    workload = layerplan.load(ROOT / "examples/rover.yaml", layerplan.Workload)
    detector, lanes = workload.tasks
    frames = [job * 100 / 3 for job in range(3)]

    one_stream, now = [], 0.0
    for release, task in [(frames[0], detector), (0, lanes), (frames[1], detector), (frames[2], detector)]:
        now = max(now, release)
        for layer in task.layers:
            one_stream.append(
                Bar("gpu", now, now + layer.time["gpu"], BLUE if task is detector else ORANGE, layer.name)
            )
            now += layer.time["gpu"]

    figure, panels = two_panels(3.7)
    titles = ["Every network on its fastest device", "layerplan's schedule"]
    planned = scheduled_bars(workload, layerplan.solve(workload, time_limit=60), 99)
    for axes, title, bars in zip(panels, titles, [one_stream, planned], strict=True):
        backbones, heads = ([bar for bar in bars if bar.label == name] for name in ("backbone", "head"))
        drawn = [
            Bar(bar.row, bar.start, bar.end, ORANGE, f"lanes: {bar.label}") for bar in bars if bar.colour == ORANGE
        ]
        drawn += [Bar(a.row, a.start, b.end, BLUE, "detector") for a, b in zip(backbones, heads, strict=True)]
        draw_panel(axes, title, ["cpu", "gpu", "frame to\ndetection"], drawn, 100)
        for frame, head in zip(frames, heads, strict=True):
            response = head.end - frame
            late = response > detector.deadline
            label = f"{response:.3g} ms" + (f", but {detector.deadline} are allowed" if late else "")
            draw_interval(axes, 2, frame, head.end, label, RED if late else GREY)
    return figure


def periods() -> Figure:
    """Draw a 30 Hz layer and a 25 Hz layer that drift past each other, once short and once too long."""
    figure, panels = two_panels(3.4)
    for axes, length, title in [
        (panels[0], 3, "Layers of 3 ms each: they come close, but never meet"),
        (panels[1], 8, "Layers of 8 ms each: they collide, wherever the second one starts"),
    ]:
        fast = [Bar("30 Hz", job * 100 / 3, job * 100 / 3 + length, BLUE) for job in range(7)]
        slow = [Bar("25 Hz", job * 40 + length, job * 40 + 2 * length, ORANGE) for job in range(5)]
        draw_panel(axes, title, ["30 Hz", "25 Hz"], fast + slow, 210)
        for a in fast:
            for b in slow:
                if (start := max(a.start, b.start)) < (end := min(a.end, b.end)):
                    axes.axvspan(start, end, color=RED, alpha=0.5, linewidth=0)
                    axes.text(end + 1, 0.5, "collision", color=RED, va="center", size=9)
    return figure


def chain() -> Figure:
    """Draw the example of docs/robot.md without its limit on the age, and with it."""
    page = (ROOT / "docs/robot.md").read_text(encoding="utf-8")
    limited = yaml.safe_load(re.findall(r"# chain.yaml\n(.*?)```", page, re.DOTALL)[0])
    free = limited | {"chains": [{key: value for key, value in limited["chains"][0].items() if key != "max_age"}]}
    figure, panels = two_panels(3.7)
    for axes, title, document in zip(panels, ["Without a limit", "With max_age: 6"], [free, limited], strict=True):
        workload = layerplan.Workload(**document)
        result = layerplan.solve(workload, time_limit=60)
        bars = scheduled_bars(workload, result, 48)
        draw_panel(axes, title, ["gpu", "age", "reaction"], bars, 48)
        output = [bar.end for bar in bars if bar.label == "plan"][1]
        age, reaction = result.chains[0].age, result.chains[0].reaction
        frame = output - age
        draw_interval(axes, 1, frame, output, f"{age:g} ms")
        draw_interval(axes, 2, frame, frame + reaction, f"{reaction:g} ms")
    return figure


if __name__ == "__main__":
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "layerplan"}
    for draw in (rover, periods, chain):
        draw().savefig(ROOT / f"docs/{draw.__name__}.svg", metadata={"Date": None, "Creator": None})
