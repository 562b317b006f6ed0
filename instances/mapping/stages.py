"""Fuse neighbouring nodes into fewer, balanced stages, for a task with more nodes than there are elements."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

import networkx as nx

from layerplan.core.errors import InputError, quoted
from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.network import Network, Node
from layerplan.instances.mapping.problem import Mapping

Supported = Callable[[frozenset[str]], bool]


def fuse(problem: Mapping, stages: int) -> Mapping:
    """The same problem with at most `stages` nodes. Its `origin` lists the members of each.

    A stage is a run of nodes in the order of the data's flow, whose needs one element can meet. The heaviest is as
    light as that order allows.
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
        {"name": name, "needs": {need for x in group for need in x.needs}, "work": sum(x.work for x in group)}
        for name, group in members.items()
    ]
    task = dict(problem.task) | {"nodes": nodes, "edges": [(*ends, amount) for ends, amount in traffic.items()]}
    origin = {"stages": {name: [node.name for node in group] for name, group in members.items()}}
    return Mapping.model_validate(dict(problem) | {"task": task, "origin": origin})


def _stage_name(group: list[Node], taken: set[str]) -> str:
    name = group[0].name if len(group) == 1 else f"{group[0].name}..{group[-1].name}"
    while len(group) > 1 and name in taken:
        name += "'"
    taken.add(name)
    return name


def _in_flow_order(task: Network) -> list[Node]:
    """The file's order wherever the edges allow, and always if they form a cycle."""
    position = {node.name: index for index, node in enumerate(task.nodes)}
    graph = nx.empty_graph(len(position), nx.DiGraph)
    graph.add_edges_from((position[x.source], position[x.target]) for x in task.edges if x.source != x.target)
    order = nx.lexicographical_topological_sort(graph) if nx.is_directed_acyclic_graph(graph) else graph
    return [task.nodes[index] for index in order]


def _support_test(problem: Mapping) -> Supported:
    offers = set(layout(problem.accelerator).supports)
    return cache(lambda needs: any(offer is None or needs.issubset(offer) for offer in offers))


def _cut(nodes: list[Node], heaviest: float, supported: Supported) -> list[list[Node]]:
    groups, work, needs = [[nodes[0]]], nodes[0].work, frozenset(nodes[0].needs)
    for node in nodes[1:]:
        work, needs = work + node.work, needs.union(node.needs)
        if work > heaviest or not supported(needs):
            groups.append([])
            work, needs = node.work, frozenset(node.needs)
        groups[-1].append(node)
    return groups


def _balanced(nodes: list[Node], stages: int, supported: Supported) -> list[list[Node]]:
    light, heavy = 0.0, 2 * sum(node.work for node in nodes)
    if (fewest := len(_cut(nodes, heavy, supported))) > stages:
        raise InputError(f"stages: no element supports enough kinds of node for {stages}; the fewest is {fewest}")
    for _ in range(40):
        middle = (light + heavy) / 2
        light, heavy = (light, middle) if len(_cut(nodes, middle, supported)) <= stages else (middle, heavy)
    return _cut(nodes, heavy, supported)
