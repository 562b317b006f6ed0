"""The feature extractor of the csp-pan detector: CSPDarknet, a feature pyramid (FPN) and path aggregation (PAN)."""

import functools
import itertools

import torch
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation, FeaturePyramidNetwork

from layerplan.compression.detectors.backbones import TimmBackbone, probe
from layerplan.compression.detectors.design import Design
from layerplan.core.errors import InputError, quoted

WIDTHS = (64, 128, 256, 512, 1024)
"""The channels of the stem and of each stage in the full-sized backbone. The design's `width` scales them."""
DEPTHS = (3, 6, 9, 3)
"""The blocks in each stage of the full-sized backbone. The design's `depth` scales them."""
NECK_WIDTH = 256
"""The channels of the full-sized neck, which merges the backbone's feature maps."""
NECK_DEPTH = 3
"""The blocks in each stage of the full-sized neck."""
LEVELS = 3
"""The number of feature maps that the detector predicts from. Each is a level, at half the resolution of the last."""

conv = functools.partial(Conv2dNormActivation, activation_layer=functools.partial(nn.LeakyReLU, 0.1))


class Residual(nn.Module):
    """Darknet's residual block: a 1×1 and a 3×3 convolution, added to their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = conv(width, width, 1)
        self.spread = conv(width, width, 3)
        nn.init.constant_(self.spread[1].weight, 0.1)  # a small batch-norm scale starts it near the identity

    def forward(self, features: Tensor) -> Tensor:
        """Add the two convolutions' output to the features."""
        return features + self.spread(self.mix(features))  # type: ignore[no-any-return]


class CrossStage(nn.Module):
    """A cross-stage partial (CSP) block: half of the channels go through residual blocks, and half go round them.

    It takes `before` channels and gives `after`. Each half has its own convolution, since the timm library's version
    splits one convolution's output at a fixed width, which cannot be pruned.
    """

    def __init__(self, before: int, after: int, depth: int) -> None:
        super().__init__()
        self.through = nn.Sequential(conv(before, after // 2, 1), *(Residual(after // 2) for _ in range(depth)))
        self.around = conv(before, after // 2, 1)
        self.join = conv(after, after, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Compute both halves, and join them with a 1×1 convolution."""
        return self.join(torch.cat([self.through(features), self.around(features)], 1))  # type: ignore[no-any-return]


def _scaled_width(channels: int, design: Design) -> int:
    """Scale a channel count by the design's width, and round it to a positive multiple of 16."""
    return 16 * max(1, round(channels * design.width / 16))


def _scaled_depth(blocks: int, design: Design) -> int:
    return max(1, round(blocks * design.depth))


class CspDarknet(nn.Module):
    """The CSPDarknet backbone: a stem, then four stages that each halve the resolution."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        widths = [_scaled_width(channels, design) for channels in WIDTHS]
        self.stem = conv(3, widths[0], 3, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv(before, after, 3, stride=2), CrossStage(after, after, _scaled_depth(depth, design)))
            for (before, after), depth in zip(itertools.pairwise(widths), DEPTHS, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the last `LEVELS` stages' feature maps, finest first."""
        # Subtracting 0.5 centres the pixel values on zero.
        maps = [self.stem(images - 0.5)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[-LEVELS:]


class CspPanBody(nn.Module):
    """A backbone, then a top-down feature pyramid, then a bottom-up path that merges each level into the next."""

    def __init__(self, design: Design, pretrained: bool) -> None:
        super().__init__()
        name = design.backbone
        width = _scaled_width(NECK_WIDTH, design)
        self.backbone = TimmBackbone(name, pretrained, design) if name else CspDarknet(design)
        maps = probe(self.backbone, design.frame)
        if len(maps) < LEVELS:
            raise InputError(f"csp-pan needs maps at three strides, which {quoted(name)} lacks; choose another")
        self.fpn = FeaturePyramidNetwork([shape[0] for shape in maps[:LEVELS]], width, norm_layer=nn.BatchNorm2d)
        self.downs = nn.ModuleList(conv(width, width, 3, stride=2) for _ in range(LEVELS - 1))
        self.merges = nn.ModuleList(
            CrossStage(2 * width, width, _scaled_depth(NECK_DEPTH, design)) for _ in range(LEVELS - 1)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return a feature map for each level, finest first."""
        pyramid = self.fpn({str(level): each for level, each in enumerate(self.backbone(images)[:LEVELS])})
        finest, *coarser = (each.relu() for each in pyramid.values())
        maps = [finest]
        for down, merge, lateral in zip(self.downs, self.merges, coarser, strict=True):
            maps.append(merge(torch.cat([down(maps[-1]), lateral], 1)))
        return maps
