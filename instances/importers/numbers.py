"""Reading the benchmark formats that are a stream of numbers."""

import math

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import NUMBER


class NumberReader:
    """Reads a text's numbers one by one, and keeps the line number for error messages."""

    def __init__(self, text: str, layout: str) -> None:
        """`layout` tells the user how the file should look, when a count is wrong."""
        self._layout = layout
        self._words = ((line, word) for line, words in enumerate(text.splitlines(), 1) for word in words.split())
        self.line = 0

    def take(self, what: str) -> float:
        """Return the next number. `what` says what belongs there, for the error if it is missing."""
        self.line, word = next(self._words, (self.line, ""))
        if not word:
            raise InputError(f"ends at line {self.line}, before {what}; check the counts on its first line")
        if not NUMBER.fullmatch(word) or not math.isfinite(float(word)):
            raise InputError(f"line {self.line}: {quoted(word)} is not a number, and {what} belongs there")
        return float(word)

    def count(self, what: str) -> int:
        """Return the next number, which must be a whole number from 1."""
        number = self.take(f"the number of {what}")
        if number < 1 or not number.is_integer():
            raise InputError(f"line {self.line}: {number:g} {what}; {self._layout}")
        return int(number)

    def more_follow(self) -> bool:
        """Read the next word, and say whether it is a number."""
        self.line, word = next(self._words, (self.line, ""))
        return bool(NUMBER.fullmatch(word))
