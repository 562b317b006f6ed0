"""Augmented batches for training. Whole batches are warped at once, on the training device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.data.images import GREY, Boxes, Pixels

ZOOM = 1.35
"""The largest factor by which an image is enlarged or shrunk, before each side is stretched a little on its own.

A larger value varies the objects' sizes more.
"""
SHIFT = 0.15
"""The furthest that an image is moved, as a fraction of its side."""
TINT = 0.25
"""The largest change of brightness and contrast, as a fraction."""
LEAST_VISIBLE = 0.3
"""A box is dropped unless more than this fraction of it is still in view.

A smaller value trains on smaller fragments.
"""


class GroundTruth(NamedTuple):
    """The labelled objects of one image: rows of x1, y1, x2, y2 in the input's pixels, and their class numbers."""

    boxes: Tensor
    labels: Tensor


class Batch(NamedTuple):
    """Images as a tensor of RGB from 0 to 1, and the objects in each."""

    images: Tensor
    truths: list[GroundTruth]


class LabelledImage(NamedTuple):
    """One image at the detector's input size, with its boxes and their class numbers."""

    pixels: Pixels
    boxes: Boxes
    labels: NDArray[np.int64]


@dataclass
class Batches:
    """A loader of shuffled and augmented training batches. Each iteration runs to the end of the current epoch."""

    image_cache: ImageCache
    size: int
    """The number of images in a batch."""
    seed: int
    device: torch.device
    augment: bool = True
    mosaic: float = 0.0
    """The fraction of images that are put together from four."""
    flip: str = "horizontal"
    """Which ways an image may be flipped: horizontal, both or none."""
    step: int = 0
    """The number of batches made so far.

    A batch depends only on this and the seed, so a resumed run sees what an unbroken one would.
    """

    def __len__(self) -> int:
        return math.ceil(len(self.image_cache) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        size = max(2, min(self.size, len(self.image_cache)))  # batch norm needs two
        epoch, first = divmod(self.step, len(self))
        # The 1 here and the 2 below keep the random streams for the order and for the augmentation apart.
        order = np.random.default_rng([self.seed, epoch, 1]).permutation(len(self.image_cache))
        # `resize` fills the last batch up with images from the start of the order.
        for indices in np.resize(order, (len(self), size))[first:]:
            self.rng = np.random.default_rng([self.seed, self.step, 2])
            self.step += 1
            labelled_images = [
                self._maybe_mosaic(index) if self.augment else self._labelled_image(index) for index in indices
            ]
            stacked = torch.from_numpy(np.stack([labelled.pixels for labelled in labelled_images])).to(self.device)
            images = stacked.permute(0, 3, 1, 2) / 255
            if self.augment:
                images, labelled_images = self._warped(images, labelled_images)
                images = self._tinted(images)
            truths = [
                GroundTruth(self._tensor(labelled.boxes), torch.tensor(labelled.labels).to(self.device))
                for labelled in labelled_images
            ]
            yield Batch(images.contiguous(memory_format=torch.channels_last), truths)

    def _tensor(self, values: NDArray[np.floating]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _labelled_image(self, index: int) -> LabelledImage:
        sample = self.image_cache.samples[index]
        boxes = self.image_cache.frame.inward(sample.boxes[~sample.ignored], sample.size)
        return LabelledImage(self.image_cache[index], boxes, sample.labels[~sample.ignored])

    def _maybe_mosaic(self, index: int) -> LabelledImage:
        """An image, or by chance a mosaic of it and three others."""
        if self.rng.random() >= self.mosaic:
            return self._labelled_image(index)
        others = self.rng.integers(len(self.image_cache), size=3)
        return mosaic([self._labelled_image(each) for each in self.rng.permutation([index, *others])], self.rng)

    def _warped(self, images: Tensor, labelled_images: list[LabelledImage]) -> tuple[Tensor, list[LabelledImage]]:
        """Zoom, shift and flip: a point p goes to p × scale + shift, where the frame spans −1 to 1."""
        count = len(labelled_images)
        half = np.array([images.shape[3], images.shape[2]]) / 2  # half the width and the height, in pixels
        # `scale`, `flips` and `shift` have a row of x and y for each image.
        scale = ZOOM ** (self.rng.uniform(-1, 1, (count, 1)) + self.rng.uniform(-0.2, 0.2, (count, 2)))
        flip_probabilities = [0.0 if self.flip == "none" else 0.5, 0.5 if self.flip == "both" else 0.0]
        flips = self.rng.random((count, 2)) < flip_probabilities
        scale[flips] *= -1
        shift = self.rng.uniform(-2 * SHIFT, 2 * SHIFT, (count, 2))  # a side is 2 long
        # `affine_grid` takes the 2 × 3 matrix that maps each new point back to the old one.
        inverse = np.concatenate([np.eye(2) / scale[:, :, None], (-shift / scale)[:, :, None]], axis=2)
        grid = functional.affine_grid(self._tensor(inverse), list(images.shape), align_corners=False)
        # `grid_sample` pads with zeros, so subtracting grey beforehand makes the padding grey.
        images = functional.grid_sample(images - GREY / 255, grid, align_corners=False) + GREY / 255
        moved = []
        for labelled, factor, offset in zip(labelled_images, scale, shift, strict=True):
            corners = ((labelled.boxes.reshape(-1, 2, 2) / half - 1) * factor + offset + 1) * half
            boxes = np.sort(corners, axis=1).reshape(-1, 4)  # a flip swaps a box's two corners
            moved.append(visible(labelled._replace(boxes=boxes), (0, 0, 2 * half[0], 2 * half[1])))
        return images, moved

    def _tinted(self, images: Tensor) -> Tensor:
        """Vary the brightness, the contrast, and a little of each colour's own gain."""
        count = len(images)
        gain = 1 + self.rng.uniform(-TINT, TINT, (count, 1)) + self.rng.uniform(-TINT, TINT, (count, 3)) / 5
        # The first term keeps mid-grey about where it was, so that `gain` is contrast. The second is brightness.
        lift = (1 - gain.mean(1, keepdims=True)) / 2 + self.rng.uniform(-TINT, TINT, (count, 1)) / 2
        return (images * self._tensor(gain)[..., None, None]).add_(self._tensor(lift)[..., None, None]).clamp_(0, 1)


def visible(labelled: LabelledImage, window: tuple[float, float, float, float]) -> LabelledImage:
    """Clip the boxes to a window, given as x1, y1, x2, y2, and drop those of which too little shows."""
    clipped = labelled.boxes.clip(window[:2] * 2, window[2:] * 2)  # `* 2` repeats x and y, for a box's two corners
    whole, shown = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (labelled.boxes, clipped))
    kept = shown > LEAST_VISIBLE * whole
    return LabelledImage(labelled.pixels, clipped[kept], labelled.labels[kept])


def mosaic(labelled_images: list[LabelledImage], rng: np.random.Generator) -> LabelledImage:
    """Cut the frame in four at a random point, and fill each part with a random crop of one of the four images."""
    canvas = np.empty_like(labelled_images[0].pixels)
    height, width, _ = canvas.shape
    x, y = (int(side * rng.uniform(0.25, 0.75)) for side in (width, height))
    windows = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    parts = []
    for labelled, (x1, y1, x2, y2) in zip(labelled_images, windows, strict=True):
        left, top = rng.integers([width - (x2 - x1) + 1, height - (y2 - y1) + 1])
        canvas[y1:y2, x1:x2] = labelled.pixels[top : top + y2 - y1, left : left + x2 - x1]
        parts.append(visible(labelled._replace(boxes=labelled.boxes + [x1 - left, y1 - top] * 2), (x1, y1, x2, y2)))
    _, boxes, labels = zip(*parts, strict=True)
    return LabelledImage(canvas, np.concatenate(boxes), np.concatenate(labels))
