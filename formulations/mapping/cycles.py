"""Odd cycles in a task. On a bipartite accelerator, such as a four-neighbour mesh, each has an edge of two hops."""

from collections.abc import Iterator
from itertools import pairwise

from layerplan.core.budget import Budget
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.time_slicing import interruptible

Neighbours = list[dict[int, float]]
"""By node: the traffic to and from each other node."""
MOST_STEPS = 100_000
"""The nodes visited by all searches for short cycles together. A larger value finds longer cycles, in more time."""
LEAST_STEPS = 50
"""The nodes that each of those searches may visit, however many searches there are."""


def neighbours_of(compiled: CompiledMapping) -> Neighbours:
    """Return the task as an undirected graph without loops, weighted by traffic."""
    neighbours: Neighbours = [{} for _ in compiled.pattern.names]
    ends = compiled.pattern.ends.tolist()  # the source and the target of each edge in turn
    for one, other, traffic in interruptible(
        zip(ends[::2], ends[1::2], compiled.pattern.traffic.tolist(), strict=True), compiled.budget
    ):
        if one != other:
            neighbours[one][other] = neighbours[other][one] = neighbours[one].get(other, 0.0) + traffic
    return neighbours


def odd_cycles(neighbours: Neighbours, budget: Budget) -> Iterator[list[int]]:
    """Yield short closed walks of odd length, with the first node repeated last.

    The caller may remove edges from `neighbours` before it asks for the next walk.
    """
    depth: dict[int, int] = {}
    # An edge between two nodes at the same breadth-first depth closes an odd cycle. One end of it is a suspect.
    suspects = []
    for root in range(len(neighbours)):
        queue = [] if root in depth else [root]
        depth.setdefault(root, 0)
        for node in interruptible(queue, budget):
            for other in neighbours[node]:
                if other not in depth:
                    depth[other] = depth[node] + 1
                    queue.append(other)
                elif depth[other] == depth[node] and other < node:
                    suspects.append(node)
    for suspect in interruptible(suspects, budget):
        cycle = _odd_cycle_near(neighbours, suspect, max(LEAST_STEPS, MOST_STEPS // len(suspects)))
        if cycle:
            yield cycle


def _odd_cycle_near(neighbours: Neighbours, root: int, steps: int) -> list[int] | None:
    """Search breadth first over at most `steps` nodes for an edge within one depth, which closes an odd cycle."""
    parent = {root: root}
    depth = {root: 0}
    queue = [root]
    for node in queue:
        for other in neighbours[node]:
            if other not in depth and len(queue) < steps:
                parent[other] = node
                depth[other] = depth[node] + 1
                queue.append(other)
            elif depth.get(other) == depth[node]:
                left = [node]
                right = [other]
                while left[-1] != right[-1]:
                    left.append(parent[left[-1]])
                    right.append(parent[right[-1]])
                return left[::-1] + right
    return None


def odd_cycle_excess(neighbours: Neighbours, budget: Budget) -> float:
    """Return a lower bound on the cost of second hops, by packing odd cycles greedily.

    Each cycle adds its lightest traffic, which is then used up in `neighbours`, so that no hop counts twice.
    """
    excess = 0.0
    for cycle in odd_cycles(neighbours, budget):
        lightest = min(neighbours[one][other] for one, other in pairwise(cycle))
        excess += lightest
        for one, other in pairwise(cycle):
            neighbours[one][other] = neighbours[other][one] = neighbours[one][other] - lightest
            if neighbours[one][other] <= 0:
                del neighbours[one][other], neighbours[other][one]
    return excess
