"""Blocks of steps as a task's layers."""

import re
from collections import Counter
from dataclasses import dataclass, field

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.fields import clean_name
from layerplan.instances.scheduling.layer_table import NO_PREDECESSOR, TOTAL_LABELS
from layerplan.instances.scheduling.problem import Layer
from layerplan.runtime.importers.steps import Step

LONGEST_NAME = 120
# What would split a cell or a list of predecessors, or act on a terminal.
UNSAFE = re.compile(r"""[\s,;|"'\\\x00-\x1f\x7f-\x9f\ud800-\udfff]+""")


@dataclass(frozen=True)
class Block:
    """The same work, as each file shows it."""

    name: str
    steps: dict[str, list[Step]] = field(default_factory=dict)
    """By the device that the file was made for."""
    after: list[int] | None = None
    """None means the block above."""

    def torn(self) -> list[str]:
        """The devices that left a part of it to their host, and so cannot run it alone."""
        return [device for device, steps in self.steps.items() if len({step.device for step in steps}) > 1]


@dataclass(frozen=True)
class _Cost:
    time: float
    entering: float
    leaving: float


def name_for(steps: list[Step]) -> str:
    first, last = steps[0].row, steps[-1].row
    if len(steps) == 1 and not first.subgraph and len(first.label) <= LONGEST_NAME:
        return first.label.replace(" || ", " + ")
    ends = (first.names or (first.label,))[0], (last.names or (last.label,))[-1]
    half = LONGEST_NAME // 2
    return ends[0][-LONGEST_NAME:] if ends[0] == ends[1] else f"{ends[0][-half:]}...{ends[1][-half:]}"


def layers_of(blocks: list[Block], per_ms: float) -> list[Layer]:
    names, costs = _distinct([block.name for block in blocks]), [_costs(block) for block in blocks]
    chain = [[index - 1] if index else [] for index in range(len(blocks))]
    before = [above if block.after is None else block.after for block, above in zip(blocks, chain, strict=True)]
    followed = {index for indices in before for index in indices}

    def figure(ms: float) -> float:
        return float(f"{ms * per_ms:.6g}")

    layers = []
    for index, options in enumerate(costs):
        time, transfer = {}, dict[str, float | dict[str, float]]()
        leaving: dict[str, float] = {}
        for earlier in before[index]:
            leaving |= {source: max(cost.leaving, leaving.get(source, 0)) for source, cost in costs[earlier].items()}
        for device, cost in options.items():
            # The model charges no transfer at either end of a network, so there it counts as work.
            at_ends = cost.entering * (not before[index]) + cost.leaving * (index not in followed)
            time[device] = figure(cost.time + at_ends)
            delays = {source: figure(out + cost.entering) for source, out in leaving.items() if source != device}
            if any(delays.values()):
                transfer[device] = delays if len(set(delays.values())) > 1 else max(delays.values())
        after = None if before[index] == chain[index] else [names[earlier] for earlier in before[index]]
        layers.append(Layer(name=names[index], time=time, transfer=transfer, after=after))
    return layers


def _costs(block: Block) -> dict[str, _Cost]:
    """Where several files ran the block on one device, as a fallback does, the slowest counts."""
    costs: dict[str, _Cost] = {}
    torn = block.torn()
    for steps in (steps for device, steps in block.steps.items() if device not in torn):
        entering, leaving = sum(step.entering for step in steps), sum(step.leaving for step in steps)
        cost, device = _Cost(sum(step.time for step in steps), entering, leaving), steps[0].device
        if device not in costs or cost.time > costs[device].time:
            costs[device] = cost
    if not costs:
        hosts = {step.device for device in torn for step in block.steps[device]} - set(torn)
        raise InputError(
            f"no device ran all of {quoted(block.name)} alone; add a profile of {listed(sorted(hosts)) or 'it'}"
        )
    return costs


def _distinct(labels: list[str]) -> list[str]:
    """Names that stay names in a table and in a spreadsheet."""
    names: dict[str, None] = {}
    uses = Counter[str]()
    for label in labels:
        name = stem = clean_name(UNSAFE.sub(" ", label).strip() or "layer")
        if name[0] in "=+-@" or name.casefold().rstrip(":") in (*TOTAL_LABELS, *NO_PREDECESSOR):
            name = stem = f"_{name}"
        while name in names:
            uses[stem] += 1
            name = f"{stem} #{uses[stem] + 1}"
        names[name] = None
    return list(names)
