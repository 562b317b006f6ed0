"""What every solving command does: load, solve, save and print."""

import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import typer

import layerplan
from layerplan.cli.output import save_and_print


def load_as(kind_name: str, path: Path) -> Any:
    """Load a problem of the named kind. For a file of another kind, the error names the command that solves it."""
    from layerplan.api.kinds import kind_of

    problem = layerplan.load(path, kind_name)
    kind = kind_of(problem)
    if kind.name != kind_name:
        raise layerplan.InputError(f"{path}: is a {kind.name} file; solve it with `layerplan {kind.command}`")
    return problem


def solve_and_print(
    problem: Any, solver: str, settings: dict[str, Any], as_json: bool, output: Path | None, report: Path | None
) -> None:
    """Solve with progress and Ctrl-C handling, save and print the result, and exit with 1 if there is no answer.

    `settings` are further keyword arguments of `layerplan.solve`.
    """
    from layerplan.api.solver_specs import files_behind
    from layerplan.core.files.output import require_writable

    require_writable([output, report], [*problem.sources, *files_behind(solver)])
    result = solve_with_progress(problem, solver, settings)

    def print_summary() -> None:
        from layerplan.reports.terminal import print_result

        print_result(problem, result)

    save_and_print(
        result,
        output=output,
        report=report,
        as_json=as_json,
        write_report=lambda path: layerplan.report(problem, result, path),
        print_summary=print_summary,
    )
    raise typer.Exit(1 if result.solution is None else 0)


def solve_with_progress(problem: Any, solver: str, settings: dict[str, Any]) -> "layerplan.Result":
    """Solve while showing progress. Ctrl-C returns the best answer so far."""
    from layerplan.api.solver_specs import files_behind
    from layerplan.cli.progress import cancelled_by_ctrl_c, showing_progress

    try:
        # What a user's solver prints must stay out of the JSON.
        with showing_progress() as progress, cancelled_by_ctrl_c(progress) as monitor, redirect_stdout(sys.stderr):
            result: layerplan.Result = layerplan.solve(
                problem, solver, cancel=monitor.cancel, on_progress=monitor.on_progress, **settings
            )
    except layerplan.InvalidAnswerError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    except Exception as error:
        if isinstance(error, layerplan.InputError | layerplan.SolverCrashError) or not files_behind(solver):
            raise
        raise layerplan.InputError(_describe_user_error(error, files_behind(solver)[0])) from None
    return result


def _describe_user_error(error: Exception, file: Path) -> str:
    """Return a message about what a user's own solver raised, with the last line of its file that ran."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename) == file.resolve()]
    place = f"{file}, line {lines[-1]}" if lines else file
    return f"{place}: raised {type(error).__name__}: {error}"
