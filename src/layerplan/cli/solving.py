"""The commands that solve a problem."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import layerplan
from layerplan.cli import options


def schedule(
    workload: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="The workload's YAML or JSON file.")],
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    seed: options.Seed = 0,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    formulation: options.Formulation = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Choose a device and a start time for every layer.

    Solvers: auto, highs, grasp. Ctrl-C returns the best schedule so far.
    """
    settings = options.given(time_limit=time_limit, iterations=iterations, workers=workers, formulation=formulation)
    _solve_and_tell(layerplan.load(workload), solver, settings | {"seed": seed}, as_json, output, report)


def _solve_and_tell(
    problem: Any, solver: str, settings: dict[str, Any], as_json: bool, output: Path | None, report: Path | None
) -> None:
    from layerplan.api.naming import files_behind
    from layerplan.cli.waiting import cancelled_by_ctrl_c, showing_progress
    from layerplan.instances.files.output import require_writable, write_text

    require_writable([output, report], [*problem.sources, *files_behind(solver)])
    try:
        # What a user's solver prints must stay out of the JSON.
        with showing_progress() as progress, cancelled_by_ctrl_c(progress) as watch, redirect_stdout(sys.stderr):
            result = layerplan.solve(problem, solver, cancel=watch.cancel, on_progress=watch.on_progress, **settings)
    except layerplan.InvalidAnswerError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    try:
        if output:
            write_text(output, result.to_json() + "\n")
        if report:
            layerplan.report(problem, result, report)
    finally:  # a full disk must not cost the answer
        if as_json:
            print(result.to_json())
        else:
            from layerplan.reports.terminal import print_result

            print_result(problem, result)
    raise typer.Exit(int(result.solution is None))
