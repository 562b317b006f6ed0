"""What other programs used of the board over time, from a CSV file or a tegrastats log."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layerplan.core.errors import InputError, listed, nearest, quoted, unknown
from layerplan.core.files.documents import naming
from layerplan.runtime.governor.ladder import LARGEST_SHARE, RESOURCES
from layerplan.runtime.governor.replay.columns import Columns, evaluate, folded
from layerplan.runtime.governor.replay.sheets import read_sheet
from layerplan.runtime.governor.replay.tegrastats import read_tegrastats

Series = NDArray[np.float64]
LOADS = (*RESOURCES, "slowdown")
TIME_COLUMNS = {"seconds": 1, "second": 1, "t_s": 1, "time_s": 1, "elapsed_s": 1, "minutes": 60, "minute": 60}
"""The names that a column of times may have, each with the seconds in its unit."""
LARGEST_SLOWDOWN = 100.0
"""A slowdown beyond this is surely a latency and no factor, and is refused."""
LARGEST_BUDGET = 1000.0
"""A power budget from this on is surely in milliwatts, and is refused."""


@dataclass(frozen=True)
class LoadTrace:
    """A recording of the load that other programs put on a board."""

    seconds: Series
    """The time of each sample."""
    others: Series
    """The fraction that other programs used, as [sample, resource]. NaN is a missing reading."""
    slowdown: Series
    """The factor on our own compute at each sample, as from thermal throttling."""
    recorded: tuple[str, ...]
    """The resources that the file records. Any other resource is taken to be wholly free."""
    notes: list[str]
    """What the user should know of how the file was read."""


def read_trace(
    path: Path, mapped: Mapping[str, str], power_budget: float | None = None, interval: float | None = None
) -> LoadTrace:
    """Read and check a CSV file or a tegrastats log.

    `mapped` holds the formulas of `--column`. `power_budget` is in watts, and `interval` replaces the file's times with
    even ones so many seconds apart.
    """
    for name in mapped:
        if name not in ("seconds", *LOADS):
            raise InputError(f"--column: {unknown('name', name, ('seconds', *LOADS))}")
    if interval is not None and not 1e-6 <= interval < math.inf:
        raise InputError(f"--interval: {interval:g} is no time between samples; give it in seconds")
    if power_budget is not None and not 0 < power_budget < LARGEST_BUDGET:
        raise InputError(f"--power-budget: {power_budget:g} is not a board's budget; give it in watts, such as 15")
    with naming(path):
        table = read_tegrastats(path, power_budget, interval)
        if table is None:
            if power_budget is not None:
                raise InputError("is a table, and --power-budget is for tegrastats logs; use --column power=NAME/FULL")
            table = read_sheet(path, [*TIME_COLUMNS, *LOADS, *mapped.values()])
        if len(table.lines) < 2:
            raise InputError("has fewer than two samples; a replay needs more")
        return _trace(table, mapped, interval)


def _trace(table: Columns, mapped: Mapping[str, str], interval: float | None) -> LoadTrace:
    formulas = {name: name for name in LOADS if table.has(name)} | dict(mapped)
    formulas.pop("seconds", None)
    seconds = _times(table, mapped.get("seconds"), interval)
    loads = {name: _checked(name, formula, table) for name, formula in formulas.items()}
    unused = table.unused()
    if not loads:
        raise InputError(
            f"has no column compute, memory, power or slowdown, only {listed(unused)}; "
            "say which to use and its full scale, as in --column compute=cpu_pct/100"
        )
    for name in unused:
        # Refuse what looks like a misspelling of a load that is missing.
        meant = [load for load in nearest(name, LOADS) if load not in loads and abs(len(load) - len(name)) <= 2]
        if meant:
            raise InputError(
                f"unknown column {quoted(name)}; did you mean {quoted(meant[0])}? "
                f"Rename or remove it, or add --column {meant[0]}=NAME/FULL"
            )
    if "compute" not in loads and "slowdown" not in loads:
        raise InputError(table.no_compute)
    notes = table.notes + ([f"These columns are not used: {listed(unused)}."] if unused else [])
    others = np.stack([loads.get(name, np.zeros(len(seconds))) for name in RESOURCES], axis=1)
    slowdown = loads.get("slowdown", np.ones(len(seconds)))
    recorded = tuple(name for name in RESOURCES if name in loads or (name == "compute" and "slowdown" in loads))
    return LoadTrace(seconds, others, slowdown, recorded, notes)


def _checked(name: str, formula: str, table: Columns) -> Series:
    """Evaluate the formula of one of the `LOADS`. A resource's values must be fractions, and the slowdown's factors."""
    values = evaluate(formula, table)
    if np.isnan(values).all():
        raise InputError(f"{name}: has no values; fill the column or remove it")
    row = _first_row(values <= 0 if name == "slowdown" else values < 0)
    if row is not None:
        meaning = "a factor on our own compute" if name == "slowdown" else "the share that others use"
        raise InputError(f"line {table.lines[row]}, {name}: {values[row]:g} is too small for {meaning}")
    bare = formula if table.has(formula) else "NAME"
    if name == "slowdown":
        if np.nanmin(values) > 10 or np.nanmax(values) > LARGEST_SLOWDOWN:
            raise InputError(
                f"slowdown: {np.nanmax(values):g} is not a factor such as 1.5; "
                f"for a latency, use --column {quoted(f'slowdown={bare}/first')}"
            )
        return values
    row = _first_row(values > LARGEST_SHARE)
    if row is not None:
        looks, full = ("a percentage", 100) if np.nanmax(values) <= 100 else ("an amount", "FULL")
        raise InputError(
            f"line {table.lines[row]}, {name}: {values[row]:g} looks like {looks}, not a share from 0 to 1; "
            f"give its full scale, as in --column {quoted(f'{name}={bare}/{full}')}"
        )
    return values


def _times(table: Columns, formula: str | None, interval: float | None) -> Series:
    """The time of each sample in seconds: from `interval`, or else `formula`, or else a column of a known name."""
    known = [name for name in TIME_COLUMNS if table.has(name)]
    if interval is not None:
        times: Series = np.arange(len(table.lines), dtype=float) * interval
        return times
    if formula is None and not known and not table.clocks:
        raise InputError(
            f"has no column seconds, only {listed(table.unused())}; "
            "name the time as in --column seconds=time_ms/1000, or give --interval"
        )
    if formula is None:
        in_units = [name for name in known if folded(name) not in map(folded, table.clocks)]
        formula = f"{in_units[0]}*{TIME_COLUMNS[in_units[0]]}" if in_units else table.clocks[0]
    times = evaluate(formula, table)
    row = _first_row(np.isnan(times))
    if row is not None:
        raise InputError(f"line {table.lines[row]}: has no time; add it, or remove the line")
    row = _first_row(np.diff(times) < 0)
    if row is not None:
        raise InputError(
            f"line {table.lines[row + 1]}: time runs backwards, from {times[row]:.15g} to {times[row + 1]:.15g} s; "
            "sort the lines, split the file there, or give --interval to ignore its times"
        )
    return _spread(times)


def _first_row(faulty: NDArray[np.bool_]) -> int | None:
    return int(faulty.argmax()) if faulty.any() else None


def _spread(times: Series) -> Series:
    """Spread the samples that share a coarse timestamp evenly up to the next: 0, 0, 1, 1 becomes 0, 0.5, 1, 1.5.

    Before a pause in the trace, they are spread only over the usual time between two timestamps.
    """
    stamps, firsts, counts = np.unique(times, return_index=True, return_counts=True)
    if len(stamps) == 1:
        raise InputError("has the same time on every line; give --interval")
    tick = float(np.median(np.diff(stamps)))
    steps = np.minimum(np.diff(stamps, append=stamps[-1] + tick), tick) / counts
    place_in_stamp = np.arange(len(times)) - np.repeat(firsts, counts)
    return times + place_in_stamp * np.repeat(steps, counts)
