"""`profile`: from ONNX files to a workload."""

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
from layerplan.runtime.devices import Device, detect_devices, parse_devices
from layerplan.runtime.engines import require_working
from layerplan.runtime.machine import describe_machine
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import Network
from layerplan.runtime.models.samples import SampleFolders, folder_for, needs_samples, read_samples, require_known
from layerplan.runtime.profiling.cutting import cut
from layerplan.runtime.profiling.measuring import Method, measure
from layerplan.runtime.profiling.requests import Request, Shapes, read_request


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

    Each of `models` is `[NAME=]FILE[@RATE]`: an ONNX file, or a selection, whose tasks then have variants and make
    the result a `Plan`. `devices` maps names to `cpu:0-3`, `cuda:0` and the like; `shapes` maps free inputs or
    dimensions to sizes; `weights` and `deadlines` (ms) go by task. A time is the `quantile` (0.99) of `runs` (300),
    times `margin` (1.5). Remarks are in `origin["notes"]`.

    `inputs` is a folder of real inputs, or such folders by task. Each block is then timed on its slowest sample.
    Without them, a model whose time depends on its input's values, such as a detector with suppression, is refused.
    """
    method = validated(Method, {"blocks": blocks, "runs": runs, "quantile": quantile, "margin": margin})
    request = read_request([models] if isinstance(models, str | os.PathLike) else models)
    request.set_by_task("weight", weights or {})
    request.set_by_task("deadline", deadlines or {})
    board = require_working(parse_devices(devices) if devices else detect_devices())
    used = _networks(request, Shapes(shapes or {}), inputs)
    networks, path = list(dict.fromkeys(used)), None if output is None else Path(output)
    require_extension(path, PROBLEM)
    require_writable([path], [*request.selections, *(file for x in networks for file in (*x.file.files, *x.samples))])
    _assembled(request, board, method, [_placeholder(board)] * len(used), path, [])  # mistakes show before the wait

    blocked, notes = [], list[str]()
    for network in networks:
        model, remarks = cut(network, board[0], method.blocks, _window(request))
        blocked.append(model)
        notes += remarks
        on_progress(0.15 * len(blocked) / len(networks))
    found = measure(blocked, board, method, notes, lambda share: on_progress(0.15 + 0.85 * share))
    for network, own in zip(networks, found, strict=True):
        if network.samples_folder:
            own["profile"] |= {"inputs": _seen_from(path, network.samples_folder), "samples": len(network.samples)}
    problem = _assembled(request, board, method, [found[networks.index(network)] for network in used], path, notes)
    if path:
        write_problem(path, problem)
        problem.read_from(path)
    return problem


def _networks(request: Request, shapes: Shapes, inputs: SampleFolders | None) -> list[Network]:
    """For each holder of a model. Those with the same file, shapes and samples share one."""
    names = [(task["name"], None if holder is task else holder["name"]) for task, holder in request.holders()]
    require_known(inputs, names)
    read, keys = functools.cache(ModelFile), []
    for (task, holder), name in zip(request.holders(), names, strict=True):
        with naming(holder["model"]):
            file = read(holder["model"])
        keys.append((file, tuple(shapes.of(task["name"], file).items()), folder_for(inputs, *name)))
    shapes.require_all_known()
    networks = {}
    for file, free, folder in dict.fromkeys(keys):
        with naming(file.path):
            network = Network(file, dict(free), read_samples(folder, file) if folder else None)
            if network.flow.data_dependent and not network.samples:
                raise needs_samples(network.flow.data_dependent)
        networks[file, free, folder] = network
    return [networks[key] for key in keys]


def _window(request: Request) -> float | None:
    periods = [1 / exact(task["rate"]) for task in request.tasks if "rate" in task]
    return float(gcd_of(periods)) if len(periods) > 1 else None


def _placeholder(board: list[Device]) -> Document:
    return {"layers": [{"name": "block", "time": {board[0].name: 1.0}}]}


def _assembled(
    request: Request, board: list[Device], method: Method, found: list[Document], output: Path | None, notes: list[str]
) -> Workload | Plan:
    measured = {
        id(holder): own | {"model": _seen_from(output, holder["model"])}
        for (_, holder), own in zip(request.holders(), found, strict=True)
    }
    tasks = [
        task
        | ({"variants": [x | measured[id(x)] for x in task["variants"]]} if "variants" in task else measured[id(task)])
        for task in request.tasks
    ]
    if unrated := [task for task in tasks if "rate" not in task]:
        period = _easy_period(tasks, unrated)
        notes.append(f"Tasks without a rate got a period of {float(period):g} ms. Give yours as MODEL.onnx@RATE.")
        for task in unrated:
            task["period"] = spelled(period)
    machine = describe_machine(board, method.quantile, method.margin)
    document = {"devices": list(machine.devices), "machine": machine, **request.shared, "tasks": tasks}
    document["origin"] = {"notes": notes} if notes else None
    return validated(Plan, document) if request.selections else validated(Workload, document)


def _easy_period(tasks: list[Document], unrated: list[Document]) -> Fraction:
    """Twice the time that the unrated tasks take in turn, rounded up to a multiple of the others' longest period."""
    work = sum(
        max(sum(min(layer["time"].values()) for layer in x["layers"]) for x in task.get("variants", [task]))
        for task in unrated
    )
    step = max((1000 / exact(task["rate"]) for task in tasks if "rate" in task), default=Fraction(10))
    return step * math.ceil(2 * work / step)


def _seen_from(output: Path | None, model: Path) -> str:
    """Relative if the two are in one tree, which can then be moved whole. A link to the model is not followed."""
    model = model.resolve() if model.is_dir() else model.parent.resolve() / model.name
    if output is None or len(Path(os.path.commonpath([model, output.parent.resolve()])).parts) == 1:
        return model.as_posix()
    return Path(os.path.relpath(model, output.parent.resolve())).as_posix()
