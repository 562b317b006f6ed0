"""Meshes with two types of element, running tasks and hot spots, and a real or a planted network to place on them."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, SerializeAsAny, model_validator

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.fields import Data
from layerplan.core.files.documents import Document
from layerplan.instances.mapping.accelerator import Accelerator, Layout, layout
from layerplan.instances.mapping.architectures import ARCHITECTURES
from layerplan.instances.mapping.mesh import Mesh, Wiring, cell_name
from layerplan.instances.mapping.problem import Hops, read_hops

GENERAL, CONVOLVING = ["conv", "pool", "other"], ["conv"]
EXTRA_EDGES = 0.3
"""In a planted task, per node, beyond those of a tree."""
MOST_RUNNING = 64
MOST_PLANTED_PAIRS = 10_000_000
"""Of a node and an element within its reach."""


class GeneratorParameters(Data):
    network: Literal["planted", "mobilenet_v2", "unet", "vit"] = Field(
        default="planted", description="planted (random, around a recorded valid placement), mobilenet_v2, unet or vit."
    )
    nodes: int = Field(default=24, ge=1, description="Nodes in a planted network.")
    rows: int = Field(default=16, ge=1, description="Of the mesh.")
    columns: int = Field(default=0, ge=0, description="Of the mesh; 0 for as many as rows.")
    links: Wiring = Field(default="four", description="four, eight or torus.")
    hops: Annotated[SerializeAsAny[Hops], PlainValidator(read_hops)] = Field(
        default=3, description="max_hops, or auto."
    )
    general: float = Field(default=0.5, ge=0, le=1, description="The share of elements that do more than convolve.")
    absent: float = Field(default=0.0, ge=0, le=0.9, description="The share of elements that are missing.")
    busy: float = Field(default=0.25, ge=0, le=1, description="The share of elements that running tasks hold.")
    slack: float = Field(default=0.25, ge=0, le=1, description="Of each running task.")
    hot: float = Field(default=0.02, ge=0, le=1, description="The share of elements that are too hot.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.require_at_most(self.rows * (self.columns or self.rows), limits.ELEMENTS, "elements")
        if self.network == "planted" and self.hops != "auto":
            within_reach = min(self.rows * (self.columns or self.rows), (2 * self.hops + 1) ** 2)
            if self.nodes * within_reach > MOST_PLANTED_PAIRS:
                raise ValueError(f"{self.nodes:,} nodes within {self.hops} hops are too many to plant; lower either")
        return self


def generate(parameters: GeneratorParameters, seed: int, number: int) -> Document:
    """Everything is spelt out, so that any tool can read it."""
    rng = random.Random(f"{seed}/{number}")
    rows, columns = parameters.rows, parameters.columns or parameters.rows
    absent = [
        cell_name(*divmod(x, columns))
        for x in rng.sample(range(rows * columns), int(parameters.absent * rows * columns))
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
            "name": names[x],
            "supports": supports[x],
            "position": chip.positions[x],
            "temperature": 95 if x in hot else None,
        }
        for x in everywhere
    ]
    links = [(names[x], names[y]) for x in everywhere for y in sorted(chip.successors[x]) if x < y]
    running = [
        {
            "name": f"background{index}",
            "priority": 1,
            "slack": parameters.slack,
            "elements": [names[x] for x in sorted(held)],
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
    ring, seen = [start], {start}
    while ring and hops >= 0:
        yield from ring
        ring, hops = sorted({other for x in ring for other in chip.successors[x]} - seen), hops - 1
        seen.update(ring)


def _holdings(chip: Layout, total: int, rng: random.Random) -> list[list[int]]:
    """Compact patches of about sixteen elements, or larger ones on a large mesh."""
    free, holdings = dict.fromkeys(range(len(chip.names))), list[list[int]]()
    size = max(16, -(-total // MOST_RUNNING))
    while total > 0 and len(holdings) < limits.TASKS:
        patch = (x for x in _outwards(chip, rng.choice(list(free))) if x in free)
        holdings.append(list(islice(patch, min(size, total))))
        total -= len(holdings[-1])
        for element in holdings[-1]:
            del free[element]
    return holdings


def _plant(
    chip: Layout, supports: list[list[str]], free: set[int], parameters: GeneratorParameters, rng: random.Random
) -> tuple[Document, Document]:
    hops = 2 if parameters.hops == "auto" else parameters.hops
    for start in rng.sample(sorted(free), min(len(free), 50) * (parameters.nodes <= len(free))):
        chosen, pairs = _wander(chip, start, free, parameters.nodes, hops, rng)
        if len(chosen) == parameters.nodes:
            break
    else:
        raise InputError(f"nodes: {parameters.nodes} do not fit among the {len(free)} free elements; ask for more rows")
    rank = {element: position for position, element in enumerate(chosen)}
    near = [(y, x) for x in chosen for y in _outwards(chip, x, hops) if rank.get(y, len(rank)) < rank[x]]
    pairs = list(dict.fromkeys(pairs + rng.sample(near, min(len(near), round(EXTRA_EDGES * len(chosen))))))
    name = {element: f"n{position}" for element, position in rank.items()}
    graph = {
        "nodes": [{"name": name[x], "needs": rng.choice(supports[x])} for x in chosen],
        "edges": [{"from": name[x], "to": name[y], "traffic": rng.choice((1, 1, 2, 4))} for x, y in pairs],
    }
    return graph, {"placement": {name[x]: chip.names[x] for x in chosen}}


def _wander(
    chip: Layout, start: int, free: set[int], nodes: int, hops: int, rng: random.Random
) -> tuple[list[int], list[tuple[int, int]]]:
    """A random depth-first tree, which is long and thin like a network."""
    chosen, pairs, stack = {start: None}, [], [start]
    while stack and len(chosen) < nodes:
        if onward := [x for x in _outwards(chip, stack[-1], hops) if x in free and x not in chosen]:
            pairs.append((stack[-1], element := rng.choice(onward)))
            chosen[element] = None
            stack.append(element)
        else:
            stack.pop()
    return list(chosen), pairs
