"""The mobileone-ssd detector: a single-shot detector (SSD) on MobileOne-S0, or on any other of timm's backbones."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder, SSDMatcher
from torchvision.ops import Conv2dNormActivation, box_iou

from layerplan.compression.data.batches import Batch
from layerplan.compression.detectors.backbones import TimmBackbone, probe
from layerplan.compression.detectors.design import Design
from layerplan.compression.detectors.detector import CENTRE_STEP, SIZE_STEP, Anchors, Detector, Predictors
from layerplan.compression.detectors.losses import mined_cross_entropy

BACKBONE = "mobileone_s0"
EXTRA_WIDTHS = (512, 256, 256, 128)
"""The channels of the layers after the backbone, each of which halves the resolution."""
PUBLISHED_SCALES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0)
"""The anchors' sides as fractions of the image, for each feature map from the finest.

The coarsest six maps have 0.2 to 0.95. The final 1.0 has no map, and serves as the next larger side for the coarsest.
"""
ASPECTS = (1, 2, 1 / 2, 3, 1 / 3)
"""The ratios of width to height of the anchors on each feature map."""
MATCHING_IOU = 0.5
"""The least IoU at which an anchor learns an object. Each object also gets its best anchor."""


class SsdBody(nn.Module):
    """A timm backbone, followed by SSD's extra layers as depthwise separable convolutions."""

    def __init__(self, design: Design, pretrained: bool) -> None:
        super().__init__()
        self.backbone = TimmBackbone(design.backbone or BACKBONE, pretrained, design)
        widths = probe(self.backbone, design.frame)[-1][0], *EXTRA_WIDTHS
        self.extras = nn.ModuleList(
            nn.Sequential(
                Conv2dNormActivation(before, before, 3, stride=2, groups=before), Conv2dNormActivation(before, after, 1)
            )
            for before, after in itertools.pairwise(widths)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the feature maps, finest first."""
        maps: list[Tensor] = self.backbone(images)
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps


def default_boxes(design: Design, maps: int) -> Anchors:
    """The anchors' widths and heights for each of `maps` feature maps, finest first.

    A map's side is the published one, but at most the side of the dataset's small objects, doubled for each coarser
    map. It gets an anchor for each aspect ratio, and a square one between its own side and the next larger.
    """
    padded = (PUBLISHED_SCALES[0],) * maps + PUBLISHED_SCALES  # any further fine maps repeat the smallest scale
    scales = padded[-(maps + 1) :]
    sides = [min(scale * design.frame.width, design.smallest * 2**level) for level, scale in enumerate(scales)]
    return [
        [(side * aspect**0.5, side / aspect**0.5) for aspect in ASPECTS] + [(math.sqrt(side * larger),) * 2]
        for side, larger in itertools.pairwise(sides)
    ]


class Ssd(Detector):
    """A single-shot detector, with a softmax over the background and the classes for each anchor."""

    def __init__(self, design: Design, pretrained: bool = False) -> None:
        body = SsdBody(design, pretrained)
        maps = probe(body, design.frame)
        anchors = default_boxes(design, len(maps))
        super().__init__(design, body, maps, anchors)
        # The predictions are images × numbers × anchors. An anchor's numbers are four box offsets, a logit for the
        # background, and one for each class. The list gives their biases, so that every anchor starts as background.
        self.predictors = Predictors(maps, anchors, [0.0] * 4 + [4.0] + [0.0] * len(design.classes), kernel=3)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return each anchor's box corners and class scores, before non-maximum suppression."""
        raw = self.predictors(self.body(images))
        return self.decode(raw[:, :4]), raw[:, 4:].softmax(1)[:, 1:]

    def loss(self, batch: Batch) -> Tensor:
        """Smooth L1 on the matched anchors' offsets, plus cross-entropy with hard negatives, per matched anchor."""
        raw = self.predictors(self.body(batch.images))
        anchors = self.anchor_boxes()
        labels = torch.zeros_like(raw[:, 0], dtype=torch.long)  # images × anchors: 0 for background, or the class + 1
        wanted = torch.zeros(*labels.shape, 4, device=raw.device)  # the offsets that each anchor should predict
        coder = BoxCoder((1 / CENTRE_STEP,) * 2 + (1 / SIZE_STEP,) * 2)
        for index, truth in enumerate(batch.truths):
            if len(truth.boxes):
                owner = SSDMatcher(MATCHING_IOU)(box_iou(truth.boxes, anchors))  # each anchor's object, or negative
                matched = (owner >= 0).nonzero()[:, 0]
                labels[index, matched] = truth.labels[owner[matched]] + 1
                wanted[index, matched] = coder.encode_single(truth.boxes[owner[matched]], anchors[matched])
        positive = labels > 0
        box_loss = functional.smooth_l1_loss(raw[:, :4].mT[positive], wanted[positive], reduction="sum")
        matched_count = positive.sum().clamp(min=len(labels))  # at least one for each image
        return (box_loss + mined_cross_entropy(raw[:, 4:], labels)) / matched_count
