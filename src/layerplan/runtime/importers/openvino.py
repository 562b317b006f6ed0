"""Reads the CSV of OpenVINO's benchmark_app, from -report_type detailed_counters or average_counters.

The file has one table for each inference request. A "product" is a convolution or a matrix product.
"""

import re
from dataclasses import replace
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.tables import decimal_mark, number, read_rows
from layerplan.runtime.importers.hardware import Hardware
from layerplan.runtime.importers.operators import OperatorKind, operator_of
from layerplan.runtime.importers.options import ImportOptions
from layerplan.runtime.importers.profile import DeviceProfile, ProfileRow, checked_against_total, pooled

HOST = "cpu"
EXPECTED = "the CSV of `benchmark_app -report_type detailed_counters`"
HEADER = ["layername", "execstatus", "layertype", "exectype", "realtime(ms)"]
STATUSES = ("EXECUTED", "NOT_RUN", "OPTIMIZED_OUT")
# The values of layerType that stand for no layer of the model.
NO_LAYERS = ("parameter", "input", "result", "output", "const", "constant", "reorder")
# Each plugin has its own way to name a kernel in the column execType.
KERNELS: dict[Hardware, re.Pattern[str]] = {
    "GPU": re.compile(r"_gpu|__[a-z]+\d+$|^(jit|ocl):"),
    "NPU": re.compile(r"^(DPU|Shave|SW|DMA)$"),
    "CPU": re.compile(r"^(jit|brg[a-z]+|gemm|ref|acl|winograd|reorder|unknown)_(.*_)?(b?f|fp|i|u)\d+$", re.IGNORECASE),
}
# What tools add to a layer's name. HETERO, which spreads a model over several devices, puts "subgraphN: " first. The
# converter cuts a biased convolution in two and adds "/WithoutBiases", which not every device keeps. ONNX Runtime's
# quantiser adds "_quant".
ADDED = re.compile(r"^subgraph\d+: |/WithoutBiases$|((?<=Gemm)_MatMul)?_quant$")
# Names such as Multiply_123, which the compiler makes up, so that two builds need not agree on them. A name such as
# Conv_12 looks the same, but comes from the model's exporter.
MADE_UP = re.compile(r"(?!(Conv|ConvTranspose|Gemm|MatMul)_)[A-Z][A-Za-z]+_\d+")
# The CPU plugin compiles elementwise work and attention, with the products of two activations, into a "subgraph".
FUSIBLE = ("subgraph", "matmul", "gemm", "softmax", "scaleddotproductattention")
ROUNDING = 0.0005
"""How far the tool's rounding may put one row's time off, in ms."""

_Line = tuple[int, list[str]]
"""A line's number in the file, and its name, status, type, kernel and time."""


def read(path: Path, device: str, options: ImportOptions) -> DeviceProfile:
    """Read the executed rows of every request that was used."""
    requests: dict[int, list[_Line]] = {}  # each request's table, by the line number of its header
    lines: list[_Line] | None = None  # the table that is being read, or None between tables
    for line, cells in read_rows(path):
        if ["".join(cell.casefold().split()) for cell in cells[: len(HEADER)]] == HEADER:
            if any("%" in cell for cell in cells):
                raise InputError(
                    f"line {line}: the layers are sorted by time, which loses their order; give {EXPECTED}"
                )
            lines = requests[line] = []
        elif lines is not None:
            lines.append((line, _columns(line, cells)))
            lines = None if _is_total(cells) else lines
    if not requests:
        raise InputError(f'has no header "layerName;execStatus;layerType;execType;realTime (ms)"; give {EXPECTED}')
    mark = decimal_mark((line, cells[-1]) for lines in requests.values() for line, cells in lines)
    profiles = {line: _request(line, lines, mark) for line, lines in requests.items()}
    # A request that the benchmark never used has no times.
    used = {line: profile for line, profile in profiles.items() if profile.total}
    if not used:
        raise InputError(f"times no layer; give {EXPECTED}")
    return pooled(used)


def _is_total(cells: list[str]) -> bool:
    return cells[0] == "Total" and len(cells) > 4 and not cells[1]


def _columns(line: int, cells: list[str]) -> list[str]:
    """Return the name, status, type, kernel and time.

    The tool does not quote a name that holds a semicolon. So the name is all the cells before the status.
    """
    if _is_total(cells):
        return ["Total", "", "", "", cells[4]]
    for at in range(1, len(cells) - 3):
        status = cells[at].upper().removeprefix("STATUS.")
        if status in STATUSES:
            return [";".join(cells[:at]), status, cells[at + 1].casefold(), cells[at + 2], cells[at + 3]]
    raise InputError(f"line {line}: {quoted(';'.join(cells))} has no status and time; give {EXPECTED}")


def _request(first_line: int, lines: list[_Line], mark: str) -> DeviceProfile:
    """Read the table of one inference request. A layer that did not run counts as fused into the row above."""
    rows: list[ProfileRow] = []
    fused: dict[int, list[str]] = {}  # the names of the layers that were fused into a row, by its index
    ran_on: list[Hardware | None] = []
    outputs: set[str] = set()
    for line, (name, status, kind, kernel, cell) in lines:
        time = number(cell, mark)
        if time is None or not 0 <= time < 1e15:
            raise InputError(f"line {line}: {quoted(cell)} is not a time in ms; give {EXPECTED}")
        if not status:  # the Total, which ends the table
            rows = [replace(row, names=(*row.names, *fused.get(index, ()))) for index, row in enumerate(rows)]
            # A layer that writes one of the network's outputs takes the output's name in place of its own.
            rows = [replace(row, may_include_earlier=True) if row.label in outputs else row for row in rows]
            return checked_against_total(_profile(rows, ran_on, time), ROUNDING, first_line)
        layer = ADDED.sub("", name)
        names = () if MADE_UP.fullmatch(layer) else (layer,)
        if status == "EXECUTED":
            rows.append(_row(name, time, names, kind))
            ran_on.append(next((hardware for hardware, pattern in KERNELS.items() if pattern.search(kernel)), None))
        elif kind in ("result", "output"):
            outputs.add(layer.partition("/sink_port_")[0])
        elif kind not in NO_LAYERS:  # fused into the layer above
            above = next((index for index in reversed(range(len(rows))) if not rows[index].converts), -1)
            fused.setdefault(above, []).extend(names)
    raise InputError(f"line {first_line}: this table ends before its Total; give the whole report")


def _row(label: str, time: float, names: tuple[str, ...], kind: str) -> ProfileRow:
    """Make the row of an executed layer.

    A subgraph is named for the last layer in it, and a product may be named for the bias that it took in.
    """
    operator = OperatorKind.LIGHT if kind in FUSIBLE else operator_of(kind)
    renamed = operator is OperatorKind.PRODUCT and operator_of(label.rpartition("/")[2]).is_light
    may_include_earlier = renamed or kind == "subgraph"
    return ProfileRow(
        label, time, names, converts=kind in NO_LAYERS, operator=operator, may_include_earlier=may_include_earlier
    )


def _profile(rows: list[ProfileRow], ran_on: list[Hardware | None], total: float) -> DeviceProfile:
    """Make a profile of the rows, given the hardware of each one's kernel.

    In an accelerator's report, as HETERO writes one, the rows with a CPU's kernel fell back.
    """
    accelerator = next((hardware for hardware in ran_on if hardware in ("GPU", "NPU")), None)
    if accelerator is None:
        return DeviceProfile(rows, total, hardware="CPU" if "CPU" in ran_on else None)
    rows = [replace(row, offloaded=hardware != "CPU") for row, hardware in zip(rows, ran_on, strict=True)]
    return DeviceProfile(rows, total, on_accelerator=True, hardware=accelerator)
