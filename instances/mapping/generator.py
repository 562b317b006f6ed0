"""Generate mapping problems: meshes with two types of element, running tasks and hot spots, and a task to place.

The task is a well-known network, or is planted: drawn at random around a placement that is known to be valid.

An element is one processing element of the accelerator.
"""

import random
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field, PlainValidator, SerializeAsAny, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.fields import Data
from layerplan.core.files.documents import Document
from layerplan.instances.mapping.accelerator import Accelerator, Layout, layout
from layerplan.instances.mapping.architectures import ARCHITECTURES
from layerplan.instances.mapping.mesh import Mesh, Wiring, cell_name
from layerplan.instances.mapping.problem import Hops, read_hops

GENERAL = ["conv", "pool", "other"]
"""The operations that the general type of element supports."""
CONVOLVING = ["conv"]
"""The operations that the other type of element supports."""
EXTRA_EDGES = 0.3
"""The edges per node that a planted task has beyond those of a tree. A larger value makes it harder to place."""
PLANTING_ATTEMPTS = 50
"""How many first elements are tried before a planted task is said not to fit."""
MOST_RUNNING = 64
"""The most running tasks. On a large mesh each holds more elements instead."""
MOST_PLANTED_PAIRS = 10_000_000
"""The most pairs of a node and an element within its reach, which planting has to list."""


class GeneratorParameters(Data):
    """The size and the difficulty of generated mapping problems."""

    network: Literal["planted", "mobilenet_v2", "unet", "vit"] = Field(
        default="planted", description="planted (random, around a recorded valid placement), mobilenet_v2, unet or vit."
    )
    nodes: int = Field(default=24, ge=1, description="Nodes in a planted network.")
    rows: int = Field(default=16, ge=1, description="Rows of the mesh.")
    columns: int = Field(default=0, ge=0, description="Columns of the mesh; 0 for as many as rows.")
    links: Wiring = Field(default="four", description="four, eight or torus.")
    hops: Annotated[SerializeAsAny[Hops], PlainValidator(read_hops)] = Field(
        default=3, description="max_hops, or auto."
    )
    general: float = Field(default=0.5, ge=0, le=1, description="The fraction of elements that do more than convolve.")
    absent: float = Field(default=0.0, ge=0, le=0.9, description="The fraction of elements that are missing.")
    busy: float = Field(default=0.25, ge=0, le=1, description="The fraction of elements that running tasks hold.")
    slack: float = Field(default=0.25, ge=0, le=1, description="The slack of each running task.")
    hot: float = Field(default=0.02, ge=0, le=1, description="The fraction of elements that are too hot.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.require_at_most(self.rows * (self.columns or self.rows), limits.ELEMENTS, "elements")
        if self.network == "planted" and self.hops != "auto":
            # The hop limit reaches at most a square of cells around an element.
            within_reach = min(self.rows * (self.columns or self.rows), (2 * self.hops + 1) ** 2)
            if self.nodes * within_reach > MOST_PLANTED_PAIRS:
                raise ValueError(f"{self.nodes:,} nodes within {self.hops} hops are too many to plant; lower either")
        return self


def generate(parameters: GeneratorParameters, seed: int, number: int) -> Document:
    """Return the document of problem `number` for a seed, with every element and link listed for any tool to read."""
    rng = random.Random(f"{seed}/{number}")
    rows = parameters.rows
    columns = parameters.columns or parameters.rows
    absent = [
        cell_name(*divmod(element, columns))
        for element in rng.sample(range(rows * columns), int(parameters.absent * rows * columns))
    ]
    chip = layout(Accelerator(mesh=Mesh(rows=rows, columns=columns, links=parameters.links, absent=tuple(absent))))
    everywhere = range(len(chip.names))
    supports = [GENERAL if rng.random() < parameters.general else CONVOLVING for _ in everywhere]
    hot = set(rng.sample(everywhere, int(parameters.hot * len(everywhere))))
    holdings = _holdings(chip, round(parameters.busy * len(everywhere)), rng)
    origin: Document = {}
    if parameters.network == "planted":
        free = set(everywhere).difference(hot, *holdings)
        graph, origin = _plant(chip, supports, free, parameters, rng)
    else:
        graph = ARCHITECTURES[parameters.network]()
    names = chip.names
    elements = [
        {
            "name": names[element],
            "supports": supports[element],
            "position": chip.positions[element],
            "temperature": 95 if element in hot else None,  # over the default `max_temperature` of 90
        }
        for element in everywhere
    ]
    links = [
        (names[element], names[neighbour])
        for element in everywhere
        for neighbour in sorted(chip.successors[element])
        if element < neighbour
    ]
    running = [
        {
            "name": f"background{index}",
            "priority": 1,
            "slack": parameters.slack,
            "elements": [names[element] for element in sorted(held)],
        }
        for index, held in enumerate(holdings, 1)
    ]
    return {
        "origin": origin,
        "accelerator": {"elements": elements, "links": links},
        "max_hops": parameters.hops,
        "running": running,
        "task": {"name": parameters.network, "priority": 9, **graph},
    }


def _outwards(chip: Layout, start: int, hops: int = limits.ELEMENTS) -> Iterator[int]:
    """Yield the elements within `hops` of `start`, nearest first."""
    ring = [start]
    seen = {start}
    while ring and hops >= 0:
        yield from ring
        ring = sorted({other for element in ring for other in chip.successors[element]} - seen)
        hops = hops - 1
        seen.update(ring)


def _holdings(chip: Layout, total: int, rng: random.Random) -> list[list[int]]:
    """Choose the elements of each running task: a compact patch of about sixteen, or more on a large mesh."""
    free = dict.fromkeys(range(len(chip.names)))
    holdings = list[list[int]]()
    size = max(16, -(-total // MOST_RUNNING))
    while total > 0 and len(holdings) < limits.TASKS:
        patch = (element for element in _outwards(chip, rng.choice(list(free))) if element in free)
        holdings.append(list(islice(patch, min(size, total))))
        total -= len(holdings[-1])
        for element in holdings[-1]:
            del free[element]
    return holdings


def _plant(
    chip: Layout, supports: list[list[str]], free: set[int], parameters: GeneratorParameters, rng: random.Random
) -> tuple[Document, Document]:
    """Draw a task around a valid placement. Return its graph, and an `origin` that records the placement."""
    hops = 2 if parameters.hops == "auto" else parameters.hops
    attempts = min(len(free), PLANTING_ATTEMPTS) if parameters.nodes <= len(free) else 0
    for start in rng.sample(sorted(free), attempts):
        chosen, pairs = _random_tree(chip, start, free, parameters.nodes, hops, rng)
        if len(chosen) == parameters.nodes:
            break
    else:
        raise InputError(f"nodes: {parameters.nodes} do not fit among the {len(free)} free elements; ask for more rows")
    rank = {element: position for position, element in enumerate(chosen)}
    # The candidates for extra edges: pairs of chosen elements within the hop limit, the earlier one first.
    near = [
        (neighbour, element)
        for element in chosen
        for neighbour in _outwards(chip, element, hops)
        if rank.get(neighbour, len(rank)) < rank[element]
    ]
    pairs = list(dict.fromkeys(pairs + rng.sample(near, min(len(near), round(EXTRA_EDGES * len(chosen))))))
    name = {element: f"n{position}" for element, position in rank.items()}
    graph = {
        "nodes": [{"name": name[element], "needs": rng.choice(supports[element])} for element in chosen],
        "edges": [
            {"from": name[element], "to": name[neighbour], "traffic": rng.choice((1, 1, 2, 4))}
            for element, neighbour in pairs
        ],
    }
    return graph, {"placement": {name[element]: chip.names[element] for element in chosen}}


def _random_tree(
    chip: Layout, start: int, free: set[int], nodes: int, hops: int, rng: random.Random
) -> tuple[list[int], list[tuple[int, int]]]:
    """Draw a random depth-first tree of free elements, which is long and thin like a network.

    Return its elements in the order drawn, and its edges as (parent, child). It may get stuck with fewer than `nodes`.
    """
    chosen = {start: None}  # a set that keeps its order
    pairs = []
    stack = [start]
    while stack and len(chosen) < nodes:
        onward = [element for element in _outwards(chip, stack[-1], hops) if element in free and element not in chosen]
        if onward:
            element = rng.choice(onward)
            pairs.append((stack[-1], element))
            chosen[element] = None
            stack.append(element)
        else:
            stack.pop()
    return list(chosen), pairs
