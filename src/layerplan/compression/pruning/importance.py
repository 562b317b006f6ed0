"""The criteria that rank channels: the magnitude of their weights, or their entropy and independence.

A filter is the weights that make one output channel, and it has one kernel for each input channel. A `group` is
Torch-Pruning's list of the layers that must change when a layer loses output channels. That layer is `group[0]`.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch_pruning
from torch import Tensor, nn

MOST_DISTANCES = 2**22
"""The most pairwise distances in memory at once. A wide layer has hundreds of millions.

A smaller value saves memory.
"""


def _information(kernels: Tensor) -> Tensor:
    """Each kernel's summed distance to the others of its filter. `kernels` is filters × kernels × weights."""
    count = kernels.shape[1]
    if kernels.shape[2] == 1:
        # A 1×1 kernel is one number. Once sorted, a value's summed distance follows from its rank and the running sum,
        # with no need for all pairs. The results come out in sorted order, which entropy ignores.
        values = kernels[:, :, 0].sort(1).values
        rank = torch.arange(1, count + 1, device=values.device)
        return values * (2 * rank - count) + values.sum(1, keepdim=True) - 2 * values.cumsum(1)
    return torch.cat([torch.cdist(part, part).sum(2) for part in kernels.split(max(1, MOST_DISTANCES // count**2))])  # type: ignore[no-untyped-call]


def entropy(filters: Tensor) -> Tensor:
    """Each filter's entropy, with its kernels' summed distances to each other taken as probabilities.

    Equal kernels, or a single one, give zero.
    """
    kernels = filters.reshape(*filters.shape[:2], -1)
    information = _information(kernels - kernels[:, :1]).clamp(min=0)  # shifted, so that equal kernels cancel exactly
    shares = information / information.sum(1, keepdim=True).clamp(min=1e-30)
    return -torch.xlogy(shares, shares).sum(1)


def independence(filters: Tensor) -> Tensor:
    """Each filter's summed distance to the layer's other filters."""
    return torch.cdist(filters.flatten(1), filters.flatten(1)).sum(1)


class MagnitudeImportance(torch_pruning.importance.GroupMagnitudeImportance):  # type: ignore[misc]
    """Ranks a channel by the squared weights that make, normalise and read it, divided by the layer's mean."""

    @torch.no_grad()
    def __call__(self, group: Any) -> Tensor:
        try:
            scores: Tensor = super().__call__(group)
        except (IndexError, RuntimeError):
            # Torch-Pruning cannot follow channels through a pixel shuffle, a depth multiplier, a grouped transposed
            # convolution or a layer norm of several axes. The layer's own filters then decide.
            squares = _filters_of(group[0].dep.target.module).flatten(1).square().sum(1)
            scores = squares / squares.mean()
        return scores.nan_to_num(0)  # a layer whose weights are all zero gives 0 / 0


@dataclass
class EntropyImportance(torch_pruning.importance.Importance):  # type: ignore[misc]
    """Ranks a channel by `weight` × entropy + (1 − `weight`) × independence, each scaled within its layer.

    Entropy is that of the distances between a filter's kernels, and independence is a filter's distance to the layer's
    other filters. Channels that several layers share, as in a residual sum, get the mean over those layers. The
    defaults are the mixture that tuned best in benchmarks/compression_fashion.py.
    """

    weight: float = 0.25
    """The weight of entropy, from 0 to 1. Independence gets the rest."""
    scaling: Literal["mean", "range"] = "mean"
    """How a layer's values are scaled: divided by their mean, or spread from 0 to 1."""
    high_entropy_stays: bool = False
    """Whether high entropy makes a channel important. By default, low entropy does."""

    def of_filters(self, filters: Tensor) -> Tensor:
        """The importance of each filter of one layer's weights."""
        apart = self._scaled(independence(filters))
        if filters.shape[1] == 1 or not self.weight:  # a depthwise filter has one kernel, and so no entropy
            return apart
        varied = self._scaled(entropy(filters))
        if not self.high_entropy_stays:
            # Mirror the values, so that their mean stays 1, or their range stays 0 to 1.
            varied = (2 if self.scaling == "mean" else 1) - varied
        return self.weight * varied + (1 - self.weight) * apart

    def _scaled(self, values: Tensor) -> Tensor:
        if values.max() == values.min():
            return torch.ones_like(values) * (1 if self.scaling == "mean" else 0.5)
        if self.scaling == "mean":
            return values / values.mean()
        return (values - values.min()) / (values.max() - values.min())

    @torch.no_grad()
    def __call__(self, group: Any) -> Tensor | None:
        # For each channel of the group's first layer: the sum of its scores, and the number of layers that gave one.
        total, layers = torch.zeros(2, len(group[0].idxs))
        for item in group:
            layer = item.dep.target.module
            if isinstance(layer, nn.modules.conv._ConvNd | nn.Linear) and group._DG.is_out_channel_pruning_fn(
                item.dep.handler
            ):
                scores = self.of_filters(_filters_of(layer)).cpu()[item.idxs]
                roots = torch.tensor(item.root_idxs)  # the first layer's channel for each of this layer's `item.idxs`
                total.index_add_(0, roots, scores)
                layers.index_add_(0, roots, torch.ones_like(scores))
        return total / layers.clamp(min=1) if layers.any() else None


CRITERIA = {"magnitude": MagnitudeImportance, "entropy": EntropyImportance}


def _filters_of(layer: nn.modules.conv._ConvNd | nn.Linear) -> Tensor:
    """A layer's weights with one filter for each output channel along the first axis, even if it is transposed."""
    weight = layer.weight.float()
    if isinstance(layer, nn.Linear) or not layer.transposed:
        return weight
    # A transposed convolution's weights are inputs × (outputs / groups) × kernel, so swap those two within each group.
    return weight.unflatten(0, (layer.groups, -1)).transpose(1, 2).flatten(0, 1)  # type: ignore[no-any-return, no-untyped-call]
