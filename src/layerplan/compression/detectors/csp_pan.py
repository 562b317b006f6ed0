"""The csp-pan detector: fitted anchors, a complete-IoU box loss, and class scores that estimate their box's IoU.

The raw predictions are images × numbers × anchors. An anchor's numbers are 4 box offsets, then a logit for each class.
"""

import torch
from torch import Tensor
from torchvision.ops import box_iou, complete_box_iou_loss

from layerplan.compression.data.batches import Batch, GroundTruth
from layerplan.compression.detectors.backbones import probe
from layerplan.compression.detectors.csp_body import LEVELS, CspPanBody
from layerplan.compression.detectors.design import Design
from layerplan.compression.detectors.detector import Detector, Predictors
from layerplan.compression.detectors.losses import quality_focal, refinement, two_stream

ANCHORS_PER_OBJECT = 8
"""The most anchors that learn one object. A larger value gives more positives, which fit less well."""
BOX_WEIGHT = 2.0
"""The weight of the box loss against the class loss."""
TWO_STREAM_WEIGHT = 0.1
"""The weight of the optional image-level loss."""


class CspPan(Detector):
    """A YOLO-style detector on CSPDarknet. `with_streams` adds the heads of an image-level loss, for training only."""

    mosaic = 0.5
    weighted_nms = True

    def __init__(self, design: Design, pretrained: bool = False, with_streams: bool = False) -> None:
        body = CspPanBody(design, pretrained)
        maps = probe(body, design.frame)
        # A level is one feature map. The anchor shapes are sorted by area, so the finest level gets the smallest.
        per_level = len(design.anchors) // LEVELS
        classes = len(design.classes)
        anchors = [design.anchors[level * per_level : (level + 1) * per_level] for level in range(LEVELS)]
        super().__init__(design, body, maps, anchors)
        # The lists are the initial biases. A logit of -4 starts each class's score at about 0.02.
        self.predictors = Predictors(maps, anchors, [0.0] * 4 + [-4.0] * classes, kernel=1)
        # Three logits for each class, and one for the background. `_image_level` splits them.
        self.streams = Predictors(maps, anchors, [0.0] * (3 * classes + 1), kernel=1) if with_streams else None

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return each anchor's box corners and class scores, before non-maximum suppression."""
        raw = self.predictors(self.body(images))
        return self.decode(raw[:, :4]), raw[:, 4:].sigmoid()

    def deployed(self) -> Detector:
        """A copy for inference, without the heads that only training uses."""
        detector = super().deployed()
        detector.streams = None  # type: ignore[assignment]
        return detector

    def loss(self, batch: Batch) -> Tensor:
        """The complete-IoU loss of the matched boxes plus the quality focal loss of all scores, per matched anchor."""
        maps = self.body(batch.images)
        anchors = self.anchor_boxes()
        raw = self.predictors(maps)
        boxes = self.decode(raw[:, :4]).mT  # images × anchors × 4
        # The target of each score: for a matched anchor and its object's class, the predicted box's IoU. Otherwise 0.
        quality = torch.zeros_like(raw[:, 4:])
        places = []  # the matched anchors, as rows of `boxes.flatten(0, 1)`
        targets = []  # the true box of each of them
        for index, truth in enumerate(batch.truths):
            matched, owner = assigned(truth.boxes, anchors)
            overlap = box_iou(truth.boxes, boxes[index, matched].detach())[owner, torch.arange(len(owner))]
            quality[index, truth.labels[owner], matched] = overlap
            places.append(index * len(anchors) + matched)
            targets.append(truth.boxes[owner])
        wanted = torch.cat(targets)
        box_loss = complete_box_iou_loss(boxes.flatten(0, 1)[torch.cat(places)], wanted, reduction="sum")
        positives = max(len(wanted), len(raw))  # the matched anchors, but at least one for each image
        loss: Tensor = (BOX_WEIGHT * box_loss + quality_focal(raw[:, 4:], quality).sum()) / positives
        if self.streams is not None:
            loss = loss + TWO_STREAM_WEIGHT * _image_level(self.streams(maps), boxes.detach(), batch.truths)
        return loss


def assigned(objects: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    """Match anchors to objects, and return the matched anchors' indices and each one's object.

    Each object claims the anchors that overlap it most. An anchor claimed twice goes to the larger overlap.
    """
    if not len(objects):
        return (torch.zeros(0, dtype=torch.long, device=anchors.device),) * 2
    overlap = box_iou(objects, anchors)
    best = overlap.topk(min(ANCHORS_PER_OBJECT, len(anchors)), dim=1)
    claims = torch.zeros_like(overlap).scatter_(1, best.indices, best.values)  # objects × anchors, 0 where unclaimed
    claim, owner = claims.max(0)
    matched = claim.nonzero()[:, 0]
    return matched, owner[matched]


def _image_level(logits: Tensor, boxes: Tensor, truths: list[GroundTruth]) -> Tensor:
    """The loss on which classes each image holds: the two-stream term, plus its refinement.

    `logits` is images × numbers × anchors. The numbers are those of a stream that compares classes, of a stream that
    compares boxes, and of the refinement branch, which also has one for the background.
    """
    classes = logits.shape[1] // 3
    by_class, by_box, refined = logits.split([classes, classes, classes + 1], 1)  # type: ignore[no-untyped-call]
    present = torch.stack([truth.labels.bincount(minlength=classes) > 0 for truth in truths]).float()
    loss, scores = two_stream(by_class, by_box, present)
    each = [refinement(*image) for image in zip(refined, scores.detach(), boxes, present, strict=True)]
    return loss + torch.stack(each).mean()
