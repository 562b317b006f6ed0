"""A table from a folder of blocks, after its script has timed each with trtexec."""

from pathlib import Path

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.files.documents import naming, read_document
from layerplan.core.validation import validated
from layerplan.runtime.importers import trtexec
from layerplan.runtime.importers.block_folder import INDEX, PROFILES, BlockFolder
from layerplan.runtime.importers.blocks import Block, layers_of
from layerplan.runtime.importers.from_files import on_torn, totals_of
from layerplan.runtime.importers.hardware import require_hardware
from layerplan.runtime.importers.loadables import on_caps, segment_caps
from layerplan.runtime.importers.options import ImportOptions, device_name
from layerplan.runtime.importers.profile import Profile
from layerplan.runtime.importers.steps import steps_of
from layerplan.runtime.importers.table import LayerTable


def table_from_folder(folder: Path, options: ImportOptions) -> LayerTable:
    index = _read_index(folder / INDEX)
    number = {block.name: position for position, block in enumerate(index.blocks)}
    blocks = [Block(block.name, after=sorted({number[name] for name in block.after})) for block in index.blocks]
    host = options.fallback or trtexec.HOST
    sources, totals, notes = [folder / INDEX], [], []
    profiles_of: dict[str, list[Profile]] = {}
    for timed in sorted((x for x in (folder / PROFILES).glob("*") if x.is_dir()), key=lambda x: (x.name != host, x)):
        device = timed.name
        paths = {block.name: timed / f"{block.name}.json" for block in blocks}
        if not (found := [block for block in blocks if paths[block.name].is_file()]):
            continue
        if (timed / INDEX).exists() and _read_index(timed / INDEX) != index:
            raise InputError(f"{timed}: was timed before the model was split anew; run time.sh again, or delete it")
        profiles = profiles_of[device] = []
        for block in found:
            path = paths[block.name]
            with naming(path):
                profiles.append(trtexec.read(path, device_name(device), options, from_script=True))
                require_hardware(device, profiles[-1].hardware)
                block.steps[device] = steps_of(profiles[-1], device, host, options.margin)
            sources.append(path)
            notes += [f"{device}/{path.name}: {note}" for note in profiles[-1].notes]
        totals.append(totals_of(device, timed, profiles, [x for block in found for x in block.steps[device]], options))
        if missing := [block.name for block in blocks if device not in block.steps]:
            notes.append(
                f"{device} has no time for {listed(missing)}, as trtexec left no profile. See its logs in {timed}."
            )
        if fallen := [block.name for block in found if all(step.device != device for step in block.steps[device])]:
            notes.append(f"{device} has no time for {listed(fallen)}, as everything there fell back to {host}.")
    if untimed := [block.name for block in blocks if not block.steps]:
        raise InputError(
            f"{folder}: no device has a profile of {listed(untimed)}; run `sh time.sh` there on the board, "
            f"and bring back its folder {quoted(PROFILES)}"
        )
    layers = layers_of(blocks, options.per_ms)
    devices = list(dict.fromkeys([*(x.device for x in totals), *(device for layer in layers for device in layer.time)]))
    caps = segment_caps(profiles_of)
    return LayerTable(
        name=Path(index.model).stem,
        layers=layers,
        devices=devices,
        unit=options.unit,
        margin=options.margin,
        format="trtexec",
        totals=totals,
        notes=[*notes, *on_torn(blocks), *on_caps(caps)],
        sources=tuple(sources),
        max_segments=caps,
    )


def _read_index(path: Path) -> BlockFolder:
    if not path.exists():
        raise InputError(f"{path.parent}: has no {INDEX}; give a folder that `layerplan split MODEL.onnx` wrote")
    with naming(path):
        return validated(BlockFolder, read_document(path))
