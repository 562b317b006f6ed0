"""Makes a layer table from one profile of the whole network for each device.

A row is one timed entry of a profile, and a step is a row's work on the device that ran it. A block is a run of rows
that does the same work in every device's profile, and becomes one layer.

An accelerator's *host* is the device that runs the rows which the accelerator cannot: those rows *fall back* to it.
"""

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
from layerplan.runtime.importers.loadables import cap_notes, segment_caps
from layerplan.runtime.importers.options import ImportOptions
from layerplan.runtime.importers.partial_fallback import book_partial_fallback
from layerplan.runtime.importers.profile import DeviceProfile
from layerplan.runtime.importers.steps import DeviceStep, steps_of
from layerplan.runtime.importers.table import LayerTable, Totals

LARGE_SHARE = 0.5
"""A layer that cannot be split gets a note if it holds more than this share of a device's time."""
SPLIT_ADVICE = (
    "Time the model in blocks instead: `layerplan split MODEL.onnx --blocks N -o DIR` writes them with a script that "
    "runs trtexec on each, and `layerplan import trtexec DIR` reads its profiles."
)


class Profiler(Protocol):
    """What the module of each profiler's format provides."""

    HOST: str
    """The device that its accelerators fall back to, unless the user names another."""

    def read(self, path: Path, device: str, options: ImportOptions) -> DeviceProfile:
        """Read one file that was made for `device`."""


def table_from_files(form: str, profiler: Profiler, files: dict[str, Path], options: ImportOptions) -> LayerTable:
    """Read each device's file, align their rows, and make a layer of each block of rows that results.

    `form` is the name of the profiler's format, such as `trtexec`.
    """
    profiles = {}
    steps = {}
    for device, path in files.items():
        with naming(path):
            profiles[device] = profiler.read(path, device, options)
            require_hardware(device, profiles[device].hardware)
    host = options.fallback or _host(profiles, profiler.HOST)
    for device, path in files.items():
        with naming(path):
            steps[device] = steps_of(profiles[device], device, host, options.margin)
    blocks = _blocks(steps)
    # A DLA (NVIDIA's Deep Learning Accelerator) holds only so many segments, which are runs of consecutive layers.
    caps = segment_caps({device: [profile] for device, profile in profiles.items()})
    # A block that ran partly on a DLA and partly on the host is moved ("booked") to a new device, such as `dla0+gpu`,
    # which keeps both busy. `booking.occupies` maps each new device to those two: {"dla0+gpu": ["dla0", "gpu"]}.
    booking = book_partial_fallback(blocks, caps, host)
    layers = layers_of(booking.blocks, options.per_ms)
    used = {device for layer in layers for device in layer.time}
    used.update(*booking.occupies.values())
    notes = [f"{files[device].name}: {note}" for device, profile in profiles.items() for note in profile.notes]
    notes += [
        *_fallback_notes(list(files), booking.blocks),
        *booking.notes,
        # The blocks from before the booking: a block that is alone on `dla0+gpu` would hold 100% of that device's time.
        *_size_notes(blocks, layers),
        *_transfer_notes(layers),
    ]
    real_devices = [device for device in dict.fromkeys([*files, host]) if device in files or device in used]
    added_devices = list(booking.occupies)
    return LayerTable(
        name=next(iter(files.values())).stem,
        layers=layers,
        devices=[*real_devices, *added_devices],
        unit=options.unit,
        margin=options.margin,
        format=form,
        totals=[totals_of(device, path, [profiles[device]], steps[device], options) for device, path in files.items()],
        notes=[*notes, *cap_notes(booking.caps)],
        sources=tuple(files.values()),
        max_segments=booking.caps,
        occupies=booking.occupies,
    )


def totals_of(
    device: str, source: Path, profiles: list[DeviceProfile], steps: list[DeviceStep], options: ImportOptions
) -> Totals:
    """Add up one device's times, as measured, as its files state them, and as planned with the margin."""
    stated = [profile.stated_total for profile in profiles if profile.stated_total is not None]
    return Totals(
        device,
        source,
        rows=sum(len(profile.rows) for profile in profiles),
        measured=options.per_ms * sum(profile.total for profile in profiles),
        stated=options.per_ms * sum(stated) if len(stated) == len(profiles) else None,
        planned=options.per_ms * sum(step.transfer_in + step.time + step.transfer_out for step in steps),
    )


def _host(profiles: dict[str, DeviceProfile], usual: str) -> str:
    """Return the host, which is the device that ran the rows that an accelerator could not.

    That is the device with the `usual` name, or else the device whose profile was not made for an accelerator.
    """
    plain = [device for device, profile in profiles.items() if not profile.on_accelerator]
    named = [device for device in profiles if device.casefold() == usual]
    if named:
        return named[0]
    fell_back = any(
        profile.on_accelerator and not all(row.offloaded for row in profile.rows) for profile in profiles.values()
    )
    if len(plain) > 1 and fell_back:
        raise InputError(
            f"some rows fell back to the {usual.upper()}; say with --fallback which of {listed(plain)} that is"
        )
    return plain[0] if plain else usual


def _blocks(steps: dict[str, list[DeviceStep]]) -> list[Block]:
    """Group the devices' steps into blocks of the same work."""
    # `align` makes each block from consecutive rows of the first profile, and profiles may order branches differently.
    # So a profile in which an accelerator and its host took turns goes first: its order keeps their rows in separate
    # blocks. Ties go to the profile with the fewest steps, whose large fused rows another order might interleave.
    on_one_device = {device: len({step.device for step in own}) == 1 for device, own in steps.items()}
    order = sorted(steps, key=lambda device: (on_one_device[device], len(steps[device])))
    block_numbers = align({device: [step.row for step in steps[device]] for device in order})
    num_blocks = block_numbers[order[0]][-1] + 1
    grouped: list[dict[str, list[DeviceStep]]] = [{} for _ in range(num_blocks)]
    for device in order:
        for step, number in zip(steps[device], block_numbers[device], strict=True):
            grouped[number].setdefault(device, []).append(step)
    return [Block(name_for(max(group.values(), key=_naming_rank)), group) for group in grouped]


def _naming_rank(steps: list[DeviceStep]) -> tuple[int, int]:
    """How well one device's steps name a block: more of the model's own names, and then fewer rows, are better."""
    return sum(len(step.row.names) for step in steps), -len(steps)


def _fallback_notes(devices: list[str], blocks: list[Block]) -> Iterator[str]:
    """Yield a note for each device that left some of its rows to the host."""
    for device in devices:
        fallen = [step for block in blocks for step in block.steps.get(device, ()) if step.device != device]
        if fallen:
            labels = listed(step.row.label for step in fallen)
            yield f"These rows of {device} fell back to {fallen[0].device}, and count as its time: {labels}."


def _size_notes(blocks: list[Block], layers: list[Layer]) -> Iterator[str]:
    """Yield a note on a layer that takes most of a device's time, if it is a compiled subgraph or has several rows."""
    device_total: dict[str, float] = {}
    indivisible = []
    for block, layer in zip(blocks, layers, strict=True):
        is_indivisible = any(len(own) > 1 or own[0].row.subgraph for own in block.steps.values())
        for device, own in block.steps.items():
            time = sum(step.time for step in own if step.device == device)
            device_total[device] = device_total.get(device, 0) + time
            if is_indivisible and time:
                indivisible.append((time, device, layer.name))
    share, device, name = max(
        ((time / device_total[device], device, name) for time, device, name in indivisible), default=(0, "", "")
    )
    if share > LARGE_SHARE:
        count = "1 layer" if len(layers) == 1 else f"{len(layers)} layers"
        yield (
            f"Little can be split: of {count}, {quoted(name)} holds {share:.1%} of the time on {device}, because a "
            f"profile reports it as one subgraph or fusion. {SPLIT_ADVICE}"
        )


def _transfer_notes(layers: list[Layer]) -> Iterator[str]:
    """Yield a note if layers can change device but no transfer was timed."""
    can_move = any(len({*one.time, *other.time}) > 1 for one, other in itertools.pairwise(layers))
    if can_move and not any(layer.transfer for layer in layers):
        yield "The profiles time no transfer, so a change of device is free. Add transfers unless memory is shared."
