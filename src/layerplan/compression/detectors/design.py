"""A detector's architecture, with its input size and anchors fitted to the data."""

import numpy as np
from numpy.typing import NDArray

from layerplan.compression.data.dataset import Dataset
from layerplan.compression.data.images import Frame
from layerplan.compression.detectors.settings import TrainingSettings
from layerplan.core.fields import Data

Shapes = NDArray[np.float64]
"""An array of box shapes, with a row of width and height for each."""
COARSEST_STRIDE = 32
"""The stride of csp-pan's coarsest map, of which its input's sides must be multiples."""
PUBLISHED_STRIDE = 16
"""The stride of the published SSD's first map. Objects smaller than this get a finer one."""
K_MEANS_ROUNDS = 30
"""The number of iterations of k-means clustering."""
ANCHORS = 9
"""The number of anchor shapes that csp-pan has over all of its levels."""


class Design(Data):
    """All that is needed to build a detector's network again, which a checkpoint records."""

    model: str
    backbone: str | None = None
    classes: list[str]
    frame: Frame
    """The size of the network's input, and how images are fitted to it."""
    first_stride: int
    """The input pixels for each cell of the finest feature map."""
    smallest: float
    """The side of small objects, in the frame's pixels."""
    anchors: list[tuple[float, float]]
    """The width and the height of each of csp-pan's anchors, in the frame's pixels. SSD has none here."""
    width: float
    """The factor on csp-pan's numbers of channels."""
    depth: float
    """The factor on csp-pan's numbers of blocks."""
    branches: int | None = None
    """The most branches in an untrained MobileOne block. None for a pretrained backbone, which stays as it is."""


def fitted(settings: TrainingSettings, dataset: Dataset) -> Design:
    """The design that the settings ask for, with its input, first stride and anchors fitted to the training images."""
    frame = Frame(settings.size, settings.size, letterbox=False)
    if settings.model == "csp-pan":
        aspect = float(np.median([sample.size[0] / sample.size[1] for sample in dataset.train]))
        frame = Frame.least_padding(settings.size, aspect, COARSEST_STRIDE)
    boxes = np.concatenate([frame.inward(each.boxes[~each.ignored], each.size) for each in dataset.train])
    labels = np.concatenate([each.labels[~each.ignored] for each in dataset.train])
    shapes = (boxes[:, 2:] - boxes[:, :2]).astype(np.float64).clip(1)
    # A box's side is the root of its area. Each class counts alike in mAP, so the least median side of a class decides.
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
    """Cluster box shapes into `count` anchors, smallest first, by k-means with 1 − IoU for the distance.

    It starts from shapes spread evenly in log area, and moves each anchor to its cluster's median.
    """
    areas = shapes.prod(1)
    wanted = np.geomspace(np.quantile(areas, 0.01), np.quantile(areas, 0.99), count)
    anchors: Shapes = shapes[np.abs(areas[:, None] - wanted).argmin(0)]
    for _ in range(K_MEANS_ROUNDS):
        intersection = np.minimum(shapes[:, None], anchors).prod(2)  # shapes × anchors, as if all had one centre
        iou = intersection / (areas[:, None] + anchors.prod(1) - intersection)
        nearest = iou.argmax(1)
        for index in np.unique(nearest):
            anchors[index] = np.median(shapes[nearest == index], axis=0)
    return anchors[np.argsort(anchors.prod(1))]
