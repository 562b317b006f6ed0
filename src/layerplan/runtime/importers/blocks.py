"""Turns blocks, which are the same work as each device's profile shows it, into a task's layers.

A row is one timed entry of a profile, and a step is a row's work on the device that ran it. That need not be the
device that the profile was made for: an accelerator lets the rows that it cannot run fall back to its host.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.fields import clean_name
from layerplan.instances.scheduling.layer_table import NO_PREDECESSOR, TOTAL_LABELS
from layerplan.instances.scheduling.problem import Layer
from layerplan.runtime.importers.steps import DeviceStep

LONGEST_NAME = 120
"""The most characters of layer names that go into a block's name."""
# What would split a cell or a list of predecessors, or act on a terminal.
UNSAFE = re.compile(r"""[\s,;|"'\\\x00-\x1f\x7f-\x9f\ud800-\udfff]+""")


@dataclass(frozen=True)
class Block:
    """One part of a network, as each device's profile shows it. It becomes one layer."""

    name: str
    steps: dict[str, list[DeviceStep]] = field(default_factory=dict)
    """Its steps, by the device that their profile was made for."""
    after: list[int] | None = None
    """The indices of the blocks that it reads from. None means the block above."""

    def partial_devices(self) -> list[str]:
        """The devices that let a part of it fall back to their host, and so cannot run it alone."""
        return [device for device, steps in self.steps.items() if len({step.device for step in steps}) > 1]


@dataclass(frozen=True)
class _BlockTimes:
    """A block's time on one device, and the times to bring its inputs in and its outputs out, in ms."""

    time: float
    transfer_in: float
    transfer_out: float


def name_for(steps: list[DeviceStep]) -> str:
    """Name a block after its only row, or else after its first and last layers, as in `a...c`."""
    first = steps[0].row
    last = steps[-1].row
    if len(steps) == 1 and not first.subgraph and len(first.label) <= LONGEST_NAME:
        return first.label.replace(" || ", " + ")
    ends = (first.names or (first.label,))[0], (last.names or (last.label,))[-1]
    half = LONGEST_NAME // 2
    return ends[0][-LONGEST_NAME:] if ends[0] == ends[1] else f"{ends[0][-half:]}...{ends[1][-half:]}"


def layers_of(blocks: list[Block], per_ms: float) -> list[Layer]:
    """Make a layer of each block, with its time and transfers on each device. `per_ms` is 1 ms in the table's unit."""
    names = _distinct([block.name for block in blocks])
    costs = [_costs(block) for block in blocks]
    # before[i] lists the blocks that block i reads from. chain[i] is the default for that: the block above.
    chain = [[index - 1] if index else [] for index in range(len(blocks))]
    before = [above if block.after is None else block.after for block, above in zip(blocks, chain, strict=True)]
    followed = {index for indices in before for index in indices}

    def in_unit(ms: float) -> float:
        return float(f"{ms * per_ms:.6g}")

    layers = []
    for index, options in enumerate(costs):
        time = {}
        transfer: dict[str, float | dict[str, float]] = {}
        outgoing: dict[str, float] = {}  # the longest transfer out of a predecessor, from each device
        for earlier in before[index]:
            outgoing |= {
                source: max(cost.transfer_out, outgoing.get(source, 0)) for source, cost in costs[earlier].items()
            }
        for device, cost in options.items():
            # A schedule charges no transfer at either end of a network, so there it counts as work.
            at_start = 0.0 if before[index] else cost.transfer_in
            at_end = 0.0 if index in followed else cost.transfer_out
            time[device] = in_unit(cost.time + (at_start + at_end))
            delays = {source: in_unit(out + cost.transfer_in) for source, out in outgoing.items() if source != device}
            if any(delays.values()):
                # The delay by source device, or one number if it is the same from all.
                transfer[device] = delays if len(set(delays.values())) > 1 else max(delays.values())
        after = None if before[index] == chain[index] else [names[earlier] for earlier in before[index]]
        layers.append(Layer(name=names[index], time=time, transfer=transfer, after=after))
    return layers


def _costs(block: Block) -> dict[str, _BlockTimes]:
    """A block's times on each device that ran all of it.

    Where several files ran the block on one device, as a fallback does, the slowest counts.
    """
    costs: dict[str, _BlockTimes] = {}
    partial = block.partial_devices()
    for steps in (steps for device, steps in block.steps.items() if device not in partial):
        transfer_in = sum(step.transfer_in for step in steps)
        transfer_out = sum(step.transfer_out for step in steps)
        cost = _BlockTimes(sum(step.time for step in steps), transfer_in, transfer_out)
        device = steps[0].device
        if device not in costs or cost.time > costs[device].time:
            costs[device] = cost
    if not costs:
        hosts = {step.device for device in partial for step in block.steps[device]} - set(partial)
        raise InputError(
            f"no device ran all of {quoted(block.name)} alone; add a profile of {listed(sorted(hosts)) or 'it'}"
        )
    return costs


def _distinct(labels: list[str]) -> list[str]:
    """Make labels into distinct names that neither a layer table nor a spreadsheet takes for anything else."""
    names: dict[str, None] = {}
    uses = Counter[str]()
    for label in labels:
        stem = clean_name(UNSAFE.sub(" ", label).strip() or "layer")
        # A spreadsheet would read a formula, and a layer table a row of totals or the word for "no predecessor".
        if stem[0] in "=+-@" or stem.casefold().rstrip(":") in (*TOTAL_LABELS, *NO_PREDECESSOR):
            stem = f"_{stem}"
        name = stem
        while name in names:
            uses[stem] += 1
            name = f"{stem} #{uses[stem] + 1}"
        names[name] = None
    return list(names)
