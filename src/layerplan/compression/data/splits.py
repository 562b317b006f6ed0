"""Dividing a dataset into disjoint splits: to train on, to steer the pruning search, and to report on."""

from collections.abc import Collection, Iterable

from layerplan.compression.data.samples import Sample
from layerplan.compression.data.split_names import Split, StatedSplit
from layerplan.core.errors import InputError

HELD_OUT = 0.15
"""The fraction of the training images that replaces a missing split.

A larger value scores more steadily, but trains on less.
"""
Pair = tuple[Sample, StatedSplit | None]


def divided(given: Iterable[Pair], trained_on: Collection[str], notes: list[str]) -> dict[Split, list[Sample]]:
    """Put each sample in one split, make up any split that is missing, and add to `notes` what was done.

    An image that is in two splits stays in the first of train, validation and test. An image goes to train if its
    digest (the hash of its file) is in `trained_on`. Each split is sorted by digest, which is as good as shuffled.
    """
    pairs = sorted(_held_out_taken_back(list(given)), key=lambda pair: pair[0].digest)
    splits: dict[Split, list[Sample]] = {"train": [], "validation": [], "test": []}
    split_of: dict[str, Split] = {}
    for name, members in splits.items():
        for sample, split in pairs:
            stated = "train" if sample.digest in trained_on or split in (None, "trainval") else split
            if stated == name and sample.digest not in split_of:
                split_of[sample.digest] = name
                members.append(sample)
    repeated = len(pairs) - len(split_of)
    if repeated:
        notes.append(f"Repeated images count once, in the first of train, validation and test: {repeated}.")
    if not splits["train"]:
        spare: Split = "validation" if splits["validation"] else "test"
        splits["train"] = splits[spare]
        splits[spare] = []
        notes.append(f"There is no train split, so the {spare} images serve as one.")
    share = max(1, round(HELD_OUT * len(splits["train"])))
    if not splits["test"] and len(splits["validation"]) > 1:
        splits["test"], splits["validation"] = _taken(splits["validation"], len(splits["validation"]) // 2, ())
        notes.append("There is no test split, so half of the validation images serve as one.")
    for name in ("test", "validation"):
        if not splits[name]:
            splits[name], splits["train"] = _taken(splits["train"], share, trained_on)
            notes.append(f"There is no {name} split, so images are held out for one: {len(splits[name])}.")
    for name, members in splits.items():
        if not any((~sample.ignored).any() for sample in members):
            raise InputError(f"no {name} image has a box; each of the three splits needs labelled images of its own")
    return splits


def _held_out_taken_back(pairs: list[Pair]) -> list[Pair]:
    """Remove held-out images from a training split that is meant to include them.

    The held-out splits are validation and test. Their images are always removed from trainval and from the images of no
    stated split. They are removed from train only where a whole held-out split lies within it, as with `train: images`
    and `val: images/val`.
    """
    training = {sample.image for sample, split in pairs if split == "train"}
    held_out = set[str]()
    included = set[str]()
    for name in ("validation", "test"):
        members = [sample for sample, split in pairs if split == name]
        held_out |= {sample.digest for sample in members}
        if {sample.image for sample in members} < training:
            included |= {sample.digest for sample in members}
    taken_back = {None: held_out, "trainval": held_out, "train": included}  # the digests that each stated split loses
    return [(sample, split) for sample, split in pairs if sample.digest not in taken_back.get(split, ())]


def _taken(samples: list[Sample], count: int, excluded: Collection[str]) -> tuple[list[Sample], list[Sample]]:
    """Take `count` samples whose digests are not `excluded`, and return them and the rest.

    The choice is stratified: it takes images with and without objects in proportion, and so some with objects even
    where those are rare.
    """
    free = [sample for sample in samples if sample.digest not in excluded]
    free.sort(key=lambda sample: not len(sample.boxes))  # images with objects first, and then take evenly spaced ones
    count = min(count, len(free))
    chosen = {free[index * len(free) // count].digest for index in range(count)}
    return [each for each in samples if each.digest in chosen], [each for each in samples if each.digest not in chosen]
