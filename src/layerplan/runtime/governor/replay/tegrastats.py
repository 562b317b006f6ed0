"""Reads a Jetson's tegrastats log as columns of numbers."""

import math
import re
from array import array
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from layerplan.core.errors import InputError
from layerplan.core.files.text import read_text
from layerplan.runtime.governor.rails import whole_board
from layerplan.runtime.governor.replay.clock_times import CLOCK_TIME, clock_seconds
from layerplan.runtime.governor.replay.columns import Columns, Series

SAMPLE = re.compile(r"\bRAM (\d{1,9})/([1-9]\d{0,8})MB.*? (?:CPU|cpu) \[([^\]]*)\](.*)")
"""A line of the log. Its groups are the used and the total RAM, the list of cores, and the rest."""
CORE = re.compile(r"(\d{1,3})%")
GPU = re.compile(r"\bGR3D\d?(?:_FREQ)? (\d{1,3})%")
RUNNING_DLA = re.compile(r"\bNVDLA\d(?:_FREQ)? @?\[?[1-9]")
"""The sign that a DLA is at work: tegrastats gives its clock while it runs, and never its load."""
RAIL = re.compile(r" (?!IRAM|SWAP)([A-Z]\w*) (\d{1,9})(?:mW|/\d+)(?=[/\s]|$)")
"""A power rail's name and its present milliwatts."""
TEMPERATURE = re.compile(r" (\w+)@(-?\d{1,3}(?:\.\d+)?)C")
MOST_COLUMNS = 100
"""The most sensors that a log may report."""
USUAL_INTERVAL = 1.0
"""The seconds between samples that tegrastats uses by default."""


def read_tegrastats(path: Path, power_budget: float | None, interval: float | None) -> Columns | None:
    """Read a log's columns, or return None if the file is no tegrastats log. `power_budget` is in watts."""
    text = read_text(path)
    if not re.search(r"\bRAM \d+/\d+MB", text[:4096]):
        return None
    lines: list[int] = []
    skipped: list[int] = []
    stamps: list[re.Match[str] | None] = []
    series: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for line, written in enumerate(text.splitlines(), start=1):
        if sample := SAMPLE.search(written[:4096]):
            for name, value in _values(sample).items():
                # NaN fills in for the earlier samples that lacked this sensor.
                series[name].extend([math.nan] * (len(lines) - len(series[name])) + [value])
            lines.append(line)
            stamps.append(CLOCK_TIME.search(written, 0, sample.start()))
            if len(series) > MOST_COLUMNS:
                raise InputError(f"line {line}: has more than {MOST_COLUMNS} sensors, which is the limit")
        elif written.strip():
            skipped.append(line)
    columns = {name: np.append(values, [np.nan] * (len(lines) - len(values))) for name, values in series.items()}
    notes = [f"Lines that hold no sample are skipped: {len(skipped)}, from line {skipped[0]}."] if skipped else []
    if any(stamps):
        columns["seconds"] = clock_seconds(stamps, lines)
    elif interval is None:
        columns["seconds"] = np.arange(len(lines)) * USUAL_INTERVAL
        notes.append("The log has no times, so samples are taken to be 1 s apart. --interval changes that.")
    if power_budget is not None:
        if "power_mw" not in columns:
            raise InputError("has no power rails; leave out --power-budget, or record the log with sudo")
        columns["power"] = columns["power_mw"] / (1000 * power_budget)
    elif "power_mw" in columns:
        peak = np.nanmax(columns["power_mw"]) / 1000
        notes.append(f"The log's power, {peak:.1f} W at most, counts only with --power-budget or --column.")
    table = Columns(lines, {}, notes, optional=True)
    unmeasured = _unmeasured_device(columns, text)
    if unmeasured:
        table.no_compute = unmeasured
    else:
        columns["compute"] = np.maximum(columns["cpu_pct"], columns["gpu_pct"]) / 100
    table.readers = {name: partial(_as_it_is, values) for name, values in columns.items()}
    return table


def _unmeasured_device(columns: dict[str, Series], text: str) -> str | None:
    """Say which device's load the log lacks and what to give instead, or return None if it has them all."""
    if "cpu_pct" not in columns:
        return "has no load of the CPU; give --column compute=gpu_pct/100 if your models do not use it"
    if "gpu_pct" not in columns:
        rails = [name for name in columns if "gpu" in name and name.endswith("_mw")]
        estimate = f"estimate it from the GPU's power with --column compute={rails[0]}/FULL_MW, " if rails else ""
        return (
            "has no load of the GPU, which tegrastats leaves out on a Thor; record it with "
            "`nvidia-smi --query-gpu=timestamp,utilization.gpu --format=csv -l 1`, "
            f"{estimate}or give --column compute=cpu_pct/100 if your models do not use the GPU"
        )
    if RUNNING_DLA.search(text):
        return (
            "shows a DLA at work, whose load tegrastats does not measure; "
            'give --column "compute=max(cpu_pct,gpu_pct)/100" if your models do not use that DLA'
        )
    return None


def _as_it_is(values: Series, _as_share: bool) -> Series:
    return values


def _values(sample: re.Match[str]) -> dict[str, float]:
    """The figures in one line of the log, by the name of their column."""
    used = int(sample[1])
    total = int(sample[2])
    cores = CORE.findall(sample[3])
    rest = sample[4]
    values: dict[str, float] = {"ram_used_mb": used, "ram_total_mb": total, "memory": used / total}
    if cores:  # a core that is switched off has no percentage, and is left out of the mean
        values["cpu_pct"] = sum(map(int, cores)) / len(cores)
    if gpus := GPU.findall(rest):
        values["gpu_pct"] = max(map(int, gpus))
    rails = [(name, int(milliwatts)) for name, milliwatts in RAIL.findall(rest)]
    if rails:
        values |= {f"{name.lower()}_mw": milliwatts for name, milliwatts in rails}
        values["power_mw"] = sum(whole_board(rails))
    values |= {f"{name.lower()}_c": float(degrees) for name, degrees in TEMPERATURE.findall(rest)}
    return values
