"""What a dataset's annotation files say before any image is opened, and helpers for reading those files."""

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
"""The names under which labelling tools save a list of classes, one to a line."""


class Annotation(NamedTuple):
    """One labelled object: its class's name, and its box as x1, y1, x2, y2."""

    label: str
    corners: tuple[float, float, float, float]
    difficult: bool = False
    """Whether it is an object that a detector need not find, as in Pascal VOC."""
    crowd: bool = False
    """Whether it is a region of many objects, as in COCO."""


@dataclass(frozen=True)
class ImageEntry:
    """One image and its objects as the dataset states them, not yet checked against the image."""

    image: Path
    source: Path
    """The file that holds its annotations."""
    annotations: list[Annotation]
    split: StatedSplit | None
    """The split that the dataset puts the image in, or None if it does not say."""
    stated_size: tuple[float, float] | None = None
    """The width and the height that the annotations give for the image, if they do."""
    relative: bool = False
    """Whether the corners are fractions of the image, and not pixels."""


@dataclass(frozen=True)
class DatasetListing:
    """All the entries of a dataset, with its own list of classes if it has one, and notes for the user."""

    entries: list[ImageEntry]
    classes: list[str] | None
    notes: list[str] = field(default_factory=list)
    parents: frozenset[str] = frozenset()
    """The classes that others are grouped under."""


def files_under(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """The files with these suffixes anywhere under a folder, sorted.

    It follows linked folders, and leaves out hidden files such as those that macOS adds to an archive.
    """
    found = []
    waiting = [folder]
    seen = set()
    while waiting:
        here = waiting.pop()
        if here.resolve() in seen:
            continue
        seen.add(here.resolve())
        for path in here.glob("[!.]*"):
            if path.suffix.lower() in suffixes:
                found.append(path)
            elif path.is_dir():
                waiting.append(path)
    return sorted(found)


def lines_of(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers. There may be none."""
    with naming(path):
        try:
            text = read_text(path)
        except InputError as error:
            if str(error) == "is empty":
                return []
            raise
    return [(count, line.strip()) for count, line in enumerate(text.splitlines(), 1) if line.strip()]


def classes_beside(*folders: Path) -> list[str] | None:
    """The classes in the first file such as classes.txt that these folders hold, or None."""
    path = next((folder / name for folder in folders for name in CLASS_FILES if (folder / name).is_file()), None)
    return classes_in(path) if path else None


def classes_in(path: Path) -> list[str]:
    """The names in a file that has one class on each line."""
    return [label(line) for _, line in lines_of(path)]


def is_set(flag: object) -> bool:
    """Whether a flag such as `difficult` is on. Tools write 1, 1.0, true or True."""
    return str(flag).strip().lower() in ("1", "1.0", "true")


def label(value: object) -> str:
    """The value as a class's name, which is refused if it is not a valid name."""
    try:
        return clean_name(value)
    except ValueError as error:
        raise InputError(f"class: {error}") from None


def number(value: object) -> float:
    """The value as a finite number, which is refused if it is anything else."""
    try:
        result = float(str(value))
        if math.isfinite(result):
            return result
    except ValueError:
        pass
    raise InputError(not_a_number(value))
