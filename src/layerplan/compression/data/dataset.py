"""Reading a detection dataset in any layout, checking it, and splitting it."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from layerplan.compression.data.classes import classes_of
from layerplan.compression.data.entries import DatasetListing, ImageEntry
from layerplan.compression.data.layouts import read_listing
from layerplan.compression.data.samples import Sample, checked
from layerplan.compression.data.splits import divided
from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.files.documents import naming


@dataclass(frozen=True)
class Dataset:
    """A checked dataset: its classes, three splits that share no image, and notes on what was left out or assumed."""

    classes: list[str]
    train: list[Sample]
    validation: list[Sample]
    test: list[Sample]
    notes: list[str]

    def fingerprint(self) -> str:
        """A digest of the training and validation data, by which a resumed run checks that they are unchanged.

        Test images are left out, since they affect neither training nor pruning.
        """
        digest = hashlib.sha256()
        for samples in (self.train, self.validation):
            for sample in samples:
                digest.update(sample.digest.encode() + sample.boxes.tobytes() + sample.labels.tobytes())
            digest.update(b"|")
        return digest.hexdigest()[:16]


def read_dataset(path: Path | str, classes: list[str] | None = None, trained_on: Collection[str] = ()) -> Dataset:
    """Read and check a dataset in Pascal VOC, COCO or YOLO layout.

    Args:
        path: The dataset's folder, its data.yaml or obj.data, or one COCO file.
        classes: The names of the classes, in place of the dataset's own list.
        trained_on: Digests of images that a model has trained on. They are kept out of the validation and test splits.
    """
    return _dataset(Path(path), read_listing(Path(path), classes), classes, trained_on)


def read_for_resuming(
    path: Path | str,
    classes: list[str] | None,
    stored_classes: list[str],
    fingerprint: str,
    trained_on: Collection[str] = (),
) -> Dataset:
    """Read a dataset with the classes and splits that a stored run had, so that the run can resume.

    A run of release 0.2.0 may count a parent category as a class, or have passed over the names of the splits. So those
    older readings are tried too. If none has the run's `fingerprint`, the dataset is read as `read_dataset` reads it.
    """
    listing = read_listing(Path(path), classes)
    current = _dataset(Path(path), listing, classes, trained_on)
    if current.fingerprint() == fingerprint:
        return current
    note = "This run keeps the classes and splits that it began with. --restart uses the dataset's own."
    unnamed_as_training = [replace(entry, split=entry.split or "train") for entry in listing.entries]
    without_splits = [replace(entry, split=None) for entry in listing.entries]
    for entries in (listing.entries, unnamed_as_training, without_splits):
        with suppress(InputError):
            former = _dataset(Path(path), replace(listing, entries=entries), stored_classes, trained_on)
            if former.fingerprint() == fingerprint:
                return replace(former, notes=[*former.notes, note])
    return current


def _dataset(path: Path, listing: DatasetListing, classes: list[str] | None, trained_on: Collection[str]) -> Dataset:
    """Check a listing's entries against their images, and divide them into splits."""
    notes = list(listing.notes)
    listing = replace(listing, entries=_in_some_split(listing.entries, notes))
    names = list(dict.fromkeys(classes or classes_of(listing)))
    numbers = {name: index for index, name in enumerate(names)}
    samples = [checked(entry, numbers) for entry in listing.entries]
    pairs = list(zip(samples, listing.entries, strict=True))
    shortened = [(sample, entry) for sample, entry in pairs if len(entry.annotations) > len(sample.boxes)]
    if shortened:
        count = sum(len(entry.annotations) - len(sample.boxes) for sample, entry in shortened)
        first = quoted(shortened[0][1].image.name)
        notes.append(f"Boxes with no area inside their image are left out: {count}, the first in {first}.")
    with naming(path):
        splits = divided(((sample, entry.split) for sample, entry in pairs), frozenset(trained_on), notes)
    learned = {names[number] for sample in splits["train"] for number in sample.labels[~sample.ignored]}
    unlearned = [name for name in names if name not in learned]
    if unlearned:
        notes.append(f"Classes with no box in the training images cannot be learned: {listed(unlearned)}.")
    return Dataset(names, splits["train"], splits["validation"], splits["test"], notes)


def _in_some_split(entries: list[ImageEntry], notes: list[str]) -> list[ImageEntry]:
    """If the dataset says which images are for training, drop the images of no stated split, which may be held out."""
    named = [entry for entry in entries if entry.split]
    if not any(entry.split in ("train", "trainval") for entry in named):
        return entries
    images = {entry.image for entry in named}
    others = [entry for entry in entries if entry.image not in images]
    if others:
        notes.append(
            f"Images in none of train, validation and test are left out: {len(others)}, the first {others[0].image}."
        )
    return named
