"""Fuses consecutive nodes into balanced stages, for a task with more nodes than there are processing elements."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

import networkx as nx

from layerplan.core.errors import InputError, quoted
from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.network import Network, Node
from layerplan.instances.mapping.problem import Mapping

Supported = Callable[[frozenset[str]], bool]
"""A test of whether any single processing element supports all of a set of needs."""
BISECTIONS = 40
"""The number of bisection steps on the largest work of a stage. Forty give about twelve significant digits."""


def fuse(problem: Mapping, stages: int) -> Mapping:
    """Return the same problem with at most `stages` nodes. Its `origin` lists the members of each.

    A stage is a sequence of consecutive nodes in topological order, whose needs one element can meet. The partition
    minimises the largest work of any stage for that order.
    """
    if stages < 1:
        raise InputError(f"stages: {quoted(stages)} is too few; ask for 1 or more")
    groups = _balanced(_in_flow_order(problem.task), stages, _support_test(problem))
    taken = {node.name for node in problem.task.nodes}
    members = {_stage_name(group, taken): group for group in groups}
    stage_of = {node.name: name for name, group in members.items() for node in group}
    traffic: dict[tuple[str, str], float] = defaultdict(float)
    for edge in problem.task.edges:
        if stage_of[edge.source] != stage_of[edge.target] or edge.source == edge.target:
            traffic[stage_of[edge.source], stage_of[edge.target]] += edge.traffic
    nodes = [
        {
            "name": name,
            "needs": {need for node in group for need in node.needs},
            "work": sum(node.work for node in group),
        }
        for name, group in members.items()
    ]
    task = dict(problem.task) | {"nodes": nodes, "edges": [(*ends, amount) for ends, amount in traffic.items()]}
    origin = {"stages": {name: [node.name for node in group] for name, group in members.items()}}
    return Mapping.model_validate(dict(problem) | {"task": task, "origin": origin})


def _stage_name(group: list[Node], taken: set[str]) -> str:
    """Name a stage as its only node is, or else `first..last`, with primes added until that name is not `taken`."""
    name = group[0].name if len(group) == 1 else f"{group[0].name}..{group[-1].name}"
    while len(group) > 1 and name in taken:
        name += "'"
    taken.add(name)
    return name


def _in_flow_order(task: Network) -> list[Node]:
    """Sort the nodes topologically, breaking ties by the file's order. A cyclic graph keeps the file's order."""
    position = {node.name: index for index, node in enumerate(task.nodes)}
    graph = nx.empty_graph(len(position), nx.DiGraph)
    graph.add_edges_from(
        (position[edge.source], position[edge.target]) for edge in task.edges if edge.source != edge.target
    )
    order = nx.lexicographical_topological_sort(graph) if nx.is_directed_acyclic_graph(graph) else graph
    return [task.nodes[index] for index in order]


def _support_test(problem: Mapping) -> Supported:
    offers = set(layout(problem.accelerator).supports)  # None stands for an element that supports anything
    return cache(lambda needs: any(offer is None or needs.issubset(offer) for offer in offers))


def _cut(nodes: list[Node], heaviest: float, supported: Supported) -> list[list[Node]]:
    """Cut the nodes greedily into runs that some element supports and whose work is at most `heaviest`."""
    groups = [[nodes[0]]]
    work = nodes[0].work
    needs = frozenset(nodes[0].needs)
    for node in nodes[1:]:
        work = work + node.work
        needs = needs.union(node.needs)
        if work > heaviest or not supported(needs):
            groups.append([])
            work = node.work
            needs = frozenset(node.needs)
        groups[-1].append(node)
    return groups


def _balanced(nodes: list[Node], stages: int, supported: Supported) -> list[list[Node]]:
    """Partition the nodes into at most `stages` groups, minimising the largest group's work by bisection."""
    lower = 0.0
    upper = 2 * sum(node.work for node in nodes)  # well above the total, so that only support forces a cut
    fewest = len(_cut(nodes, upper, supported))
    if fewest > stages:
        raise InputError(f"stages: no element supports enough kinds of node for {stages}; the fewest is {fewest}")
    for _ in range(BISECTIONS):
        middle = (lower + upper) / 2
        if len(_cut(nodes, middle, supported)) <= stages:
            upper = middle
        else:
            lower = middle
    return _cut(nodes, upper, supported)
