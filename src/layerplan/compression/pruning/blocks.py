"""The blocks that a network can do without, and their removal."""

from collections import OrderedDict
from collections.abc import Collection, Iterator
from typing import Any

from torch import Tensor, nn

from layerplan.compression.exporting import Example
from layerplan.compression.pruning.records import Removal
from layerplan.compression.pruning.tracing import WEIGHTED, Call, traced

MOST_PLAIN_LAYERS = 4


def removable_blocks(model: nn.Module, example: Example, protect: Collection[str] = ()) -> list[Removal]:
    """Those that change their input least come first.

    A residual block gives way to its shortcut, and a few plain layers that keep their input's shape to nothing. A
    module that holds residual blocks loses those first.
    """
    trace = traced(model, example)
    fixed = trace.fixed(model, protect)
    once = {layer: calls[0] for layer, calls in trace.calls.items() if len(calls) == 1 and _is_simple(calls[0])}
    residual = {block: shortcut for block in once if (shortcut := _shortcut(block, once)) is not None}

    def search(parent: nn.Module, prefix: str) -> Iterator[tuple[float, Removal]]:
        for name, block in parent.named_children():
            parts, call = list(block.modules()), once.get(block)
            layers = sum(isinstance(part, WEIGHTED) for part in parts)
            whole = layers and fixed.isdisjoint(parts) and residual.keys().isdisjoint(parts[1:])
            if call and whole and (shortcut := residual.get(block)):
                relu = call.node.name().startswith("Relu")
                kept = once[block.get_submodule(shortcut)].result
                yield _change(kept, call.result), Removal(block=prefix + name, shortcut=shortcut, relu=relu)
            elif call and whole and _keeps_shape(call) and (block in residual or layers <= MOST_PLAIN_LAYERS):
                yield _change(call.given, call.result), Removal(block=prefix + name)
            else:
                yield from search(block, f"{prefix}{name}.")

    return [removal for _, removal in sorted(search(model, ""), key=lambda pair: pair[0])]


def remove(model: nn.Module, removal: Removal) -> None:
    stand_in: nn.Module = nn.Identity()
    if removal.shortcut:
        # Under its old name, so that reports and protected names still find it.
        parts = OrderedDict({removal.shortcut: model.get_submodule(f"{removal.block}.{removal.shortcut}")})
        stand_in = nn.Sequential(parts | ({"relu_after": nn.ReLU()} if removal.relu else {}))
    model.set_submodule(removal.block, stand_in)


def _is_simple(call: Call) -> bool:
    return call.given is not None and call.result is not None and call.node is not None


def _keeps_shape(call: Call) -> bool:
    return call.given is not None and call.result is not None and call.given.shape == call.result.shape


def _change(before: Tensor | None, after: Tensor | None) -> float:
    assert before is not None and after is not None  # noqa: PT018
    return float((after - before).detach().norm() / (after.detach().norm() + 1e-12))


def _shortcut(block: nn.Module, once: dict[nn.Module, Call]) -> str | None:
    """The child that the block adds its work to, "" if that is its input itself, or None if it is not residual."""
    call = once[block]
    if isinstance(block, nn.Sequential) or not (addends := _addends(call)):
        return None
    if call.source in addends and _keeps_shape(call):
        return ""
    direct = {
        name: sum(each.numel() for each in child.parameters())
        for name, child in block.named_children()
        if (inner := once.get(child)) and inner.given is call.given and inner.node in addends
        if inner.result.shape == call.result.shape  # type: ignore[union-attr]
    }
    return min(direct, key=direct.__getitem__, default=None)


def _addends(call: Call) -> list[Any]:
    """The terms of the sum that ends the call, looking through an activation after it."""
    node = call.node
    for _ in range(2):
        if node is call.source:
            break
        earlier = [each for each, _ in node.next_functions if each is not None]
        if node.name().startswith("AddBackward") and len(earlier) == 2:
            return earlier
        if len(earlier) != 1:
            break
        node = earlier[0]
    return []
