"""Writing a time in a message, with no more digits than the reader needs."""

import math

TYPED_DIGITS = 8
"""A time with at most so many significant digits is written in full, since the user may have typed it."""
ROUNDED_DIGITS = 5
"""The significant digits of any other time, such as the period of 90 Hz."""
MOST_DIGITS = 15
"""The significant digits that a 64-bit float holds reliably."""


def time_text(time: float, apart_from: float | None = None) -> str:
    """Write a time without its unit, such as 11.111 for 100/9. Digits before the point are never rounded.

    `apart_from` is a time that the message compares it with. Digits are added until the two differ.
    """
    is_typed = math.isclose(time, _rounded(time, TYPED_DIGITS), rel_tol=1e-14)
    digits = TYPED_DIGITS if is_typed else max(ROUNDED_DIGITS, len(f"{time:.0f}"))
    if apart_from is not None and apart_from != time:
        while digits < MOST_DIGITS and _rounded(time, digits) == _rounded(apart_from, digits):
            digits += 1
    return f"{_rounded(time, digits):.{MOST_DIGITS}g}"


def _rounded(time: float, digits: int) -> float:
    return float(f"{time:.{digits}g}")
