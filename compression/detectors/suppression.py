"""From a score for every anchor to a few boxes. It is in NumPy, so that `detect` does not wait for PyTorch to load."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.compression.data.images import Boxes

OVERLAP = 0.5
MOST_CANDIDATES = 3000
MOST_BOXES = 300


class Found(NamedTuple):
    """Best first."""

    boxes: Boxes
    scores: NDArray[np.float32]
    labels: NDArray[np.intp]


def suppressed(corners: Boxes, scores: NDArray[np.float32], min_score: float, weighted: bool) -> Found:
    """Non-maximum suppression within each class. `corners` is 4 × anchors, and `scores` classes × anchors.

    With `weighted`, a kept box is the mean of those that it suppresses and itself, by score × overlap.
    """
    labels, anchors = np.nonzero(scores >= min_score)
    order = np.argsort(-scores[labels, anchors], kind="stable")[:MOST_CANDIDATES]
    labels, anchors = labels[order], anchors[order]
    sureness, corners = scores[labels, anchors], corners[:, anchors]
    areas = (corners[2] - corners[0]) * (corners[3] - corners[1])
    waiting, kept, boxes = areas > 0, list[int](), []
    while len(kept) < MOST_BOXES and waiting.any():
        best = int(waiting.argmax())
        box = corners[:, best, None]
        sides = np.maximum(np.minimum(corners[2:], box[2:]) - np.maximum(corners[:2], box[:2]), 0)
        shared = sides[0] * sides[1]
        overlap = shared / (areas + areas[best] - shared)
        same = waiting & (overlap > OVERLAP) & (labels == labels[best])
        weights = sureness[same] * overlap[same]
        boxes.append(corners[:, same] @ weights / weights.sum() if weighted and weights.any() else box[:, 0])
        kept.append(best)
        waiting[same] = waiting[best] = False
    return Found(np.array(boxes, np.float32).reshape(-1, 4), sureness[kept], labels[kept])
