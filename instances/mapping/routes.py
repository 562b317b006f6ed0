"""What follows from a placement: the links that its traffic takes, and the elements that running tasks lose."""

from itertools import pairwise

from layerplan.instances.mapping.accelerator import Layout, layout
from layerplan.instances.mapping.problem import Mapping


def route(chip: Layout, source: int, target: int) -> list[int]:
    """One shortest path, both ends included, and always the same one. There must be a path."""
    if source == target or target in chip.successors[source]:
        return [source, target]
    rings, seen = [chip.successors[source]], {source}
    while rings[-1] and rings[-1].isdisjoint(chip.predecessors[target]):
        seen |= rings[-1]
        rings.append({onward for element in rings[-1] for onward in chip.successors[element]} - seen)
    path = [target]
    for ring in reversed(rings):
        path.append(min(ring & chip.predecessors[path[-1]]))
    return [source, *reversed(path)]


def link_load(problem: Mapping, placement: dict[str, str]) -> list[tuple[str, str, float]]:
    chip, load = layout(problem.accelerator), dict[tuple[int, int], float]()
    names, number, successors = chip.names, chip.number, chip.successors
    for edge in problem.task.edges:
        ends = source, target = number[placement[edge.source]], number[placement[edge.target]]
        for link in (ends,) if target in successors[source] else pairwise(route(chip, source, target)):
            load[link] = load.get(link, 0.0) + edge.traffic
    return [(names[source], names[target], traffic) for (source, target), traffic in load.items()]


def losses(problem: Mapping, placement: dict[str, str]) -> dict[str, list[str]]:
    used = set(placement.values())
    return {
        task.name: [element for element in task.elements if element in used]
        for task in problem.running
        if not used.isdisjoint(task.elements)
    }
