"""Non-maximum suppression (NMS), which reduces a detector's overlapping candidate boxes to one for each object.

It is in NumPy, so `detect` needs no PyTorch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.compression.data.images import Boxes

OVERLAP = 0.5
"""The IoU above which the better of two boxes suppresses the other.

A larger value keeps more boxes of crowded objects.
"""
MOST_CANDIDATES = 1000
"""The most boxes that are compared. The work grows with the square of this."""
MOST_BOXES = 300
"""The most boxes that are kept for one image."""


class Predictions(NamedTuple):
    """The boxes detected in one image, with their scores and class numbers, highest score first."""

    boxes: Boxes
    scores: NDArray[np.float32]
    labels: NDArray[np.intp]


def suppressed(corners: Boxes, scores: NDArray[np.float32], min_score: float, weighted: bool) -> Predictions:
    """Return the boxes that survive NMS within each class. `corners` is 4 × anchors, and `scores` classes × anchors.

    With `weighted`, a kept box becomes the mean of itself and those that it suppresses, weighted by score × IoU.
    """
    # A candidate is a class and an anchor that score enough. Candidates are numbered from the highest score down.
    labels, anchors = np.nonzero(scores >= min_score)
    order = np.argsort(-scores[labels, anchors], kind="stable")[:MOST_CANDIDATES]
    labels = labels[order]
    anchors = anchors[order]
    confidence = scores[labels, anchors]
    candidates = corners[:, anchors]
    kept = list[int]()  # the numbers of the surviving candidates, class by class
    boxes = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        overlap = overlaps(candidates[:, members])
        suppresses = overlap > OVERLAP
        remaining = overlap.diagonal() > 0  # at first, every box that has an area
        for best, member in enumerate(members):
            if remaining[best]:
                if weighted:
                    weights = (suppresses[best] & remaining) * overlap[best] * (confidence[members] + 1e-12)
                    boxes.append(candidates[:, members] @ weights / weights.sum())
                else:
                    boxes.append(candidates[:, member])
                kept.append(int(member))
                remaining &= ~suppresses[best]
    best_first = np.argsort(kept)[:MOST_BOXES]
    chosen = np.array(kept, np.intp)[best_first]
    return Predictions(np.array(boxes, np.float32).reshape(-1, 4)[best_first], confidence[chosen], labels[chosen])


def overlaps(corners: Boxes) -> NDArray[np.float32]:
    """Return the intersection over union (IoU) of every pair of boxes. `corners` is 4 × boxes."""
    x1, y1, x2, y2 = np.ascontiguousarray(corners)
    intersection = (np.minimum.outer(x2, x2) - np.maximum.outer(x1, x1)).clip(0)
    intersection *= (np.minimum.outer(y2, y2) - np.maximum.outer(y1, y1)).clip(0)
    areas = intersection.diagonal()  # a box's intersection with itself is its area
    return intersection / (np.add.outer(areas, areas + np.float32(1e-12)) - intersection)  # type: ignore[no-any-return]
