"""What every solving command does: load, solve, save, and tell."""

import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import typer

import layerplan


def load_as(kind_name: str, path: Path) -> Any:
    from layerplan.api.kinds import kind_of

    problem = layerplan.load(path, kind_name)
    if (kind := kind_of(problem)).name != kind_name:
        raise layerplan.InputError(f"{path}: is a {kind.name} file; solve it with `layerplan {kind.command}`")
    return problem


def solve_and_tell(
    problem: Any, solver: str, settings: dict[str, Any], as_json: bool, output: Path | None, report: Path | None
) -> None:
    from layerplan.api.solver_specs import files_behind
    from layerplan.cli.progress import cancelled_by_ctrl_c, showing_progress
    from layerplan.core.files.output import require_writable, write_text

    require_writable([output, report], [*problem.sources, *files_behind(solver)])
    try:
        # What a user's solver prints must stay out of the JSON.
        with showing_progress() as progress, cancelled_by_ctrl_c(progress) as watch, redirect_stdout(sys.stderr):
            result = layerplan.solve(problem, solver, cancel=watch.cancel, on_progress=watch.on_progress, **settings)
    except layerplan.InvalidAnswerError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    except Exception as error:
        if isinstance(error, layerplan.InputError | layerplan.SolverCrashError) or not files_behind(solver):
            raise
        raise layerplan.InputError(_users_fault(error, files_behind(solver)[0])) from None
    # A cycle, which `main` freezes, since freeing a large problem object by object would only delay the exit.
    kept: list[object] = [problem, result]
    kept.append(kept)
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


def _users_fault(error: Exception, file: Path) -> str:
    """What a user's own solver raised, at the last line of its file that ran."""
    lines = [x.lineno for x in traceback.extract_tb(error.__traceback__) if Path(x.filename) == file.resolve()]
    if not lines and isinstance(error, TypeError):
        return f"{file}: {error}; define it as `solve(problem, *, time_limit, seed)`, with any options after those"
    return f"{file}{f', line {lines[-1]}' if lines else ''}: raised {type(error).__name__}: {error}"
