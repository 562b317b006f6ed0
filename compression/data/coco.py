"""COCO: one JSON file for each split, or one for all."""

from pathlib import Path
from typing import Any

from layerplan.compression.data import entries
from layerplan.compression.data.entries import Entry, Listing, Mark, label, number
from layerplan.instances.errors import InputError, quoted, unknown
from layerplan.instances.files.documents import Document, naming, read_document

OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def read(root: Path, files: list[Path]) -> Listing | None:
    """None when no file is COCO's."""
    found: list[Entry] = []
    classes: dict[str, None] = {}
    for file in files:
        if file.name.startswith(OTHER_TASKS):
            continue
        with naming(file):
            if "images" in (document := read_document(file)) and "annotations" in document:
                names = {str(item["id"]): label(item["name"]) for item in _items(document, "categories", "id", "name")}
                classes |= dict.fromkeys(names.values())
                found += _entries(root, file, document, names)
    return Listing(found, list(classes)) if found else None


def _items(document: Document, key: str, *needed: str) -> list[dict[str, Any]]:
    if not isinstance(items := document.get(key), list):
        raise InputError(f"`{key}` is missing or is not a list; add it")
    for index, item in enumerate(items):
        if missing := [name for name in needed if not isinstance(item, dict) or name not in item]:
            raise InputError(f"{key}[{index}]: has no {quoted(missing[0])}; add it")
    return items


def _entries(root: Path, file: Path, document: Document, names: dict[str, str]) -> list[Entry]:
    split, part = entries.split_named_in(file, root), file.stem.rpartition("_")[2]
    folders = [root / part, root / "images" / part, file.parent, file.parent / "images", file.parent / "data"]
    folders += [root / "images", root]
    by_id: dict[str, Entry] = {}
    for index, item in enumerate(_items(document, "images", "id", "file_name")):
        with naming(f"images[{index}]"):
            name = str(item["file_name"]).replace("\\", "/")
            if not (image := next((folder / name for folder in folders if (folder / name).is_file()), None)):
                raise InputError(f"the image {quoted(name)} is missing; add it, or remove its entry")
            if str(item["id"]) in by_id:
                raise InputError(f"two images have the id {quoted(item['id'])}; give each its own")
            size = number(item.get("width") or 0), number(item.get("height") or 0)
            by_id[str(item["id"])] = Entry(image, file, [], split, size if min(size) > 0 else None)
    for index, item in enumerate(_items(document, "annotations", "image_id", "category_id", "bbox")):
        with naming(f"annotations[{index}]"):
            if str(item["image_id"]) not in by_id:
                raise InputError(f"no image has the id {quoted(item['image_id'])}; add it, or remove this annotation")
            by_id[str(item["image_id"])].marks.append(_mark(item, names))
    return list(by_id.values())


def _mark(item: dict[str, Any], names: dict[str, str]) -> Mark:
    if (category := str(item["category_id"])) not in names:
        raise InputError(unknown("class id", category, names))
    if not isinstance(item["bbox"], list) or len(item["bbox"]) != 4:
        raise InputError("`bbox` should be [x, y, width, height]")
    x, y, width, height = map(number, item["bbox"])
    return Mark(names[category], (x, y, x + width, y + height), item.get("iscrowd") in (1, "1"))
