"""The detectors' loss terms."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

NEGATIVES_PER_POSITIVE = 3
"""The background anchors that hard negative mining keeps for each matched one, as in SSD."""
SAME_OBJECT = 0.5
"""The least IoU at which a box takes the label of a class's top box."""


def quality_focal(logits: Tensor, quality: Tensor, beta: float = 2.0) -> Tensor:
    """The quality focal loss of each element: −|y − σ|^β ((1 − y) log(1 − σ) + y log σ).

    Here y is the target `quality`, from 0 to 1, and σ is the sigmoid of the logit.
    """  # noqa: RUF002
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    return (quality - logits.sigmoid()).abs().pow(beta) * entropy


def mined_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy with hard negative mining, summed over the positive anchors and each image's hardest negatives.

    `logits` is images × labels × anchors, and `labels` is images × anchors. Label 0 is the background. An image with no
    objects gives as many negatives as an image with a single positive, so that it teaches something.
    """
    each = functional.cross_entropy(logits, labels, reduction="none")
    positive = labels > 0
    wanted = NEGATIVES_PER_POSITIVE * positive.sum(1, keepdim=True).clamp(min=1)  # the negatives to keep, per image
    # Take as many from every image as any image wants, hardest first, and then count only each image's own number.
    hardest = each.masked_fill(positive, 0).topk(min(int(wanted.max()), each.shape[1]), dim=1).values
    return each[positive].sum() + hardest[torch.arange(hardest.shape[1], device=each.device) < wanted].sum()


def two_stream(by_class: Tensor, by_box: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Return a loss on which classes each image holds, and each box's score for each class.

    The two streams of logits, and the scores, are images × classes × boxes. `by_class` says which class a box shows,
    and `by_box` which box shows a class best. `present` is images × classes, with 1 where the image holds the class.
    """
    scores = by_class.softmax(1) * by_box.softmax(2)
    whole = scores.sum(2).clamp(1e-6, 1 - 1e-6)
    return -(present * whole.log() + (1 - present) * (1 - whole).log()).mean(), scores


def refinement(logits: Tensor, scores: Tensor, boxes: Tensor, present: Tensor) -> Tensor:
    """The loss of one image's refinement branch, which learns from pseudo-labels that the two streams' scores give.

    Each present class's top box labels the boxes that overlap it, and the rest are background. A box counts by the
    score of the top box nearest to it, so that unsure labels teach little.

    `logits` is (1 + classes) × boxes with the background first, `scores` is classes × boxes, and `boxes` is boxes × 4.
    """
    classes = present.nonzero()[:, 0]
    if not len(classes):
        return logits.sum() * 0  # a zero that is still part of autograd's graph
    confidence, tops = scores[classes].max(1)
    overlap, nearest = box_iou(boxes[tops], boxes).max(0)
    labels = torch.where(overlap >= SAME_OBJECT, classes[nearest] + 1, 0)
    return (confidence[nearest] * functional.cross_entropy(logits.T, labels, reduction="none")).mean()
