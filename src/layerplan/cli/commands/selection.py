"""The commands that choose a variant for each task: `layerplan select`, and `plan`, which also schedules them."""

from pathlib import Path
from typing import Annotated

import typer

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import changed
from layerplan.cli.solving import load_as, solve_and_print


def select(
    selection: Annotated[Path, typer.Argument(metavar="SELECTION", help="The selection's YAML or JSON file.")],
    solver: options.Solver = "auto",
    objective: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What to maximise: sum (of weight × score), or fair (the worst-off task first).  [default: sum]",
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
    solve_and_print(load_as("selection", selection), solver, settings | {"seed": seed}, as_json, output, report)


def plan(
    workload: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="A workload whose tasks may give variants.")],
    ladder: Annotated[bool, typer.Option("--ladder", help="Add lighter levels, each with its own schedule.")] = False,
    levels: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most levels that the ladder may have. It implies --ladder.  [default: 8]"),
    ] = None,
    per_job: options.PerJob = False,
    changes: options.Changes = None,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    seed: options.Seed = 0,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Choose the best variants that still have a valid schedule.

    Solvers: auto, highs, grasp, pso. Ctrl-C returns the best plan so far.
    """
    from layerplan.instances.planning.problem import Plan

    problem = layerplan.load(workload, "plan")
    if not isinstance(problem, Plan):
        # A workload is a plan with nothing to choose. For any other kind, `load_as` raises the usual error.
        problem = Plan.of(problem if isinstance(problem, layerplan.Workload) else load_as("plan", workload))
    settings = options.given(time_limit=time_limit, iterations=iterations, workers=workers, levels=levels)
    settings |= {"seed": seed, "per_job": per_job, "ladder": ladder or levels is not None}
    solve_and_print(changed(problem, changes), solver, settings, as_json, output, report)


COMMANDS = [select, plan]
