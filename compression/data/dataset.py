"""A dataset in any layout, checked and split."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from layerplan.compression.data.entries import Listing
from layerplan.compression.data.layouts import read_listing
from layerplan.compression.data.samples import Sample, checked
from layerplan.compression.data.splits import divided
from layerplan.instances.errors import InputError, quoted, unknown
from layerplan.instances.files.documents import naming


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    train: list[Sample]
    validation: list[Sample]
    test: list[Sample]
    notes: list[str]

    def fingerprint(self) -> str:
        """Of what steers a run, which the test images do not."""
        digest = hashlib.sha256()
        for samples in (self.train, self.validation):
            for sample in samples:
                digest.update(sample.digest.encode() + sample.boxes.tobytes() + sample.labels.tobytes())
            digest.update(b"|")
        return digest.hexdigest()[:16]


def read_dataset(path: Path | str, classes: list[str] | None = None, trained_on: Collection[str] = ()) -> Dataset:
    """Images whose digests are in `trained_on` are kept out of the validation and test splits."""
    listing = read_listing(Path(path), classes)
    names = list(dict.fromkeys(classes or listing.classes or _classes_in(listing)))
    numbers = {name: index for index, name in enumerate(names)}
    samples = [checked(entry, numbers) for entry in listing.entries]
    notes = list(listing.notes)
    pairs = list(zip(samples, listing.entries, strict=True))
    if short := [(entry, lost) for sample, entry in pairs if (lost := len(entry.marks) - len(sample.boxes))]:
        count, first = sum(lost for _, lost in short), quoted(short[0][0].image.name)
        notes.append(f"Boxes with no area inside their image are left out: {count}, the first in {first}.")
    with naming(path):
        splits = divided(((sample, entry.split) for sample, entry in pairs), frozenset(trained_on), notes)
    return Dataset(names, splits["train"], splits["validation"], splits["test"], notes)


def _classes_in(listing: Listing) -> list[str]:
    """With no list to go by, the training images name the classes. Names that differ only in case are a slip."""
    training = [entry for entry in listing.entries if entry.split in ("train", None)] or listing.entries
    names: dict[str, str] = {}
    for entry in training:
        for mark in entry.marks:
            if (first := names.setdefault(mark.label.casefold(), mark.label)) != mark.label:
                raise InputError(f"{entry.source}: {unknown('class', mark.label, [first])} If not, give --classes")
    return sorted(names.values())
