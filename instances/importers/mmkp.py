"""The importer of Khan's multiple-choice multidimensional knapsack (MMKP) instances, which become selections.

The file holds `groups items resources`, the capacities, and for each group its number and a row of `value uses...` for
each item. Free text may follow.
"""

from pathlib import Path

from layerplan.core.errors import InputError
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.text import read_text
from layerplan.instances.importers.numbers import NumberReader


def read(paths: list[Path]) -> Document:
    """Read one file as the document of a selection, with a task for each group and a variant for each item."""
    if len(paths) != 1:
        raise InputError(f"mmkp takes one file, not {len(paths)}; import each on its own")
    with naming(paths[0]):
        numbers = NumberReader(read_text(paths[0]), "the file starts with `groups items resources`")
        groups, items, resources = map(numbers.count, ("groups", "items", "resources"))
        digits = len(str(resources))
        capacity = {f"r{index + 1:0{digits}}": numbers.take("a capacity") for index in range(resources)}
        tasks = [_task(numbers, group + 1, items, list(capacity)) for group in range(groups)]
        if numbers.more_follow():
            raise InputError(f"line {numbers.line}: numbers follow the last group; check the counts on the first line")
    return {"origin": {"format": "mmkp", "file": paths[0].name}, "capacity": capacity, "tasks": tasks}


def _task(numbers: NumberReader, group: int, items: int, resources: list[str]) -> Document:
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
