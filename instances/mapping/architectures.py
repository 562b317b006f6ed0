"""The fused graphs of well-known networks, built from their published structure.

*Fused* means that an element-wise operator, such as an activation, is part of the node before it.
Traffic is the size of a node's output in units of 100,000 values, at the paper's input size.
"""

from collections.abc import Callable

from layerplan.core.files.documents import Document


class _Builder:
    """Collects the nodes and edges of a task, in the form that a file holds."""

    def __init__(self) -> None:
        self.graph: Document = {"nodes": [], "edges": []}
        self._values: dict[str, int] = {}

    def add(self, name: str, needs: str, values: int, *sources: str) -> str:
        """Add a node that outputs this many `values` and reads from `sources`. Return its name."""
        self.graph["nodes"].append({"name": name, "needs": needs})
        self.graph["edges"] += [
            {"from": source, "to": name, "traffic": self._values[source] / 100_000} for source in sources
        ]
        self._values[name] = values
        return name


def mobilenet_v2() -> Document:
    """Build MobileNetV2 (Sandler et al. 2018) for a 224 × 224 input.

    The table's rows hold expansion, channels, repeats and stride.
    """
    rows = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    blocks = [
        (expansion, channels, stride if repeat == 0 else 1)
        for expansion, channels, repeats, stride in rows
        for repeat in range(repeats)
    ]
    net = _Builder()
    side = 112  # of the square feature map
    in_channels = 32
    last = net.add("stem", "conv", side**2 * in_channels)
    for block, (expansion, channels, stride) in enumerate(blocks, 1):
        entry = last
        inner = expansion * in_channels
        if expansion > 1:
            last = net.add(f"b{block}_expand", "conv", side**2 * inner, last)
        side //= stride
        last = net.add(f"b{block}_depthwise", "conv", side**2 * inner, last)
        last = net.add(f"b{block}_project", "conv", side**2 * channels, last)
        if stride == 1 and channels == in_channels:
            last = net.add(f"b{block}_add", "other", side**2 * channels, entry, last)
        in_channels = channels
    last = net.add("pool", "pool", 1280, net.add("head", "conv", side**2 * 1280, last))
    net.add("classifier", "conv", 1000, last)
    return net.graph


def unet() -> Document:
    """Build UNet (Ronneberger et al. 2015): four levels with skips, and unpadded convolutions on 572 × 572."""
    net = _Builder()
    side = 572
    skips = []

    def convolve_twice(name: str, channels: int, *sources: str) -> str:
        nonlocal side
        side -= 4  # each unpadded 3 × 3 convolution takes 2 off the feature map's side
        first = net.add(f"{name}_conv1", "conv", (side + 2) ** 2 * channels, *sources)
        return net.add(f"{name}_conv2", "conv", side**2 * channels, first)

    pooled: list[str] = []
    for level in range(4):
        skips.append(convolve_twice(f"down{level}", 64 << level, *pooled))
        side //= 2
        pooled = [net.add(f"down{level}_pool", "pool", side**2 * (64 << level), skips[-1])]
    last = convolve_twice("bottom", 1024, *pooled)
    for level in reversed(range(4)):
        side *= 2
        last = net.add(f"up{level}", "conv", side**2 * (64 << level), last)
        last = net.add(f"up{level}_concat", "other", side**2 * (128 << level), skips[level], last)
        last = convolve_twice(f"up{level}", 64 << level, last)
    net.add("classes", "conv", side**2 * 2, last)
    return net.graph


def vit() -> Document:
    """Build ViT-Base/16 (Dosovitskiy et al. 2021) for 224 × 224: twelve encoder blocks over 197 tokens."""
    net = _Builder()
    size = 197 * 768  # the values in most outputs: tokens × features
    last = net.add("patches", "conv", size)
    for block in (f"b{number}" for number in range(1, 13)):
        query, key, value = (net.add(f"{block}_{part}", "conv", size, last) for part in ("query", "key", "value"))
        scores = net.add(f"{block}_scores", "conv", 12 * 197**2, query, key)  # 12 heads
        attended = net.add(f"{block}_project", "conv", size, net.add(f"{block}_mix", "conv", size, scores, value))
        last = net.add(f"{block}_add1", "other", size, last, attended)
        inner = net.add(f"{block}_mlp2", "conv", size, net.add(f"{block}_mlp1", "conv", 4 * size, last))
        last = net.add(f"{block}_add2", "other", size, last, inner)
    net.add("classifier", "conv", 1000, last)
    return net.graph


ARCHITECTURES: dict[str, Callable[[], Document]] = {"mobilenet_v2": mobilenet_v2, "unet": unet, "vit": vit}
