"""Files for other programs: a problem's MIP, or a result in the form that a board or a trace viewer takes."""

from pathlib import Path
from typing import Any

from layerplan.api.checking import check
from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath, load_result
from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.output import require_writable, write_text
from layerplan.core.memory import without_collection
from layerplan.core.result import Result, Verdict


def export(
    problem: Problem, path: FilePath, result: Result | Document | FilePath | None = None, **options: Any
) -> Verdict | None:
    """Write a problem's MIP, or a result's dispatch table or trace.

    Args:
        problem: The problem to export, or the one that `result` answers.
        path: The file to write. Without a result it ends in .mps or .lp. With one it ends in .csv or .h for a dispatch
            table, or in .json for a Perfetto trace.
        result: A result or its file. It is checked first, and written only if it is valid.
        **options: For a MIP, what to optimise and the options of the `highs` solver.

    Returns:
        The checker's verdict on the result, or None for a MIP.
    """
    path = Path(path)
    saved = [] if result is None or isinstance(result, Result | dict) else [Path(result)]
    require_writable([path], [*problem.sources, *saved])
    with without_collection():
        if result is None:
            _export_model(problem, path, options)
            return None
        return _export_result(problem, load_result(problem, result), path, options)


def _export_model(problem: Problem, path: Path, options: dict[str, Any]) -> None:
    from layerplan.api.solving import split_goal
    from layerplan.core.jit.decorators import announcing_compilation

    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path}: use .mps or .lp for the MIP, or name a result for a dispatch table")
    kind = kind_of(problem)
    goal, options = split_goal(kind, options)
    with announcing_compilation():
        kind.pipeline.export(problem, goal, path, options)


def _export_result(problem: Problem, result: Result, path: Path, options: dict[str, Any]) -> Verdict:
    from layerplan.instances.scheduling.dispatch import dispatch_table
    from layerplan.reports.scheduling.dispatch_formats import FORMATS
    from layerplan.reports.views import view_of

    as_schedule = getattr(view_of(result), "as_schedule", None)
    if as_schedule is None:
        raise InputError(f"a {result.kind} result has no dispatch table; leave it out to export the MIP")
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: use .csv or .h for a dispatch table, or .json for a Perfetto trace")
    if options:
        raise InputError(f"the option {next(iter(options))} shapes a MIP; leave it out when exporting a result")
    verdict = check(problem, result)
    if not verdict.valid:
        return verdict
    workload, schedule = as_schedule(problem, result)
    margin = verdict.objective if result.objective_name == "margin" else None
    with naming("the workload"):
        table = dispatch_table(workload, schedule.tasks, max(1.0, margin or 1.0))
    write_text(path, FORMATS[path.suffix.lower()](table))
    return verdict
