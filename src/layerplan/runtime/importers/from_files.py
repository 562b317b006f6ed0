"""A table from one profile of the whole network for each device."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.files.documents import naming
from layerplan.instances.scheduling.problem import Layer
from layerplan.runtime.importers.alignment import align
from layerplan.runtime.importers.blocks import Block, layers_of, name_for
from layerplan.runtime.importers.hardware import require_hardware
from layerplan.runtime.importers.loadables import on_caps, segment_caps
from layerplan.runtime.importers.options import ImportOptions
from layerplan.runtime.importers.profile import Profile
from layerplan.runtime.importers.steps import Step, steps_of
from layerplan.runtime.importers.table import LayerTable, Totals

LARGE_SHARE = 0.5
SPLIT_ADVICE = (
    "Time the model in blocks instead: `layerplan split MODEL.onnx --blocks N -o DIR` writes them with a script that "
    "runs trtexec on each, and `layerplan import trtexec DIR` reads its profiles."
)


class Profiler(Protocol):
    """The module of one profiler's format."""

    HOST: str
    """What its accelerators fall back to."""

    def read(self, path: Path, device: str, options: ImportOptions) -> Profile: ...


def table_from_files(form: str, profiler: Profiler, files: dict[str, Path], options: ImportOptions) -> LayerTable:
    profiles, steps = {}, {}
    for device, path in files.items():
        with naming(path):
            profiles[device] = profiler.read(path, device, options)
            require_hardware(device, profiles[device].hardware)
    host = options.fallback or _host(profiles, profiler.HOST)
    for device, path in files.items():
        with naming(path):
            steps[device] = steps_of(profiles[device], device, host, options.margin)
    blocks = _blocks(steps)
    layers = layers_of(blocks, options.per_ms)
    used = {device for layer in layers for device in layer.time}
    notes = [f"{files[device].name}: {note}" for device, profile in profiles.items() for note in profile.notes]
    notes += [*_on_fallback(steps), *on_torn(blocks), *_on_size(blocks, layers), *on_transfers(layers)]
    caps = segment_caps({device: [profile] for device, profile in profiles.items()})
    return LayerTable(
        name=next(iter(files.values())).stem,
        layers=layers,
        devices=[device for device in dict.fromkeys([*files, host]) if device in files or device in used],
        unit=options.unit,
        margin=options.margin,
        format=form,
        totals=[totals_of(device, path, [profiles[device]], steps[device], options) for device, path in files.items()],
        notes=[*notes, *on_caps(caps)],
        sources=tuple(files.values()),
        max_segments=caps,
    )


def totals_of(device: str, source: Path, profiles: list[Profile], steps: list[Step], options: ImportOptions) -> Totals:
    stated = [profile.stated_total for profile in profiles if profile.stated_total is not None]
    return Totals(
        device,
        source,
        rows=sum(len(profile.rows) for profile in profiles),
        measured=options.per_ms * sum(profile.total for profile in profiles),
        stated=options.per_ms * sum(stated) if len(stated) == len(profiles) else None,
        planned=options.per_ms * sum(step.entering + step.time + step.leaving for step in steps),
    )


def _host(profiles: dict[str, Profile], usual: str) -> str:
    plain = [device for device, profile in profiles.items() if not profile.on_accelerator]
    if named := [device for device in profiles if device.casefold() == usual]:
        return named[0]
    fell_back = any(x.on_accelerator and not all(row.offloaded for row in x.rows) for x in profiles.values())
    if len(plain) > 1 and fell_back:
        raise InputError(
            f"some rows fell back to the {usual.upper()}; say with --fallback which of {listed(plain)} that is"
        )
    return plain[0] if plain else usual


def _blocks(steps: dict[str, list[Step]]) -> list[Block]:
    # The order in which an accelerator and its host took turns is the one that keeps them apart.
    order = sorted(steps, key=lambda device: (len({step.device for step in steps[device]}) == 1, len(steps[device])))
    numbers = align({device: [step.row for step in steps[device]] for device in order})
    grouped: list[dict[str, list[Step]]] = [{} for _ in range(numbers[order[0]][-1] + 1)]
    for device in order:
        for step, number in zip(steps[device], numbers[device], strict=True):
            grouped[number].setdefault(device, []).append(step)
    return [Block(name_for(max(group.values(), key=_how_telling)), group) for group in grouped]


def _how_telling(steps: list[Step]) -> tuple[int, int]:
    return sum(len(step.row.names) for step in steps), -len(steps)


def _on_fallback(steps: dict[str, list[Step]]) -> Iterator[str]:
    for device, own in steps.items():
        if fallen := [step for step in own if step.device != device]:
            labels = listed(step.row.label for step in fallen)
            yield f"These rows of {device} fell back to {fallen[0].device}, and count as its time: {labels}."


def on_torn(blocks: list[Block]) -> Iterator[str]:
    torn: dict[str, list[str]] = {}
    for block in blocks:
        for device in block.torn():
            torn.setdefault(device, []).append(block.name)
    for device, names in torn.items():
        yield f"{device} has no time for {listed(names)}, as it ran only a part and the rest fell back."


def _on_size(blocks: list[Block], layers: list[Layer]) -> Iterator[str]:
    """Name the layer that takes most of a device's time, if a subgraph or the alignment made it so."""
    whole: dict[str, float] = {}
    lumps = []
    for block, layer in zip(blocks, layers, strict=True):
        lump = any(len(own) > 1 or own[0].row.subgraph for own in block.steps.values())
        for device, own in block.steps.items():
            time = sum(step.time for step in own if step.device == device)
            whole[device] = whole.get(device, 0) + time
            lumps += [(time, device, layer.name)] if lump and time else []
    share, device, name = max(((time / whole[x], x, name) for time, x, name in lumps), default=(0, "", ""))
    if share > LARGE_SHARE:
        count = "1 layer" if len(layers) == 1 else f"{len(layers)} layers"
        yield (
            f"Little can be split: of {count}, {quoted(name)} holds {share:.1%} of the time on {device}, because a "
            f"profile reports it as one subgraph or fusion. {SPLIT_ADVICE}"
        )


def on_transfers(layers: list[Layer]) -> Iterator[str]:
    can_move = any(len({*one.time, *other.time}) > 1 for one, other in itertools.pairwise(layers))
    if can_move and not any(layer.transfer for layer in layers):
        yield "The profiles time no transfer, so a change of device is free. Add transfers unless memory is shared."
