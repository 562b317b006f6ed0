"""The generator of selections, shaped like families of real networks or like the classic knapsack benchmarks."""

import random
from typing import Any, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.fields import Data
from layerplan.core.files.documents import Document

RESOURCE_NAMES = ("gpu", "memory", "power", "cpu", "bandwidth")
WEIGHTS = (1, 1, 2, 4)
"""The weights from which each task draws its own, in the `networks` shape."""
MAX_USES = 5_000_000
"""The most uses that are generated, which is about as many as fit in a file."""
SIZE_RANGE = 12.0
"""How many times larger a family's heaviest variant is than its lightest."""
TASK_SPREAD = 0.5
"""The standard deviation of the logarithm of a task's base use of a resource."""
VARIANT_SPREAD = 0.2
"""The standard deviation of the logarithm of a variant's use, around what its size predicts."""


class GeneratorParameters(Data):
    """The size, tightness and shape of the selections to generate."""

    tasks: int = Field(default=10, ge=1, le=limits.TASKS, description="Tasks on the board.")
    variants: int = Field(default=8, ge=1, description="Variants of each task.")
    resources: int = Field(default=3, ge=0, le=limits.RESOURCES, description="gpu, memory, power, and so on.")
    room: float = Field(
        default=0.3, ge=0, le=1, description="Capacities, from 0 (just the lightest variants) to 1 (the heaviest)."
    )
    shape: Literal["networks", "correlated", "uncorrelated"] = Field(
        default="networks",
        description="networks (scores level off with size), correlated (scores follow random uses) or uncorrelated.",
    )

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.require_at_most(self.tasks * self.variants, limits.VARIANTS, "variants")
        limits.require_at_most(
            self.tasks * self.variants * self.resources, MAX_USES, "uses (tasks × variants × resources)"
        )
        return self


def generate(parameters: GeneratorParameters, seed: int, number: int) -> Document:
    """Return the document of instance `number` of the family that `seed` gives. Some choice always fits."""
    rng = random.Random(f"{seed}/{number}")
    names = [*RESOURCE_NAMES, *(f"pool{index}" for index in range(1, parameters.resources))][: parameters.resources]
    draw = _networks if parameters.shape == "networks" else _items
    families = [draw(parameters, names, rng) for _ in range(parameters.tasks)]
    capacity = {}
    # One variant per task sets the low end for all resources, so that some choice always fits.
    lightest = [min(family, key=lambda variant: sum(variant["uses"].values())) for family in families]
    for name in names:
        low = sum(variant["uses"][name] for variant in lightest)
        high = sum(max(variant["uses"][name] for variant in family) for family in families)
        capacity[name] = round(low + parameters.room * (high - low), 2)
    tasks = [
        {
            "name": f"task{index}",
            "weight": rng.choice(WEIGHTS) if parameters.shape == "networks" else 1,
            "variants": [{"name": f"v{rank}"} | variant for rank, variant in enumerate(family)],
        }
        for index, family in enumerate(families)
    ]
    return {"capacity": capacity, "tasks": tasks}


def draw_scores(sizes: list[float], rng: random.Random) -> list[float]:
    """Draw accuracies for a family of networks whose `sizes` rise. The accuracies level off with size."""
    top_score = rng.uniform(50, 90)
    shortfall = rng.uniform(0.2, 0.5)
    # The lightest falls short of `top_score` by the fraction `shortfall`, which shrinks as a power of the size.
    return [round(top_score * (1 - shortfall * (sizes[0] / size) ** 0.7) + rng.gauss(0, 0.5), 1) for size in sizes]


def _networks(parameters: GeneratorParameters, names: list[str], rng: random.Random) -> list[dict[str, Any]]:
    """Draw one task's variants as a family of networks, whose uses grow with their size."""
    base_use = {name: 5 * rng.lognormvariate(0, TASK_SPREAD) for name in names}
    sizes = [SIZE_RANGE ** (rank / max(1, parameters.variants - 1)) for rank in range(parameters.variants)]
    return [
        {
            "score": score,
            "uses": {name: round(base_use[name] * size * rng.lognormvariate(0, VARIANT_SPREAD), 2) for name in names},
        }
        for size, score in zip(sizes, draw_scores(sizes, rng), strict=True)
    ]


def _items(parameters: GeneratorParameters, names: list[str], rng: random.Random) -> list[dict[str, Any]]:
    """Draw one task's variants as the knapsack benchmarks do, with uniform uses."""
    variants = []
    for _ in range(parameters.variants):
        uses = {name: rng.randint(0, 99) for name in names}
        score = sum(uses.values()) + rng.randint(0, 49) if parameters.shape == "correlated" else rng.randint(1, 999)
        variants.append({"score": score, "uses": uses})
    return variants
