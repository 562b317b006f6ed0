"""Which of the names in a dataset are classes to detect."""

import re
import unicodedata

from layerplan.compression.data.entries import Listing
from layerplan.core.errors import InputError, unknown

PLACEHOLDERS = ("background", "ignore")
"""Some tools list these among the classes, often as __background__ or __ignore__."""


def classes_of(listing: Listing) -> list[str]:
    """The dataset's own list, less any parent category or placeholder that has no box in any split."""
    if not listing.classes:
        return _names_of_boxes(listing)
    used = {mark.label for entry in listing.entries for mark in entry.marks}
    placeholders = {name for name in listing.classes if name.strip("_").lower() in PLACEHOLDERS}
    dropped = (listing.parents | placeholders) - used
    return [name for name in listing.classes if name not in dropped]


def _names_of_boxes(listing: Listing) -> list[str]:
    """With no list to go by, the boxes name the classes. Names that differ only in case or accents are a slip."""
    names: dict[str, str] = {}
    for entry in sorted(listing.entries, key=lambda entry: entry.split in ("validation", "test")):
        for mark in entry.marks:
            if (first := names.setdefault(_plain(mark.label), mark.label)) != mark.label:
                raise InputError(f"{entry.source}: {unknown('class', mark.label, [first])} If not, give --classes")
    return sorted(names.values())


def _plain(name: str) -> str:
    """In lower case, and without the accents of European scripts."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name.casefold()))
