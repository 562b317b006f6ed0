"""Deciding which of the names in a dataset are classes to detect."""

import re
import unicodedata

from layerplan.compression.data.entries import DatasetListing
from layerplan.core.errors import InputError, unknown

PLACEHOLDERS = ("background", "ignore")
"""Names that stand for no object, but that some tools list as classes, often as __background__ or __ignore__."""


def classes_of(listing: DatasetListing) -> list[str]:
    """Return the dataset's classes. A placeholder, or a parent category like `vehicle`, counts only if a box has it."""
    if not listing.classes:
        return _names_of_boxes(listing)
    used = {annotation.label for entry in listing.entries for annotation in entry.annotations}
    placeholders = {name for name in listing.classes if name.strip("_").lower() in PLACEHOLDERS}
    dropped = (listing.parents | placeholders) - used
    return [name for name in listing.classes if name not in dropped]


def _names_of_boxes(listing: DatasetListing) -> list[str]:
    """Return the sorted labels of the bounding boxes, for a dataset that does not list its classes.

    Names that differ only in case or accents are refused.
    """
    names: dict[str, str] = {}
    # Training images come first, so that an error suggests their spelling of a name.
    for entry in sorted(listing.entries, key=lambda entry: entry.split in ("validation", "test")):
        for annotation in entry.annotations:
            first = names.setdefault(_plain(annotation.label), annotation.label)
            if first != annotation.label:
                raise InputError(
                    f"{entry.source}: {unknown('class', annotation.label, [first])} If not, give --classes"
                )
    return sorted(names.values())


def _plain(name: str) -> str:
    """Return the name in lower case and without accents, which are the combining marks U+0300 to U+036F."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name.casefold()))
