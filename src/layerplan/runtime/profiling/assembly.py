"""Building a workload from a request to profile some tasks, and the times that were measured for them."""

import math
import os
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from layerplan.core.fields import exact, spelled
from layerplan.core.files.documents import Document
from layerplan.core.validation import validated
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.problem import Workload
from layerplan.runtime.machine import describe_machine
from layerplan.runtime.profiling.board import Board
from layerplan.runtime.profiling.measuring import ProfileSettings
from layerplan.runtime.profiling.requests import ProfileRequest


def assembled(
    request: ProfileRequest,
    board: Board,
    settings: ProfileSettings,
    measured: Mapping[int, Document],
    output: Path | None,
    notes: list[str],
) -> Workload | Plan:
    """Build the workload, or a plan if any task has variants.

    `measured[id(entry)]` holds the keys to add to the dict `entry` of a task or a variant, such as `layers`, with times
    in ms. `output` is the file that the result will be saved in.
    """

    def updated(entry: Document) -> Document:
        if "variants" in entry:
            return entry | {"variants": list(map(updated, entry["variants"]))}
        if id(entry) not in measured:
            return dict(entry)
        layers = [_in_unit(layer, request.per_millisecond) for layer in measured[id(entry)]["layers"]]
        return entry | measured[id(entry)] | {"layers": layers}

    tasks = [_with_paths_from(output, updated(task)) for task in request.tasks]
    unrated = [task for task in tasks if not task.keys() & {"rate", "period", "min_gap"}]
    if unrated:
        period = _default_period(tasks, unrated)
        notes.append(f"Tasks without a rate got a period of {float(period):g} ms. Give yours as MODEL.onnx@RATE.")
        for task in unrated:
            task["period"] = spelled(period)
    machine = describe_machine(board.hardware, settings.quantile, settings.margin)
    machine = machine.model_copy(update={"devices": board.spellings})
    document = {"devices": board.entries, "machine": machine, **request.shared, "tasks": tasks}
    origin = {key: value for key, value in request.shared.get("origin", {}).items() if key != "notes"}
    if notes:
        origin["notes"] = notes
    document["origin"] = origin or None
    return validated(Plan, document) if any("variants" in task for task in tasks) else validated(Workload, document)


def _in_unit(layer: Document, per_millisecond: Fraction) -> Document:
    """Return the layer with its times converted from ms to the workload's unit."""

    def scaled(times: Any) -> Any:
        if isinstance(times, dict):
            return {name: scaled(time) for name, time in times.items()}
        return float(exact(times) * per_millisecond)

    return layer | {key: scaled(layer[key]) for key in layer.keys() & {"time", "transfer"}}


def _default_period(tasks: list[Document], unrated: list[Document]) -> Fraction:
    """Return the period in ms for the tasks without a rate.

    That is twice the time that they take one after the other, each with its slowest variant on its fastest devices. It
    is rounded up to a multiple of the longest period among the tasks with a rate, or of 10 ms if there are none.
    """
    work = sum(
        max(sum(min(layer["time"].values()) for layer in variant["layers"]) for variant in task.get("variants", [task]))
        for task in unrated
    )
    step = max((1000 / exact(task["rate"]) for task in tasks if "rate" in task), default=Fraction(10))
    return step * math.ceil(2 * work / step)


def _with_paths_from(output: Path | None, value: Any) -> Any:
    """Return part of a document with each path in it spelled as the file `output` records it."""
    if isinstance(value, dict):
        return {key: _with_paths_from(output, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_paths_from(output, each) for each in value]
    return _path_from(output, value) if isinstance(value, Path) else value


def _path_from(output: Path | None, path: Path) -> str:
    """Return a path as the file `output` records it.

    The path is relative if it shares a folder other than the root with `output`, so that this folder can be moved
    whole. A link to a model is not followed.
    """
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if output is None:
        return path.as_posix()
    folder = output.parent.resolve()
    share_only_the_root = len(Path(os.path.commonpath([path, folder])).parts) == 1
    return path.as_posix() if share_only_the_root else Path(os.path.relpath(path, folder)).as_posix()
