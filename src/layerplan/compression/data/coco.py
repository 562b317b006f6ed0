"""Reading the COCO layout: one JSON file for each split, or one for all."""

from pathlib import Path
from typing import Any

from layerplan.compression.data.entries import Annotation, DatasetListing, ImageEntry, is_set, label, number
from layerplan.compression.data.locator import Locator
from layerplan.compression.data.split_names import StatedSplit, split_of_path
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.files.documents import Document, naming, read_document

OTHER_TASKS = ("captions_", "panoptic_", "stuff_", "image_info_")
"""Files whose names start like this belong to COCO's other tasks, and hold no boxes to train on."""
KEYPOINTS = "person_keypoints_"
"""Files whose names start like this repeat the other files' boxes, so they are read only when there are no others."""


def read(root: Path, files: list[Path]) -> DatasetListing | None:
    """Read the images and boxes of these JSON files. Returns None when no file is COCO's."""
    instances = [file for file in files if not file.name.startswith((*OTHER_TASKS, KEYPOINTS))]
    return _listing(root, instances) or _listing(root, [file for file in files if file.name.startswith(KEYPOINTS)])


def _listing(root: Path, files: list[Path]) -> DatasetListing | None:
    found: list[ImageEntry] = []
    classes: dict[str, None] = {}  # a set that keeps its order
    parents: set[str] = set()
    for file in files:
        with naming(file):
            document = read_document(file)
            if "images" in document and "annotations" in document:
                categories = _items(document, "categories", "id", "name")
                names = {str(item["id"]): label(item["name"]) for item in categories}
                classes |= dict.fromkeys(names.values())
                parents |= _parents(categories)
                found += _entries(root, file, document, names)
    return DatasetListing(found, list(classes), parents=frozenset(parents)) if found else None


def _parents(categories: list[dict[str, Any]]) -> set[str]:
    """The categories that are another's supercategory. Many tools make a category its own parent, which is ignored."""
    named = {str(item.get("supercategory")) for item in categories if item.get("supercategory") != item["name"]}
    return {label(item["name"]) for item in categories if str(item["name"]) in named}


def _items(document: Document, key: str, *needed: str) -> list[dict[str, Any]]:
    """The list under `key`, checked so that each item has the `needed` keys."""
    items = document.get(key)
    if not isinstance(items, list):
        raise InputError(f"`{key}` is missing or is not a list; add it")
    for index, item in enumerate(items):
        missing = [name for name in needed if not isinstance(item, dict) or name not in item]
        if missing:
            raise InputError(f"{key}[{index}]: has no {quoted(missing[0])}; add it")
    return items


def _image_folders(root: Path, file: Path, split: StatedSplit | None) -> list[Path]:
    """Where a file's images may be, likeliest first. instances_my_val.json may be for images/my_val."""
    # The folder that holds `annotations`, beside which the images usually are.
    base = file.parent.parent if file.parent.name.lower() == "annotations" and file.parent != root else root
    words = file.stem.split("_")
    subsets = ["_".join(words[first:]) for first in reversed(range(len(words)))]  # val, my_val, instances_my_val
    folders = [folder / subset for subset in subsets for folder in (base, base / "images")]
    folders += [file.parent, file.parent / "images", file.parent / "data"]
    if split:
        near = sorted([*root.glob("[!.]*/"), *root.glob("[!.]*/[!.]*/")])  # unhidden folders, one or two levels down
        folders += [folder for folder in near if split_of_path(folder, root) == split]
    folders += [base / "images", base, root / "images", root]
    return [folder for folder in folders if folder.is_dir()]


def _entries(root: Path, file: Path, document: Document, names: dict[str, str]) -> list[ImageEntry]:
    """The images of one COCO file, each with its boxes. `names` has the class's name for each category id."""
    split = split_of_path(file.with_suffix(""), root)
    locator = Locator(_image_folders(root, file, split))
    by_id: dict[str, ImageEntry] = {}
    for index, item in enumerate(_items(document, "images", "id", "file_name")):
        with naming(f"images[{index}]"):
            name = str(item["file_name"])
            image = locator.file(name)
            if not image:
                raise InputError(f"the image {quoted(name)} is missing; add it, or remove its entry")
            if str(item["id"]) in by_id:
                raise InputError(f"two images have the id {quoted(item['id'])}; give each its own")
            size = number(item.get("width") or 0), number(item.get("height") or 0)
            own_split = split or split_of_path(image.parent, root)
            by_id[str(item["id"])] = ImageEntry(image, file, [], own_split, size if min(size) > 0 else None)
    for index, item in enumerate(_items(document, "annotations", "image_id", "category_id", "bbox")):
        with naming(f"annotations[{index}]"):
            if str(item["image_id"]) not in by_id:
                raise InputError(f"no image has the id {quoted(item['image_id'])}; add it, or remove this annotation")
            by_id[str(item["image_id"])].annotations.append(_annotation(item, names))
    return list(by_id.values())


def _annotation(item: dict[str, Any], names: dict[str, str]) -> Annotation:
    category = str(item["category_id"])
    if category not in names:
        raise InputError(unknown("class id", category, names))
    if not isinstance(item["bbox"], list) or len(item["bbox"]) not in (4, 5):  # a fifth is a score
        raise InputError("`bbox` should be [x, y, width, height]")
    x, y, width, height = map(number, item["bbox"][:4])
    # The labelling tool CVAT nests flags such as `difficult` under `attributes`. FiftyOne puts them in the item itself.
    flags = item | item["attributes"] if isinstance(item.get("attributes"), dict) else item
    corners = x, y, x + width, y + height
    return Annotation(names[category], corners, is_set(flags.get("difficult")), is_set(item.get("iscrowd")))
