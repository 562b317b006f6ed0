"""A replay of the governor in words and tables, for the terminal and the HTML report.

A replay plays a recorded load through the governor and three simpler rules, which switch between levels. A level is one
variant for each task. "Hindsight" is the cheapest sequence of levels, found with the whole trace known.
"""

from layerplan.reports.governor.plot import LONGEST_NAME, timeline
from layerplan.reports.parts import Cell, Table, counted, percent, shown
from layerplan.reports.shell import Page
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
    rows: list[list[Cell]] = [
        [
            f"{switch.seconds or 0.0:.1f}",
            f"{_label(replay, switch.previous_level)} → {_label(replay, switch.level)}",
            f"{switch.swing_index:.1f}",
            switch.reason,
        ]
        for switch in replay.switches[:MOST_SWITCHES]
    ]
    cut = f", the first {MOST_SWITCHES:,}" if len(replay.switches) > MOST_SWITCHES else ""
    return Table(
        f"The governor's switches{cut}", ["seconds", "level", "swing index", "reason"], rows, ends_in_text=True
    )


def _label(replay: Replay, level: int) -> str:
    """A level's number, with its name if that is short."""
    name = replay.ladder.names[level] if replay.ladder.names else ""
    return f"{level} ({name})" if 0 < len(name) <= LONGEST_NAME else str(level)


def levels(replay: Replay) -> Table:
    """A table of the levels, which is the key to their numbers."""
    ladder = replay.ladder
    rows: list[list[Cell]] = [
        [level, score, *map(percent, footprint), *ladder.names[level : level + 1]]
        for level, (score, footprint) in enumerate(zip(ladder.scores, ladder.footprints, strict=True))
    ]
    columns = ["level", "score", *RESOURCES, *(["name"] if ladder.names else [])]
    return Table("Levels", columns, rows, ends_in_text=bool(ladder.names))


def page(replay: Replay, title: str) -> Page:
    """The page of a replay."""
    footer = (
        f"A second costs the score lost against the best level, and {shown(replay.ladder.overload_cost)} more while a "
        f"resource is overdrawn. A switch costs {shown(replay.ladder.switch_cost)}. Regret is the cost per second "
        "above that of the best levels in hindsight. The three rules run with fixed, usual settings."
    )
    regrets = {name: run.regret for name, run in replay.courses.items() if name != "hindsight"}
    ours = regrets.pop("governor")
    best = min(regrets, key=regrets.__getitem__)
    return Page(
        title=title,
        tone="neutral",
        message=f"{summary(replay)} Its regret is {ours:.4f}, against {regrets[best]:.4f} for the best rule, {best}.",
        notes=notes(replay),
        parts=[timeline(replay), policies(replay), levels(replay), switches(replay)],
        footer=footer,
    )
