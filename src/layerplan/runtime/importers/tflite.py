"""Reads the log or the CSV of TensorFlow Lite's benchmark_model with --enable_op_profiling.

A delegate is TensorFlow Lite's driver for an accelerator. A partition is a part of the model that a delegate took over,
and is timed as one row.
"""

import re
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.text import read_text
from layerplan.runtime.importers.hardware import Hardware
from layerplan.runtime.importers.operators import operator_of
from layerplan.runtime.importers.options import ImportOptions
from layerplan.runtime.importers.profile import DeviceProfile, ProfileRow, checked_against_total, log_lines, pooled

HOST = "cpu"
EXPECTED = "the output of `benchmark_model --enable_op_profiling=true`"
_FIGURE = r"\d{1,12}(?:\.\d{1,12})?(?:e[+-]?\d\d)?"
_GAP = r"[,\s]{1,200}"
# The end of a row: its mean in ms, its share of a run, the cumulative share, its memory, its calls and its name. The
# start is left open, since versions and loggers differ there. So `match.string[: match.start()]` holds the row's type.
FIGURES = re.compile(
    rf"[,\s](?P<mean>{_FIGURE}){_GAP}(?P<share>{_FIGURE})%{_GAP}(?P<so_far>{_FIGURE})%{_GAP}-?{_FIGURE}"
    rf"{_GAP}(?P<calls>\d{{1,12}}){_GAP}(?P<name>\S.*)"
)
OUTPUTS = re.compile(r"\[(.*)\](:\d+)?")
PARTITION = re.compile(r"Delegate(?!OpInvoke)|DELEGATE|edgetpu-custom-op|ethos-u|DISPATCH_OP|Neutron(Graph|Op)")
# XNNPACK and Flex are delegates that run on the CPU. XNNPACK's operators have a layout in their type, as in "(NHWC".
ON_THE_CPU = re.compile(r"XNNPack|Flex| \(N[A-Z]{1,4}\b", re.IGNORECASE)
PARTITIONS_ON: dict[Hardware, re.Pattern[str]] = {
    "GPU": re.compile(r"GpuDelegate|MetalDelegate"),
    "NPU": re.compile(r"HexagonDelegate|edgetpu-custom-op|ethos-u"),
}
DELEGATE_REQUESTED = re.compile(
    r"Use (?:gpu|nnapi|hexagon|coreml) ?: \[1\]|Though (?!XNNPACK)\w+ delegate is explicitly applied", re.IGNORECASE
)
# NNAPI's reference driver reports partitions as an accelerator does, but runs them on the CPU.
NNAPI_ON_THE_CPU = re.compile(r"NNAPI accelerator(?: name|s available) ?: \[nnapi-reference\]", re.IGNORECASE)
ROUNDING = 0.0005
"""How far the tool's rounding may put the time of one call off, in ms."""
WHOLE_TABLE_PERCENT = 99.5
"""The least cumulative share in the last row of a whole table. It is below 100 to allow for rounding."""


def read(path: Path, device: str, options: ImportOptions) -> DeviceProfile:
    """Read the run order of the regular runs, and refuse a log whose delegate left all the work to the CPU."""
    text = read_text(path)
    lines = log_lines(text)
    tables: dict[int, DeviceProfile] = {}  # by the line number of the title
    wanted = True
    for index, line in enumerate(lines):
        if "Profiling Info for" in line:
            wanted = "Regular" in line
        elif wanted and "= Run Order =" in line:
            tables[index + 1] = _read_table(lines, index)
            wanted = False  # later tables show the inside of a loop or of a delegate, which this table includes
    if not tables:
        raise InputError(f'has no table "Run Order" of the regular benchmark runs; give {EXPECTED}')
    profile = pooled(tables)
    requested = None if profile.on_accelerator else DELEGATE_REQUESTED.search(text)
    if requested:
        raise InputError(
            f"says {quoted(requested[0])}, but the delegate took no operator and all ran on the CPU; "
            "look for the cause in the log, or profile the CPU without the delegate"
        )
    if "NnapiDelegate" in text and profile.hardware is None and NNAPI_ON_THE_CPU.search(text):
        raise InputError(
            "NNAPI ran on nnapi-reference, which is the CPU; name an accelerator with --nnapi_accelerator_name"
        )
    return profile


def _read_table(lines: list[str], title: int) -> DeviceProfile:
    """Read the table under the line with the index `title`, and refuse one that was cut short."""
    found: list[re.Match[str]] = []
    for end in range(title + 1, len(lines)):
        if match := FIGURES.search(lines[end].rstrip()):
            found.append(match)
        elif lines[end].strip() and (found or "node type" not in lines[end]):
            break
    if not found:
        raise InputError(f"line {title + 1}: no operator's row follows; give {EXPECTED}")
    if float(found[-1]["so_far"]) < WHOLE_TABLE_PERCENT:
        raise InputError(
            f"line {title + 1}: the table stops at {found[-1]['so_far']}% of a run, after {quoted(found[-1]['name'])}; "
            "give all of it, with no line wrapped"
        )
    # A partition's row includes the times of the delegate's own operators, which must not count twice.
    if any(PARTITION.search(match.string[: match.start()]) for match in found):
        found = [match for match in found if "DelegateOpInvoke" not in match.string[: match.start()]] or found
    rows = [_row(match) for match in found]
    # If the log states no total, it is worked out from the largest row, whose percentage is the most precise.
    share, time = max((float(match["share"]), row.mean) for match, row in zip(found, rows, strict=True))
    total = _stated_total(lines, end) or (100 * time / share if share else None)
    profile = DeviceProfile(
        rows, total, on_accelerator=any(row.offloaded for row in rows), hardware=_hardware(found, rows)
    )
    return checked_against_total(profile, ROUNDING * max(int(match["calls"]) for match in found), title + 1)


def _hardware(found: list[re.Match[str]], rows: list[ProfileRow]) -> Hardware | None:
    """What the partitions ran on. Many delegates, such as NNAPI, do not say."""
    kinds = [match.string[: match.start()] for match, row in zip(found, rows, strict=True) if row.offloaded]
    if not kinds:
        return "CPU"
    return next((hardware for hardware, pattern in PARTITIONS_ON.items() if all(map(pattern.search, kinds))), None)


def _row(match: re.Match[str]) -> ProfileRow:
    """Make the row of one line of the table.

    An operator is named for its outputs, and so is a delegate's partition. Its average is that of one call.
    """
    kind = match.string[: match.start()]
    label = " ".join(match["name"].replace("\t", ",").split())
    mean = float(match["mean"]) * max(1, int(match["calls"]))
    outputs = OUTPUTS.fullmatch(label)
    if not outputs:
        offloaded = label.startswith("Delegate/") and not ON_THE_CPU.search(label)
        return ProfileRow(label, mean, offloaded=offloaded, may_include_earlier=True, may_include_later=True)
    names = tuple(name.strip() for name in outputs[1].split(",") if name.strip())
    label = outputs[1] or label
    if PARTITION.search(kind):
        return ProfileRow(
            label, mean, names, offloaded=not ON_THE_CPU.search(kind), subgraph=True, may_include_earlier=True
        )
    # A logger's prefix may stand before the type, and more figures after it.
    words = re.findall(r"\b[A-Za-z]\w+", kind)
    return ProfileRow(label, mean, names, operator=operator_of(words[-1] if words else ""))


def _stated_total(lines: list[str], start: int) -> float | None:
    """The mean time of a run in ms, from the line of timings that follows a table, if there is one."""
    for index in range(start, len(lines)):
        if "= Run Order =" in lines[index]:
            break
        if "Timings (microseconds)" in lines[index]:
            figures = dict(re.findall(rf"(avg|curr)=({_FIGURE})", lines[index]))
            return float(figures.get("avg", figures.get("curr", 0))) / 1000
    return None
