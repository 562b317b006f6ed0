"""What a layout's files say, before any image is opened."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from layerplan.compression.data.split_names import StatedSplit
from layerplan.core.errors import InputError
from layerplan.core.fields import clean_name, not_a_number
from layerplan.core.files.documents import naming
from layerplan.core.files.text import read_text

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})
CLASS_FILES = ("classes.txt", "labels.txt", "obj.names", "classes.names", "_darknet.labels")


class Mark(NamedTuple):
    label: str
    corners: tuple[float, float, float, float]
    difficult: bool = False
    """One object that a detector need not find, as in Pascal VOC."""
    crowd: bool = False
    """A region of many objects, as in COCO."""


@dataclass(frozen=True)
class Entry:
    image: Path
    source: Path
    """The file that holds its marks."""
    marks: list[Mark]
    split: StatedSplit | None
    stated_size: tuple[float, float] | None = None
    relative: bool = False
    """The corners are shares of the image, not pixels."""


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    classes: list[str] | None
    notes: list[str] = field(default_factory=list)
    parents: frozenset[str] = frozenset()
    """The classes that others are grouped under."""


def files_under(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """Follows linked folders, and leaves out hidden files such as those that macOS adds to an archive."""
    found, waiting, seen = [], [folder], set()
    while waiting:
        if (here := waiting.pop()).resolve() in seen:
            continue
        seen.add(here.resolve())
        for path in here.glob("[!.]*"):
            if path.suffix.lower() in suffixes:
                found.append(path)
            elif path.is_dir():
                waiting.append(path)
    return sorted(found)


def lines_of(path: Path) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers. There may be none."""
    with naming(path):
        try:
            text = read_text(path)
        except InputError as error:
            if str(error) == "is empty":
                return []
            raise
    return [(count, line.strip()) for count, line in enumerate(text.splitlines(), 1) if line.strip()]


def classes_beside(*folders: Path) -> list[str] | None:
    path = next((folder / name for folder in folders for name in CLASS_FILES if (folder / name).is_file()), None)
    return classes_in(path) if path else None


def classes_in(path: Path) -> list[str]:
    """The names in a file that has one class on each line."""
    return [label(line) for _, line in lines_of(path)]


def is_set(flag: object) -> bool:
    """Whether a flag such as `difficult` is on. Tools write 1, 1.0, true or True."""
    return str(flag).strip().lower() in ("1", "1.0", "true")


def label(value: object) -> str:
    try:
        return clean_name(value)
    except ValueError as error:
        raise InputError(f"class: {error}") from None


def number(value: object) -> float:
    try:
        if math.isfinite(result := float(str(value))):
            return result
    except ValueError:
        pass
    raise InputError(not_a_number(value))
