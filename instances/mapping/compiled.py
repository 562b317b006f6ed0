"""A mapping problem as solvers see it: its array form, and the way back to the user's names.

Each node of the task is placed on one processing *element* of the accelerator. An element's *owner* is the running task
that holds it, counted from 1, and an owner's *quota* is how many elements may be taken from it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats, Ints, csr_offsets, ints
from layerplan.instances.mapping.arrays import Graph, Int32s, MappingArrays, StaticDomains
from layerplan.instances.mapping.filling import fill_graph, fill_hops, fill_owners
from layerplan.instances.mapping.memo import memoized
from layerplan.instances.mapping.network import Network, task_columns
from layerplan.instances.mapping.problem import Mapping, Running
from layerplan.instances.mapping.target_graph import MOST_BITS, Kind, TargetGraph, target_graph_of
from layerplan.instances.mapping.time_slicing import NO_LIMIT

UNLIMITED = 2**40
"""The quota of owner 0, which stands for the free elements."""
_NOBODY = np.full(1, UNLIMITED), np.zeros(1), np.zeros(2, np.int64), np.zeros(0, np.int64)
"""The `quota`, `price`, `first_held` and `held` of a problem with no running tasks."""


class PatternGraph(NamedTuple):
    """The task as the pattern graph of a subgraph isomorphism problem, with its nodes numbered."""

    names: list[str]
    """By node: its name."""
    ends: Ints
    """Edge e runs from node `ends[2 * e]` to node `ends[2 * e + 1]`."""
    traffic: Floats
    """By edge: its cost per hop."""
    kinds: tuple[Kind, ...]
    """The different combinations of what a node needs and whether it has an edge to itself."""
    kind: Ints
    """By node: its position in `kinds`. Nodes of one kind fit the same elements."""
    base_cost: float
    """The cost if every edge takes one hop and nothing is preempted. Kernels count only the excess over this."""
    graphs: dict[bool, Graph]
    """A cache of the adjacency lists, keyed by whether directions matter."""

    @property
    def mean_traffic(self) -> float:
        """The mean traffic, by which searches scale their settings."""
        return self.base_cost / len(self.traffic) if self.base_cost else 1.0


@memoized
def pattern_graph_of(task: Network) -> PatternGraph:
    """Number the task's nodes, and group them into kinds by what they need."""
    names, needs, sources, targets, traffic = task_columns(task)
    looped = {source for source, target in zip(sources, targets, strict=True) if source == target}
    kinds: dict[Kind, int] = {}
    kind = [kinds.setdefault((need, node in looped), len(kinds)) for node, need in enumerate(needs)]
    ends = ints([sources, targets]).T.ravel()
    return PatternGraph(names, ends, np.array(traffic, dtype=float), tuple(kinds), ints(kind), sum(traffic, 0.0), {})


@dataclass(slots=True)
class CompiledMapping:
    """A mapping problem at one hop limit, in the form that solvers work on.

    Their solutions are arrays of each node's element, usually called `element_of`.
    """

    problem: Mapping
    target_graph: TargetGraph
    """The accelerator, as arrays."""
    pattern: PatternGraph
    """The task, with its nodes numbered."""
    arrays: MappingArrays
    hops: int
    """The hop limit: the most links that an edge's path may have."""
    budget: Budget
    """The budget of the whole solve. What is built on demand raises `OutOfTimeError` once it runs out."""
    first: bool = False
    """Whether the first valid placement ends the solve."""
    incumbent: tuple[Ints, float] | None = None
    """A placement and its cost, if presolve found one. A solver that starts cold ignores it."""

    @property
    def settled(self) -> bool:
        """Whether the incumbent leaves nothing to search for."""
        return self.incumbent is not None and (self.first or self.incumbent[1] == self.pattern.base_cost)

    @property
    def distances(self) -> Int32s:
        """The hops between all pairs of elements, or an empty table for a large accelerator."""
        return self.target_graph.distances(self.budget)

    @property
    def mean_reach(self) -> float:
        """How many elements are within the hop limit of the average one, itself included."""
        return len(self.arrays.reach.element) / (len(self.arrays.reach.first) - 1) + 1

    @property
    def lookup_work(self) -> float:
        """The steps that it takes to look up the hops of an average node's edges."""
        mean_degree = len(self.pattern.ends) / len(self.pattern.names)
        # Without the table of distances, a lookup scans about half of the elements within reach.
        steps_per_lookup = 1 if len(self.distances) else self.mean_reach / 2
        return (mean_degree + 1) * steps_per_lookup

    def within(self, hops: int) -> "CompiledMapping":
        """Return the same problem at another hop limit, without an incumbent."""
        arrays = self.arrays._replace(reach=self.target_graph.reach(hops, self.budget))
        return replace(self, arrays=arrays, hops=hops, incumbent=None)

    def hops_of(self, element_of: Ints) -> Ints:
        """Return the hops that each edge takes in a valid placement."""
        hops = np.empty(len(self.pattern.traffic), int)
        fill_hops(self.arrays.reach, element_of[self.pattern.ends], hops)
        return hops

    def cost(self, element_of: Ints) -> float:
        """Return a valid placement's traffic × hops, plus the price of the elements that it preempts."""
        static = self.arrays.static
        return float(self.pattern.traffic @ self.hops_of(element_of) + static.price[static.owner[element_of]].sum())

    def placement(self, element_of: Ints) -> dict[str, str]:
        """Translate a solution into the user's names of nodes and elements."""
        return dict(zip(self.pattern.names, self.target_graph.names[element_of].tolist(), strict=True))


def compile_mapping(problem: Mapping, hops: int, budget: Budget = NO_LIMIT, first: bool = False) -> CompiledMapping:
    """Build the array form at a hop limit. With `first`, any valid placement will end the solve."""
    target_graph = target_graph_of(problem.accelerator)
    pattern = pattern_graph_of(problem.task)
    if target_graph.directed not in pattern.graphs:
        pattern.graphs[target_graph.directed] = _graph(pattern, target_graph.directed)
    graph = pattern.graphs[target_graph.directed]
    if len(graph.other) * target_graph.size > MOST_BITS:  # otherwise no node can have too many
        target_graph.require_few(int(np.diff(graph.first).max()), "neighbours of one node")
    arrays = MappingArrays(graph, target_graph.reach(hops, budget), _static_domains(problem, target_graph, pattern))
    return CompiledMapping(problem, target_graph, pattern, arrays, hops, budget, first)


def prepare(problem: Mapping) -> None:
    """Build the parts of the array form that are cached, so that a solve has only to search."""
    target_graph_of(problem.accelerator).prepare(problem.max_hops, problem.max_temperature)
    compile_mapping(problem, 1 if problem.max_hops == "auto" else problem.max_hops)


def _graph(pattern: PatternGraph, directed: bool) -> Graph:
    """Build the task's adjacency lists. `directed` says whether the accelerator has one-way links."""
    nodes = len(pattern.names)
    entries = len(pattern.ends)
    graph = Graph(np.zeros(nodes + 1, int), np.empty(entries, int), np.empty(entries, int), np.empty(entries))
    fill_graph(pattern.ends, pattern.traffic, directed, graph, np.zeros(2 * nodes, int))
    return graph


def _static_domains(problem: Mapping, target_graph: TargetGraph, pattern: PatternGraph) -> StaticDomains:
    """Work out which elements each kind of node may take, and what each running task can give up."""
    fits = target_graph.fits(pattern.kinds, problem.max_temperature)
    if not problem.running:
        return StaticDomains(pattern.kind, fits, target_graph.unowned, *_NOBODY)
    fits = fits.copy()
    owner = target_graph.unowned.copy()
    priority = problem.task.priority
    held = [_held(task, target_graph) for task in problem.running]
    quota = ints([UNLIMITED] + [spare(task) if task.priority < priority else 0 for task in problem.running])
    price = np.array([0.0] + [task.preempt_cost for task in problem.running])
    static = StaticDomains(
        pattern.kind, fits, owner, quota, price, csr_offsets([0, *map(len, held)]), np.concatenate(held)
    )
    fill_owners(static)
    return static


@memoized
def spare(task: Running) -> int:
    """Return how many more elements a running task can give up."""
    return max(0, math.floor(task.slack * (len(task.elements) + task.lost)) - task.lost)


@memoized
def _held_by_target_graph(task: Running) -> dict[TargetGraph, Ints]:
    """Return the task's own cache for `_held`. Being memoized, every call gives the same dict."""
    return {}


def _held(task: Running, target_graph: TargetGraph) -> Ints:
    """Return the numbers of a running task's elements, cached for the accelerator last asked about."""
    known = _held_by_target_graph(task)
    if target_graph not in known:
        known.clear()  # or a task that outlives its accelerators would keep them all alive
        known[target_graph] = ints([target_graph.chip.number[name] for name in task.elements])
    return known[target_graph]
