"""Makes a layer table from a folder of blocks, after its script has timed each with trtexec.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
The *host* is the device, usually the GPU, that runs what a DLA (NVIDIA's Deep Learning Accelerator) cannot.
"""

import itertools
from pathlib import Path

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.files.documents import naming
from layerplan.runtime.importers import trtexec
from layerplan.runtime.importers.block_folder import INDEX, PROFILES, read_index
from layerplan.runtime.importers.blocks import Block, layers_of
from layerplan.runtime.importers.from_files import totals_of
from layerplan.runtime.importers.hardware import require_hardware
from layerplan.runtime.importers.loadables import cap_notes, segment_caps
from layerplan.runtime.importers.options import ImportOptions, device_name
from layerplan.runtime.importers.partial_fallback import book_partial_fallback
from layerplan.runtime.importers.profile import DeviceProfile
from layerplan.runtime.importers.steps import steps_of
from layerplan.runtime.importers.table import LayerTable


def table_from_folder(folder: Path, options: ImportOptions) -> LayerTable:
    """Make a layer of each block, with a time on every device that has a profile of it and ran some of it."""
    index = read_index(folder)
    number = {block.name: position for position, block in enumerate(index.blocks)}
    blocks = [Block(block.name, after=sorted({number[name] for name in block.after})) for block in index.blocks]
    host = options.fallback or trtexec.HOST
    sources = [folder / INDEX]
    totals = []
    notes = []
    profiles_of: dict[str, list[DeviceProfile]] = {}
    subfolders = [path for path in (folder / PROFILES).glob("*") if path.is_dir()]
    for subfolder in sorted(subfolders, key=lambda path: (path.name != host, path)):  # the host first
        device = subfolder.name
        paths = {block.name: subfolder / f"{block.name}.json" for block in blocks}
        found = [block for block in blocks if paths[block.name].is_file()]
        if not found:
            continue
        if (subfolder / INDEX).exists() and read_index(subfolder) != index:
            raise InputError(f"{subfolder}: was timed before the model was split anew; run time.sh again, or delete it")
        profiles: list[DeviceProfile] = []
        profiles_of[device] = profiles
        for block in found:
            path = paths[block.name]
            with naming(path):
                profiles.append(trtexec.read(path, device_name(device), options, from_script=True))
                require_hardware(device, profiles[-1].hardware)
                block.steps[device] = steps_of(profiles[-1], device, host, options.margin)
            sources.append(path)
            notes += [f"{device}/{path.name}: {note}" for note in profiles[-1].notes]
        steps = [step for block in found for step in block.steps[device]]
        totals.append(totals_of(device, subfolder, profiles, steps, options))
        missing = [block.name for block in blocks if device not in block.steps]
        if missing:
            notes.append(
                f"{device} has no time for {listed(missing)}, as trtexec left no profile. See its logs in {subfolder}."
            )
        fallen = [block.name for block in found if all(step.device != device for step in block.steps[device])]
        if fallen:
            notes.append(f"{device} has no time for {listed(fallen)}, as everything there fell back to {host}.")
    untimed = [block.name for block in blocks if not block.steps]
    if untimed:
        raise InputError(
            f"{folder}: no device has a profile of {listed(untimed)}; run `sh time.sh` there on the board, "
            f"and bring back its folder {quoted(PROFILES)}"
        )
    # A block that ran partly on a DLA and partly on the host is moved ("booked") to a new device, such as `dla0+gpu`,
    # which keeps both busy. `booking.occupies` maps each new device to those two: {"dla0+gpu": ["dla0", "gpu"]}.
    # The caps are the most segments (runs of consecutive layers) that each DLA holds.
    booking = book_partial_fallback(blocks, segment_caps(profiles_of), host)
    layers = layers_of(booking.blocks, options.per_ms)
    timed = [device for layer in layers for device in layer.time if device not in booking.occupies]
    devices = list(dict.fromkeys([*profiles_of, *timed, *itertools.chain(*booking.occupies.values())]))
    return LayerTable(
        name=Path(index.model).stem,
        layers=layers,
        devices=[*devices, *booking.occupies],
        unit=options.unit,
        margin=options.margin,
        format="trtexec",
        totals=totals,
        notes=[*notes, *booking.notes, *cap_notes(booking.caps)],
        sources=tuple(sources),
        max_segments=booking.caps,
        occupies=booking.occupies,
        folder=folder if index.source else None,
    )
