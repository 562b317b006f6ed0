"""A detector's shape, fitted to the data. It is enough to build the network again."""

import numpy as np
from numpy.typing import NDArray

from layerplan.compression.data.dataset import Dataset
from layerplan.compression.data.images import Frame
from layerplan.compression.detectors.settings import Training
from layerplan.core.fields import Data

Shapes = NDArray[np.float64]
"""Rows of width and height."""
COARSEST_STRIDE = 32
PUBLISHED_STRIDE = 16
ANCHORS = 9


class Design(Data):
    model: str
    backbone: str | None = None
    classes: list[str]
    frame: Frame
    first_stride: int
    smallest: float
    """The side of small objects, in the frame's pixels."""
    anchors: list[tuple[float, float]]
    width: float
    depth: float
    branches: int | None = None
    """The most in an untrained MobileOne block. None for a pretrained backbone, which stays as it is."""


def fitted(settings: Training, dataset: Dataset) -> Design:
    frame = Frame(settings.size, settings.size, False)
    if settings.model == "csp-pan":
        aspect = float(np.median([sample.size[0] / sample.size[1] for sample in dataset.train]))
        frame = Frame.least_padding(settings.size, aspect, COARSEST_STRIDE)
    boxes = np.concatenate([frame.inward(each.boxes[~each.ignored], each.size) for each in dataset.train])
    labels = np.concatenate([each.labels[~each.ignored] for each in dataset.train])
    shapes = (boxes[:, 2:] - boxes[:, :2]).astype(np.float64).clip(1)
    # Each class counts alike in mAP, so the class with the smallest objects decides.
    smallest = min(float(np.median(np.sqrt(shapes[labels == each].prod(1)))) for each in np.unique(labels))
    finer = settings.model == "csp-pan" or smallest < PUBLISHED_STRIDE
    return Design(
        model=settings.model,
        backbone=settings.backbone,
        classes=dataset.classes,
        frame=frame,
        first_stride=settings.first_stride or (8 if finer else PUBLISHED_STRIDE),
        smallest=smallest,
        anchors=fit_anchors(shapes, ANCHORS).tolist() if settings.model == "csp-pan" else [],
        width=settings.width,
        depth=settings.depth,
        branches=None if settings.downloads else settings.branches,
    )


def fit_anchors(shapes: Shapes, count: int) -> Shapes:
    """k-means with 1 − IoU for the distance, started from shapes spread evenly in log area. Smallest first."""
    areas = shapes.prod(1)
    wanted = np.geomspace(np.quantile(areas, 0.01), np.quantile(areas, 0.99), count)
    anchors: Shapes = shapes[np.abs(areas[:, None] - wanted).argmin(0)]
    for _ in range(30):
        shared = np.minimum(shapes[:, None], anchors).prod(2)
        nearest = (shared / (areas[:, None] + anchors.prod(1) - shared)).argmax(1)
        for index in np.unique(nearest):
            anchors[index] = np.median(shapes[nearest == index], axis=0)
    return anchors[np.argsort(anchors.prod(1))]
