"""A trace's columns by name, and the formulas of `--column` that combine them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import NUMBER

Series = NDArray[np.float64]


def folded(name: str) -> str:
    """A column's name in the form in which names are compared: in lower case, with underscores for spaces."""
    return "_".join(name.casefold().split())


@dataclass
class Columns:
    """The named columns of a CSV file or a log, with a record of which have been used."""

    lines: list[int]
    """The line of each sample in the file, for error messages."""
    readers: dict[str, Callable[[bool], Series]]
    """The function that reads each column when it is used. Its argument says whether 40% is 0.4, or else 40."""
    texts: dict[str, Callable[[], list[str]]] = field(default_factory=dict, kw_only=True)
    """The function that gives each column's cells as they are written, by its folded name. A log has none."""
    notes: list[str] = field(default_factory=list)
    optional: bool = False
    """Whether columns may stay unused without a note, as those of a log may."""
    clocks: list[str] = field(default_factory=list)
    """The columns of clock times, which are read as seconds."""
    no_compute: str = (
        "has no column compute, so the load of the devices is unknown; "
        "name it as in --column compute=gpu_pct/100, or give --column compute=0 if nothing else used them"
    )
    """What to say if neither the file nor `--column` gives the load of the devices."""
    _used: set[str] = field(default_factory=set)

    def has(self, name: str) -> bool:
        """Whether there is a column of this name, whatever its case and spacing."""
        return any(folded(name) == folded(known) for known in self.readers)

    def values(self, name: str, as_share: bool = True) -> Series:
        """Read a column and mark it as used. With `as_share`, a cell such as 40% is 0.4."""
        for known, read in self.readers.items():
            if folded(known) == folded(name):
                self._used.add(known)
                return read(as_share)
        raise InputError(unknown("column", name.strip(), self.readers))

    def unused(self) -> list[str]:
        """The names of the columns that were never read, if that deserves a note."""
        return [] if self.optional else [name for name in self.readers if name not in self._used]


def evaluate(formula: str, table: Columns) -> Series:
    """The values of a formula: a number, a column, a sum `a+b` or the largest `max(a,b)`.

    A scale may follow: `/` or `*`, and then a number, another column, or `first` for the first known value. Examples
    are `max(cpu_pct,gpu_pct)/100` and `latency_ms/first`.
    """
    if NUMBER.fullmatch(formula) and not table.has(formula):
        return np.full(len(table.lines), float(formula))
    scaled = re.fullmatch(r"(.+)([/*])([^/*]+)", formula)
    if table.has(formula) or not scaled:
        return _combined(formula, table, as_share=True)
    terms, operator, scale = scaled[1], scaled[2], scaled[3].strip()
    values = _combined(terms, table, as_share=False)
    factor: Series
    if NUMBER.fullmatch(scale):
        factor = np.full(len(values), float(scale))
    elif scale == "first" and not table.has(scale):
        factor = np.full(len(values), next(iter(values[~np.isnan(values)]), np.nan))
    else:
        factor = table.values(scale, as_share=False)
    if operator == "*":
        return values * factor
    if (factor <= 0).any():
        raise InputError(f"{quoted(formula)} divides by {factor[factor <= 0][0]:g}; a full scale is more than zero")
    return values / factor


def _combined(terms: str, table: Columns, as_share: bool) -> Series:
    """The values of the part of a formula before its scale: a column, a sum or a maximum."""
    listed = re.fullmatch(r"max\((.+)\)", terms.strip())
    if listed and not table.has(terms):
        largest: Series = np.max([table.values(name, as_share) for name in listed[1].split(",")], axis=0)
        return largest
    names = [terms] if table.has(terms) else terms.strip().removeprefix("(").removesuffix(")").split("+")
    total: Series = np.sum([table.values(name, as_share) for name in names], axis=0)
    return total
