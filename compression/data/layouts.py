"""Telling the layouts apart."""

from pathlib import Path

from layerplan.compression.data import coco, voc, yolo
from layerplan.compression.data.entries import Listing, files_under
from layerplan.instances.errors import InputError

YAML = (".yaml", ".yml")


def read_listing(path: Path, classes: list[str] | None) -> Listing:
    """`path` is a dataset's folder, its data.yaml, or one COCO file."""
    if not path.exists():
        raise InputError(f"{path}: does not exist")
    if path.is_dir():
        listing = _in_folder(path, classes)
    elif path.suffix.lower() == ".json":
        listing = coco.read(path.parent.parent if path.parent.name == "annotations" else path.parent, [path])
    else:
        listing = yolo.read_described(path, classes) if path.suffix.lower() in YAML else None
    if not listing or not listing.entries:
        raise InputError(
            f"{path}: is not a dataset; expected Pascal VOC (Annotations/*.xml), COCO (annotations/*.json) "
            "or YOLO (data.yaml, or images and labels folders)"
        )
    return listing


def _in_folder(root: Path, classes: list[str] | None) -> Listing | None:
    files = files_under(root, (".xml", ".json", *YAML))
    for file in files:
        if file.parent == root and file.suffix.lower() in YAML and (listing := yolo.read_described(file, classes)):
            return listing
    if xml := [file for file in files if file.suffix.lower() == ".xml"]:
        return voc.read(root, [file for file in xml if file.parent == root / "Annotations"] or xml)
    near = [file for file in files if file.suffix.lower() == ".json" and root in file.parents[:2]]
    return coco.read(root, near) or yolo.read(root, classes)
