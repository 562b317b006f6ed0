"""Depth pruning: finding the blocks (sub-modules) that a network can do without, and removing them.

The structure is read from autograd's graph of one forward pass. In a `ModuleCall`, `given` and `result` are a module's
input and output, and `source` and `node` are the autograd nodes that made the input and the output.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterator
from typing import Any

from torch import Tensor, nn

from layerplan.compression.exporting import Example
from layerplan.compression.pruning.records import Removal
from layerplan.compression.pruning.tracing import WEIGHTED, ModuleCall, traced

MOST_PLAIN_LAYERS = 4
"""The most weighted layers that a block without a shortcut may have. A larger value removes larger pieces at once."""


def removable_blocks(model: nn.Module, example: Example, protect: Collection[str] = ()) -> list[Removal]:
    """List the blocks that can be removed from `model`, those that change `example` least first.

    A residual block is replaced by its shortcut, and a few plain layers that keep their input's shape by the identity.
    A module that holds residual blocks loses those first. Modules named in `protect` stay.
    """
    trace = traced(model, example)
    fixed = trace.fixed(model, protect)
    called_once = {layer: calls[0] for layer, calls in trace.calls.items() if len(calls) == 1 and _is_simple(calls[0])}
    shortcuts = {block: _shortcut(block, called_once) for block in called_once}
    residual = {block: shortcut for block, shortcut in shortcuts.items() if shortcut is not None}

    def search(parent: nn.Module, prefix: str) -> Iterator[tuple[float, Removal]]:
        """Yield the outermost removable blocks under `parent`, each with how much it changes its input."""
        for name, block in parent.named_children():
            parts = list(block.modules())
            call = called_once.get(block)
            layers = sum(isinstance(part, WEIGHTED) for part in parts)
            # It has weights, and holds no layer that must stay and no inner residual block. parts[0] is the block.
            eligible = layers and fixed.isdisjoint(parts) and residual.keys().isdisjoint(parts[1:])
            shortcut = residual.get(block)  # a child's name, "" for the identity, or None if it is not residual
            if call and eligible and shortcut:
                relu = call.node.name().startswith("Relu")
                kept = called_once[block.get_submodule(shortcut)].result
                yield _change(kept, call.result), Removal(block=prefix + name, shortcut=shortcut, relu=relu)
            elif call and eligible and _keeps_shape(call) and (block in residual or layers <= MOST_PLAIN_LAYERS):
                yield _change(call.given, call.result), Removal(block=prefix + name)
            else:
                yield from search(block, f"{prefix}{name}.")

    return [removal for _, removal in sorted(search(model, ""), key=lambda pair: pair[0])]


def remove(model: nn.Module, removal: Removal) -> None:
    """Replace a block of `model`, in place, by its shortcut or by the identity."""
    replacement: nn.Module = nn.Identity()
    if removal.shortcut:
        # Under its old name, so that reports and protected names still find it.
        parts = OrderedDict({removal.shortcut: model.get_submodule(f"{removal.block}.{removal.shortcut}")})
        replacement = nn.Sequential(parts | ({"relu_after": nn.ReLU()} if removal.relu else {}))
    model.set_submodule(removal.block, replacement)


def _is_simple(call: ModuleCall) -> bool:
    """Whether a call took one tensor, and returned one that autograd tracks."""
    return call.given is not None and call.result is not None and call.node is not None


def _keeps_shape(call: ModuleCall) -> bool:
    return call.given is not None and call.result is not None and call.given.shape == call.result.shape


def _change(before: Tensor | None, after: Tensor | None) -> float:
    """The distance between two tensors, relative to the norm of the second."""
    assert before is not None and after is not None  # noqa: PT018
    return float((after - before).detach().norm() / (after.detach().norm() + 1e-12))


def _shortcut(block: nn.Module, called_once: dict[nn.Module, ModuleCall]) -> str | None:
    """The name of a residual block's shortcut: a child's, "" for the identity, or None if the block is not residual."""
    call = called_once[block]
    addends = [] if isinstance(block, nn.Sequential) else _addends(call)
    if not addends:
        return None
    if call.source in addends and _keeps_shape(call):
        return ""
    # Of the children that take the block's input and feed its final sum, the smallest is the shortcut.
    direct = {
        name: sum(each.numel() for each in child.parameters())
        for name, child in block.named_children()
        if (inner := called_once.get(child)) and inner.given is call.given and inner.node in addends
        if inner.result.shape == call.result.shape  # type: ignore[union-attr]
    }
    return min(direct, key=direct.__getitem__, default=None)


def _addends(call: ModuleCall) -> list[Any]:
    """The autograd nodes of the two terms of the sum that ends the call, or [] if it ends in no sum."""
    node = call.node
    for _ in range(2):  # the sum is the last operation, or the one before a final activation
        if node is call.source:
            break
        earlier = [each for each, _ in node.next_functions if each is not None]
        if node.name().startswith("AddBackward") and len(earlier) == 2:
            return earlier
        if len(earlier) != 1:
            break
        node = earlier[0]
    return []
