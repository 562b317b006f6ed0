"""Reading a detection dataset in the YOLO layout, which has a text file of boxes for each image.

The split of each image (training, validation or test) comes from a data.yaml, from Darknet's obj.data, from lists of
images, or from the folders' names.
"""

from contextlib import suppress
from pathlib import Path

from layerplan.compression.data import entries, yolo_rows
from layerplan.compression.data.entries import DatasetListing, ImageEntry, label
from layerplan.compression.data.locator import Locator
from layerplan.compression.data.split_names import StatedSplit, split_of_names, split_of_path, split_of_whole_name
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import is_blank
from layerplan.core.files.documents import Document, naming, read_document

Images = list[tuple[Path, StatedSplit | None]]
"""Image files, each with the split that the dataset puts it in, if any."""
IMAGE_FOLDERS = ("images", "jpegimages")
"""The names, in lower case, of image folders whose label files are in a sibling folder called `labels`."""


def read_described(file: Path, classes: list[str] | None) -> DatasetListing | None:
    """Read the dataset that a data.yaml describes. Returns None when the file is some other YAML."""
    with naming(file):
        document = read_document(file)
        if "names" not in document and "train" not in map(split_of_whole_name, document):
            return None
        names = _names(document) or entries.classes_beside(file.parent) or classes
        folders = [file.parent / str(document.get("path") or ""), file.parent]
        images, notes = _described_images(file.parent, folders, document)
    has_keypoints = not is_blank(document.get("kpt_shape"))
    return _listing(file.parent, images or _all_images(file.parent), names, classes, notes, has_keypoints)


def read_darknet(root: Path, file: Path, classes: list[str] | None) -> DatasetListing | None:
    """Read the dataset that Darknet's obj.data describes, in lines such as `valid = data/test.txt`.

    Returns None when it is some other file.
    """
    document: Document = {}
    with suppress(InputError):  # weights are often kept in .data files too
        for _, line in entries.lines_of(file):
            key, _, value = line.partition("=")
            document[key.strip()] = value.partition(" #")[0].strip()
    if "train" not in document or "names" not in document:
        return None
    folders = [root, file.parent]
    names_file = Locator(folders).file(document.pop("names"))
    document.pop("eval", None)  # Darknet's choice of a metric, and not a split
    with naming(file):
        images, notes = _described_images(root, folders, document)
    return _listing(root, images, entries.classes_in(names_file) if names_file else None, classes, notes)


def read(root: Path, classes: list[str] | None) -> DatasetListing | None:
    """Read a dataset from its folders, and any lists such as train.txt. Returns None when no image has a text file."""
    images = _all_images(root)
    locator = Locator([root])
    if not any(_labels_of(image, locator).is_file() for image, _ in images):
        return None
    return _listing(root, images, None, classes, [])


def _all_images(root: Path) -> Images:
    """Return every image under `root`, with the split of the list that names it, or else of its folder."""
    images = entries.files_under(root, entries.IMAGE_SUFFIXES)
    in_image_folders = [image for image in images if "images" in map(str.lower, image.relative_to(root).parts)]
    listed: Images = []
    for file in sorted(root.glob("[!.]*.txt")):
        split = split_of_names(file.stem)
        if split and _lists_images(file):
            listed += [(image, split) for image in _images_at(file, [root])]
    taken = {image for image, _ in listed}
    return listed + [
        (image, split_of_path(image.parent, root)) for image in in_image_folders or images if image not in taken
    ]


def _lists_images(file: Path) -> bool:
    """Whether a text file lists images, unlike the label file of an image with a name such as train_1.jpg."""
    return any(Path(line).suffix.lower() in entries.IMAGE_SUFFIXES for _, line in entries.lines_of(file))


def _names(document: Document) -> list[str] | None:
    """Return the class names in a data.yaml, which gives them as a list or by class number."""
    names = document.get("names")
    if isinstance(names, dict):
        if set(names) != {str(index) for index in range(len(names))}:
            raise InputError("names: the classes should be numbered from 0, with no gaps")
        names = [names[str(index)] for index in range(len(names))]
    return list(map(label, names)) if isinstance(names, list) else None


def _described_images(root: Path, folders: list[Path], document: Document) -> tuple[Images, list[str]]:
    """Return the images of each split in a data.yaml or obj.data, and notes on the paths in it that are missing."""
    locator = Locator(folders)
    images: Images = []
    notes = []
    for key, places in document.items():
        # The labelling tool CVAT writes `NAME: NAME.txt` for each subset, whatever its user called it.
        is_subset = key != "names" and places == f"{key}.txt"
        if is_blank(places) or not (is_subset or split_of_whole_name(key)):
            continue
        split = split_of_names(key)
        for place in map(str, places if isinstance(places, list) else [places]):
            found = locator.file_or_folder(place)
            if found:
                images += [(image, split) for image in _images_at(found, folders)]
            elif renamed := _in_folders_of(split, root):
                images += renamed
                notes.append(f"{key}: {quoted(place)} is missing, so the folders named for that split are used.")
            elif split in ("validation", "test"):
                notes.append(f"{key}: {quoted(place)} is missing, and is left out.")
            else:
                raise InputError(
                    f"{key}: {quoted(place)} is missing; give a folder of images, or a text file that lists them"
                )
    return list(dict.fromkeys(images)), notes


def _in_folders_of(split: StatedSplit | None, root: Path) -> Images:
    """Return the images that the folders and lists under `root` assign to this split."""
    return [(image, split) for image, named in _all_images(root) if split and named == split]


def _images_at(place: Path, folders: list[Path]) -> list[Path]:
    """Return the images in a folder, or those that a text file lists."""
    if place.is_dir():
        return entries.files_under(place, entries.IMAGE_SUFFIXES)
    locator = Locator([place.parent, *folders, *(folder / "images" for folder in folders)])
    images = []
    for count, line in entries.lines_of(place):
        image = locator.file(line)
        if not image:
            raise InputError(f"{place}: line {count}: the image {quoted(line)} is missing; add it or drop the line")
        images.append(image)
    return images


def _labels_of(image: Path, locator: Locator) -> Path:
    """Return the path of an image's label file: beside the image, or else in the matching `labels` folder."""
    beside = image.with_suffix(".txt")
    folder = next((parent for parent in image.parents if parent.name.lower() in IMAGE_FOLDERS), None)
    if folder is None or beside.is_file():
        return beside
    parts = "labels", *beside.relative_to(folder).parts
    return locator.below(folder.parent, *parts) or folder.parent.joinpath(*parts)


def _listing(
    root: Path,
    images: Images,
    names: list[str] | None,
    classes: list[str] | None,
    notes: list[str],
    has_keypoints: bool = False,
) -> DatasetListing:
    """Read the images' label files into a listing of the dataset.

    The class names are `names` if the dataset states them, or else come from a file near the labels, or else are the
    user's `classes`.
    """
    locator = Locator([root])
    files = [_labels_of(image, locator) for image, _ in images]
    rows = {file: yolo_rows.rows_of(file) for file in files}
    # Splits that were exported one by one each have a file of classes, and may number them differently.
    labelled = dict.fromkeys(file.parent for file in files if rows[file])
    names_in = {folder: names or _classes_near(folder, root) or classes for folder in labelled}
    main_names = next(filter(None, names_in.values()), names or classes)
    if not main_names:
        raise InputError(f"{root}: names no classes; add `names` to data.yaml, add a classes.txt, or give --classes")
    # A long row is either a box followed by more columns, or a polygon outline. All rows together decide which.
    boxes_first = has_keypoints or yolo_rows.all_start_with_a_box(row for each in rows.values() for row in each)
    found = []
    for (image, split), file in zip(images, files, strict=True):
        annotations = [
            yolo_rows.annotation_of(row, names_in[file.parent] or main_names, boxes_first) for row in rows[file]
        ]
        found.append(ImageEntry(image, file, annotations, split, relative=True))
    _require_images(found)
    unlabelled = sum(not entry.source.is_file() for entry in found)
    if unlabelled:
        notes = [*notes, f"Images with no label file count as empty: {unlabelled}."]
    other_names = [name for each in names_in.values() for name in each or () if name not in main_names]
    return DatasetListing(found, main_names + other_names, notes)


def _classes_near(folder: Path, root: Path) -> list[str] | None:
    """Return the class names from a file of classes in `root`, in `folder`, or in a folder between the two."""
    return entries.classes_beside(root, folder, *(each for each in folder.parents if each.is_relative_to(root)))


def _require_images(found: list[ImageEntry]) -> None:
    """Refuse a label file whose image is gone."""
    folders = {
        (entry.source.parent, entry.image.parent) for entry in found if entry.source.parent != entry.image.parent
    }
    for labels, images in sorted(folders):
        stems = {image.stem.casefold() for image in images.glob("*")}
        for file in sorted(labels.glob("[!.]*.txt")):
            if file.stem.casefold() not in stems and file.name not in entries.CLASS_FILES:
                raise InputError(f"{file}: its image {quoted(file.stem)} is missing; add it, or remove this file")
