"""What TensorRT's names for its rows say: which layers were fused, what only reformats, and what ran on a DLA.

A row is one timed entry of a profile. A DLA is NVIDIA's Deep Learning Accelerator. A subgraph is a row for a whole
compiled part of the network, which may have run on a DLA or on the GPU.
"""

import re
from dataclasses import replace

from layerplan.core.errors import InputError, listed, quoted
from layerplan.runtime.importers.hardware import hardware_named
from layerplan.runtime.importers.operators import OperatorKind, operator_of
from layerplan.runtime.importers.profile import DeviceProfile, ProfileRow
from layerplan.runtime.importers.tensorrt_log import BuildLog

REFORMAT = re.compile(
    r"^Reformatting CopyNode |^(un)?squeeze_(before|after)_\S+$|^reshape_(before|after)_\S+$"
    r"| (input|output) reformatter \d+$| (to|from) nvm$| finish$| copy$|_copy_(input|output)$"
)
FUSED = re.compile(r" \+ | \|\| ")
# What separates the layers of a pointwise fusion, such as "PWN(PWN(a), b)".
POINTWISE = re.compile(r"\b(?:PWN|2-layer MLP: )\(?|, | -> ")
# A subgraph that is named after its first and last layers, as in "{ForeignNode[a...b]}".
SPAN = re.compile(r"\{ForeignNode\[(.*)\]\}")
# A kernel of Myelin, TensorRT's compiler for the GPU. Its label names none of the model's layers.
MYELIN_KERNEL = re.compile(r"^__my[le]|_myl\d+_\d+$")
# Numbered as the parser goes, so that two builds need not agree on them.
UNNAMED = re.compile(r"\(Unnamed Layer\* |ONNXTRT_")
LOG_ADVICE = (
    "build and profile with `trtexec --verbose ... > NAME.log 2>&1`, and give that log, or keep it beside NAME.json. "
    "If you know that every subgraph ran on the DLA, pass --assume-dla"
)


def interpret(
    timed: list[tuple[str, float]], total: float | None, device: str, log: BuildLog, assume: bool
) -> DeviceProfile:
    """Make a profile of (label, mean) pairs. With `assume`, a subgraph ran on the DLA if the log cannot say."""
    rows = [_row(" ".join(label.split()), mean) for label, mean in timed]
    # Up to version 7, a profile shows a DLA at work, as its inputs are copied "to nvm".
    copies_to_dla = any(row.label.endswith(" to nvm") for row in rows)
    if not ("dla" in device.casefold() or hardware_named(device) == "NPU" or log.dla_requested or copies_to_dla):
        unsure = any(row.subgraph for row in rows) and hardware_named(device) is None
        note = f'{quoted(device)} is taken for a GPU. If it is a DLA, put "dla" in its name to find the GPU fallback.'
        return DeviceProfile(rows, total, notes=[note] if unsure else [], hardware="GPU")
    on_dla = _subgraphs_on_dla(rows, log, copies_to_dla)
    unknown = [label for label, answer in on_dla.items() if answer is None]
    if unknown and not assume:
        raise InputError(f"no log shows whether {listed(unknown)} ran on the DLA or fell back to the GPU; {LOG_ADVICE}")
    rows = [replace(row, offloaded=row.subgraph and on_dla[row.label] is not False) for row in rows]
    for index, row in enumerate(rows):
        if row.offloaded:
            _reclaim_wait(rows, index)
    return DeviceProfile(
        rows,
        total,
        on_accelerator=True,
        notes=[f"No log shows that {listed(unknown)} ran on the DLA. It is assumed."] if unknown else [],
        hardware="NPU" if any(row.offloaded for row in rows) else None,
        max_loadables=log.max_loadables,
    )


def _subgraphs_on_dla(rows: list[ProfileRow], log: BuildLog, copies_to_dla: bool) -> dict[str, bool | None]:
    """Whether each subgraph ran on the DLA, by its label. None where the files do not say."""
    on_dla: dict[str, bool | None] = {}
    for label in (row.label for row in rows if row.subgraph):
        span = SPAN.fullmatch(label)
        parts = span[1].split("...") if span else label[1:-1].split(",")
        answer = log.ran_on_dla(label, [layer for part in parts for layer in FUSED.split(part) if layer])
        on_dla[label] = True if answer is None and copies_to_dla and not span else answer
    # If the log moved work to the GPU and no row is the GPU's, that work is inside one of the subgraphs.
    if log.work_fell_back and all(row.converts or on_dla.get(row.label) for row in rows):
        return dict.fromkeys(on_dla)  # None for all, since it may be any of them
    return on_dla


def _row(label: str, mean: float) -> ProfileRow:
    """Make a row, and tell from its label whether it is a conversion, a subgraph or some named layers."""
    if REFORMAT.search(label):
        return ProfileRow(label, mean, converts=True)
    if span := SPAN.fullmatch(label):  # its first and last layers only
        names = [name for end in span[1].split("...") for name in _names(end)]
        return ProfileRow(label, mean, tuple(names), subgraph=True, may_include_earlier=True, may_include_later=True)
    if label.startswith("{") and label.endswith("}"):  # version 7 lists them all
        return ProfileRow(
            label, mean, tuple(name for part in label[1:-1].split(",") for name in _names(part)), subgraph=True
        )
    names = _names(label)
    if MYELIN_KERNEL.search(label) or not names:
        return ProfileRow(label, mean, may_include_earlier=True, may_include_later=True)
    # The profile has no operator types, but exporters name most layers after their type, as in /stem/Relu_1.
    light = label.startswith("PWN(") or all(operator_of(name.rpartition("/")[2]).is_light for name in names)
    return ProfileRow(label, mean, tuple(names), operator=OperatorKind.LIGHT if light else OperatorKind.OTHER)


def _names(label: str) -> list[str]:
    """The model's own layers in the label of a fusion."""
    names = []
    for part in FUSED.split(label):
        members = (
            [member.rstrip(")") for member in POINTWISE.split(part)] if "PWN(" in label or "MLP: " in part else [part]
        )
        names += [member.strip() for member in members if member.strip() and not UNNAMED.match(member)]
    return names


def _reclaim_wait(rows: list[ProfileRow], index: int) -> None:
    """Move a DLA subgraph's time back to its row from the reformatter after it.

    Older versions time only the subgraph's launch, and count the wait for it as the reformatter's time.
    """
    end = index + 1
    while end < len(rows) and rows[end].converts:
        end += 1
    if end == index + 1:
        return
    subgraph = rows[index]
    waiting = max(range(index + 1, end), key=lambda other: rows[other].mean)
    # A label that lists all its layers is from an older version. With a newer label, only a long reformatter is a wait.
    if not SPAN.fullmatch(subgraph.label) or rows[waiting].mean > subgraph.mean:
        rows[index] = replace(subgraph, mean=subgraph.mean + rows[waiting].mean)
        rows[waiting] = replace(rows[waiting], mean=0.0)
