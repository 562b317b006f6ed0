"""Channels and blocks come out of every kind of network, and what is left runs and exports."""

import copy

import pytest
import torch
from torch import nn
from torchvision.models.resnet import BasicBlock
from torchvision.models.shufflenetv2 import InvertedResidual as Shuffling
from torchvision.ops import Conv2dNormActivation as Unit
from torchvision.ops import SqueezeExcitation

from layerplan import InputError
from layerplan.compression import prune_channels, removable_blocks
from layerplan.compression.exporting import to_onnx
from layerplan.compression.pruning.blocks import remove
from layerplan.compression.pruning.tracing import flops_of, widths_of
from layerplan.compression.safeguards import strides_made_safe
from layerplan.compression.sessions import OnnxSession

pytestmark = pytest.mark.slow

EXAMPLE = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = Unit(16, 24, 1), Unit(16, 40, 3)

    def forward(self, x):
        return torch.cat([self.left(x), x, self.right(x)], 1)


def downsampling(before, after):
    return BasicBlock(before, after, 2, Unit(before, after, 1, 2, activation_layer=None))


BODIES = {
    "depthwise": lambda: [Unit(16, 48, 1), Unit(48, 48, groups=48), SqueezeExcitation(48, 16), Unit(48, 32, 1)],
    "grouped": lambda: [Unit(16, 64, 1), Unit(64, 64, groups=4), Unit(64, 32, 1)],
    "residual": lambda: [BasicBlock(16, 16), downsampling(16, 32), BasicBlock(32, 32)],
    "concatenating": lambda: [Branches(), nn.BatchNorm2d(80), Unit(80, 32, 1)],
    "depthwise after a concatenation": lambda: [Branches(), Unit(80, 80, groups=80), Unit(80, 32, 1)],
    "transposed": lambda: [nn.ConvTranspose2d(16, 48, 2, 2), nn.ReLU(), Unit(48, 32, 1)],
    "shuffling": lambda: [Unit(16, 32, 1), Shuffling(32, 32, 1), Unit(32, 32, 1)],
    "flattening": lambda: [Unit(16, 24), nn.Flatten(), nn.Linear(24 * 64, 32), nn.ReLU(), nn.Unflatten(1, (32, 1, 1))],
}


def network(kind):
    torch.manual_seed(0)
    return nn.Sequential(Unit(3, 16), *BODIES[kind](), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)).eval()


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize(("ratio", "importance"), [(0.4, "magnitude"), (0.4, "entropy"), (1, None)])
def test_it_prunes_runs_and_exports(kind, ratio, importance):
    model = network(kind)
    whole = widths_of(model)
    pruned, _ = prune_channels(model, EXAMPLE, ratio=ratio, importance=importance, multiple=8)
    widths = list(widths_of(pruned).values())
    assert widths_of(model) == whole
    assert flops_of(pruned, EXAMPLE) < 0.9 * flops_of(model, EXAMPLE)
    assert (widths[0], widths[-1]) == (16, 10)
    assert all(width % 8 == 0 for width in widths[:-1])
    other = torch.rand(1, 3, 8, 8)
    assert OnnxSession(to_onnx(pruned, EXAMPLE))(other.numpy())[0] == pytest.approx(
        pruned(other).detach().numpy(), abs=1e-5
    )


@pytest.mark.parametrize("kind", [kind for kind in BODIES if kind not in ("transposed", "flattening")])
def test_the_cut_model_is_the_whole_one_with_those_channels_silenced(kind):
    """This fails if pruning takes the wrong inputs from any layer downstream."""
    model = network(kind)
    norms = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.BatchNorm2d)}
    for norm in norms.values():
        nn.init.uniform_(norm.weight, 0.5, 1.5)  # each channel is known by its weight
    pruned, _ = prune_channels(model, EXAMPLE, ratio=0.4, multiple=8, protect=["3.fc1"] if kind == "depthwise" else [])
    for name, norm in norms.items():
        norm.weight.data *= torch.isin(norm.weight, pruned.get_submodule(name).weight)
    assert pruned(EXAMPLE).detach() == pytest.approx(model(EXAMPLE).detach(), abs=1e-5)


def test_a_threshold_takes_the_channels_that_repeat_each_other():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 6, bias=False), nn.Linear(6, 2))
    model[1].weight.data = torch.tensor([[9.0, 0, 1, 2], *[[1.0, 2, 3, 4]] * 4, [0, 9, 1, 2]])
    _, cut = prune_channels(model, torch.ones(1, 4), threshold=1, importance="entropy", multiple=2)
    assert cut.channels == {"1": [1, 2, 3, 4]}


def test_by_default_the_channels_with_the_smallest_weights_go():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4, bias=False), nn.Linear(4, 2))
    model[1].weight.data = torch.tensor([[5.0, 6, 7, 8], [5, 6, 7, 8], [0, 1, 0, 0], [0, 0, -1, 0]])
    for importance, gone in [(None, [2, 3]), ("entropy", [0, 1])]:
        _, cut = prune_channels(model, torch.ones(1, 4), ratio=0.5, importance=importance, multiple=2)
        assert sorted(cut.channels["1"]) == gone
    with pytest.raises(InputError, match='unknown importance "entropie"'):
        prune_channels(model, torch.ones(1, 4), ratio=0.5, importance="entropie")


@pytest.mark.parametrize(
    ("middle", "width"),
    [
        (lambda: nn.PixelShuffle(2), 8),
        (lambda: nn.Conv2d(32, 64, 3, groups=32), 64),
        (lambda: nn.ConvTranspose2d(32, 64, 2, 2, groups=2), 64),
        (lambda: nn.LayerNorm([32, 8, 8]), 32),
    ],
)
def test_magnitude_copes_with_layers_that_torch_pruning_cannot_score(middle, width):
    torch.manual_seed(0)
    model = nn.Sequential(Unit(3, 16), Unit(16, 32, 1), middle(), Unit(width, 32, 1), nn.Conv2d(32, 2, 1)).eval()
    pruned, _ = prune_channels(model, EXAMPLE, ratio=1, multiple=8)
    assert pruned[3][0].out_channels == 8
    assert pruned(EXAMPLE).shape == model(EXAMPLE).shape


def test_protected_and_frozen_layers_stay_so():
    model = network("residual")
    model[3].conv1.requires_grad_(False)
    pruned, _ = prune_channels(model, EXAMPLE, ratio=1, multiple=8, protect=["2"])
    assert [widths_of(pruned)[name] for name in ("1.conv1", "2.conv1", "3.conv1", "3.conv2")] == [8, 32, 8, 32]
    assert [name for name, each in pruned.named_parameters() if not each.requires_grad] == ["3.conv1.weight"]
    assert [each.block for each in removable_blocks(model, EXAMPLE, ["2", "3"])] == ["1"]
    with pytest.raises(InputError, match=r'unknown layer "3.conv"; did you mean "3.conv'):
        prune_channels(model, EXAMPLE, ratio=0.5, protect=["3.conv"])


def test_a_residual_block_gives_way_to_its_shortcut():
    model = network("residual")
    removals = removable_blocks(model, EXAMPLE)
    assert sorted((each.block, each.shortcut) for each in removals) == [("1", None), ("2", "downsample"), ("3", None)]
    for removal in removals:
        shallower, silenced = copy.deepcopy(model), copy.deepcopy(model)
        remove(shallower, removal)
        nn.init.zeros_(silenced.get_submodule(removal.block).bn2.weight)
        assert flops_of(shallower, EXAMPLE) < flops_of(model, EXAMPLE)
        assert shallower(EXAMPLE).detach() == pytest.approx(silenced(EXAMPLE).detach(), abs=1e-6)


def test_plain_layers_that_keep_their_shape_can_go():
    assert sorted(each.block for each in removable_blocks(network("depthwise"), EXAMPLE)) == ["2", "3"]


@pytest.mark.parametrize(("kernel", "channels", "side"), [(1, 8, 96), (3, 128, 1)])
def test_the_strided_convolutions_that_pytorch_gets_wrong_have_right_gradients(kernel, channels, side):
    layer, images = nn.Conv2d(channels, 128, kernel, 2, kernel // 2), torch.randn(16, channels, side, side)
    [wanted] = torch.autograd.grad(layer(images).square().sum(), layer.weight)
    layer.to(memory_format=torch.channels_last)
    for _ in range(4):
        with strides_made_safe(layer), torch.autocast("cpu"):
            result = layer(images.contiguous(memory_format=torch.channels_last))
        [found] = torch.autograd.grad(result.float().square().sum(), layer.weight)
        assert (found - wanted).norm() < 0.03 * wanted.norm()
    assert layer.stride == (2, 2)
