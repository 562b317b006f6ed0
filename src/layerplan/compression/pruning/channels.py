"""Structured channel pruning with a global ranking. Torch-Pruning's dependency graph finds and cuts coupled layers.

A `group` is Torch-Pruning's list of all the layers that must change when one layer loses output channels, such as its
batch norm and the layers that read it. A layer's width is its number of output channels.
"""

import copy
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, cast

import torch
import torch_pruning
from torch import Tensor, nn

from layerplan.compression.exporting import Example
from layerplan.compression.pruning.importance import CRITERIA
from layerplan.compression.pruning.records import DEFAULT_CRITERION, Criterion, Cut
from layerplan.compression.pruning.tracing import WEIGHTED, differentiable, outputs_of, still_works, traced
from layerplan.core.errors import InputError, unknown

LEAST_WIDTH = 8
"""The narrowest that a layer may become by default. This may be half a CPU vector, but the next layer still gains."""
Importance = Callable[[Any], Tensor | None]
"""A function that scores a Torch-Pruning group's channels, as any of that library's importances does."""


class ChannelChunk(NamedTuple):
    """Channels of one layer that are removed together, so that the layer goes from one allowed width to the next."""

    importance: float
    """The mean importance of these channels. The least important chunks are removed first."""
    layer: str
    channels: list[int]


def vector_width() -> int:
    """The number of floats in this CPU's vectors.

    ONNX Runtime pads channels to whole vectors, so with vectors of 16, a width of 20 costs as much as 32.
    """
    return 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8


def prune_channels(
    model: nn.Module,
    example: Example,
    *,
    ratio: float | None = None,
    threshold: float | None = None,
    importance: Importance | Criterion | None = None,
    multiple: int | None = None,
    protect: Collection[str] = (),
) -> tuple[nn.Module, Cut]:
    """Return a copy of `model` without its least important channels, and the cut that was made.

    Args:
        model: The network, which is left as it is.
        example: An input for it, with which its layers' dependencies are traced.
        ratio: The fraction of all prunable channels to remove. Give this or `threshold`.
        threshold: Remove the channels of less importance than this.
        importance: What ranks the channels: "magnitude" (the default), "entropy" or any Torch-Pruning importance.
        multiple: Widths are rounded to a multiple of this. By default, the width of this CPU's vectors.
        protect: Names from `named_modules()` of layers that keep their width.
    """
    if (ratio is None) == (threshold is None) or not 0 <= (ratio or 0) <= 1:
        raise InputError("give either a ratio from 0 to 1 or a threshold")
    chunks, total = _ranked(model, example, _criterion(importance or DEFAULT_CRITERION), multiple, protect)
    with torch.no_grad():
        shapes = [output.shape for output in outputs_of(model, example)]
    checked: set[str] = set()  # the layers that are known to survive their own part of a cut
    while True:
        cut = _chosen(
            chunks, math.inf if ratio is None else ratio * total, math.inf if threshold is None else threshold
        )
        pruned = _tried(model, example, cut, shapes)
        if pruned is not None:
            return pruned, cut
        # The module's code fixes some width, as a channel shuffle does. Find which, and leave those layers alone.
        unchecked = {name: Cut(channels={name: gone}) for name, gone in cut.channels.items() if name not in checked}
        broken = {name for name, alone in unchecked.items() if _tried(model, example, alone, shapes) is None}
        checked |= unchecked.keys() - broken
        spared = broken or list(cut.channels)[-1:]  # if only a combination fails, spare the cut's last layer
        chunks = [chunk for chunk in chunks if chunk.layer not in spared]


def apply_cut(model: nn.Module, example: Example, cut: Cut) -> None:
    """Remove a cut's channels from `model` in place, along with all that is coupled to them."""
    graph = _graph(model, example)
    frozen = [name for name, each in model.named_parameters() if not each.requires_grad]
    for name, channels in cut.channels.items():
        layer = model.get_submodule(name)
        graph.get_pruning_group(layer, graph.get_pruner_of_module(layer).prune_out_channels, channels).prune()
    for name in frozen:  # pruning makes new parameters, which would all train
        model.get_parameter(name).requires_grad_(False)


def require_names(model: nn.Module, protect: Collection[str]) -> None:
    """Refuse a protected name that is not a module of `model`."""
    names = [name for name, _ in model.named_modules() if name]
    for name in protect:
        if name not in names:
            raise InputError(f"protect: {unknown('layer', name, names)}")


def _criterion(importance: Importance | str) -> Importance:
    if callable(importance):
        return importance
    if importance not in CRITERIA:
        raise InputError(unknown("importance", importance, CRITERIA))
    return cast(Importance, CRITERIA[importance]())


def _tried(model: nn.Module, example: Example, cut: Cut, shapes: list[torch.Size]) -> nn.Module | None:
    """A copy of the model with the cut applied, or None if that breaks it."""
    pruned = copy.deepcopy(model)
    if not cut.channels:
        return pruned
    try:
        apply_cut(pruned, example, cut)
    except (RuntimeError, IndexError):
        return None
    return pruned if still_works(pruned, example, shapes) else None


def _graph(model: nn.Module, example: Example) -> Any:
    """The model's dependency graph up to its output layers. What follows, such as decoding boxes, would mislead it."""

    def up_to_the_output_layers(model: nn.Module, example: Example) -> list[Tensor | None]:
        return [call.result for calls in traced(model, example).output_layers().values() for call in calls]

    with differentiable(model):
        graph = torch_pruning.DependencyGraph()
        return graph.build_dependency(model, example, forward_fn=up_to_the_output_layers, verbose=False)


def _ranked(
    model: nn.Module, example: Example, importance: Importance, multiple: int | None, protect: Collection[str]
) -> tuple[list[ChannelChunk], int]:
    """All the chunks that may be removed, least important first, and the number of prunable channels."""
    require_names(model, protect)
    graph = _graph(model, example)
    trace = traced(model, example)
    fixed = trace.fixed(model, protect)
    names = {layer: name for name, layer in model.named_modules()}
    chunks = list[ChannelChunk]()
    total = 0
    taken = set(fixed)  # the layers that may not be cut, or that an earlier layer's group already narrows
    # In the order of the forward pass, so that a layer before a concatenation leads its own group.
    for layer in trace.calls:
        if not isinstance(layer, WEIGHTED) or layer in taken or layer not in graph.module2node:
            continue
        width = graph.get_out_channels(layer)
        prune = graph.get_pruner_of_module(layer).prune_out_channels
        group = graph.get_pruning_group(layer, prune, list(range(width)))
        narrowed = {item.dep.target.module for item in group if graph.is_out_channel_pruning_fn(item.dep.handler)}
        taken |= narrowed
        if not fixed.isdisjoint(narrowed) or _rearranged(group):
            continue
        scores = importance(group)
        if scores is not None:
            chunks += _chunks(names[layer], scores.cpu(), _parts(group), multiple)
            total += width
    return sorted(chunks, key=lambda chunk: chunk.importance), total


def _rearranged(group: Any) -> bool:
    """Whether a group's channels are split, shuffled or dealt to attention heads, which the graph cannot follow."""
    nodes = [item.dep.target.grad_fn for item in group]
    names = [node.name() for node in nodes if node is not None]
    return any(name.startswith(("Split", "Unbind", "Transpose")) for name in names)


def _parts(group: Any) -> int:
    """The number of equal parts that grouped convolutions and group norms divide a group's channels into, or 1.

    Every part must lose the same positions: with 2 parts of 8 channels, channel 3 goes together with channel 11.
    """
    layers = [item.dep.target.module for item in group]
    grouped = [each.groups for each in layers if isinstance(each, nn.modules.conv._ConvNd) and not _is_depthwise(each)]
    return math.lcm(*grouped, *(each.num_groups for each in layers if isinstance(each, nn.GroupNorm)))


def _is_depthwise(layer: nn.modules.conv._ConvNd) -> bool:
    return layer.groups == layer.in_channels == layer.out_channels


def _chunks(layer: str, scores: Tensor, parts: int, multiple: int | None) -> Iterator[ChannelChunk]:
    """Divide a layer's channels into chunks, least important first, so that each removal leaves an allowed width.

    `scores` has each channel's importance. The channels form `parts` equal parts, and a place is a position within a
    part, so that a channel's index is `part * places + place`. A chunk takes the same places from every part.
    """
    if len(scores) % parts:
        return
    step = math.lcm(parts, multiple or vector_width())
    widths = list(range(step, len(scores), step))  # the allowed widths below the present one
    if multiple is None and min(step, len(scores)) > LEAST_WIDTH and LEAST_WIDTH % parts == 0:
        widths.insert(0, LEAST_WIDTH)
    places = len(scores) // parts
    start = 0
    ranked, order = scores.view(parts, places).mean(0).sort(stable=True)
    # To leave `width` channels, the places `order[:end]` must go. Each part keeps at least two channels, or a grouped
    # convolution would pass for a depthwise one.
    for end in (places - width // parts for width in reversed(widths) if width >= 2 * parts):
        channels = [part * places + place for part in range(parts) for place in order[start:end].tolist()]
        yield ChannelChunk(float(ranked[start:end].mean()), layer, channels)
        start = end


def _chosen(chunks: list[ChannelChunk], count: float, threshold: float) -> Cut:
    """The cut that takes chunks in order until `count` channels are gone, or importance reaches `threshold`."""
    channels: dict[str, list[int]] = {}
    for chunk in chunks:
        if count <= 0 or chunk.importance >= threshold:
            break
        channels.setdefault(chunk.layer, []).extend(chunk.channels)
        count -= len(chunk.channels)
    return Cut(channels=channels)
