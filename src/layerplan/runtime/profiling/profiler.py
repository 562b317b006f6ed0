"""The function `profile`, which times ONNX models on the devices and builds a workload from the times.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
An entry is the dict of a task, or of one of its variants, that is to be timed. Dicts cannot be keys, so what belongs to
an entry is kept under `id(entry)`. A pipeline is a task with `steps`, which are models and Python functions.
"""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import layerplan.runtime.onnx_runtime  # noqa: F401  (first, since it names a missing extra before `onnx` is imported)
from layerplan.api.loading import FilePath
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.extensions import PROBLEM, require_extension
from layerplan.core.files.output import require_writable
from layerplan.core.files.problems import write_problem
from layerplan.core.validation import validated
from layerplan.instances.planning.problem import Plan
from layerplan.instances.scheduling.periods import gcd_of
from layerplan.instances.scheduling.problem import Workload
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import SampleFolders, folder_for, needs_samples, read_samples, require_known
from layerplan.runtime.pipelines.functions import Functions
from layerplan.runtime.profiling.assembly import assembled
from layerplan.runtime.profiling.board import Board, make_board
from layerplan.runtime.profiling.cutting import cut
from layerplan.runtime.profiling.measuring import ProfileSettings, measure
from layerplan.runtime.profiling.pipeline_tasks import PipelineTasks
from layerplan.runtime.profiling.requests import ProfileRequest, ShapeOptions, read_request
from layerplan.runtime.profiling.workload_file import find_workload, placeholder_layers, read_workload

CUTTING_SHARE = 0.15
"""The fraction of the models' progress that cutting them counts as."""
FUNCTIONS_SHARE = 0.4
"""The fraction of the progress that timing the functions counts as, if there are any."""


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
            Or one workload file, whose tasks list `steps`. The Python files that those name are imported and run.
        output: The file to save the workload in: JSON if it ends in `.json`, and otherwise YAML.
        devices: What each named device is, as in `{"a": "cpu:0-3", "gpu": "cuda:0"}`. By default they are those
            that a workload file records, or else detected. Devices may share cores, and then take turns.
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
    arguments = [models] if isinstance(models, str | os.PathLike) else list(models)
    if workload_file := find_workload(arguments):
        request, board = read_workload(*workload_file, devices or {})
    else:
        request = read_request(arguments)
        board = make_board(devices or {})
    request.set_by_task("weight", weights or {})
    request.set_deadlines(deadlines or {})
    first_networks = _first_networks(request, ShapeOptions(shapes or {}), inputs)
    path = None if output is None else Path(output)
    require_extension(path, PROBLEM)
    timed = request.timed_entries()
    placeholders = {id(entry): {"layers": placeholder_layers(board)} for _, entry in timed}
    draft = assembled(request, board, settings, placeholders, path, [])  # validated now, before the long timing

    with closing(Functions(Path())) as functions:
        by_task: dict[str, OnnxNetwork] = {}
        for task, entry in timed:
            if id(entry) in first_networks:
                # Of a task's variants, the first gives the outputs that other tasks' functions get.
                by_task.setdefault(task["name"], first_networks[id(entry)])
        pipelines = PipelineTasks(request, list(draft.tasks), by_task, board, functions)
        files = [file for network in first_networks.values() for file in (*network.file.files, *network.samples)]
        require_writable([path], [*request.files, *files, *pipelines.files, *functions.files])
        networks = list(dict.fromkeys([*first_networks.values(), *pipelines.find_networks()]))
        done = FUNCTIONS_SHARE if board.hosts else 0.0  # hosts are the devices for functions, if there are any
        notes = pipelines.time_functions(settings, lambda share: on_progress(done * share))
    window = _gcd_of_periods(request)
    found = _measured(networks, board, settings, window, notes, lambda share: on_progress(done + (1 - done) * share))

    measured = {}
    for task, entry in timed:
        own = pipelines.measured(task, found, settings, path) if "steps" in entry else found[first_networks[id(entry)]]
        measured[id(entry)] = own | {"layers": pipelines.with_lock_waits(task, own["layers"], settings)}
    problem = assembled(request, board, settings, measured, path, notes)
    if path:
        write_problem(path, problem)
        problem.read_from(path)
    return problem


def _measured(
    networks: list[OnnxNetwork],
    board: Board,
    settings: ProfileSettings,
    window: float | None,
    notes: list[str],
    on_progress: Callable[[float], None],
) -> dict[OnnxNetwork, Document]:
    """Cut and time the networks, and return each one's `profile` and `layers`. Remarks are added to `notes`.

    `window` is the gcd of the periods in seconds. Tasks must share a device within it, so blocks are made shorter.
    """
    if not networks:
        return {}
    blocked = []
    for network in networks:
        model, remarks = cut(network, board.hardware[0], settings.blocks, window)
        blocked.append(model)
        notes += remarks
        on_progress(CUTTING_SHARE * len(blocked) / len(networks))
    found = measure(
        blocked, board.hardware, settings, notes, lambda share: on_progress(CUTTING_SHARE + (1 - CUTTING_SHARE) * share)
    )
    for network, own in zip(networks, found, strict=True):
        if network.samples_folder:
            own["profile"] |= {"inputs": network.samples_folder, "samples": len(network.samples)}
    return dict(zip(networks, found, strict=True))


def _first_networks(
    request: ProfileRequest, shapes: ShapeOptions, inputs: SampleFolders | None
) -> dict[int, OnnxNetwork]:
    """Return the network that each entry's jobs start with, by `id(entry)`. One that starts with a function has none.

    Entries with the same file, shapes and samples share a network. If a task has `steps` or `inputs`, the folder of
    samples that is found for it is also written to its `inputs`.
    """
    entries = request.timed_entries()
    names = [(task["name"], None if entry is task else entry["name"]) for task, entry in entries]
    require_known(inputs, names)
    read = functools.cache(ModelFile)
    keys = {}
    for (task, entry), name in zip(entries, names, strict=True):
        first = entry["steps"][0] if "steps" in entry else entry
        earlier = first.get("profile", {})
        stated = task.get("inputs") or earlier.get("inputs")
        folder = folder_for(inputs, *name) or (folder_for({task["name"]: stated}, *name) if stated else None)
        if folder and entry is task and task.keys() & {"steps", "inputs"}:
            task["inputs"] = folder
        if "model" in first:
            with naming(first["model"]):
                file = read(first["model"])
            # Samples bring their own shapes. Without them, those of an earlier profile are the default.
            free = {} if folder else {key: tuple(shape) for key, shape in earlier.get("shapes", {}).items()}
            keys[id(entry)] = (file, tuple((free | shapes.of(task["name"], file)).items()), folder)
    shapes.require_all_known()
    networks = {}
    for file, sizes, folder in dict.fromkeys(keys.values()):
        with naming(file.path):
            network = OnnxNetwork(file, dict(sizes), read_samples(folder, file) if folder else None)
            if network.flow.data_dependent and not network.samples:
                raise needs_samples(network.flow.data_dependent)
        networks[file, sizes, folder] = network
    return {entry: networks[key] for entry, key in keys.items()}


def _gcd_of_periods(request: ProfileRequest) -> float | None:
    """Return the gcd of the periods in seconds, or None if fewer than two tasks state one."""
    periods = list(filter(None, map(request.exact_period_of, request.tasks)))
    return float(gcd_of(periods)) if len(periods) > 1 else None
