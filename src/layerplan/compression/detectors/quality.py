"""Precision, recall and mAP at an IoU of 0.5, from pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from layerplan.compression.data.images import Boxes
from layerplan.compression.data.samples import Sample
from layerplan.compression.detectors.suppression import MOST_BOXES, Predictions, overlaps
from layerplan.core.fields import Data

MATCHING_IOU = 0.5
"""The least overlap at which a detected box counts as finding an object."""
LEAST_SCORE = 0.01
"""Boxes down to this score count towards mAP."""
WORKING_SCORE = 0.25
"""The least score of the boxes that count towards precision and recall. `detect` shows the same boxes by default."""


class Quality(Data):
    """A detector's precision, recall and mean average precision, each a mean over the classes that the images hold."""

    precision: float
    recall: float
    map: float


def quality_of(found: Sequence[Predictions], samples: Sequence[Sample]) -> Quality:
    """Score the boxes found in each sample.

    A detector need not find a crowd or an object that is marked difficult. pycocotools applies COCO's rule to crowds.
    For difficult objects, Pascal VOC's rule is applied first: they are left out, as are the boxes that match them.
    """
    truths = []
    detections = []
    for image, (each, sample) in enumerate(zip(found, samples, strict=True)):
        difficult = sample.ignored & ~sample.crowd
        for index in np.flatnonzero(~difficult).tolist():
            truths.append(_record(image, sample.boxes[index], sample.labels[index], iscrowd=int(sample.ignored[index])))
        for index in np.flatnonzero(~_on_difficult_objects(each, sample, difficult)).tolist():
            detections.append(_record(image, each.boxes[index], each.labels[index], score=float(each.scores[index])))
    classes = sorted({truth["category_id"] for truth in truths if not truth["iscrowd"]})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(*(_indexed(records, len(samples), classes) for records in (truths, detections)), "bbox")
        evaluation.params.iouThrs = np.array([MATCHING_IOU])
        evaluation.params.maxDets = [MOST_BOXES]
        evaluation.params.areaRng = [[0, np.inf]]
        evaluation.params.areaRngLbl = ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    # For each class: the correct detections, all detections that count, and the objects to find.
    hits, shown, objects = np.zeros((3, len(classes)))
    # There is a record for each class and image. `dt` means detected, `gt` true, and [0] is our one IoU threshold.
    for matches in filter(None, evaluation.evalImgs):
        index = classes.index(matches["category_id"])
        counted = (np.array(matches["dtScores"]) >= WORKING_SCORE) & ~matches["dtIgnore"][0].astype(bool)
        hits[index] += (counted & (matches["dtMatches"][0] > 0)).sum()
        shown[index] += counted.sum()
        objects[index] += (matches["gtIgnore"] == 0).sum()
    means = (hits / shown.clip(1)).mean(), (hits / objects).mean(), evaluation.eval["precision"].mean()
    return Quality(**{name: round(float(mean), 4) for name, mean in zip(Quality.model_fields, means, strict=True)})


def _on_difficult_objects(found: Predictions, sample: Sample, difficult: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which boxes VOC leaves unscored: those whose best match in their class is a difficult object.

    A box that merely lies inside one is a false alarm, whereas COCO excuses every box inside a crowd.
    """
    count = len(found.boxes)
    if not difficult.any():
        return np.zeros(count, bool)
    ious = overlaps(np.concatenate([found.boxes, sample.boxes]).T)[:count, count:]  # detected boxes × true boxes
    ious *= (found.labels[:, None] == sample.labels) & ~sample.crowd
    excused: NDArray[np.bool_] = difficult[ious.argmax(1)] & (ious.max(1) >= MATCHING_IOU)
    return excused


def _record(image: int, box: Boxes, label: int, **more: float) -> dict[str, Any]:
    """A box as a COCO annotation."""
    x1, y1, x2, y2 = box.tolist()
    shape = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
    return {"image_id": image, "category_id": int(label), **shape, **more}


def _indexed(records: list[dict[str, Any]], images: int, classes: list[int]) -> Any:
    """The annotations as a pycocotools dataset."""
    index = COCO()
    index.dataset = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": label} for label in classes],
        "annotations": [record | {"id": number} for number, record in enumerate(records, 1)],  # 0 means unmatched
    }
    index.createIndex()
    return index
