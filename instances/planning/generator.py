"""Generated plans: generated workloads in which each task has several variants, pruned to different sizes."""

import random
from typing import Any

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.files.documents import Document
from layerplan.instances.planning.problem import MAX_VARIANTS_PER_TASK
from layerplan.instances.scheduling import generator as workloads
from layerplan.instances.selection.generator import draw_scores

SIZE_RANGE = 4.0
"""How many times slower a task's heaviest variant is than its lightest."""
PRUNING_SPREAD = (0.6, 1.4)
"""The range of a layer's exponent. In a variant of a size up to 1, its times are multiplied by `size ** exponent`."""
MEMORY_SHARE = 0.85
"""The memory capacity, as a share of what the heaviest variants use. A smaller value forces lighter variants."""


class GeneratorParameters(workloads.GeneratorParameters):
    """The size and the shape of a generated plan."""

    load: float = Field(
        default=1.5, gt=0, le=10, description="The heaviest variants' work, against the devices' capacity."
    )
    variants: int = Field(default=5, ge=1, le=MAX_VARIANTS_PER_TASK, description="Variants of each task.")

    @model_validator(mode="after")
    def _variants_within_limits(self) -> Self:
        limits.require_at_most(self.tasks * self.layers * self.variants, limits.LAYERS, "layers")
        return self


def generate(parameters: GeneratorParameters, seed: int, number: int) -> Document:
    """Generate a plan's document. The same parameters, seed and number always give the same one."""
    document = workloads.generate(parameters, seed, number)
    rng = random.Random(f"variants/{seed}/{number}")
    # The sizes rise geometrically, from 1 / SIZE_RANGE to 1 for the unpruned network.
    sizes = [
        SIZE_RANGE ** ((rank + 1 - parameters.variants) / max(1, parameters.variants - 1))
        for rank in range(parameters.variants)
    ]
    memory = 0
    for task in document["tasks"]:
        layers = task.pop("layers")
        megabytes = rng.randint(50, 400)
        exponents = [rng.uniform(*PRUNING_SPREAD) for _ in layers]
        task["variants"] = [
            {
                "name": f"v{rank}",
                "score": score,
                "uses": {"memory": round(megabytes * size)},
                "layers": [_pruned(layer, size**exponent) for layer, exponent in zip(layers, exponents, strict=True)],
            }
            for rank, (size, score) in enumerate(zip(sizes, draw_scores(sizes, rng), strict=True))
        ]
        memory += megabytes
    # A planted schedule, which the workload was fitted to, is for the heaviest variants. So they must all fit.
    share = MEMORY_SHARE if parameters.variants > 1 and not parameters.plant else 1
    capacity = document.get("capacity", {})
    return document | {"capacity": capacity | {"memory": capacity.get("memory", 0) + round(share * memory)}}


def _pruned(layer: dict[str, Any], factor: float) -> dict[str, Any]:
    """Return the layer with its times and transfers multiplied by `factor`."""
    if factor == 1:
        return layer
    times = {key: layer[key].items() for key in ("time", "transfer")}
    return layer | {key: {device: float(f"{time * factor:.3g}") for device, time in times[key]} for key in times}
