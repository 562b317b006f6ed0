"""From a score for every anchor to a few boxes. It is in NumPy, so that `detect` does not wait for PyTorch to load."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.compression.data.images import Boxes

OVERLAP = 0.5
MOST_CANDIDATES = 1000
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
    kept, boxes = list[int](), []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        overlap = overlaps(corners[:, members])
        same, waiting = overlap > OVERLAP, overlap.diagonal() > 0
        for best, member in enumerate(members):
            if waiting[best]:
                weights = (same[best] & waiting) * overlap[best] * (sureness[members] + 1e-12) if weighted else None
                boxes.append(corners[:, member] if weights is None else corners[:, members] @ weights / weights.sum())
                kept.append(int(member))
                waiting &= ~same[best]
    order = np.argsort(kept)[:MOST_BOXES]
    chosen = np.array(kept, np.intp)[order]
    return Found(np.array(boxes, np.float32).reshape(-1, 4)[order], sureness[chosen], labels[chosen])


def overlaps(corners: Boxes) -> NDArray[np.float32]:
    """The IoU of every pair of boxes. `corners` is 4 × boxes."""
    x1, y1, x2, y2 = np.ascontiguousarray(corners)
    shared = (np.minimum.outer(x2, x2) - np.maximum.outer(x1, x1)).clip(0)
    shared *= (np.minimum.outer(y2, y2) - np.maximum.outer(y1, y1)).clip(0)
    areas = shared.diagonal()
    return shared / (np.add.outer(areas, areas + np.float32(1e-12)) - shared)  # type: ignore[no-any-return]
