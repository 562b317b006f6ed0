"""What TensorRT's names for its rows say: which layers were fused, what only reformats, and what ran on a DLA."""

import re
from dataclasses import replace

from layerplan.instances.errors import quoted
from layerplan.runtime.importers.profile import Profile, Row

REFORMAT = re.compile(
    r"^Reformatting CopyNode |^(un)?squeeze_(before|after)_\S+$|^reshape_(before|after)_\S+$"
    r"| (input|output) reformatter \d+$| (to|from) nvm$| finish$| copy$|_copy_(input|output)$"
)
FUSED = re.compile(r" \+ | \|\| ")
POINTWISE = re.compile(r"\b(?:PWN|2-layer MLP: )\(?|, | -> ")
SPAN = re.compile(r"\{ForeignNode\[(.*)\]\}")
MYELIN_KERNEL = re.compile(r"^__my[le]|_myl\d+_\d+$")
# Numbered as the parser goes, so that two builds need not agree on them.
UNNAMED = re.compile(r"\(Unnamed Layer\* |ONNXTRT_")
DLA_RUN = re.compile(r"--useDLACore=\d|DLACore: \d|\[DlaLayer\]")


def interpret(timed: list[tuple[str, float]], total: float | None, device: str, log: str) -> Profile:
    """A subgraph for a DLA and one that Myelin compiled for the GPU look alike, so a device's name or a log tells."""
    rows = [_row(" ".join(label.split()), mean) for label, mean in timed]
    if not ("dla" in device.casefold() or DLA_RUN.search(log) or any(x.label.endswith(" to nvm") for x in rows)):
        unsure = any(row.subgraph for row in rows) and not re.search("gpu|cuda", device.casefold())
        note = f'{quoted(device)} is taken for a GPU. If it is a DLA, put "dla" in its name to find the GPU fallback.'
        return Profile(rows, total, notes=[note] if unsure else [])
    on_gpu = {line[line.find("{") :].strip() for line in log.splitlines() if "[GpuLayer]" in line}
    rows = [replace(row, offloaded=row.subgraph and row.label not in on_gpu) for row in rows]
    for index, row in enumerate(rows):
        if row.offloaded:
            _reclaim_wait(rows, index)
    return Profile(rows, total, on_accelerator=True)


def _row(label: str, mean: float) -> Row:
    if REFORMAT.search(label):
        return Row(label, mean, converts=True)
    if span := SPAN.fullmatch(label):  # its first and last layers only
        names = [name for end in span[1].split("...") for name in _names(end)]
        return Row(label, mean, tuple(names), subgraph=True, hides_earlier=True, hides_later=True)
    if label.startswith("{") and label.endswith("}"):  # version 7 lists them all
        return Row(label, mean, tuple(name for part in label[1:-1].split(",") for name in _names(part)), subgraph=True)
    if MYELIN_KERNEL.search(label) or not (names := _names(label)):
        return Row(label, mean, hides_earlier=True, hides_later=True)
    return Row(label, mean, tuple(names))


def _names(label: str) -> list[str]:
    names = []
    for part in FUSED.split(label):
        members = [x.rstrip(")") for x in POINTWISE.split(part)] if "PWN(" in label or "MLP: " in part else [part]
        names += [member.strip() for member in members if member.strip() and not UNNAMED.match(member)]
    return names


def _reclaim_wait(rows: list[Row], index: int) -> None:
    """Older versions time only a subgraph's launch, and book the wait for it on a reformatter that follows."""
    end = index + 1
    while end < len(rows) and rows[end].converts:
        end += 1
    if end == index + 1:
        return
    subgraph, waiting = rows[index], max(range(index + 1, end), key=lambda other: rows[other].mean)
    if not SPAN.fullmatch(subgraph.label) or rows[waiting].mean > subgraph.mean:
        rows[index] = replace(subgraph, mean=subgraph.mean + rows[waiting].mean)
        rows[waiting] = replace(rows[waiting], mean=0.0)
