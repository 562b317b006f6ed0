"""Settings that a model has only while it trains."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

VECTOR = 16


@contextmanager
def strides_made_safe(model: nn.Module) -> Iterator[None]:
    """Compute two kinds of strided convolution in an equal form, as PyTorch 2.16 gets their gradients wrong on a CPU.

    A narrow 1×1 one corrupts memory in channels-last layout. MobileOne's stem has one, and pruning makes others. In
    bfloat16, one on a map a pixel wide reads past its end. SSD's last layers are such.
    """
    with ExitStack() as undo:
        for layer in model.modules():
            if not isinstance(layer, nn.Conv2d) or layer.stride == (1, 1) or layer.padding_mode != "zeros":
                continue
            if layer.kernel_size == (1, 1) and layer.padding == (0, 0) and layer.weight.shape[1] < VECTOR:
                undo.enter_context(layer.register_forward_pre_hook(functools.partial(_sliced, layer.stride)))
                undo.callback(setattr, layer, "stride", layer.stride)
                layer.stride = (1, 1)
            elif layer.stride[1] > 1 and layer.padding[1] == (layer.kernel_size[1] - 1) * layer.dilation[1] / 2 > 0:
                undo.enter_context(layer.register_forward_pre_hook(_widened))
        yield


def _sliced(stride: tuple[int, ...], _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][..., :: stride[0], :: stride[1]]


def _widened(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return nn.functional.pad(inputs[0], (0, 1)) if inputs[0].shape[-1] == 1 else inputs[0]


@contextmanager
def statistics_renewed(model: nn.Module) -> Iterator[None]:
    """Batch norms forget their statistics at once. Surgery made them wrong, and a brief tuning would keep some."""
    batches: dict[nn.Module, int] = {}
    usual = {
        norm: norm.momentum
        for norm in model.modules()
        if isinstance(norm, nn.modules.batchnorm._BatchNorm) and norm.momentum is not None
    }

    def hasten(norm: nn.modules.batchnorm._BatchNorm, _: object) -> None:
        batches[norm] = batches.get(norm, 0) + norm.training
        norm.momentum = max(usual[norm], 2 / (1 + max(1, batches[norm])))

    with ExitStack() as undo:
        for norm, momentum in usual.items():
            undo.enter_context(norm.register_forward_pre_hook(hasten))
            undo.callback(setattr, norm, "momentum", momentum)
        yield
