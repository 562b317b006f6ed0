"""A mapping problem as solvers see it: its array form, and the way back to the user's names."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints, firsts, ints
from layerplan.instances.mapping.arrays import Graph, Ground, MappingArrays, Smalls
from layerplan.instances.mapping.fabric import MOST_BITS, Fabric, Kind, fabric_of
from layerplan.instances.mapping.filling import fill_graph, fill_hops, fill_owners
from layerplan.instances.mapping.memo import remembered
from layerplan.instances.mapping.network import Network, outline
from layerplan.instances.mapping.problem import Mapping, Running
from layerplan.instances.mapping.time_slicing import NO_LIMIT

_NOBODY = np.full(1, 2**40), np.zeros(1), np.zeros(2, np.int64), np.zeros(0, np.int64)


class Shape(NamedTuple):
    """A task with its nodes numbered."""

    names: list[str]
    ends: Ints
    traffic: Floats
    kinds: tuple[Kind, ...]
    kind: Ints
    floor: float
    """The cost if every edge takes one hop and nothing is preempted. Kernels count only the excess over this."""
    graphs: dict[bool, Graph]
    """By whether directions matter. Filled as needed."""

    @property
    def unit(self) -> float:
        """The mean traffic, by which searches scale their settings."""
        return self.floor / len(self.traffic) if self.floor else 1.0


@remembered
def shape_of(task: Network) -> Shape:
    names, needs, sources, targets, traffic = outline(task)
    looped = {source for source, target in zip(sources, targets, strict=True) if source == target}
    kinds: dict[Kind, int] = {}
    kind = [kinds.setdefault((need, node in looped), len(kinds)) for node, need in enumerate(needs)]
    ends = ints([sources, targets]).T.ravel()
    return Shape(names, ends, np.array(traffic, dtype=float), tuple(kinds), ints(kind), sum(traffic, 0.0), {})


@dataclass(slots=True)
class CompiledMapping:
    problem: Mapping
    fabric: Fabric
    shape: Shape
    arrays: MappingArrays
    hops: int
    budget: Budget
    """That of the whole solve. What is prepared on demand raises `OutOfTimeError` once it runs out."""
    first: bool = False
    """Whether the first valid placement ends the solve."""
    known: tuple[Ints, float] | None = None
    """A placement and its cost, if one came up while looking for obstacles. A solver that starts cold ignores it."""

    @property
    def settled(self) -> bool:
        """Whether what is known leaves nothing to search for."""
        return self.known is not None and (self.first or self.known[1] == self.shape.floor)

    @property
    def distances(self) -> Smalls:
        return self.fabric.distances(self.budget)

    @property
    def crowd(self) -> float:
        """How many elements are within reach of the average one, itself included."""
        return len(self.arrays.reach.element) / (len(self.arrays.reach.first) - 1) + 1

    @property
    def lookup_work(self) -> float:
        """The steps that it takes to look up the hops of an average node's edges."""
        return (len(self.shape.ends) / len(self.shape.names) + 1) * (1 if len(self.distances) else self.crowd / 2)

    def within(self, hops: int) -> "CompiledMapping":
        arrays = self.arrays._replace(reach=self.fabric.reach(hops, self.budget))
        return replace(self, arrays=arrays, hops=hops, known=None)

    def hops_of(self, at: Ints) -> Ints:
        """By edge, in a valid placement."""
        fill_hops(self.arrays.reach, at[self.shape.ends], hops := np.empty(len(self.shape.traffic), int))
        return hops

    def cost(self, at: Ints) -> float:
        ground = self.arrays.ground
        return float(self.shape.traffic @ self.hops_of(at) + ground.price[ground.owner[at]].sum())

    def placement(self, at: Ints) -> dict[str, str]:
        return dict(zip(self.shape.names, self.fabric.names[at].tolist(), strict=True))


def compile_mapping(problem: Mapping, hops: int, budget: Budget = NO_LIMIT, first: bool = False) -> CompiledMapping:
    fabric, shape = fabric_of(problem.accelerator), shape_of(problem.task)
    graph = shape.graphs.get(fabric.directed) or shape.graphs.setdefault(
        fabric.directed, _graph(shape, fabric.directed)
    )
    if len(graph.other) * fabric.size > MOST_BITS:  # or no node can have too many
        fabric.require_few(int(np.diff(graph.first).max()), "neighbours of one node")
    arrays = MappingArrays(graph, fabric.reach(hops, budget), _ground(problem, fabric, shape))
    return CompiledMapping(problem, fabric, shape, arrays, hops, budget, first)


def prepare(problem: Mapping) -> None:
    """Build the parts of the array form that are remembered, so that a solve has only to search."""
    fabric_of(problem.accelerator).prepare(problem.max_hops, problem.max_temperature)
    compile_mapping(problem, 1 if problem.max_hops == "auto" else problem.max_hops)


def _graph(shape: Shape, directed: bool) -> Graph:
    nodes, entries = len(shape.names), len(shape.ends)
    graph = Graph(np.zeros(nodes + 1, int), np.empty(entries, int), np.empty(entries, int), np.empty(entries))
    fill_graph(shape.ends, shape.traffic, directed, graph, np.zeros(2 * nodes, int))
    return graph


def _ground(problem: Mapping, fabric: Fabric, shape: Shape) -> Ground:
    fits = fabric.fits(shape.kinds, problem.max_temperature)
    if not problem.running:
        return Ground(shape.kind, fits, fabric.unowned, *_NOBODY)
    fits, owner = fits.copy(), fabric.unowned.copy()
    priority, held = problem.task.priority, [_held(task, fabric) for task in problem.running]
    quota = ints([2**40] + [spare(task) if task.priority < priority else 0 for task in problem.running])
    price = np.array([0.0] + [task.preempt_cost for task in problem.running])
    ground = Ground(shape.kind, fits, owner, quota, price, firsts([0, *map(len, held)]), np.concatenate(held))
    fill_owners(ground)
    return ground


@remembered
def spare(task: Running) -> int:
    """How many more elements a running task can give up."""
    return max(0, math.floor(task.slack * (len(task.elements) + task.lost)) - task.lost)


@remembered
def _held_by_fabric(task: Running) -> dict[Fabric, Ints]:
    return {}


def _held(task: Running, fabric: Fabric) -> Ints:
    known = _held_by_fabric(task)
    if fabric not in known:
        known.clear()  # or a task that outlives its accelerators would keep them all alive
        known[fabric] = ints([fabric.chip.number[name] for name in task.elements])
    return known[fabric]
