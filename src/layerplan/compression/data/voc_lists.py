"""The text files that say which images of a Pascal VOC dataset are in which split."""

from pathlib import Path, PureWindowsPath
from typing import get_args

from layerplan.compression.data.entries import lines_of
from layerplan.compression.data.locator import Locator
from layerplan.compression.data.split_names import Split, StatedSplit, split_of_names, split_of_whole_name
from layerplan.core.errors import InputError, quoted

ORDER = ("trainval", *get_args(Split))
"""An image in two lists belongs to the later of these, so that val takes its own images back from trainval."""


def listed_splits(root: Path, files: list[Path]) -> dict[Path, StatedSplit]:
    """The split of each XML file that a list names. Lists are looked for in every folder above a file, up to `root`."""
    below: dict[Path, list[Path]] = {}  # for each folder, the XML files anywhere under it
    for file in files:
        for folder in file.relative_to(root).parents:
            below.setdefault(root / folder, []).append(file)
    splits: dict[Path, StatedSplit] = {}
    for folder, members in below.items():
        lists = _lists_of(folder, members)
        if lists:
            by_ending = _by_ending(folder, members)
            for path, split in lists:
                splits |= dict.fromkeys(_files_listed(path, by_ending), split)
    return splits


def _lists_of(folder: Path, members: list[Path]) -> list[tuple[Path, StatedSplit]]:
    """The lists in ImageSets/Main, or else in ImageSets, or else in the folder itself."""
    locator = Locator([folder])
    for place in filter(None, (locator.below(folder, "ImageSets", "Main"), locator.below(folder, "ImageSets"))):
        paths = sorted(place.glob("[!.]*.[tT][xX][tT]"))
        stems = {path.stem for path in paths}
        # Skip VOC's lists for single classes, named CLASS_SPLIT.txt: train_val.txt is for railway trains in val.
        paths = [path for path in paths if path.stem.rpartition("_")[2] not in stems - {path.stem}]
        lists = [(path, split) for path in paths if (split := split_of_names(path.stem))]
        if lists:
            return sorted(lists, key=lambda pair: ORDER.index(pair[1]))
    annotated = {file.stem for file in members}  # a text file that is named like an XML file is not a list
    paths = [path for path in sorted(folder.glob("[!.]*.txt")) if path.stem not in annotated]
    lists = [(path, split) for path in paths if (split := split_of_whole_name(path.stem))]
    return sorted(lists, key=lambda pair: ORDER.index(pair[1]))


def _by_ending(folder: Path, files: list[Path]) -> dict[tuple[str, ...], list[Path]]:
    """The files under each name that a list may use: Annotations/day/a.xml is `a`, `day/a` and so on."""
    by_ending: dict[tuple[str, ...], list[Path]] = {}
    for file in files:
        parts = file.relative_to(folder).with_suffix("").parts
        for first in range(len(parts)):
            by_ending.setdefault(parts[first:], []).append(file)
    return by_ending


def _files_listed(path: Path, by_ending: dict[tuple[str, ...], list[Path]]) -> list[Path]:
    """The XML files that the list at `path` names, one on each line."""
    files = []
    for count, line in lines_of(path):
        # A name may hold spaces, or be followed by more columns.
        found = _files_named(line.strip('"'), by_ending) or _files_named(line.split()[0], by_ending)
        if not found:
            raise InputError(f"{path}: line {count}: {quoted(line)} has no XML file; add it or drop the line")
        files += _of_split(found, split_of_names(path.stem))
    return files


def _files_named(name: str, by_ending: dict[tuple[str, ...], list[Path]]) -> list[Path]:
    """The XML files that match the longest ending of a name, with or without its suffix."""
    path = PureWindowsPath(name)
    folders = path.parent.parts
    for first in range(len(folders) + 1):
        for last in (path.name, path.stem):
            found = by_ending.get((*folders[first:], last))
            if found:
                return found
    return []


def _of_split(files: list[Path], split: StatedSplit | None) -> list[Path]:
    """Of files that match one name, as train/1.xml and val/1.xml do, those in a folder named for `split`, or else all.

    Only the two folders nearest to a file count.
    """
    return [file for file in files if split in map(split_of_whole_name, file.parts[-3:-1])] or files
