"""OpenVINO's benchmark_app: the CSV of -report_type detailed_counters or average_counters."""

from dataclasses import replace
from pathlib import Path

from layerplan.instances.errors import InputError, quoted
from layerplan.instances.files.tables import decimal_mark, number, read_rows
from layerplan.runtime.importers.profile import Profile, Row, adding_up, pooled

HOST = "cpu"
EXPECTED = "the CSV of `benchmark_app -report_type detailed_counters`"
HEADER = ["layername", "execstatus", "layertype", "exectype", "realtime(ms)"]
STATUSES = ("EXECUTED", "NOT_RUN", "OPTIMIZED_OUT")
NO_LAYERS = ("parameter", "input", "result", "output", "const", "constant", "reorder")
ROUNDING = 0.0005

_Line = tuple[int, list[str]]


def read(path: Path, device: str) -> Profile:
    requests: dict[int, list[_Line]] = {}
    lines: list[_Line] | None = None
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
    if not (used := {line: profile for line, profile in profiles.items() if profile.total}):
        raise InputError(f"times no layer; give {EXPECTED}")
    return pooled(used)


def _is_total(cells: list[str]) -> bool:
    return cells[0] == "Total" and len(cells) > 4 and not cells[1]


def _columns(line: int, cells: list[str]) -> list[str]:
    """The name, status, type and time. The tool does not quote a name that holds its separator."""
    if _is_total(cells):
        return ["Total", "", "", cells[4]]
    for at in range(1, len(cells) - 3):
        if (status := cells[at].upper().removeprefix("STATUS.")) in STATUSES:
            return [";".join(cells[:at]), status, cells[at + 1].casefold(), cells[at + 3]]
    raise InputError(f"line {line}: {quoted(';'.join(cells))} has no status and time; give {EXPECTED}")


def _request(first_line: int, lines: list[_Line], mark: str) -> Profile:
    rows: list[Row] = []
    fused: dict[int, list[str]] = {}
    for line, (name, status, kind, cell) in lines:
        if (time := number(cell, mark)) is None or not 0 <= time < 1e15:
            raise InputError(f"line {line}: {quoted(cell)} is not a time in ms; give {EXPECTED}")
        if not status:
            rows = [replace(row, names=(*row.names, *fused.get(index, ()))) for index, row in enumerate(rows)]
            return adding_up(Profile(rows, time), ROUNDING, first_line)
        # The converter cuts a biased convolution in two, and not every device keeps the suffix.
        layer = name.removesuffix("/WithoutBiases")
        if status == "EXECUTED":
            rows.append(Row(name, time, (layer,), converts=kind in NO_LAYERS))
        elif kind not in NO_LAYERS:  # fused into the layer above
            above = next((index for index in reversed(range(len(rows))) if not rows[index].converts), -1)
            fused.setdefault(above, []).append(layer)
    raise InputError(f"line {first_line}: this table ends before its Total; give the whole report")
