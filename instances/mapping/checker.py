"""The independent checker of placements: element rules, the hop limit, and preemption.

It reads the problem as the user wrote it, and nothing that a solver uses.

A placement puts each node of the task's graph on one processing *element* of the accelerator. A *hop* is one link
between elements. A running task's *slack* is the fraction of its elements that it can give up.
"""

import math
from collections import Counter
from collections.abc import Iterator

from layerplan.core.errors import listed, quoted, unknown
from layerplan.core.result import FALSE_CLAIM, Verdict
from layerplan.instances.mapping.accelerator import Layout, layout
from layerplan.instances.mapping.memo import memoized
from layerplan.instances.mapping.network import TaskColumns, task_columns
from layerplan.instances.mapping.problem import Hops, Mapping, Running
from layerplan.instances.mapping.result import MappingResult

MOST_UNKNOWN_NAMES = 10
"""How many unknown names are reported. Suggesting the nearest valid names for each is slow."""
FAR_BEYOND = 16
"""How many hops past the limit an edge is still measured. Searching a whole large mesh for each would take minutes."""


def check_mapping(problem: Mapping, result: MappingResult) -> Verdict:
    """Check a result's placement and, for `max_hops: auto`, the hop limit that it claims to keep."""
    verdict = check_placement(problem, result.placement or {})
    if problem.max_hops != "auto" or result.max_hops is None or not verdict.valid:
        return verdict
    chip = layout(problem.accelerator)
    task = task_columns(problem.task)
    placement = result.placement or {}
    element_of = [chip.number[placement[name]] for name in task.names]
    false_claims = list[str]()
    _traffic_cost(result.max_hops, chip, task, element_of, false_claims)
    return Verdict(verdict.objective, [FALSE_CLAIM + claim for claim in false_claims])


def check_placement(problem: Mapping, placement: dict[str, str]) -> Verdict:
    """Recompute the cost of a placement, which names each node's element, and list the rules that it breaks."""
    chip = layout(problem.accelerator)
    task = task_columns(problem.task)
    violations: list[str] = []
    try:
        element_of = [chip.number[placement[name]] for name in task.names]
    except KeyError:
        element_of = []
    if not element_of or len(element_of) != len(placement):
        return Verdict(None, list(_name_faults(problem, chip, placement)))
    _check_elements(problem, chip, task, element_of, violations)
    cost = _traffic_cost(problem.max_hops, chip, task, element_of, violations)
    if problem.running:
        cost += _preemption_cost(problem, placement, violations)
    return Verdict(cost if cost < math.inf else None, violations)


def _name_faults(problem: Mapping, chip: Layout, placement: dict[str, str]) -> Iterator[str]:
    """Report the nodes that have no element, and the names that the problem does not know."""
    nodes = dict.fromkeys(node.name for node in problem.task.nodes)
    yield from (f"assignment: node {quoted(name)} has no element" for name in nodes if name not in placement)
    unknown_names = [
        (node, element) for node, element in placement.items() if node not in nodes or element not in chip.number
    ]
    for node, element in unknown_names[:MOST_UNKNOWN_NAMES]:
        if node in nodes:
            yield f"assignment: node {quoted(node)} is on an {unknown('element', element, chip.number)}"
        else:
            yield f"assignment: {unknown('node', node, nodes)}"


def _check_elements(
    problem: Mapping, chip: Layout, task: TaskColumns, element_of: list[int], violations: list[str]
) -> None:
    """Rule 1: each node has an element of its own, which supports its needs and is not too hot."""

    def place(element: int) -> str:
        """Say which nodes are on an element, for a message."""
        if not holders:
            for name, there in zip(task.names, element_of, strict=True):
                holders.setdefault(there, []).append(name)
        return f"{quoted(chip.names[element])} holds {listed(holders[element])}"

    holders: dict[int, list[str]] = {}
    if len(set(element_of)) < len(element_of):
        violations += [f"sharing: {place(element)}" for element, count in Counter(element_of).items() if count > 1]
    supports = chip.supports
    temperatures = chip.temperatures
    hottest = problem.max_temperature
    for needs, element in zip(task.needs, element_of, strict=True):
        supported = supports[element]
        if supported is not None:
            for need in needs:
                if need not in supported:
                    violations.append(f"support: {place(element)}, but does not support {quoted(need)}")
        heat = temperatures[element]
        if heat is not None and heat > hottest:
            violations.append(f"heat: {place(element)}, but is at {heat:g} degrees, over {hottest:g}")


def _traffic_cost(limit: Hops, chip: Layout, task: TaskColumns, element_of: list[int], violations: list[str]) -> float:
    """Check rule 2, that the ends of each edge are at most `limit` links apart. Return the sum of traffic × hops."""
    cost = 0.0
    successors = chip.successors
    farthest = len(successors) if limit == "auto" else limit + FAR_BEYOND
    for sender, receiver, traffic in zip(task.sources, task.targets, task.traffic, strict=True):
        if element_of[receiver] in successors[element_of[sender]]:
            cost += traffic
            continue
        source = element_of[sender]
        target = element_of[receiver]
        # An edge within one element needs a link from that element to itself, which the test above would have found.
        hops = None if source == target else _hops(chip, source, target, farthest)
        cost += math.inf if hops is None or hops > farthest else traffic * hops
        if hops is None or (limit != "auto" and hops > limit):
            length = f"more than {farthest}" if hops and hops > farthest else hops
            fault = f"takes {length} hops, and the limit is {limit}" if hops else "has no path"
            violations.append(
                f"hops: the edge from {quoted(task.names[sender])} on {quoted(chip.names[source])} "
                f"to {quoted(task.names[receiver])} on {quoted(chip.names[target])} {fault}"
            )
    return cost


def _hops(chip: Layout, source: int, target: int, farthest: int) -> int | None:
    """The length of the shortest path between two elements that no link joins.

    It is `farthest + 1` if the search gets that far, and None if the search ends sooner because there is no path.
    """
    frontier = chip.successors[source]
    last_steps = chip.predecessors[target]
    hops = 2
    seen = set[int]()
    while hops <= farthest and frontier.isdisjoint(last_steps):
        seen |= frontier
        frontier = set[int]().union(*map(chip.successors.__getitem__, frontier)) - seen
        hops += 1
        if not frontier:
            return None
    return hops


@memoized
def _elements_of(task: Running) -> frozenset[str]:
    return frozenset(task.elements)


def _preemption_cost(problem: Mapping, placement: dict[str, str], violations: list[str]) -> float:
    """Check rule 3, that elements are taken only from a lower priority and within its slack. Return their price."""
    cost = 0.0
    used = set(placement.values())
    for other in problem.running:
        taken = len(_elements_of(other) & used)
        if taken:
            cost += taken * other.preempt_cost
            size = len(other.elements) + other.lost  # with the elements that it gave up earlier
            lost = taken + other.lost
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
