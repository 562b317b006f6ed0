"""`split`: a model's blocks, or a schedule's segments, as ONNX files for a board's own runtime.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload. A segment is
a run of consecutive layers that a device launches as one engine. The dispatch table is a schedule as rows, each of
which runs a span of one job's layers on one device. A stage is one of a task's `steps`: a model or a Python function.
"""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from layerplan.api.loading import FilePath
from layerplan.core.cores import usable_cores
from layerplan.core.errors import InputError, listed
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import replacing, require_writable, write_text
from layerplan.core.result import Record
from layerplan.core.validation import validated
from layerplan.instances.scheduling.dispatch import dispatch_table
from layerplan.instances.scheduling.provenance import Profile
from layerplan.runtime.devices import parse_devices
from layerplan.runtime.importers.block_folder import INDEX, BlockFile, BlockFolder, timing_script
from layerplan.runtime.levels import AnyResult, checked, folder_of, level_of, tasks_with_models
from layerplan.runtime.models.blocks import ModelCache, block_name
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork, Part
from layerplan.runtime.models.samples import folder_for, read_samples
from layerplan.runtime.models.weights import MOST_FILE_BYTES, embed_weights, weight_bytes
from layerplan.runtime.pipelines.stages import stages_of
from layerplan.runtime.profiling.cutting import cut
from layerplan.runtime.profiling.measuring import ProfileSettings
from layerplan.runtime.profiling.requests import ShapeOptions

SCRIPT = "time.sh"
SEGMENTS = "segments.json"


class Segment(Record):
    """An ONNX file with the layers that the dispatch table's rows of this task, device and span run."""

    file: str
    task: str
    device: str
    first_layer: str
    last_layer: str
    inputs: list[str]
    outputs: list[str]
    model_outputs: list[str]
    """Those of its `outputs` that are outputs of the whole model."""
    step: int | None = None
    """Which of its task's `steps` it is a part of, if the task has any. Tensors' names hold within one step."""


def split_model(
    model: FilePath,
    folder: FilePath,
    *,
    blocks: int | None = None,
    shapes: Mapping[str, str | int | Sequence[int]] | None = None,
    inputs: FilePath | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> BlockFolder:
    """Write a model's blocks, their index `blocks.json`, and `time.sh`, which times them with trtexec.

    Args:
        model: The ONNX file.
        folder: Where the files are written.
        blocks: How many blocks to cut the model into. The default is 8, or fewer for a very short model.
        shapes: The sizes of free inputs or named dimensions, as in `{"images": "1x3x224x224"}`.
        inputs: A folder of real inputs, on the slowest of which the blocks are made even.
        on_note: A function that is called with each remark, such as why one block has most of the time.
    """
    model = Path(model)
    folder = Path(folder)
    given = ShapeOptions(shapes or {})
    blocks = validated(ProfileSettings, {"blocks": blocks}).blocks
    with naming(model):
        file = ModelFile(model)
        free = given.of(model.stem, file)
        given.require_all_known()
        samples = folder_for({model.stem: inputs}, model.stem) if inputs else None
        network = OnnxNetwork(file, free, read_samples(samples, file) if samples else None)
    blocked, notes = cut(network, parse_devices({"cpu": f"cpu:{usable_cores()[0]}"})[0], blocks)
    parts = blocked.blocks
    files = [_block_file(network, parts, number) for number in range(len(parts))]
    index = BlockFolder(
        model=model.name,
        source=os.path.relpath(model.parent.resolve() / model.name, folder.resolve()),
        profile=Profile(sha256=file.sha256, shapes=network.free_shapes),
        blocks=files,
    )
    models = {each.file: (network, part) for each, part in zip(files, parts, strict=True)}
    script = timing_script(index)
    if causes := network.flow.data_dependent:
        refusal = _no_timing(causes, bool(samples))
        notes.append(refusal)
        script = f"#!/bin/sh\necho {shlex.quote(refusal)} >&2\nexit 2"
    _write(folder, models, {SCRIPT: script, INDEX: index.model_dump_json(indent=1)}, file.files)
    (folder / SCRIPT).chmod(0o755)
    for note in notes:
        on_note(note)
    return index


def _block_file(network: OnnxNetwork, parts: list[Part], number: int) -> BlockFile:
    """Return the index's entry for one of a model's blocks, which are `parts`."""
    part = parts[number]
    return BlockFile(
        name=block_name(number),
        file=f"{block_name(number)}.onnx",
        inputs=list(part.inputs),
        outputs=list(part.outputs),
        after=[block_name(n) for n in range(number) if not set(parts[n].outputs).isdisjoint(part.inputs)],
        shapes={name: list(network.values[name].shape) for name in part.inputs},
    )


def _no_timing(causes: list[str], has_samples: bool) -> str:
    """Say why the script times nothing. `causes` are the types of the operators whose time depends on the data."""
    return (
        f"The model's time depends on the values of its input (at {listed(causes)}), and trtexec makes its inputs up, "
        f"so {SCRIPT} times nothing. Use `layerplan profile --inputs DIR` on the board, or export the model without "
        "that part."
        + ("" if has_samples else " The blocks are even on made-up inputs; give --inputs DIR for real ones.")
    )


def split(problem: Problem, result: AnyResult, folder: FilePath, *, level: int | None = None) -> list[Segment]:
    """Write an ONNX file for each distinct row of the dispatch table, and their index `segments.json`.

    A step's function gets no file, and is not imported. The index lists it under `calls`.

    Args:
        problem: A `Workload` or a `Plan` whose tasks name their models, or their folders of blocks.
        result: The problem's schedule, as a result, a dict or the path of a file.
        folder: Where the files are written.
        level: The level of the result's ladder to write, in place of the result's own schedule.
    """
    workload, schedule, _, stretch = level_of(problem, checked(problem, result), level)
    assert schedule
    cache = ModelCache(folder_of(problem))
    segments = list[Segment]()
    models = {}
    rows = dispatch_table(workload, schedule, stretch).rows
    calls = list[Document]()
    with_models = {task.name for task in tasks_with_models(workload, folder_of(problem))}
    tasks = [task for task in workload.tasks if task.steps or task.name in with_models]
    for task in tasks or workload.tasks:  # if no task has a model, the first is refused
        position = {layer.name: index for index, layer in enumerate(task.layers)}
        for stage in stages_of(task, cache, cache.stated_inputs(task)):
            if stage.call:
                calls.append({"task": task.name, "layer": task.layers[stage.layers[0]].name, "call": stage.call})
            if not stage.model:
                continue
            # Each row's first and last layer within this stage, and its device. Rows of several jobs may share a file.
            spans = {
                (layers[0], layers[-1], row.device)
                for row in rows
                if row.task == task.name
                if (layers := stage.within(position[row.first_layer], position[row.last_layer]))
            }
            for first, last, device in sorted(spans):
                name = re.sub(r"[^\w.-]+", "_", f"{len(segments):03d}-{task.name[:40]}-{device[:20]}.onnx")
                part = stage.part(range(first, last + 1))
                models[name] = stage.model.network, part
                segments.append(
                    Segment(
                        file=name,
                        task=task.name,
                        device=device,
                        first_layer=task.layers[first].name,
                        last_layer=task.layers[last].name,
                        inputs=list(part.inputs),
                        outputs=list(part.outputs),
                        model_outputs=[each for each in part.outputs if each in stage.model.network.file.outputs],
                        step=task.layers[first].step,
                    )
                )
    listing = {"version": 1, "segments": [segment.model_dump() for segment in segments]}
    index = json.dumps(listing | ({"calls": calls} if calls else {}), indent=1)
    saved = [Path(result)] if isinstance(result, str | Path) else []
    _write(Path(folder), models, {SEGMENTS: index}, [*problem.sources, *cache.files, *saved])
    return segments


def _write(
    folder: Path, models: dict[str, tuple[OnnxNetwork, Part]], texts: dict[str, str], inputs: list[Path]
) -> None:
    """Write the models and the texts into `folder`, without overwriting any of `inputs`.

    The last text is the index. It is removed first and written last, so a folder that has one is complete.
    """
    require_extension(folder, FOLDER)
    require_writable([folder / name for name in (*models, *texts)], inputs)
    (folder / list(texts)[-1]).unlink(missing_ok=True)
    for name, (network, part) in models.items():
        model = network.extract(part)
        embed_weights(model, network.file.weights_folder)
        if weight_bytes(model) > MOST_FILE_BYTES:
            raise InputError(f"{folder / name}: would be over 2 GB, the limit of an ONNX file; cut into more blocks")
        with replacing(folder / name) as scratch:
            scratch.write_bytes(model.SerializeToString())
    for name, text in texts.items():
        write_text(folder / name, text.rstrip("\n") + "\n")
