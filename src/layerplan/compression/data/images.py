"""Image files as upright RGB, and their place in a detector's input."""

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
Pixels = NDArray[np.uint8]
Boxes = NDArray[np.float32]
"""Rows of x1, y1, x2, y2."""
GREY = 128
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


def size_and_turn(path: Path) -> tuple[Size, int]:
    """The size as a viewer shows it, and the EXIF orientation."""
    with _opened(path) as image:
        turn = image.getexif().get(ExifTags.Base.Orientation, 1)
        # Pillow turns a TIFF as it opens it.
        return (image.size[::-1] if turn in (5, 6, 7, 8) and image.format != "TIFF" else image.size), turn


def upright(path: Path, enough: int | None = None) -> Image.Image:
    """A large JPEG decodes several times sooner when `enough` pixels a side will do."""
    with _opened(path) as stored:
        if enough:
            stored.draft("RGB", (enough, enough))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):  # converting would clip these to white
            values = np.asarray(image, np.float32)
            image = Image.fromarray((values * (255 / max(float(values.max()), 1e-9))).clip(0).astype(np.uint8))
        return image.convert("RGBA").convert("RGB") if "transparency" in image.info else image.convert("RGB")


def turned(boxes: Boxes, turn: int, size: Size) -> Boxes:
    """Boxes on the stored pixels of an image that EXIF turns on its side, as boxes on the upright one of `size`."""
    boxes = boxes[:, [1, 0, 3, 2]]
    if turn in (6, 7):
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
    if turn in (7, 8):
        boxes[:, [1, 3]] = size[1] - boxes[:, [3, 1]]
    return boxes


class Frame(NamedTuple):
    """A detector's input. An image is stretched to it, or with `letterbox` keeps its shape and is centred on grey."""

    width: int
    height: int
    letterbox: bool

    @classmethod
    def least_padding(cls, longest: int, aspect: float, stride: int) -> "Frame":
        """The smallest frame of whole strides that holds an image of this width-to-height ratio."""
        sides = longest * min(1, aspect), longest * min(1, 1 / aspect)
        width, height = (stride * math.ceil(round(side) / stride) or stride for side in sides)
        return cls(width, height, True)

    def window(self, size: Size) -> tuple[int, int, int, int]:
        """Left, top, width and height of an image's place."""
        if not self.letterbox:
            return 0, 0, self.width, self.height
        scale = min(self.width / size[0], self.height / size[1])
        width, height = (max(1, round(side * scale)) for side in size)
        return (self.width - width) // 2, (self.height - height) // 2, width, height

    def pixels(self, path: Path, size: Size) -> Pixels:
        left, top, width, height = self.window(size)
        canvas = np.full((self.height, self.width, 3), GREY, np.uint8)
        image = upright(path, max(width, height)).resize((width, height), Image.Resampling.BILINEAR)
        canvas[top : top + height, left : left + width] = np.asarray(image)
        return canvas

    def inward(self, boxes: Boxes, size: Size) -> Boxes:
        left, top, width, height = self.window(size)
        return (boxes * ([width / size[0], height / size[1]] * 2) + [left, top] * 2).astype(np.float32)

    def outward(self, boxes: Boxes, size: Size) -> Boxes:
        left, top, width, height = self.window(size)
        scaled = (boxes - [left, top] * 2) * ([size[0] / width, size[1] / height] * 2)
        return np.clip(scaled, 0, size * 2).astype(np.float32)
