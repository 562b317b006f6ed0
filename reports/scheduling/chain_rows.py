"""The timeline's rows for the chains, each of which draws one worst path."""

from typing import Any

from layerplan.reports.parts import LATE, plain, shown
from layerplan.reports.scheduling.chain_paths import WorstPath

INK = "#1c2430"
CAPTION = (
    "The last rows follow each chain's data at its worst: from a release (▶), through a job of each task and the "
    "waits between them (dotted), to the output (●), against the limit (|)."
)
REACTION_CAPTION = "A reaction ends one job later: the pale job came too early to show what happened after ▶."


def path_traces(path: WorstPath, row: float, colours: dict[str, str], unit: str) -> list[dict[str, Any]]:
    """The traces of one path: its waits, its jobs in their tasks' `colours`, its two ends, its limit and any excess."""
    name = plain(path.chain)
    starts = [path.origin + job.start for job in path.jobs]
    ends = [path.origin + job.end for job in path.jobs]
    tasks = [plain(job.task) for job in path.jobs]
    opacities = [1.0] * len(tasks)
    if path.measure == "reaction":
        opacities[-2] = 0.35

    def bars(begins: list[float], finishes: list[float], texts: list[str], **style: Any) -> dict[str, Any]:
        lengths = [finish - begin for begin, finish in zip(begins, finishes, strict=True)]
        place = {"base": begins, "x": lengths, "y": [row] * len(begins)}
        return {"type": "bar", "orientation": "h", "hovertext": texts, **place, **style}

    def mark(time: float, text: str, **marker: Any) -> dict[str, Any]:
        return {"mode": "markers", "x": [time], "y": [row], "marker": {"color": INK} | marker, "hovertext": [text]}

    ready = [path.origin, *ends[:-1]]
    wait_texts = [
        f"{name}: waits {shown(round(max(0.0, start - since), 9))} {unit} for {task}"
        for since, start, task in zip(ready, starts, tasks, strict=True)
    ]
    job_texts = [
        f"{name}: {task}<br>{shown(start)} to {shown(end)} {unit}"
        for start, end, task in zip(starts, ends, tasks, strict=True)
    ]
    gaps = [time for since, start in zip(ready, starts, strict=True) for time in (since, start, None)]
    dotted = {"color": INK, "width": 1.5, "dash": "dot"}
    job_marker = {"color": [colours[job.task] for job in path.jobs], "opacity": opacities}
    traces = [
        {"mode": "lines", "x": gaps, "y": [row] * len(gaps), "line": dotted, "hoverinfo": "skip"},
        bars(ready, starts, wait_texts, width=0.3, marker={"opacity": 0}),  # unseen, so that a wait can be pointed at
        bars(starts, ends, job_texts, width=0.36, marker=job_marker, meta=f"{path.measure} of {name}"),
        mark(path.origin, f"{name}: release at {shown(path.origin)} {unit}", symbol="triangle-right", size=10),
        mark(path.end, f"{name}: {path.measure} {shown(path.length)} {unit}", size=6),
    ]
    if path.limit is not None:
        due = path.origin + path.limit
        text = f"{name}: max_{path.measure} {shown(path.limit)} {unit}"
        traces.append(mark(due, text, symbol="line-ns-open", size=16, line={"width": 2}))
        if path.is_late:
            excess = f"{name}: over by {shown(path.end - due)} {unit}"
            traces.append(bars([due], [path.end], [excess], width=0.1, offset=0.19, marker={"color": LATE}))
    return [{"showlegend": False, "hoverinfo": "text"} | trace for trace in traces]


def path_label(path: WorstPath, row: float, unit: str) -> dict[str, Any]:
    """The words above a path, which stay at the left edge however the reader zooms."""
    text = f"{path.measure} {shown(path.length)} {unit}"
    if path.limit is not None:
        text += f"{' &gt;' if path.is_late else ','} limit {shown(path.limit)}"
    return {
        "text": text,
        "xref": "paper",
        "x": 0,
        "xanchor": "left",
        "y": row - 0.2,
        "yanchor": "bottom",
        "showarrow": False,
        "bgcolor": "#fff",
        "borderpad": 0,
        "font": {"size": 12, "color": LATE if path.is_late else INK},
    }
