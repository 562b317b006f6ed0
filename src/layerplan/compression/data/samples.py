"""Checking an image's annotations against the image itself."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layerplan.compression.data.entries import ImageEntry
from layerplan.compression.data.images import Boxes, Size, size_and_orientation, to_upright
from layerplan.core.errors import InputError, quoted, unknown


@dataclass(frozen=True)
class Sample:
    """One checked image with its objects, ready for training or scoring."""

    image: Path
    digest: str
    """A hash of the file's bytes, so that a copy under another name is known for the same image."""
    size: Size
    boxes: Boxes
    """The objects' corners, in the upright image's pixels."""
    labels: NDArray[np.int64]
    """Each object's class number."""
    ignored: NDArray[np.bool_]
    """Which boxes are difficult objects or crowds. They are not trained on, and a detector need not find them."""
    crowd: NDArray[np.bool_] | np.bool_ = np.False_
    """Which of the ignored boxes are crowds, since the two kinds are scored differently."""


def checked(entry: ImageEntry, classes: dict[str, int]) -> Sample:
    """Check an entry against its image, and make it a sample.

    Boxes are clipped to the image, and those left with no area are dropped.
    """
    for annotation in entry.annotations:
        x1, y1, x2, y2 = annotation.corners
        if annotation.label not in classes:
            raise InputError(f"{entry.source}: {entry.image.name}: {unknown('class', annotation.label, classes)}")
        if x2 < x1 or y2 < y1:
            raise InputError(
                f"{entry.source}: {entry.image.name}: a box of {quoted(annotation.label)} runs backwards, from "
                f"({x1:g}, {y1:g}) to ({x2:g}, {y2:g}); swap its corners"
            )
    size, orientation = size_and_orientation(entry.image)
    boxes = np.clip(_in_upright_pixels(entry, size, orientation), 0, (*size, *size)).astype(np.float32)
    kept = (boxes[:, 2:] > boxes[:, :2]).all(1)
    labels = np.array([classes[annotation.label] for annotation in entry.annotations], np.int64)
    ignored = np.array([annotation.difficult or annotation.crowd for annotation in entry.annotations], bool)
    crowd = np.array([annotation.crowd for annotation in entry.annotations], bool)
    digest = hashlib.sha256(entry.image.read_bytes()).hexdigest()[:16]
    return Sample(entry.image, digest, size, boxes[kept], labels[kept], ignored[kept], crowd[kept])


def _in_upright_pixels(entry: ImageEntry, size: Size, orientation: int) -> Boxes:
    """An entry's boxes, as rows of x1, y1, x2, y2 in the upright image: the one rotated by its EXIF `orientation`.

    `size` is the upright width and height. If the annotations state another size of the same shape, the image was
    resized since. If they state the sides swapped, the labelling tool ignored a quarter turn (orientations 5 to 8).
    """
    boxes = (
        np.array([annotation.corners for annotation in entry.annotations], np.float64)
        .clip(-1e9, 1e9)  # so that no absurd coordinate overflows a float32
        .astype(np.float32)
    )
    boxes = boxes.reshape(-1, 4)
    width, height = (1, 1) if entry.relative else entry.stated_size or size
    if not entry.relative and len(boxes) and not math.isclose(width / height, size[0] / size[1], rel_tol=0.02):
        if orientation not in (5, 6, 7, 8) or (height, width) != size:
            raise InputError(
                f"{entry.source}: says that {entry.image.name} is {width:g}×{height:g}, but it is "
                f"{size[0]}×{size[1]}; check that the boxes are this image's, and correct the size"
            )
        return to_upright(boxes, orientation, size)
    return boxes * np.array([size[0] / width, size[1] / height] * 2, np.float32)
