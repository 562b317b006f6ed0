"""The importer of Khan's multiple-choice multidimensional knapsack (MMKP) instances, which become selections.

The file holds `groups items resources`, the capacities, and for each group its number and a row of `value uses...` for
each item. Free text may follow.
"""

import math
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import NUMBER
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.text import read_text


class _NumberReader:
    """Reads a text's numbers one by one, and keeps the line number for error messages."""

    def __init__(self, text: str) -> None:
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
            raise InputError(f"line {self.line}: {number:g} {what}; the file starts with `groups items resources`")
        return int(number)

    def more_follow(self) -> bool:
        """Read the next word, and say whether it is a number."""
        self.line, word = next(self._words, (self.line, ""))
        return bool(NUMBER.fullmatch(word))


def read(paths: list[Path]) -> Document:
    """Read one file as the document of a selection, with a task for each group and a variant for each item."""
    if len(paths) != 1:
        raise InputError(f"mmkp takes one file, not {len(paths)}; import each on its own")
    with naming(paths[0]):
        numbers = _NumberReader(read_text(paths[0]))
        groups, items, resources = map(numbers.count, ("groups", "items", "resources"))
        digits = len(str(resources))
        capacity = {f"r{index + 1:0{digits}}": numbers.take("a capacity") for index in range(resources)}
        tasks = [_task(numbers, group + 1, items, list(capacity)) for group in range(groups)]
        if numbers.more_follow():
            raise InputError(f"line {numbers.line}: numbers follow the last group; check the counts on the first line")
    return {"origin": {"format": "mmkp", "file": paths[0].name}, "capacity": capacity, "tasks": tasks}


def _task(numbers: _NumberReader, group: int, items: int, resources: list[str]) -> Document:
    """Read the next group as a task."""
    label = numbers.take(f"group {group}")
    if label != group:
        raise InputError(
            f"line {numbers.line}: group {group} should start here, but there stands {label:g}; "
            f"each group is its number and {items} rows of a value and {len(resources)} uses"
        )
    what = f"an item of group {group}"
    variants = [
        {
            "name": f"item{item + 1}",
            "score": numbers.take(what),
            "uses": {name: numbers.take(what) for name in resources},
        }
        for item in range(items)
    ]
    return {"name": f"group{group}", "variants": variants}
