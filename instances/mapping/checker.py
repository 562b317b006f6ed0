"""Judge a placement by the three rules. This reads the problem as the user wrote it, and nothing that a solver uses."""

import math
from collections.abc import Iterator

from layerplan.instances.errors import quoted, unknown
from layerplan.instances.mapping.accelerator import Layout, layout
from layerplan.instances.mapping.memo import remembered
from layerplan.instances.mapping.placement import MappingResult
from layerplan.instances.mapping.problem import Mapping, Running
from layerplan.instances.result import Verdict

MOST_UNKNOWN_NAMES = 10
"""Each is answered with the nearest valid names, which is slow among thousands."""


def check_mapping(problem: Mapping, result: MappingResult) -> Verdict:
    return check_placement(problem, result.placement or {})


def check_placement(problem: Mapping, placement: dict[str, str]) -> Verdict:
    chip = layout(problem.accelerator)
    try:
        at = {node.name: chip.number[placement[node.name]] for node in problem.task.nodes}
    except KeyError:
        at = {}
    if not at or len(at) != len(placement):
        return Verdict(None, list(_name_faults(problem, chip, placement)))
    violations = list(_element_faults(problem, chip, at))
    cost = _traffic_cost(problem, chip, at, violations) + _preemption_cost(problem, placement, violations)
    return Verdict(cost if cost < math.inf else None, violations)


def _name_faults(problem: Mapping, chip: Layout, placement: dict[str, str]) -> Iterator[str]:
    nodes = dict.fromkeys(node.name for node in problem.task.nodes)
    yield from (f"assignment: node {quoted(name)} has no element" for name in nodes if name not in placement)
    strangers = [(node, element) for node, element in placement.items() if node not in nodes or element not in chip.number]
    for node, element in strangers[:MOST_UNKNOWN_NAMES]:
        if node in nodes:
            yield f"assignment: node {quoted(node)} is on an {unknown('element', element, chip.number)}"
        else:
            yield f"assignment: {unknown('node', node, nodes)}"


def _element_faults(problem: Mapping, chip: Layout, at: dict[str, int]) -> Iterator[str]:
    """Rule 1: each node has an element of its own, which supports its needs and is not too hot."""
    holders: dict[int, str] = {}
    supports, temperatures, hottest = chip.supports, chip.temperatures, problem.max_temperature
    for node, (name, element) in zip(problem.task.nodes, at.items(), strict=True):
        if element in holders:
            yield f"sharing: nodes {quoted(holders[element])} and {quoted(name)} are both on {quoted(chip.names[element])}"
        holders[element] = name
        if (supported := supports[element]) is not None:
            for need in node.needs:
                if need not in supported:
                    yield f"support: node {quoted(name)} needs {quoted(need)}, which {quoted(chip.names[element])} lacks"
        if (heat := temperatures[element]) is not None and heat > hottest:
            yield f"heat: node {quoted(name)} is on {quoted(chip.names[element])}, at {heat:g} degrees, over {hottest:g}"


def _traffic_cost(problem: Mapping, chip: Layout, at: dict[str, int], violations: list[str]) -> float:
    """Rule 2: the ends of each edge are at most `max_hops` links apart."""
    cost, successors = 0.0, chip.successors
    for edge in problem.task.edges:
        source, target = at[edge.source], at[edge.target]
        if target in successors[source]:
            cost += edge.traffic
            continue
        hops = None if source == target else _hops(chip, source, target)
        cost += math.inf if hops is None else edge.traffic * hops
        if hops is None or (problem.max_hops != "auto" and hops > problem.max_hops):
            fault = f"takes {hops} hops, and the limit is {problem.max_hops}" if hops else "has no path"
            violations.append(
                f"hops: the edge from {quoted(edge.source)} on {quoted(chip.names[source])} "
                f"to {quoted(edge.target)} on {quoted(chip.names[target])} {fault}"
            )
    return cost


def _hops(chip: Layout, source: int, target: int) -> int | None:
    """The length of the shortest path between two elements that no link joins."""
    frontier, last_steps = chip.successors[source], chip.predecessors[target]
    hops, seen = 2, set[int]()
    while frontier.isdisjoint(last_steps):
        seen |= frontier
        frontier = set[int]().union(*map(chip.successors.__getitem__, frontier)) - seen
        hops += 1
        if not frontier:
            return None
    return hops


@remembered
def _elements_of(task: Running) -> frozenset[str]:
    return frozenset(task.elements)


def _preemption_cost(problem: Mapping, placement: dict[str, str], violations: list[str]) -> float:
    """Rule 3: elements are taken only from a lower priority, and no more than its slack allows."""
    cost, used = 0.0, set(placement.values()) if problem.running else set()
    for other in problem.running:
        if taken := len(used & _elements_of(other)):
            cost += taken * other.preempt_cost
            size, lost = len(other.elements) + other.lost, taken + other.lost
            if other.priority >= problem.task.priority:
                violations.append(
                    f"priority: {quoted(other.name)} loses elements, but its priority {other.priority} "
                    f"is not below {problem.task.priority}"
                )
            elif lost > other.slack * size:
                violations.append(
                    f"slack: {quoted(other.name)} loses {lost} of its {size} elements, "
                    f"and can spare {math.floor(other.slack * size)}"
                )
    return cost
