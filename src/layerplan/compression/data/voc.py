"""Reading the Pascal VOC layout: an XML file for each image, in Annotations or beside the image."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from layerplan.compression.data import entries
from layerplan.compression.data.entries import Annotation, DatasetListing, ImageEntry, is_set, label, number
from layerplan.compression.data.split_names import split_of_path
from layerplan.compression.data.voc_lists import listed_splits
from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming
from layerplan.core.files.text import read_text

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(root: Path, files: list[Path]) -> DatasetListing:
    """Read the images and boxes of these XML files, with the splits that lists or folder names give them."""
    images: dict[str, list[Path]] = {}
    for image in entries.files_under(root, entries.IMAGE_SUFFIXES):
        images.setdefault(image.stem, []).append(image)
    splits = listed_splits(root, files)
    notes = []
    unlisted = sum(file not in splits for file in files)
    if unlisted and {"train", "trainval"} & set(splits.values()):
        files = [file for file in files if file in splits]
        notes.append(f"Annotations that no list of a split names are left out: {unlisted}.")
    found = []
    for file in files:
        with naming(file):
            tree = _parsed(file)
            image = _image_of(root, file, tree, images)
            split = splits.get(file) or split_of_path(file.parent, root) or split_of_path(image.parent, root)
            annotations = [_annotation(item, index) for index, item in enumerate(tree.findall("object"), 1)]
            found.append(ImageEntry(image, file, annotations, split, _size(tree)))
    return DatasetListing(found, entries.classes_beside(root), notes)


def _parsed(file: Path) -> ElementTree.Element:
    try:
        tree = ElementTree.fromstring(read_text(file).lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"is not valid XML: {error}") from None
    if tree.tag != "annotation":
        raise InputError(f"starts with the tag {quoted(tree.tag)}, where Pascal VOC has <annotation>")
    return tree


def _image_of(root: Path, file: Path, tree: ElementTree.Element, images: dict[str, list[Path]]) -> Path:
    """The image that an XML file describes. `images` has all the dataset's images, by their names without a suffix.

    The XML file's own name is tried before its <filename> tag, which goes stale when files are renamed.
    """
    stated = PureWindowsPath((tree.findtext("filename") or "").strip())
    named = images.get(file.stem) or images.get(stated.stem)
    if not named:
        raise InputError(f"its image {quoted(stated.name or file.stem)} is missing; add it, or remove this file")

    def nearness(image: Path) -> tuple[bool, int, bool, bool]:
        same_split = split_of_path(image.parent, root) == split_of_path(file.parent, root)
        shared_folders = len(set(image.parent.parts) & set(file.parts))
        # JPEGImages is preferred, since VOC's segmentation masks, in other folders, have the same names as its images.
        return same_split, shared_folders, "JPEGImages" in image.parts, image.name == stated.name

    return max(named, key=nearness)


def _size(tree: ElementTree.Element) -> tuple[float, float] | None:
    with naming("size"):
        width, height = (number((tree.findtext(f"size/{side}") or "").strip() or 0) for side in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def _annotation(item: ElementTree.Element, index: int) -> Annotation:
    with naming(f"object {index}"):
        missing = [corner for corner in CORNERS if item.find(f"bndbox/{corner}") is None]
        if missing:
            raise InputError(f"has no bndbox/{missing[0]}; add it")
        x1, y1, x2, y2 = (number(item.findtext(f"bndbox/{corner}")) for corner in CORNERS)
        name = label(item.findtext("name", ""))
        return Annotation(name, (x1, y1, x2, y2), is_set(item.findtext("difficult")), is_set(item.findtext("iscrowd")))
