"""Telling whether a dataset is in Pascal VOC, COCO or YOLO layout, and calling that layout's reader."""

from pathlib import Path

from layerplan.compression.data import coco, voc, yolo
from layerplan.compression.data.entries import DatasetListing, files_under
from layerplan.core.errors import InputError

YAML = (".yaml", ".yml")
DARKNET = ".data"


def read_listing(path: Path, classes: list[str] | None) -> DatasetListing:
    """Read the annotations of a dataset, given its folder, its data.yaml or obj.data, or one COCO file."""
    if not path.exists():
        raise InputError(f"{path}: does not exist")
    if path.is_dir():
        listing = _in_folder(path, classes)
    elif path.suffix.lower() == ".json":
        listing = coco.read(path.parent.parent if path.parent.name == "annotations" else path.parent, [path])
    elif path.suffix.lower() == DARKNET:
        listing = yolo.read_darknet(path.parent, path, classes)
    else:
        listing = yolo.read_described(path, classes) if path.suffix.lower() in YAML else None
    if not listing or not listing.entries:
        raise InputError(
            f"{path}: is not a dataset; expected Pascal VOC (Annotations/*.xml), COCO (annotations/*.json) "
            "or YOLO (data.yaml, or images and labels folders)"
        )
    return listing


def _in_folder(root: Path, classes: list[str] | None) -> DatasetListing | None:
    """Read the first layout that a folder's files fit, or return None."""
    files = files_under(root, (".xml", ".json", DARKNET, *YAML))
    for file in files:
        if file.parent == root and file.suffix.lower() in YAML and (listing := yolo.read_described(file, classes)):
            return listing
    xml = [file for file in files if file.suffix.lower() == ".xml"]
    if xml:
        return voc.read(root, [file for file in xml if root / "Annotations" in file.parents] or xml)
    near = [file for file in files if _is_near(file, root)]
    listing = coco.read(root, [file for file in near if file.suffix.lower() == ".json"])
    if listing:
        return listing
    for file in near:
        if file.suffix.lower() == DARKNET and (listing := yolo.read_darknet(root, file, classes)):
            return listing
    # Unpacking an archive often adds a folder around the dataset.
    inner = [file for file in near if file.name in ("data.yaml", "dataset.yaml")]
    if len(inner) == 1 and (listing := yolo.read_described(inner[0], classes)):
        return listing
    return yolo.read(root, classes)


def _is_near(file: Path, root: Path) -> bool:
    """Whether a file is at the top or one folder down. A folder `annotations` does not count as a level."""
    folders = [name for name in file.relative_to(root).parent.parts if name.lower() != "annotations"]
    return len(folders) <= 1
