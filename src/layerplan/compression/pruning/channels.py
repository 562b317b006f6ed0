"""Which channels go. Torch-Pruning's dependency graph finds what is tied to them, and does the surgery."""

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
"""By default a layer may end at this, though it is half a vector: the layer after it still gains."""
Importance = Callable[[Any], Tensor | None]
"""Any of Torch-Pruning's."""


class Slab(NamedTuple):
    """Channels that go together, so that the width left is a whole multiple."""

    importance: float
    layer: str
    channels: list[int]


def vector_width() -> int:
    """ONNX Runtime pads channels to whole vectors, so that any width between two multiples costs the larger."""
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
    """A copy without the least important `ratio` of all prunable channels, or without those below `threshold`."""
    if (ratio is None) == (threshold is None) or not 0 <= (ratio or 0) <= 1:
        raise InputError("give either a ratio from 0 to 1 or a threshold")
    slabs, total = _ranked(model, example, _criterion(importance or DEFAULT_CRITERION), multiple, protect)
    with torch.no_grad():
        shapes = [output.shape for output in outputs_of(model, example)]
    sound: set[str] = set()
    while True:
        cut = _chosen(slabs, math.inf if ratio is None else ratio * total, math.inf if threshold is None else threshold)
        if (pruned := _tried(model, example, cut, shapes)) is not None:
            return pruned, cut
        # The module's code fixes some width, as a channel shuffle does. Find which, and leave those layers alone.
        doubted = {name: Cut(channels={name: gone}) for name, gone in cut.channels.items() if name not in sound}
        broken = {name for name, alone in doubted.items() if _tried(model, example, alone, shapes) is None}
        sound |= doubted.keys() - broken
        slabs = [slab for slab in slabs if slab.layer not in (broken or list(cut.channels)[-1:])]


def apply_cut(model: nn.Module, example: Example, cut: Cut) -> None:
    graph, frozen = _graph(model, example), [name for name, each in model.named_parameters() if not each.requires_grad]
    for name, channels in cut.channels.items():
        layer = model.get_submodule(name)
        graph.get_pruning_group(layer, graph.get_pruner_of_module(layer).prune_out_channels, channels).prune()
    for name in frozen:  # surgery makes new parameters, which would all train
        model.get_parameter(name).requires_grad_(False)


def require_names(model: nn.Module, protect: Collection[str]) -> None:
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
    pruned = copy.deepcopy(model)
    if not cut.channels:
        return pruned
    try:
        apply_cut(pruned, example, cut)
    except (RuntimeError, IndexError):
        return None
    return pruned if still_works(pruned, example, shapes) else None


def _graph(model: nn.Module, example: Example) -> Any:
    """It ends at the output layers. What follows them, such as decoding boxes, would only mislead it."""

    def up_to_the_output_layers(model: nn.Module, example: Example) -> list[Tensor | None]:
        return [call.result for calls in traced(model, example).output_layers().values() for call in calls]

    with differentiable(model):
        graph = torch_pruning.DependencyGraph()
        return graph.build_dependency(model, example, forward_fn=up_to_the_output_layers, verbose=False)


def _ranked(
    model: nn.Module, example: Example, importance: Importance, multiple: int | None, protect: Collection[str]
) -> tuple[list[Slab], int]:
    """Least important first, and the count of prunable channels."""
    require_names(model, protect)
    graph, trace = _graph(model, example), traced(model, example)
    fixed = trace.fixed(model, protect)
    names = {layer: name for name, layer in model.named_modules()}
    slabs, total, taken = list[Slab](), 0, set(fixed)
    # In the order of the forward pass, so that a layer before a concatenation leads its own group.
    for layer in trace.calls:
        if not isinstance(layer, WEIGHTED) or layer in taken or layer not in graph.module2node:
            continue
        width, prune = graph.get_out_channels(layer), graph.get_pruner_of_module(layer).prune_out_channels
        group = graph.get_pruning_group(layer, prune, list(range(width)))
        narrowed = {item.dep.target.module for item in group if graph.is_out_channel_pruning_fn(item.dep.handler)}
        taken |= narrowed
        if fixed.isdisjoint(narrowed) and not _rearranged(group) and (scores := importance(group)) is not None:
            slabs += _slabs(names[layer], scores.cpu(), _parts(group), multiple)
            total += width
    return sorted(slabs, key=lambda slab: slab.importance), total


def _rearranged(group: Any) -> bool:
    """Whether its channels are split, shuffled or dealt to attention heads, where the graph loses track of them."""
    names = [node.grad_fn.name() for item in group if (node := item.dep.target).grad_fn is not None]
    return any(name.startswith(("Split", "Unbind", "Transpose")) for name in names)


def _parts(group: Any) -> int:
    """A grouped convolution or norm must lose the same places from each of its groups."""
    layers = [item.dep.target.module for item in group]
    grouped = [each.groups for each in layers if isinstance(each, nn.modules.conv._ConvNd) and not _is_depthwise(each)]
    return math.lcm(*grouped, *(each.num_groups for each in layers if isinstance(each, nn.GroupNorm)))


def _is_depthwise(layer: nn.modules.conv._ConvNd) -> bool:
    return layer.groups == layer.in_channels == layer.out_channels


def _slabs(layer: str, scores: Tensor, parts: int, multiple: int | None) -> Iterator[Slab]:
    if len(scores) % parts:
        return
    step = math.lcm(parts, multiple or vector_width())
    widths = list(range(step, len(scores), step))
    if multiple is None and min(step, len(scores)) > LEAST_WIDTH and LEAST_WIDTH % parts == 0:
        widths.insert(0, LEAST_WIDTH)
    places, start = len(scores) // parts, 0
    ranked, order = scores.view(parts, places).mean(0).sort(stable=True)
    # Two to a group at least, or a grouped convolution would pass for a depthwise one.
    for end in (places - width // parts for width in reversed(widths) if width >= 2 * parts):
        channels = [part * places + place for part in range(parts) for place in order[start:end].tolist()]
        yield Slab(float(ranked[start:end].mean()), layer, channels)
        start = end


def _chosen(slabs: list[Slab], count: float, threshold: float) -> Cut:
    channels: dict[str, list[int]] = {}
    for slab in slabs:
        if count <= 0 or slab.importance >= threshold:
            break
        channels.setdefault(slab.layer, []).extend(slab.channels)
        count -= len(slab.channels)
    return Cut(channels=channels)
