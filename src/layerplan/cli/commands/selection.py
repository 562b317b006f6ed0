"""`layerplan select` and `layerplan plan`."""

from pathlib import Path
from typing import Annotated

import typer

from layerplan.cli import options
from layerplan.cli.answering import load_as, solve_and_tell


def select(
    selection: Annotated[Path, typer.Argument(metavar="SELECTION", help="The selection's YAML or JSON file.")],
    solver: options.Solver = "auto",
    objective: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="sum (of weight × score), or fair (the worst-off task first).  [default: sum]"
        ),
    ] = None,
    time_limit: options.TimeLimit = None,
    seed: options.Seed = 0,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Choose one model variant per task, within resource budgets.

    Solvers: auto, highs, ga, grasp, pso. Ctrl-C returns the best choice so far.
    """
    settings = options.given(objective=objective, time_limit=time_limit, iterations=iterations, workers=workers)
    solve_and_tell(load_as("selection", selection), solver, settings | {"seed": seed}, as_json, output, report)


COMMANDS = [select]
