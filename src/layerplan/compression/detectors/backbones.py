"""Any of timm's models as a source of feature maps."""

import logging
from typing import Any

import timm
import torch
from timm.models.byobnet import MobileOneBlock
from torch import Tensor, nn

from layerplan.compression.data.images import Frame
from layerplan.compression.detectors.design import Design
from layerplan.core.errors import InputError, nearest, quoted


class TimmBackbone(nn.Module):
    """A timm model that turns images, as RGB from 0 to 1, into feature maps.

    It gives the model's last map of each stride that is at least the design's `first_stride`, or else its coarsest map.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, name: str, pretrained: bool, design: Design) -> None:
        super().__init__()
        name = name.removeprefix("timm/")
        frame = design.frame
        config = _config(name)
        self.net = _created(name, pretrained, (frame.height, frame.width) if config.fixed_input_size else None)
        for block in self.net.modules():
            if isinstance(block, MobileOneBlock) and design.branches:
                _initialise_near_identity(block, design.branches)
        self.register_buffer("mean", torch.tensor(config.mean).view(1, -1, 1, 1))
        self.register_buffer("scale", 1 / torch.tensor(config.std).view(1, -1, 1, 1))
        self.channels_last = str(getattr(self.net, "output_fmt", "")).endswith("NHWC")
        last_of = {stride: index for index, stride in enumerate(self.net.feature_info.reduction())}  # type: ignore
        # The indices, among the model's feature maps, of those that `forward` returns.
        self.taken = [index for stride, index in last_of.items() if stride >= design.first_stride] or [-1]

    def forward(self, images: Tensor) -> list[Tensor]:
        """Normalise the images, and return the feature maps with channels first, finest first."""
        maps = self.net((images - self.mean) * self.scale)
        return [maps[index].permute(0, 3, 1, 2) if self.channels_last else maps[index] for index in self.taken]


def _initialise_near_identity(block: Any, branches: int) -> None:
    """Keep `branches` of an untrained MobileOne block's parallel convolutions, and start it near the identity.

    With timm's own initial weights, a stack of 42 such blocks hardly learns.
    """
    block.conv_kxk = block.conv_kxk[:branches]
    block.num_conv_branches = len(block.conv_kxk)
    if block.identity is not None:
        nn.init.constant_(block.identity.bias, 2.0)  # so that most values are positive, and pass the ReLU unchanged
        for branch in filter(None, [*block.conv_kxk, block.conv_scale]):
            nn.init.constant_(branch.bn.weight, 0.05)  # so that the convolutions add little at first


def _config(name: str) -> timm.models.PretrainedCfg:
    """The configuration that timm has for a model. An unknown name or tag is refused with suggestions."""
    if not timm.is_model(name):
        close = " or ".join(map(quoted, nearest(name.partition(".")[0], timm.list_models())))
        advice = f"did you mean {close}?" if close else "see timm's list of models"
        raise InputError(f"unknown backbone {quoted(name)}; {advice}")
    try:
        return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        known = ", ".join(timm.list_pretrained(f"{name.partition('.')[0]}.*")) or "the name without a tag"
        raise InputError(f"the backbone {quoted(name)} has no such weights; use {known}") from None


def _created(name: str, pretrained: bool, size: tuple[int, int] | None) -> nn.Module:
    """Create timm's model without its classifier. `size` is the height and width, for a model of fixed input size."""
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it warns of the classifier that we leave out
    try:
        return timm.create_model(name, pretrained, features_only=True, img_size=size)
    except Exception as error:  # the hub's clients raise many kinds
        fix = "check the network, or give --no-pretrained" if pretrained else "choose another"
        raise InputError(f"the backbone {quoted(name)} cannot be loaded ({quoted(str(error))}); {fix}") from None


def probe(body: nn.Module, frame: Frame) -> list[torch.Size]:
    """The shape of each feature map that `body` gives for an input of the frame's size: channels × height × width."""
    try:
        with torch.no_grad():
            return [each.shape[1:] for each in body.eval()(torch.zeros(1, 3, frame.height, frame.width))]
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"the backbone cannot take {frame.width}×{frame.height} pixels ({quoted(str(error))}); change --size"
        ) from None
