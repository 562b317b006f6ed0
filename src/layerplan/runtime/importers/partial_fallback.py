"""Books a block that a DLA ran only in part on a device that occupies both the DLA and its host, such as `dla0+gpu`.

TensorRT builds such a block as one engine, in which the DLA's loadables (compiled subgraphs) and the GPU's layers take
turns. A schedule cannot place those turns, so the block keeps both devices busy from its start to its end.

A DLA is NVIDIA's Deep Learning Accelerator, and its host is the GPU that runs what it cannot. To *book* a block is to
move its time from the DLA to the added device. A *segment* is a run of consecutive blocks on one device, and a DLA's
*cap* is the most segments that it may hold. The cap stands for a limit on loadables, and assumes one for each segment.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from layerplan.core.errors import listed
from layerplan.runtime.importers.blocks import Block
from layerplan.runtime.importers.steps import DeviceStep

SHARE_OF_LOADABLES = 0.5
"""The share by which booking may lower a DLA's cap. A larger value books more blocks, and leaves fewer segments."""


@dataclass
class Booking:
    """A network's blocks and its DLAs' limits, once the blocks that fell back in part are booked."""

    blocks: list[Block]
    caps: dict[str, int]
    """The most segments that each DLA holds."""
    occupies: dict[str, list[str]] = field(default_factory=dict)
    """The DLA and the host of each device that was added."""
    notes: list[str] = field(default_factory=list)


def book_partial_fallback(blocks: list[Block], caps: dict[str, int], host: str) -> Booking:
    """Book the blocks that fell back to `host` in part, for each DLA in `caps`, and note those that get no time.

    A segment counts once against its DLA's cap, so each further loadable that it may hold lowers that cap by one.
    """
    booking = Booking(list(blocks), dict(caps))
    for dla, cap in caps.items():
        loadables = {
            index: _count_loadables(block.steps[dla], dla)
            for index, block in enumerate(blocks)
            if dla in block.partial_devices()
        }
        booked, further = _within(loadables, SHARE_OF_LOADABLES * cap)
        if not booked:
            continue
        shared = f"{dla}+{host}"
        for index in booked:
            booking.blocks[index] = _moved(booking.blocks[index], dla, shared)
        booking.caps[dla] -= further
        booking.occupies[shared] = [dla, host]
        names = listed(blocks[index].name for index in sorted(booked))
        booking.notes.append(
            f"{dla} ran only a part of {names}, and the rest fell back to {host}. "
            f"That time is booked on {shared}, which keeps both busy."
        )
    booking.notes += _unbooked_notes(booking.blocks, caps)
    return booking


def _count_loadables(steps: list[DeviceStep], dla: str) -> int:
    """Count the DLA's turns in a block. Where a turn has several loadables, the cap allows for that already."""
    return sum(device == dla for device, _ in itertools.groupby(step.device for step in steps))


def _within(loadables: dict[int, int], most: float) -> tuple[set[int], int]:
    """Choose the blocks to book, those with the fewest loadables first, so that the cap falls by at most `most`.

    `loadables` has each block's count, by the block's index. Returns the chosen indices and the fall of the cap, which
    is by how much their loadables can outnumber their segments.
    """
    taken: set[int] = set()
    further = 0
    for index in sorted(loadables, key=loadables.__getitem__):
        # Joining a booked neighbour makes two segments into one, but saves no loadable.
        added = loadables[index] - 1 + (index - 1 in taken) + (index + 1 in taken)
        if further + added <= most:
            taken.add(index)
            further += added
    return taken, further


def _moved(block: Block, dla: str, shared: str) -> Block:
    """Return the block with the steps of the DLA's profile moved to the device `shared`.

    The transfers between the DLA and its host then lie within one device, so they count as part of the steps' times.
    """
    steps = dict(block.steps)
    steps[shared] = [
        DeviceStep(step.row, shared, step.transfer_in + step.time + step.transfer_out) for step in steps.pop(dla)
    ]
    return replace(block, steps=steps)


def _unbooked_notes(blocks: list[Block], caps: dict[str, int]) -> Iterator[str]:
    """Yield a note for each device that still lacks a time for some blocks, because they partly fell back."""
    names_by_device: dict[str, list[str]] = {}
    for block in blocks:
        for device in block.partial_devices():
            names_by_device.setdefault(device, []).append(block.name)
    for device, names in names_by_device.items():
        why = " Booking it on both devices would take too many of the DLA's loadables." if device in caps else ""
        yield f"{device} has no time for {listed(names)}, as it ran only a part and the rest fell back.{why}"
