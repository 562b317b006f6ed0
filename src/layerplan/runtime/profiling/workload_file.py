"""Reading a workload file as a request to profile it, with every key that it states."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from layerplan.api.loading import FilePath
from layerplan.core import limits
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import is_blank
from layerplan.core.files.documents import Document, naming, read_document
from layerplan.core.files.extensions import PROBLEM
from layerplan.core.files.paths import stated_path
from layerplan.core.validation import validated
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.loader import parse_with_tables
from layerplan.instances.scheduling.problem import Workload
from layerplan.runtime.profiling.board import Board, make_board
from layerplan.runtime.profiling.requests import ProfileRequest, parse_argument


def find_workload(arguments: list[FilePath]) -> tuple[Path, Document] | None:
    """Return the path and the content of the workload file among the arguments, or None if there is none."""
    for argument in arguments:
        name, path, rate = parse_argument(os.fspath(argument))
        if path.suffix.lower() not in PROBLEM.extensions:
            continue
        with naming(path):
            document = read_document(path, limits.PROBLEM_LISTS)
            tasks = _mappings(document.get("tasks"))
            if "devices" not in document and not any(task.keys() & {"steps", "model", "layers"} for task in tasks):
                continue  # it is a selection, which lists variants of models and has no devices
            if name or rate or len(arguments) > 1:
                raise InputError("is a workload, which states all tasks and their rates; give it alone, as it is")
        return path, document
    return None


def read_workload(path: Path, document: Document, devices: Mapping[str, str]) -> tuple[ProfileRequest, Board]:
    """Validate a workload whose layers are still to be measured, and return it as a request with its board."""
    tasks = _mappings(document.get("tasks"))
    has_functions = any("call" in step for task in tasks for step in _mappings(task.get("steps")))
    with naming(path):
        keys = {key: document[key] for key in ("devices", "machine") if not is_blank(document.get(key))}
        stated = validated(Hardware, keys) if "devices" in keys else None
    board = make_board(devices, stated, has_functions)
    variants = [variant for task in tasks for variant in _mappings(task.get("variants"))]
    for entry in tasks + variants:
        model = entry.get("model")
        has_model_file = not is_blank(model) and not (path.parent / str(model)).is_dir()
        if has_model_file or not is_blank(entry.get("steps")):
            entry["layers"] = placeholder_layers(board)
        if entry.get("steps") == []:
            raise InputError(f"{path}: task {quoted(entry.get('name'))}: `steps` is empty; list at least one")
    with naming(path):
        kind: type[Hardware] = Plan if variants else Workload
        problem = parse_with_tables(kind, ("tasks", "variants"), document | {"devices": board.entries}, path.parent)
        shared = problem.model_dump(mode="json", exclude_defaults=True, exclude={"devices", "machine"})
        request = ProfileRequest(shared.pop("tasks"), shared, list(problem.sources))
        _resolve_paths(request.tasks, path.parent)
        if not request.timed_entries():
            raise InputError("has nothing to profile; give a task `steps`, as in `steps: [{model: det.onnx}]`")
    # The output may not overwrite `request.files`. A file with a `machine` is from `profile`, and may be written again.
    if not problem.machine:
        request.files.append(path)
    return request, board


def placeholder_layers(board: Board) -> list[Document]:
    """Return made-up layers, with which a request can be validated before anything is measured."""
    return [{"name": "block", "time": {board.hardware[0].name: 1.0}}]


def _mappings(given: object) -> list[Document]:
    """Return the mappings in a list that has not been validated. Validation reports anything else."""
    return [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []


def _resolve_paths(entries: Iterable[Document], folder: Path) -> None:
    """Turn each file name in these tasks, and in what they hold, into a path from the working directory."""
    for entry in entries:
        for key in entry.keys() & {"model", "inputs", "call"}:
            entry[key] = stated_path(folder, entry[key])
        profile = [entry["profile"]] if "profile" in entry else []
        _resolve_paths([*entry.get("steps", ()), *entry.get("variants", ()), *profile], folder)
