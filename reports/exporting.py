"""Files for other programs: a problem's MIP, or a result in the form that a board or a trace viewer takes."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from layerplan.api.checking import check
from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load_result
from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.output import require_writable, write_text
from layerplan.core.memory import gc_paused
from layerplan.core.result import Result, Verdict


def export(
    problem: Problem, path: FilePath, result: Result | Document | FilePath | None = None, **options: Any
) -> Verdict | None:
    """Write a problem's MIP, or a result's dispatch table, trace or C project.

    Args:
        problem: The problem to export, or the one that `result` answers.
        path: The file to write. Without a result it ends in .mps or .lp. With one it ends in .csv or .h for a dispatch
            table, or in .json for a Perfetto trace. A folder gets a C project with the table and a dispatcher. A new
            folder's name must end in a slash or have no extension.
        result: A result or its file. It is checked first, and written only if it is valid.
        **options: For a MIP, what to optimise and the options of the `highs` solver.

    Returns:
        The checker's verdict on the result, or None for a MIP. Its notes also name the files of a C project that were
        kept because they hold the user's edits.
    """
    is_project = result is not None and _names_folder(path)
    path = Path(path)
    saved = [] if result is None or isinstance(result, Result | dict) else [Path(result)]
    inputs = [*problem.sources, *saved]
    if not is_project:
        require_writable([path], inputs)
    with gc_paused():
        if result is None:
            _export_model(problem, path, options)
            return None
        return _export_result(problem, load_result(problem, result), path, options, is_project, inputs)


def _names_folder(path: FilePath) -> bool:
    return os.fspath(path).endswith("/") or not Path(path).suffix or Path(path).is_dir()


def _export_model(problem: Problem, path: Path, options: dict[str, Any]) -> None:
    from layerplan.api.solving import split_goal
    from layerplan.core.jit.decorators import announcing_compilation

    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path}: use .mps or .lp for the MIP, or name a result for a dispatch table or C project")
    kind = kind_of(problem)
    goal, options = split_goal(kind, options)
    with announcing_compilation():
        kind.pipeline.export(problem, goal, path, options)


def _export_result(
    problem: Problem, result: Result, path: Path, options: dict[str, Any], is_project: bool, inputs: list[Path]
) -> Verdict:
    from layerplan.instances.scheduling.dispatch import dispatch_table
    from layerplan.reports.scheduling.dispatch_formats import FORMATS
    from layerplan.reports.views import view_of

    as_schedule = getattr(view_of(result), "as_schedule", None)
    if as_schedule is None:
        raise InputError(f"a {result.kind} result has no dispatch table; leave it out to export the MIP")
    if not is_project and path.suffix.lower() not in FORMATS:
        raise InputError(
            f"{path}: use .csv or .h for a dispatch table, or .json for a Perfetto trace, or end in / for a C project"
        )
    if options:
        raise InputError(f"the option {next(iter(options))} shapes a MIP; leave it out when exporting a result")
    verdict = check(problem, result)
    if not verdict.valid:
        return verdict
    workload, schedule = as_schedule(problem, result)
    margin = verdict.objective if result.objective_name == "margin" else None
    with naming("the workload"):
        table = dispatch_table(workload, schedule.tasks, max(1.0, margin or 1.0))
    if is_project:
        from layerplan.reports.c_project.project import write_project

        notes = write_project(problem, result, table, schedule.tasks, path, inputs)
        return replace(verdict, notes=[*verdict.notes, *notes])
    write_text(path, FORMATS[path.suffix.lower()](table))
    return verdict
