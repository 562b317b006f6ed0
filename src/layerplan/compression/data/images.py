"""Reading image files as upright RGB, and fitting images and boxes to a detector's input."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from layerplan.core.errors import InputError

Size = tuple[int, int]
"""A width and a height in pixels."""
Pixels = NDArray[np.uint8]
"""An image, as height × width × RGB."""
Boxes = NDArray[np.float32]
"""An array of boxes, with a row of x1, y1, x2, y2 for each."""
GREY = 128
"""The pixel value that pads an image."""
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except FileNotFoundError:
        raise InputError(f"{path}: the image is missing") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: is not a JPEG, PNG, BMP, WebP or TIFF image; replace or remove it") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: the image cannot be read ({error}); replace or remove it") from None


def size_and_orientation(path: Path) -> tuple[Size, int]:
    """Return an image's displayed size and its EXIF orientation. Orientations 5 to 8 swap the width and the height."""
    with _opened(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        # Pillow applies a TIFF's orientation when it opens the file.
        return (image.size[::-1] if orientation in (5, 6, 7, 8) and image.format != "TIFF" else image.size), orientation


def upright(path: Path, enough: int | None = None) -> Image.Image:
    """Decode an image as RGB, rotated as its EXIF data says.

    With `enough`, a large JPEG is decoded faster at a reduced scale that keeps at least that many pixels on each side.
    """
    with _opened(path) as stored:
        if enough:
            stored.draft("RGB", (enough, enough))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):  # converting 16-bit, 32-bit or float pixels directly would clip them
            values = np.asarray(image, np.float32)
            image = Image.fromarray((values * (255 / max(float(values.max()), 1e-9))).clip(0).astype(np.uint8))
        return image.convert("RGBA").convert("RGB") if "transparency" in image.info else image.convert("RGB")


def to_upright(boxes: Boxes, orientation: int, size: Size) -> Boxes:
    """Map boxes from an image's stored pixels to the upright image of `size`, for EXIF orientations 5 to 8."""
    # All four swap x and y. Then 6 and 7 mirror the new x, and 7 and 8 the new y.
    boxes = boxes[:, [1, 0, 3, 2]]
    if orientation in (6, 7):
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
    if orientation in (7, 8):
        boxes[:, [1, 3]] = size[1] - boxes[:, [3, 1]]
    return boxes


class Frame(NamedTuple):
    """The size of a detector's input.

    An image is stretched to it, or with `letterbox` is scaled and centred on grey.
    """

    width: int
    height: int
    letterbox: bool

    @classmethod
    def least_padding(cls, longest: int, aspect: float, stride: int) -> "Frame":
        """Return the smallest frame, in multiples of `stride`, for an image of this longest side and width / height."""
        sides = longest * min(1, aspect), longest * min(1, 1 / aspect)
        width, height = (stride * math.ceil(round(side) / stride) or stride for side in sides)
        return cls(width, height, True)

    def window(self, size: Size) -> tuple[int, int, int, int]:
        """The left, top, width and height of the area that an image of this size takes in the frame."""
        if not self.letterbox:
            return 0, 0, self.width, self.height
        scale = min(self.width / size[0], self.height / size[1])
        width, height = (max(1, round(side * scale)) for side in size)
        return (self.width - width) // 2, (self.height - height) // 2, width, height

    def pixels(self, path: Path, size: Size) -> Pixels:
        """Decode an image of this size and fit it to the frame, as height × width × RGB."""
        left, top, width, height = self.window(size)
        canvas = np.full((self.height, self.width, 3), GREY, np.uint8)
        image = upright(path, max(width, height)).resize((width, height), Image.Resampling.BILINEAR)
        canvas[top : top + height, left : left + width] = np.asarray(image)
        return canvas

    def inward(self, boxes: Boxes, size: Size) -> Boxes:
        """Map boxes from the pixels of an image of this size to the frame's."""
        left, top, width, height = self.window(size)
        # `* 2` on a list repeats its x and y, for a box's two corners.
        return (boxes * ([width / size[0], height / size[1]] * 2) + [left, top] * 2).astype(np.float32)

    def outward(self, boxes: Boxes, size: Size) -> Boxes:
        """Map boxes from the frame's pixels to those of an image of this size, and clip them to it."""
        left, top, width, height = self.window(size)
        scaled = (boxes - [left, top] * 2) * ([size[0] / width, size[1] / height] * 2)
        return np.clip(scaled, 0, (*size, *size)).astype(np.float32)
