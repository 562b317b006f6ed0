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

from layerplan.compression.data.images import GREY, Boxes, Pixels
from layerplan.compression.data.pictures import Pictures

ZOOM = 1.35
SHIFT = 0.15
TINT = 0.25
LEAST_VISIBLE = 0.3


class Truth(NamedTuple):
    boxes: Tensor
    labels: Tensor


class Batch(NamedTuple):
    images: Tensor
    truths: list[Truth]


class Scene(NamedTuple):
    pixels: Pixels
    boxes: Boxes
    labels: NDArray[np.int64]


@dataclass
class Batches:
    pictures: Pictures
    size: int
    seed: int
    device: torch.device
    augment: bool = True
    mosaic: float = 0.0
    """The share of images that are put together from four."""
    flip: str = "horizontal"
    step: int = 0
    """A batch depends only on this and the seed, so a resumed run sees what an unbroken one would."""

    def __len__(self) -> int:
        return math.ceil(len(self.pictures) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        size = max(2, min(self.size, len(self.pictures)))  # batch norm needs two
        epoch, first = divmod(self.step, len(self))
        order = np.random.default_rng([self.seed, epoch, 1]).permutation(len(self.pictures))
        for indices in np.resize(order, (len(self), size))[first:]:
            self.chance = np.random.default_rng([self.seed, self.step, 2])
            self.step += 1
            scenes = [self._varied(index) if self.augment else self._scene(index) for index in indices]
            stacked = torch.from_numpy(np.stack([scene.pixels for scene in scenes])).to(self.device)
            images = stacked.permute(0, 3, 1, 2) / 255
            if self.augment:
                images, scenes = self._warped(images, scenes)
                images = self._tinted(images)
            truths = [Truth(self._tensor(scene.boxes), torch.tensor(scene.labels).to(self.device)) for scene in scenes]
            yield Batch(images.contiguous(memory_format=torch.channels_last), truths)

    def _tensor(self, values: NDArray[np.floating]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _scene(self, index: int) -> Scene:
        sample = self.pictures.samples[index]
        boxes = self.pictures.frame.inward(sample.boxes[~sample.ignored], sample.size)
        return Scene(self.pictures[index], boxes, sample.labels[~sample.ignored])

    def _varied(self, index: int) -> Scene:
        if self.chance.random() >= self.mosaic:
            return self._scene(index)
        others = self.chance.integers(len(self.pictures), size=3)
        return mosaic([self._scene(each) for each in self.chance.permutation([index, *others])], self.chance)

    def _warped(self, images: Tensor, scenes: list[Scene]) -> tuple[Tensor, list[Scene]]:
        """Zoom, shift and flip: a point p goes to p × scale + shift, where the frame spans −1 to 1."""
        count, half = len(scenes), np.array([images.shape[3], images.shape[2]]) / 2
        scale = ZOOM ** (self.chance.uniform(-1, 1, (count, 1)) + self.chance.uniform(-0.2, 0.2, (count, 2)))
        flips = self.chance.random((count, 2)) < [0.5 * (self.flip != "none"), 0.5 * (self.flip == "both")]
        scale[flips] *= -1
        shift = self.chance.uniform(-2 * SHIFT, 2 * SHIFT, (count, 2))
        inverse = np.concatenate([np.eye(2) / scale[:, :, None], (-shift / scale)[:, :, None]], axis=2)
        grid = functional.affine_grid(self._tensor(inverse), list(images.shape), align_corners=False)
        images = functional.grid_sample(images - GREY / 255, grid, align_corners=False) + GREY / 255
        moved = []
        for scene, factor, offset in zip(scenes, scale, shift, strict=True):
            corners = ((scene.boxes.reshape(-1, 2, 2) / half - 1) * factor + offset + 1) * half
            boxes = np.sort(corners, axis=1).reshape(-1, 4)
            moved.append(visible(scene._replace(boxes=boxes), (0, 0, 2 * half[0], 2 * half[1])))
        return images, moved

    def _tinted(self, images: Tensor) -> Tensor:
        """Brightness, contrast, and a little of each colour's own gain."""
        count = len(images)
        gain = 1 + self.chance.uniform(-TINT, TINT, (count, 1)) + self.chance.uniform(-TINT, TINT, (count, 3)) / 5
        lift = (1 - gain.mean(1, keepdims=True)) / 2 + self.chance.uniform(-TINT, TINT, (count, 1)) / 2
        return (images * self._tensor(gain)[..., None, None]).add_(self._tensor(lift)[..., None, None]).clamp_(0, 1)


def visible(scene: Scene, window: tuple[float, float, float, float]) -> Scene:
    """Clip the boxes to a window, and drop those of which too little shows."""
    clipped = scene.boxes.clip(window[:2] * 2, window[2:] * 2)
    whole, shown = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (scene.boxes, clipped))
    kept = shown > LEAST_VISIBLE * whole
    return Scene(scene.pixels, clipped[kept], scene.labels[kept])


def mosaic(scenes: list[Scene], chance: np.random.Generator) -> Scene:
    """Cut the frame in four at a random point, and fill each part with a random crop of one scene."""
    canvas = np.empty_like(scenes[0].pixels)
    height, width, _ = canvas.shape
    x, y = (int(side * chance.uniform(0.25, 0.75)) for side in (width, height))
    windows, parts = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)], []
    for scene, (x1, y1, x2, y2) in zip(scenes, windows, strict=True):
        left, top = chance.integers([width - (x2 - x1) + 1, height - (y2 - y1) + 1])
        canvas[y1:y2, x1:x2] = scene.pixels[top : top + y2 - y1, left : left + x2 - x1]
        parts.append(visible(scene._replace(boxes=scene.boxes + [x1 - left, y1 - top] * 2), (x1, y1, x2, y2)))
    _, boxes, labels = zip(*parts, strict=True)
    return Scene(canvas, np.concatenate(boxes), np.concatenate(labels))
