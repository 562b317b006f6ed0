"""Writing the C project's folder: the fixed sources, the table, and the segments of any models.

The table is the dispatch table, whose rows say which layers each device runs and when. A segment is an ONNX file with
consecutive layers of one model.
"""

from importlib import resources
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import Problem
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.core.result import Result
from layerplan.instances.scheduling.dispatch import Dispatch
from layerplan.instances.scheduling.result import TaskSchedule
from layerplan.reports.c_project.models import SplitModel, read_models
from layerplan.reports.c_project.stamps import is_users_own, stamped
from layerplan.reports.c_project.table import schedule_source
from layerplan.runtime.levels import folder_of, tasks_with_models

TABLE = "schedule.c"
SEGMENTS = "segments"
"""The subfolder with the files of `split`."""
ONNX_SOURCES = "onnx"
"""The subfolder with the callback for ONNX Runtime."""


def write_project(
    problem: Problem, result: Result, table: Dispatch, schedule: list[TaskSchedule], folder: Path, inputs: list[Path]
) -> list[str]:
    """Write the project for a valid result into `folder`, and return a note on each file that was kept.

    A file that the user has written or edited is kept. None of `inputs` is overwritten.
    """
    require_extension(folder, FOLDER)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; name a folder for the C project, or end the name in .csv, .h or .json")
    with_models = {task.name for task in tasks_with_models(table.workload, folder_of(problem))}
    _require_times(table, with_models)
    sources = _fixed_sources("") | (_fixed_sources(ONNX_SOURCES) if with_models else {})
    kept = [name for name in sources if is_users_own(folder / name)]
    written = [name for name in sources if name not in kept]
    require_writable([folder / name for name in (*written, TABLE)], inputs)
    if is_users_own(folder / TABLE):
        raise InputError(f"{folder / TABLE}: holds your edits, which the new table would overwrite; move or delete it")

    models = _split_models(problem, result, table, folder / SEGMENTS, inputs) if with_models else []
    sources[TABLE] = schedule_source(table, schedule, models) + "\n"
    for name in (*written, TABLE):
        write_text(folder / name, stamped(name, sources[name]))
    return [f"kept your {folder / name}; to get layerplan's, delete it and export again" for name in kept]


def _require_times(table: Dispatch, tasks: set[str]) -> None:
    """Refuse a row of these tasks that takes no time, since the dispatcher would never run its part of the model."""
    for row in table.rows:
        if row.task in tasks and not row.takes_time:
            raise InputError(f"task {quoted(row.task)}, layer {quoted(row.first_layer)}: a block's time cannot be 0")


def _fixed_sources(subfolder: str) -> dict[str, str]:
    """The text of the files that are the same in every project, by their paths within it."""
    templates = resources.files("layerplan.reports") / "templates" / "c_project"
    files = (templates / subfolder if subfolder else templates).iterdir()
    return {
        Path(subfolder, file.name).as_posix(): file.read_text(encoding="utf-8")
        for file in sorted(files, key=lambda file: file.name)
        if file.name.endswith((".c", ".h", "Makefile"))
    }


def _split_models(
    problem: Problem, result: Result, table: Dispatch, folder: Path, inputs: list[Path]
) -> list[SplitModel]:
    """Write the segments into `folder`, and return the models that they make up."""
    from layerplan.runtime.splitting import SEGMENTS as INDEX
    from layerplan.runtime.splitting import split

    require_writable([folder / INDEX], inputs)
    return read_models(table.workload, split(problem, result, folder), folder)
