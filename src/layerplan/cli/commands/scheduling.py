"""The command `layerplan schedule`, which solves a workload file and prints its schedule."""

from pathlib import Path
from typing import Annotated

import typer

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import changed
from layerplan.cli.solving import load_as, solve_and_print
from layerplan.core.errors import InputError


def schedule(
    workload: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="The workload's YAML or JSON file.")],
    changes: options.Changes = None,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    seed: options.Seed = 0,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    objective: Annotated[
        str, typer.Option(metavar="NAME", help="What to optimise: response, makespan, margin or power.")
    ] = "response",
    per_job: options.PerJob = False,
    start_from: Annotated[
        Path | None,
        typer.Option("--from", metavar="RESULT", help="An earlier result, of whose tasks as few as possible move."),
    ] = None,
    formulation: options.Formulation = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Choose a device and a start time for every layer.

    Solvers: auto, highs, grasp, pso, cpsat, fastest-device, whole-model. Ctrl-C returns the best schedule so far.
    """
    if solver == "auto" and formulation == "compact":
        formulation = None  # the auto solver uses the compact MIP formulation anyway
    if solver == "auto" and formulation:
        raise InputError("--formulation is a setting of the MIP; add --solver highs")
    settings = options.given(time_limit=time_limit, iterations=iterations, workers=workers, formulation=formulation)
    settings |= {"seed": seed, "objective": objective, "per_job": per_job}
    problem = changed(load_as("workload", workload), changes)
    if start_from:
        settings["start_from"] = layerplan.load_result(problem, start_from)
        problem.read_from(start_from)  # so that a failed solve cannot overwrite the schedule that still works
    solve_and_print(problem, solver, settings, as_json, output, report)


COMMANDS = [schedule]
