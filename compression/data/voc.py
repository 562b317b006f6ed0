"""Pascal VOC: an XML file for each image, in Annotations or beside the image."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from layerplan.compression.data import entries
from layerplan.compression.data.entries import Entry, Listing, Mark, Split, label, number
from layerplan.instances.errors import InputError, quoted
from layerplan.instances.files.documents import naming
from layerplan.instances.files.text import read_text

CORNERS = ("xmin", "ymin", "xmax", "ymax")
# trainval comes first, so that val takes its own images back.
LISTS = ("trainval", "train", "val", "test")


def read(root: Path, files: list[Path]) -> Listing:
    images: dict[str, list[Path]] = {}
    for image in entries.files_under(root, entries.IMAGE_SUFFIXES):
        images.setdefault(image.stem, []).append(image)
    splits, notes = _listed_splits(root, {file.stem for file in files}), []
    if "train" in splits.values() and (unlisted := sum(file.stem not in splits for file in files)):
        files = [file for file in files if file.stem in splits]
        notes.append(f"Annotations that no list in ImageSets/Main names are left out: {unlisted}.")
    found = []
    for file in files:
        with naming(file):
            tree = _parsed(file)
            split = splits.get(file.stem) or entries.split_named_in(file.parent, root)
            marks = [_mark(item, index) for index, item in enumerate(tree.findall("object"), 1)]
            found.append(Entry(_image_of(file, tree, images), file, marks, split, _size(tree)))
    return Listing(found, entries.classes_beside(root), notes)


def _listed_splits(root: Path, annotated: set[str]) -> dict[str, Split]:
    splits = {}
    for word in LISTS:
        for path in root.glob(f"ImageSets/Main/{word}.txt"):
            for count, line in entries.lines_of(path):
                if (name := line if line in annotated else PureWindowsPath(line).stem) not in annotated:
                    raise InputError(f"{path}: line {count}: {quoted(line)} has no XML file; add it or drop the line")
                splits[name] = entries.SPLIT_WORDS[word]
    return splits


def _parsed(file: Path) -> ElementTree.Element:
    try:
        tree = ElementTree.fromstring(read_text(file).lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"is not valid XML: {error}") from None
    if tree.tag != "annotation":
        raise InputError(f"starts with the tag {quoted(tree.tag)}, where Pascal VOC has <annotation>")
    return tree


def _image_of(file: Path, tree: ElementTree.Element, images: dict[str, list[Path]]) -> Path:
    """The XML file's own name comes first, as `filename` goes stale when files are renamed."""
    stated = PureWindowsPath((tree.findtext("filename") or "").strip())
    if not (named := images.get(file.stem) or images.get(stated.stem)):
        raise InputError(f"its image {quoted(stated.name or file.stem)} is missing; add it, or remove this file")

    def nearness(image: Path) -> tuple[int, bool, bool]:
        # VOC's segmentation masks have the names of its images.
        return len(set(image.parent.parts) & set(file.parts)), "JPEGImages" in image.parts, image.name == stated.name

    return max(named, key=nearness)


def _size(tree: ElementTree.Element) -> tuple[float, float] | None:
    with naming("size"):
        width, height = (number((tree.findtext(f"size/{side}") or "").strip() or 0) for side in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def _mark(item: ElementTree.Element, index: int) -> Mark:
    with naming(f"object {index}"):
        if missing := [corner for corner in CORNERS if item.find(f"bndbox/{corner}") is None]:
            raise InputError(f"has no bndbox/{missing[0]}; add it")
        x1, y1, x2, y2 = (number(item.findtext(f"bndbox/{corner}")) for corner in CORNERS)
        difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "true")
        return Mark(label(item.findtext("name", "")), (x1, y1, x2, y2), difficult)
