"""What follows from a placement: the links that its traffic takes, and the elements that running tasks lose.

A placement gives each node of the task one processing element of the accelerator.
"""

from itertools import pairwise

from layerplan.instances.mapping.accelerator import Layout, layout
from layerplan.instances.mapping.network import task_columns
from layerplan.instances.mapping.problem import Mapping


def route(chip: Layout, source: int, target: int) -> list[int]:
    """Return one shortest path, both ends included, and always the same one. There must be a path."""
    if source == target or target in chip.successors[source]:
        return [source, target]
    # Search breadth first, where `rings[k]` holds the elements k + 1 links from the source. Then walk back.
    rings = [chip.successors[source]]
    seen = {source}
    while rings[-1] and rings[-1].isdisjoint(chip.predecessors[target]):
        seen |= rings[-1]
        rings.append({onward for element in rings[-1] for onward in chip.successors[element]} - seen)
    path = [target]
    for ring in reversed(rings):
        path.append(min(ring & chip.predecessors[path[-1]]))
    return [source, *reversed(path)]


def link_load(problem: Mapping, placement: dict[str, str]) -> list[tuple[str, str, float]]:
    """Return the source, the target and the traffic of each link in use, with every edge on one shortest path."""
    chip = layout(problem.accelerator)
    task = task_columns(problem.task)
    element_of = [chip.number[placement[name]] for name in task.names]
    successors = chip.successors
    load: dict[tuple[int, int], float] = {}
    for sender, receiver, traffic in zip(task.sources, task.targets, task.traffic, strict=True):
        source = element_of[sender]
        target = element_of[receiver]
        for link in ((source, target),) if target in successors[source] else pairwise(route(chip, source, target)):
            load[link] = load.get(link, 0.0) + traffic
    names = chip.names
    return [(names[source], names[target], traffic) for (source, target), traffic in load.items()]


def losses(problem: Mapping, placement: dict[str, str]) -> dict[str, list[str]]:
    """Return the elements that the placement takes from each running task, by the task's name."""
    used = set(placement.values())
    return {
        task.name: [element for element in task.elements if element in used]
        for task in problem.running
        if not used.isdisjoint(task.elements)
    }
