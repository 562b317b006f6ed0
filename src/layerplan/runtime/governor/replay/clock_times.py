"""Converts the timestamps of a log, such as 22:01:04 with or without a date, to seconds."""

import math
import re
from collections.abc import Sequence
from datetime import date

import numpy as np

from layerplan.core.errors import InputError, quoted
from layerplan.runtime.governor.replay.columns import Series

CLOCK_TIME = re.compile(
    r"(?<![\d:])(?:(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4})(?:T|_|,? +))?"
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d):(?P<second>[0-6]\d(?:[.,]\d{1,9})?)"
    r"(?:\s?(?P<half>[AaPp])[Mm])?(?: ?(?:Z|UTC|(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?))?"
)
"""A timestamp: an optional date, the time of day, an optional AM or PM (`half`), and an optional time zone."""
DAY = 86_400
"""The number of seconds in a day."""
YEAR_FIRST = (0, 1, 2)
"""The indices of the year, the month and the day in a date such as 2024-12-31."""
MONTH_FIRST = (2, 0, 1)
"""The indices of the year, the month and the day in a date such as 12/31/2024."""
DAY_FIRST = (2, 1, 0)
"""The indices of the year, the month and the day in a date such as 31/12/2024."""


def clock_seconds(stamps: Sequence[re.Match[str] | None], lines: Sequence[int]) -> Series:
    """Turn each line's match of `CLOCK_TIME` into seconds since the first day's midnight, or NaN where it has none.

    Without dates, a step back of more than 12 hours is taken to cross midnight. `lines` holds line numbers for errors.
    """
    rows = [row for row, stamp in enumerate(stamps) if stamp]
    found = [stamp for stamp in stamps if stamp]
    times = np.array([_time_of_day(stamp) for stamp in found])
    if all(stamp["date"] for stamp in found):
        days = _days([stamp["date"] for stamp in found], [lines[row] for row in rows])
    else:
        days = np.cumsum(np.diff(times, prepend=times[0]) < -DAY / 2, dtype=float)
    seconds = np.full(len(stamps), math.nan)
    seconds[rows] = times + DAY * days
    return seconds


def _time_of_day(stamp: re.Match[str]) -> float:
    hour = int(stamp["hour"])
    if stamp["half"]:
        hour = hour % 12 + (12 if stamp["half"] in "Pp" else 0)
    seconds = 3600 * hour + 60 * int(stamp["minute"]) + float(stamp["second"].replace(",", "."))
    if stamp["sign"]:
        offset = 3600 * int(stamp["zone_hours"]) + 60 * int(stamp["zone_minutes"] or 0)
        seconds -= offset if stamp["sign"] == "+" else -offset
    return seconds


def _days(dates: list[str], lines: list[int]) -> Series:
    """Return the number of days from the first date to each date.

    If the order of day and month is ambiguous, the one that gives the shortest span is used. For example, 03-04-2026
    and 04-04-2026 are read as one day apart, not one month.
    """
    orders = [YEAR_FIRST] if dates[0][:4].isdecimal() else [MONTH_FIRST, DAY_FIRST]
    readings = []  # for each order, every date's day number, or NaN where it is no date in that order
    for order in orders:
        ordinals = {written: _ordinal(written, order) for written in set(dates)}
        readings.append(np.array([ordinals[written] for written in dates]))
    valid = [days - days[0] for days in readings if not np.isnan(days).any()]
    if not valid:
        # Blame the first bad date of the order that gets furthest.
        row = max(int(np.isnan(days).argmax()) for days in readings)
        raise InputError(f"line {lines[row]}: {quoted(dates[row])} is not a date; write it as 2026-03-31")
    shortest: Series = min(valid, key=lambda days: float(np.ptp(days)))
    return shortest


def _ordinal(written: str, order: tuple[int, int, int]) -> float:
    parts = [int(part) for part in re.split(r"[-/.]", written)]
    year, month, day = (parts[place] for place in order)
    try:
        return date(year + 2000 if year < 100 else year, month, day).toordinal()
    except ValueError:
        return math.nan
