"""The parts that both detectors share: a body gives feature maps, and each anchor on them gets a box and class scores.

Anchors run along the last axis of the predictions, which spares the exported file any transposing. They are ordered by
feature map, then by size, then by row, then by column. A feature map's shape is channels × height × width.
"""

import copy
from collections.abc import Sequence

import torch
from timm.utils.model import reparameterize_model
from torch import Tensor, nn

from layerplan.compression.data.batches import Batch
from layerplan.compression.detectors.design import Design

CENTRE_STEP = 0.1
"""How far a predicted offset of 1 moves a box's centre, as a fraction of its anchor's size. The value is SSD's."""
SIZE_STEP = 0.2
"""How much a predicted offset of 1 adds to the logarithm of a box's size. The value is SSD's."""
LARGEST_GROWTH = 4.0
"""The most that a box may exceed its anchor's size, as a natural logarithm. It keeps `exp` from overflowing."""
Anchors = Sequence[Sequence[tuple[float, float]]]
"""The widths and heights of the anchors, for each feature map."""


class Predictors(nn.ModuleList):
    """The prediction heads: a convolution for each feature map, which gives `len(bias)` numbers for each anchor.

    `bias` holds each number's initial bias. A convolution's output channel is `number * len(sizes) + size`, so that a
    plain reshape puts the anchors in order.
    """

    def __init__(self, maps: Sequence[torch.Size], anchors: Anchors, bias: Sequence[float], kernel: int) -> None:
        super().__init__()
        self.numbers = len(bias)
        for shape, sizes in zip(maps, anchors, strict=True):
            layer = nn.Conv2d(shape[0], len(bias) * len(sizes), kernel, padding=kernel // 2)
            nn.init.normal_(layer.weight, std=0.01 / kernel)
            layer.bias = nn.Parameter(torch.tensor(bias).repeat_interleave(len(sizes)))
            self.append(layer)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """Return the raw predictions of all maps, as images × numbers × anchors."""
        outputs = [layer(each) for layer, each in zip(self, maps, strict=True)]
        return torch.cat([each.reshape(len(each), self.numbers, -1) for each in outputs], 2).float()


class Detector(nn.Module):
    """The base class of anchor-based detectors. It holds the anchors, and decodes offsets from them into boxes."""

    centres: Tensor
    """The anchors' x and y in the input's pixels, as 2 × anchors."""
    sizes: Tensor
    """The anchors' widths and heights in the input's pixels, as 2 × anchors."""
    mosaic = 0.0
    """The fraction of training images that are put together from four."""
    weighted_nms = False
    """Whether non-maximum suppression averages overlapping boxes, instead of keeping only the best."""

    def __init__(self, design: Design, body: nn.Module, maps: Sequence[torch.Size], anchors: Anchors) -> None:
        super().__init__()
        self.design = design
        self.body = body
        rows = [  # x, y, width and height, for each anchor
            ((x + 0.5) * design.frame.width / columns, (y + 0.5) * design.frame.height / lines, *size)
            for (_, lines, columns), sizes in zip(maps, anchors, strict=True)
            for size in sizes
            for y in range(lines)
            for x in range(columns)
        ]
        self.register_buffer("centres", torch.tensor(rows).T[:2].contiguous(), persistent=False)
        self.register_buffer("sizes", torch.tensor(rows).T[2:].contiguous(), persistent=False)

    def anchor_boxes(self) -> Tensor:
        """The anchors as rows of x1, y1, x2, y2, in the input's pixels."""
        return torch.cat([self.centres - self.sizes / 2, self.centres + self.sizes / 2]).T

    def decode(self, offsets: Tensor) -> Tensor:
        """Turn offsets from the anchors into box corners in the input's pixels. Both are images × 4 × anchors.

        The 4 offsets are of x, y, width and height, and the 4 results are x1, y1, x2, y2.
        """
        centres = offsets[:, :2] * (CENTRE_STEP * self.sizes) + self.centres
        halves = (offsets[:, 2:] * SIZE_STEP).clamp(max=LARGEST_GROWTH).exp() * (self.sizes / 2)
        return torch.cat([centres - halves, centres + halves], 1)

    def loss(self, batch: Batch) -> Tensor:
        """The training loss on a batch, which each detector defines."""
        raise NotImplementedError

    def deployed(self) -> "Detector":
        """A copy for inference, re-parameterised: a block's parallel branches are merged into one convolution."""
        return reparameterize_model(copy.deepcopy(self).eval(), inplace=True)  # type: ignore[return-value]


def restore_norms(detector: Detector, images: Tensor) -> None:
    """Put a batch norm after each re-parameterised convolution, with statistics from `images` and no effect at first.

    A deep plain network hardly trains without batch norms, and exporting folds them away again.
    """

    def add_norm(layer: nn.Module, _: object, output: Tensor) -> None:
        norm = norms[layer] = nn.BatchNorm2d(output.shape[1]).to(output.device).eval()
        variance, mean = torch.var_mean(output, (0, 2, 3))
        norm.running_mean = mean
        norm.running_var = variance
        # The scale and the shift undo the normalisation.
        norm.weight.data = (variance + norm.eps).sqrt()
        norm.bias.data = mean.clone()

    norms: dict[nn.Module, nn.Module] = {}
    fused = {block: layer for block in detector.modules() if (layer := getattr(block, "reparam_conv", None))}
    hooks = [layer.register_forward_hook(add_norm) for layer in fused.values()]
    with torch.no_grad():
        detector.eval()(images)
    for hook in hooks:
        hook.remove()
    for block, layer in fused.items():
        block.reparam_conv = nn.Sequential(layer, norms[layer])
