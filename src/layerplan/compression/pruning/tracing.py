"""Tracing a forward pass with hooks, to learn what each module takes and returns, and how the modules connect."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from layerplan.compression.exporting import Example, as_inputs

WEIGHTED = nn.modules.conv._ConvNd, nn.Linear
"""The kinds of layer whose output channels can be pruned."""


@dataclass
class ModuleCall:
    """One call of a module: its input and output, and the autograd nodes that made them.

    The nodes are noted at once, since a later in-place operation replaces them.
    """

    given: Tensor | None
    """The input. None unless the module was given one tensor and nothing else."""
    source: Any
    """The autograd node that made the input."""
    result: Tensor | None = None
    node: Any = None
    """The autograd node that made the output."""


@dataclass
class ForwardTrace:
    """The module calls and the outputs of one forward pass."""

    calls: dict[nn.Module, list[ModuleCall]] = field(default_factory=dict)
    """Each module's calls. The modules are in the order of their first calls."""
    outputs: list[Tensor] = field(default_factory=list)

    def output_layers(self) -> dict[nn.Module, list[ModuleCall]]:
        """The last weighted layer on each path to an output, with its calls, found by walking autograd's graph back."""
        makers = {
            call.node: layer for layer, calls in self.calls.items() if isinstance(layer, WEIGHTED) for call in calls
        }
        waiting = [output.grad_fn for output in self.outputs]
        seen = set()
        found: dict[nn.Module, list[ModuleCall]] = {}
        while waiting:
            node = waiting.pop()
            if node not in seen and node is not None:
                seen.add(node)
                if node in makers:
                    found[makers[node]] = self.calls[makers[node]]
                else:
                    waiting += [earlier for earlier, _ in node.next_functions]
        return found

    def fixed(self, model: nn.Module, protect: Collection[str]) -> set[nn.Module]:
        """The modules that must not be pruned: the first layer, the output layers, and all under a protected name."""
        first = [layer for layer in self.calls if isinstance(layer, WEIGHTED)][:1]
        named = [part for name, layer in model.named_modules() if name in protect for part in layer.modules()]
        return {*first, *self.output_layers(), *named}


@contextmanager
def differentiable(model: nn.Module) -> Iterator[None]:
    """Turn gradients on for all parameters meanwhile, since frozen layers leave no trace in autograd's graph."""
    frozen = [each for each in model.parameters() if not each.requires_grad and each.is_floating_point()]
    try:
        for each in frozen:
            each.requires_grad_(True)
        with torch.enable_grad():
            yield
    finally:
        for each in frozen:
            each.requires_grad_(False)


def traced(model: nn.Module, example: Example) -> ForwardTrace:
    """Run the model on `example`, and record every module's calls."""
    trace = ForwardTrace()

    def before(layer: nn.Module, inputs: tuple[Any, ...], named: dict[str, Any]) -> None:
        given = inputs[0] if len(inputs) == 1 and not named and isinstance(inputs[0], Tensor) else None
        trace.calls.setdefault(layer, []).append(ModuleCall(given, None if given is None else given.grad_fn))

    def after(layer: nn.Module, _: object, result: object) -> None:
        if isinstance(result, Tensor):
            trace.calls[layer][-1].result = result
            trace.calls[layer][-1].node = result.grad_fn

    with ExitStack() as hooks, differentiable(model):
        for layer in model.modules():
            hooks.enter_context(layer.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(layer.register_forward_hook(after))
        trace.outputs = outputs_of(model, example)
    return trace


def outputs_of(model: nn.Module, example: Example) -> list[Tensor]:
    """The tensors that the model returns in eval mode, as a flat list."""
    return [leaf for leaf in tree_leaves(model.eval()(*as_inputs(example))) if isinstance(leaf, Tensor)]


def still_works(model: nn.Module, example: Example, shapes: list[torch.Size]) -> bool:
    """Whether a pruned model still runs forward and backward, with outputs of these shapes.

    A module's own code may assume a width or a part that pruning took away, and then raise anything.
    """
    try:
        with differentiable(model):
            outputs = outputs_of(model, example)
            torch.autograd.backward([output.sum() for output in outputs if output.requires_grad])
    except Exception:
        return False
    finally:
        model.zero_grad()
    return [output.shape for output in outputs] == shapes


def flops_of(model: nn.Module, example: Example) -> int:
    """The floating-point operations of one forward pass. A multiplication and an addition count as two."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        outputs_of(model, example)
    return int(counter.get_total_flops())


def widths_of(model: nn.Module) -> dict[str, int]:
    """The number of output channels of each convolution and linear layer, by name."""
    return {
        name: layer.out_features if isinstance(layer, nn.Linear) else layer.out_channels
        for name, layer in model.named_modules()
        if isinstance(layer, WEIGHTED)
    }
