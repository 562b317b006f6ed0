"""The command `layerplan govern`, which replays a trace of a board's load to show how a governor would switch levels.

A level is one choice of a lighter or heavier model for each task. The governor picks a level as the load changes.
"""

from pathlib import Path
from typing import Annotated

from typer import Option

from layerplan.cli import options
from layerplan.core.errors import InputError, quoted


def govern(
    levels: Annotated[
        Path, Option(metavar="FILE", help="The result of plan --ladder, or footprints and scores of your own.")
    ],
    trace: Annotated[Path, Option(metavar="FILE", help="A CSV of the fractions that others use, or a tegrastats log.")],
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=COLUMN/FULL", help="Use another column, as in compute=cpu_pct/100. May be repeated."),
    ] = None,
    power_budget: Annotated[
        float | None,
        Option(metavar="WATTS", help="The board's power limit, against which a tegrastats log's power counts."),
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="SECONDS", help="The time between samples, in place of the trace's own times.")
    ] = None,
    overload_cost: Annotated[
        float | None,
        Option(metavar="SCORE", help="The cost of a second of overload.  [default: 10 times the range of the scores]"),
    ] = None,
    switch_cost: Annotated[
        float | None,
        Option(
            metavar="SCORE", help="The cost of one switch between levels.  [default: 3.3 times the range of the scores]"
        ),
    ] = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Replay a board's load through the governor and simpler rules.

    The CSV has seconds or clock times, compute or slowdown, and perhaps memory and power.
    """
    from layerplan.reports.governor import governing, view
    from layerplan.reports.terminal import print_table

    replay = governing.govern(
        levels,
        trace,
        columns=_column_formulas(column or []),
        power_budget=power_budget,
        interval=interval,
        overload_cost=overload_cost,
        switch_cost=switch_cost,
        output=output,
        report=report,
    )
    if as_json:
        print(replay.to_json())
        return
    print(view.summary(replay))
    print_table(view.policies(replay))
    for note in view.notes(replay):
        print(f"\nnote: {note}")


def _column_formulas(settings: list[str]) -> dict[str, str]:
    """Parse the `--column` options into a formula for each of the governor's inputs."""
    formulas: dict[str, str] = {}
    for setting in settings:
        name, _, formula = (part.strip() for part in setting.partition("="))
        if not formula:
            raise InputError(f"--column: {quoted(setting)} names no column; write it as compute=cpu_pct/100")
        if formulas.setdefault(name.casefold(), formula) != formula:
            raise InputError(f"--column: {quoted(name)} is given twice; keep one")
    return formulas


COMMANDS = [govern]
