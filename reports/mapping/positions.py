"""Where to draw each processing element of an accelerator."""

import math

import networkx as nx
import numpy as np

from layerplan.instances.mapping.accelerator import Layout

PIVOTS = 24
"""How many elements the distances are measured from. Larger values give a truer drawing, and take longer."""


def positions_of(chip: Layout) -> list[tuple[float, float]]:
    """Each element's row and column: the file's own, or else a drawing in which distances follow the links."""
    given = [position for position in chip.positions if position is not None]
    if len(given) == len(chip.names):
        return given
    graph = nx.from_dict_of_lists(dict(enumerate(chip.successors)))
    points = _by_distances(graph) if nx.is_connected(graph) and len(graph) > 4 else []
    spots = {(round(3 * row), round(3 * column)) for row, column in points}  # to a third of a row or column
    if len(spots) < 0.9 * len(graph):  # there is no drawing, or too many elements overlap, so fill a square grid
        return [divmod(element, math.isqrt(len(graph) - 1) + 1) for element in range(len(graph))]
    return points


def _by_distances(graph: "nx.Graph[int]") -> list[tuple[float, float]]:
    """Lay a graph out by pivot multidimensional scaling: along the two main axes of the distances to a few elements."""
    distances = []
    pivot = 0
    for _ in range(min(PIVOTS, len(graph))):
        found = nx.single_source_shortest_path_length(graph, pivot)
        distances.append([found[element] for element in range(len(graph))])
        pivot = int(np.min(distances, axis=0).argmax())  # the element that is furthest from all pivots so far
    squares = np.square(distances, dtype=float).T  # [element, pivot]
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    points = axes[:, :2] * np.sqrt(sizes[:2])
    # Scale to an area of 1 for each element, or for a drawing that is nearly a line, to a length of 1 for each.
    points *= math.sqrt(len(graph)) / max(
        np.sqrt(np.ptp(points, axis=0).prod()), np.ptp(points) / math.sqrt(len(graph))
    )
    return [(row, column) for column, row in points.round(2).tolist()]
