"""YOLO: a text file for each image, with a row `class x y width height` for each box, in shares of the image."""

from pathlib import Path

from layerplan.compression.data import entries
from layerplan.compression.data.entries import Entry, Listing, Mark, Split, label, number
from layerplan.instances.errors import InputError, quoted
from layerplan.instances.fields import is_blank
from layerplan.instances.files.documents import Document, naming, read_document

LARGEST_SHARE = 1.5
"""Tools let a box pass the edge a little. Beyond this, the numbers are pixels."""


def read_described(file: Path, classes: list[str] | None) -> Listing | None:
    """From a data.yaml. None when the file is some other YAML."""
    with naming(file):
        if "train" not in (document := read_document(file)) and "names" not in document:
            return None
        names = _names(document) or entries.classes_beside(file.parent) or classes
        images: list[tuple[Path, Split | None]] = [
            (image, entries.SPLIT_WORDS[key])
            for key, places in document.items()
            if key in entries.SPLIT_WORDS and not is_blank(places)
            for place in (places if isinstance(places, list) else [places])
            for image in _images_at(_located(file.parent, document, key, str(place)))
        ]
    return _listing(file.parent, images or _all_images(file.parent), names)


def read(root: Path, classes: list[str] | None) -> Listing | None:
    """From the folders alone. None when no image has a text file."""
    images = _all_images(root)
    if not (labelled := next((image for image, _ in images if _labels_of(image).is_file()), None)):
        return None
    return _listing(root, images, entries.classes_beside(root, _labels_of(labelled).parent) or classes)


def _all_images(root: Path) -> list[tuple[Path, Split | None]]:
    images = entries.files_under(root, entries.IMAGE_SUFFIXES)
    proper = [image for image in images if "images" in image.relative_to(root).parts]
    return [(image, entries.split_named_in(image.parent, root)) for image in proper or images]


def _names(document: Document) -> list[str] | None:
    names = document.get("names")
    if isinstance(names, dict):
        if set(names) != {str(index) for index in range(len(names))}:
            raise InputError("names: the classes should be numbered from 0, with no gaps")
        names = [names[str(index)] for index in range(len(names))]
    return list(map(label, names)) if isinstance(names, list) else None


def _located(folder: Path, document: Document, key: str, place: str) -> Path:
    """`path` often names another machine's folder, and Roboflow writes ../train for ./train."""
    place = place.replace("\\", "/")
    for path in (folder / str(document.get("path", "")) / place, folder / place.removeprefix("../"), folder / place):
        if path.exists():
            return path
    raise InputError(f"{key}: {quoted(place)} is missing; give a folder of images, or a text file that lists them")


def _images_at(place: Path) -> list[Path]:
    if place.is_dir():
        return entries.files_under(place, entries.IMAGE_SUFFIXES)
    return [place.parent / line.replace("\\", "/") for _, line in entries.lines_of(place)]


def _labels_of(image: Path) -> Path:
    """The last `images` of the path becomes `labels`, unless the file is beside the image."""
    beside = image.with_suffix(".txt")
    folder = next((parent for parent in image.parents if parent.name == "images"), None)
    return beside if folder is None or beside.is_file() else folder.with_name("labels") / beside.relative_to(folder)


def _listing(root: Path, images: list[tuple[Path, Split | None]], names: list[str] | None) -> Listing:
    if not names:
        raise InputError(f"{root}: names no classes; add `names` to data.yaml, add a classes.txt, or give --classes")
    found = []
    for image, split in images:
        file = _labels_of(image)
        marks = [_mark(file, *row, names) for row in entries.lines_of(file)] if file.is_file() else []
        found.append(Entry(image, file, marks, split, relative=True))
    _require_images({entry.source for entry in found if entry.source.parent != entry.image.parent})
    unlabelled = sum(not entry.source.is_file() for entry in found)
    return Listing(found, names, [f"Images with no label file count as empty: {unlabelled}."] if unlabelled else [])


def _require_images(used: set[Path]) -> None:
    for folder in sorted({file.parent for file in used}):
        labels = next(parent for parent in (folder, *folder.parents) if parent.name == "labels")
        pictures = (labels.with_name("images") / folder.relative_to(labels)).glob("*")
        stems = {picture.stem for picture in pictures}
        for file in sorted(set(folder.glob("[!.]*.txt")) - used):
            if file.stem not in stems and file.name not in entries.CLASS_FILES:
                raise InputError(f"{file}: its image {quoted(file.stem)} is missing; add it, or remove this file")


def _mark(file: Path, count: int, line: str, names: list[str]) -> Mark:
    with naming(f"{file}: line {count}"):
        index, *values = map(number, line.split())
        if index not in range(len(names)):
            raise InputError(f"unknown class {index:g}; the classes are numbered from 0 to {len(names) - 1}")
        if len(values) < 4 or len(values) % 2:
            raise InputError(f"{quoted(line)} should be `class x y width height`, or a class and an outline")
        if max(values) > LARGEST_SHARE:
            raise InputError(f"{max(values):g} is more than 1; divide pixels by the image's width and height")
    if len(values) > 4:
        return Mark(names[int(index)], (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])))
    x, y, width, height = values
    return Mark(names[int(index)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
