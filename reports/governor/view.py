"""A replay of the governor in words and tables, for the terminal and the HTML report."""

from layerplan.reports.governor.plot import timeline
from layerplan.reports.parts import Cell, Table, counted, shown
from layerplan.runtime.governor.ladder import RESOURCES
from layerplan.runtime.governor.replay.simulation import Replay

MOST_SWITCHES = 2000
"""The most switches that the report lists."""


def summary(replay: Replay) -> str:
    """One sentence on how often the governor switched and how long it was overdrawn."""
    ours = replay.courses["governor"].outcome
    return (
        f"In {shown(round(replay.seconds, 1))} s ({counted(len(replay.trace.seconds), 'sample')}) the governor "
        f"switched {counted(ours.switches, 'time')} and was overdrawn for {shown(round(ours.overload_seconds, 1))} s."
    )


def notes(replay: Replay) -> list[str]:
    """The remarks on the trace, and the resources that the levels use but the trace does not record."""
    unrecorded = [
        f"The trace does not record {resource}, so the replay takes it that others used none."
        for index, resource in enumerate(RESOURCES)
        if resource not in replay.trace.recorded and any(footprint[index] for footprint in replay.ladder.footprints)
    ]
    return replay.trace.notes + unrecorded


def policies(replay: Replay) -> Table:
    """A table that compares the governor with the rules and with hindsight."""
    rows: list[list[Cell]] = [
        [
            name,
            f"{run.regret:.4f}",
            run.outcome.switches,
            f"{run.outcome.overload_seconds:.1f}",
            f"{run.outcome.mean_score:.3f}",
        ]
        for name, run in replay.courses.items()
    ]
    return Table("Policies", ["policy", "regret", "switches", "overload (s)", "mean score"], rows)


def switches(replay: Replay) -> Table:
    """A table of the governor's switches, each with its reason."""
    start = float(replay.trace.seconds[0])
    rows: list[list[Cell]] = [
        [
            f"{(switch.seconds or 0.0) - start:.1f}",
            f"{switch.previous_level} -> {switch.level}",
            f"{switch.swing_index:.1f}",
            switch.reason,
        ]
        for switch in replay.switches[:MOST_SWITCHES]
    ]
    cut = f", the first {MOST_SWITCHES:,}" if len(replay.switches) > MOST_SWITCHES else ""
    return Table(f"The governor's switches{cut}", ["seconds", "level", "swing index", "reason"], rows)


def page(replay: Replay, title: str) -> str:
    """The whole HTML report."""
    from layerplan.reports.page import render

    return render(
        "governor.html",
        title=title,
        plotly_url=None,
        summary=summary(replay),
        notes=notes(replay),
        ladder=replay.ladder,
        figures=[timeline(replay)],
        policies=policies(replay),
        switches=switches(replay),
    )
