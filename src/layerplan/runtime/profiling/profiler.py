"""The function `profile`, which times ONNX models on the devices and builds a workload from the times.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
"""

import functools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path

from layerplan.api.loading import FilePath
from layerplan.core.fields import exact, spelled
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.extensions import PROBLEM, require_extension
from layerplan.core.files.output import require_writable
from layerplan.core.files.problems import write_problem
from layerplan.core.validation import validated
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.periods import gcd_of
from layerplan.instances.scheduling.problem import Workload
from layerplan.runtime.devices import RuntimeDevice, detect_devices, parse_devices
from layerplan.runtime.engines import require_working
from layerplan.runtime.machine import describe_machine
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import SampleFolders, folder_for, needs_samples, read_samples, require_known
from layerplan.runtime.profiling.cutting import cut
from layerplan.runtime.profiling.measuring import ProfileSettings, measure
from layerplan.runtime.profiling.requests import ProfileRequest, ShapeOptions, read_request


def profile(
    models: FilePath | Iterable[FilePath],
    output: FilePath | None = None,
    *,
    devices: Mapping[str, str] | None = None,
    shapes: Mapping[str, str | int | Sequence[int]] | None = None,
    inputs: SampleFolders | None = None,
    weights: Mapping[str, float | str] | None = None,
    deadlines: Mapping[str, float | str] | None = None,
    blocks: int | None = None,
    runs: int | None = None,
    quantile: float | None = None,
    margin: float | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Workload | Plan:
    """Cut models into blocks, time them on this machine, and return the workload, which is also saved as `output`.

    The result is a `Plan` if any task has variants. Remarks are in its `origin["notes"]`.

    Args:
        models: One or several of `[NAME=]FILE[@RATE]`. A file is an ONNX model, or a selection whose variants name one.
        output: The file to save the workload in: JSON if it ends in `.json`, and otherwise YAML.
        devices: What each named device is, as in `{"a": "cpu:0-3", "gpu": "cuda:0"}`. By default they are detected.
        shapes: The sizes of free inputs or named dimensions, as in `{"images": "1x3x224x224"}`.
        inputs: A folder of real inputs, or such folders by task. Each block is then timed on its slowest sample.
            Without them, a model whose time depends on its input's values, such as a detector with suppression, is
            refused.
        weights: The weight of each named task.
        deadlines: The deadline of each named task, in milliseconds.
        blocks: How many blocks to cut each model into. By default this follows from its time and the tasks' rates.
        runs: How often each model is timed. The default is 300, or as many as fit in 30 s, but at least 20.
        quantile: The quantile of a model's runs that is taken as its time. The default is 0.99.
        margin: The factor by which each time is raised. The default is 1.5.
        on_progress: A function that is called now and then with the fraction of the work that is done.
    """
    settings = validated(ProfileSettings, {"blocks": blocks, "runs": runs, "quantile": quantile, "margin": margin})
    request = read_request([models] if isinstance(models, str | os.PathLike) else models)
    request.set_by_task("weight", weights or {})
    request.set_by_task("deadline", deadlines or {})
    hardware = require_working(parse_devices(devices) if devices else detect_devices())
    used = _networks(request, ShapeOptions(shapes or {}), inputs)
    networks = list(dict.fromkeys(used))
    path = None if output is None else Path(output)
    require_extension(path, PROBLEM)
    require_writable(
        [path],
        [*request.selections, *(file for network in networks for file in (*network.file.files, *network.samples))],
    )
    _assembled(
        request, hardware, settings, [_placeholder(hardware)] * len(used), path, []
    )  # mistakes show before the wait

    blocked = []
    notes = list[str]()
    for network in networks:
        model, remarks = cut(network, hardware[0], settings.blocks, _gcd_of_periods(request))
        blocked.append(model)
        notes += remarks
        on_progress(0.15 * len(blocked) / len(networks))
    found = measure(blocked, hardware, settings, notes, lambda share: on_progress(0.15 + 0.85 * share))
    for network, own in zip(networks, found, strict=True):
        if network.samples_folder:
            own["profile"] |= {"inputs": _path_from(path, network.samples_folder), "samples": len(network.samples)}
    problem = _assembled(request, hardware, settings, [found[networks.index(network)] for network in used], path, notes)
    if path:
        write_problem(path, problem)
        problem.read_from(path)
    return problem


def _networks(request: ProfileRequest, shapes: ShapeOptions, inputs: SampleFolders | None) -> list[OnnxNetwork]:
    """Return a network for each task or variant. Those with the same file, shapes and samples share one."""
    names = [(task["name"], None if entry is task else entry["name"]) for task, entry in request.model_entries()]
    require_known(inputs, names)
    read = functools.cache(ModelFile)
    keys = []
    for (task, entry), name in zip(request.model_entries(), names, strict=True):
        with naming(entry["model"]):
            file = read(entry["model"])
        keys.append((file, tuple(shapes.of(task["name"], file).items()), folder_for(inputs, *name)))
    shapes.require_all_known()
    networks = {}
    for file, free, folder in dict.fromkeys(keys):
        with naming(file.path):
            network = OnnxNetwork(file, dict(free), read_samples(folder, file) if folder else None)
            if network.flow.data_dependent and not network.samples:
                raise needs_samples(network.flow.data_dependent)
        networks[file, free, folder] = network
    return [networks[key] for key in keys]


def _gcd_of_periods(request: ProfileRequest) -> float | None:
    """Return the gcd of the periods in seconds, or None if fewer than two tasks have a rate."""
    periods = [1 / exact(task["rate"]) for task in request.tasks if "rate" in task]
    return float(gcd_of(periods)) if len(periods) > 1 else None


def _placeholder(hardware: list[RuntimeDevice]) -> Document:
    """Return made-up layers, with which a request can be validated before anything is measured."""
    return {"layers": [{"name": "block", "time": {hardware[0].name: 1.0}}]}


def _assembled(
    request: ProfileRequest,
    hardware: list[RuntimeDevice],
    settings: ProfileSettings,
    found: list[Document],
    output: Path | None,
    notes: list[str],
) -> Workload | Plan:
    """Build the workload or plan from the request and from what was `found` for each of its models."""
    measured = {
        id(entry): own | {"model": _path_from(output, entry["model"])}
        for (_, entry), own in zip(request.model_entries(), found, strict=True)
    }
    tasks = [
        task
        | (
            {"variants": [variant | measured[id(variant)] for variant in task["variants"]]}
            if "variants" in task
            else measured[id(task)]
        )
        for task in request.tasks
    ]
    if unrated := [task for task in tasks if "rate" not in task]:
        period = _default_period(tasks, unrated)
        notes.append(f"Tasks without a rate got a period of {float(period):g} ms. Give yours as MODEL.onnx@RATE.")
        for task in unrated:
            task["period"] = spelled(period)
    machine = describe_machine(hardware, settings.quantile, settings.margin)
    document = {"devices": list(machine.devices), "machine": machine, **request.shared, "tasks": tasks}
    document["origin"] = {"notes": notes} if notes else None
    return validated(Plan, document) if request.selections else validated(Workload, document)


def _default_period(tasks: list[Document], unrated: list[Document]) -> Fraction:
    """Return the period in ms for the tasks without a rate.

    It is twice the time that they take in turn, rounded up to a multiple of the others' longest period.
    """
    work = sum(
        max(sum(min(layer["time"].values()) for layer in variant["layers"]) for variant in task.get("variants", [task]))
        for task in unrated
    )
    step = max((1000 / exact(task["rate"]) for task in tasks if "rate" in task), default=Fraction(10))
    return step * math.ceil(2 * work / step)


def _path_from(output: Path | None, model: Path) -> str:
    """Return the model's path as the file `output` records it.

    It is relative if the two are in one tree, which can then be moved whole. A link to the model is not followed.
    """
    model = model.resolve() if model.is_dir() else model.parent.resolve() / model.name
    if output is None or len(Path(os.path.commonpath([model, output.parent.resolve()])).parts) == 1:
        return model.as_posix()
    return Path(os.path.relpath(model, output.parent.resolve())).as_posix()
