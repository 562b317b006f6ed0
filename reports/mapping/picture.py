"""The accelerator, with the new task's nodes and routes, the tasks that it preempts, and the hot elements.

An element is one processing element of the accelerator, and is known by its number there. Its place is its index in the
list of the drawn elements, which may be fewer.
"""

import itertools
import string
from collections.abc import Iterator

from layerplan.instances.mapping.accelerator import Layout, layout
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.routes import link_load, losses
from layerplan.reports.figures.figure import BLANK, IDLE, LegendKey, area_key
from layerplan.reports.figures.mesh import Link, MeshElement, MeshFigure
from layerplan.reports.mapping.positions import positions_of
from layerplan.reports.parts import shown

WHOLE_UP_TO = 2_500
"""The most elements of an accelerator that is drawn whole. A larger one is drawn only around the task."""
MARGIN = 6
"""How many rows and columns are then drawn around the task."""
MOST_LINKS = 12_000
"""With more links than this, none is drawn."""
MOST_COLOURED = 10
"""With more running tasks than this, only those that are preempted have a colour of their own."""
LINE_WIDTHS = 4
"""How many widths a route can have, by its traffic."""
Point = tuple[float, float]
"""An element's row and column."""


def picture(problem: Mapping, placement: dict[str, str]) -> MeshFigure:
    """Draw a placement, given as each node's element, on its accelerator."""
    chip = layout(problem.accelerator)
    points = positions_of(chip)
    node_on = {chip.number[placement[node.name]]: node.name for node in problem.task.nodes if node.name in placement}
    numbers = {node.name: str(number) for number, node in enumerate(problem.task.nodes, 1)}
    drawn = _drawn_elements(points, list(node_on))
    place_of = {element: place for place, element in enumerate(drawn)}
    owners = {chip.number[element]: task.name for task in problem.running for element in task.elements}
    letters = _letters(problem, placement)
    legend = [area_key(index, f"{letter}: {name}") for index, (name, letter) in enumerate(letters.items())]
    series_of: dict[str | None, int] = {name: series for series, name in enumerate(letters)}
    if len(letters) < len(problem.running):
        series_of |= {task.name: len(legend) for task in problem.running if task.name not in letters}
        legend.append(LegendKey("other running tasks" if letters else "running tasks", IDLE))
    series_of[None] = len(legend)
    legend.append(LegendKey("free", BLANK))

    def element_at(element: int) -> MeshElement:
        node = node_on.get(element)
        owner = owners.get(element)
        heat = chip.temperatures[element]
        return MeshElement(
            chip.names[element],
            *points[element],
            series=series_of[owner],
            is_free=owner is None,
            is_hot=heat is not None and heat > problem.max_temperature,
            node=node,
            label=letters.get(owner or "", "") if node is None else numbers[node],
            tip=_describe(chip, element, owner, node),
        )

    elements = list(map(element_at, drawn))
    links = {(min(x, y), max(x, y)) for x in drawn for y in chip.successors[x] if y in place_of}
    caption = (
        "Circles are the task's nodes, numbered as in the table. One on a filled element has taken it from a running "
        "task. Thicker routes carry more traffic."
    )
    caption += " A cross marks an element that is too hot." if any(each.is_hot for each in elements) else ""
    caption += f" Only the {len(drawn):,} elements around the task are drawn." if len(drawn) < len(points) else ""
    return MeshFigure(
        title="The accelerator",
        caption=caption,
        legend=legend,
        elements=elements,
        links=[(place_of[x], place_of[y]) for x, y in sorted(links)] if len(links) <= MOST_LINKS else [],
        routes=_routes(problem, placement, {chip.names[element]: place for element, place in place_of.items()}),
        fill=_fill([points[element] for element in drawn], is_grid=None not in chip.positions),
        has_axes=None not in chip.positions,
    )


def _drawn_elements(points: list[Point], taken: list[int]) -> list[int]:
    """All elements, or of a large accelerator those around the `taken` ones."""
    if len(points) <= WHOLE_UP_TO:
        return list(range(len(points)))
    rows, columns = zip(*(points[element] for element in taken), strict=True)
    top, bottom = min(rows) - MARGIN, max(rows) + MARGIN
    left, right = min(columns) - MARGIN, max(columns) + MARGIN
    return [x for x, (row, column) in enumerate(points) if top <= row <= bottom and left <= column <= right]


def _letters(problem: Mapping, placement: dict[str, str]) -> dict[str, str]:
    """A letter for each running task that has a colour of its own, the preempted ones first."""

    def letters() -> Iterator[str]:
        for length in itertools.count(1):
            yield from map("".join, itertools.product(string.ascii_uppercase, repeat=length))

    preempted = losses(problem, placement)
    names = [task.name for task in problem.running if task.name in preempted]
    if len(problem.running) <= MOST_COLOURED:
        names += [task.name for task in problem.running if task.name not in preempted]
    return dict(zip(names, letters(), strict=False))


def _describe(chip: Layout, element: int, owner: str | None, node: str | None) -> str:
    """An element's tooltip: what it supports, its temperature, the task that holds it and the node placed on it."""
    supports = chip.supports[element]
    heat = chip.temperatures[element]
    lines = [chip.names[element], "supports " + ("anything" if supports is None else ", ".join(supports) or "nothing")]
    if heat is not None:
        lines.append(f"{shown(heat)} degrees")
    if owner is not None:
        lines.append(f"held by {owner}" if node is None else f"taken from {owner}")
    if node is not None:
        lines.append(f"runs {node}")
    return "\n".join(lines)


def _routes(problem: Mapping, placement: dict[str, str], place_of: dict[str, int]) -> list[list[Link]]:
    """The links that carry traffic between drawn elements, graded by how much."""
    loads = [link for link in link_load(problem, placement) if link[0] in place_of and link[1] in place_of]
    lightest = min((load for *_, load in loads), default=0.0)
    heaviest = max((load for *_, load in loads), default=0.0)
    grades: list[list[Link]] = [[] for _ in range(LINE_WIDTHS)]
    for source, target, load in loads:
        grade = round((LINE_WIDTHS - 1) * (load - lightest) / (heaviest - lightest or 1))
        grades[grade].append((place_of[source], place_of[target]))
    return grades


def _fill(points: list[Point], *, is_grid: bool) -> float:
    """An element's size, as a share of the distance between rows. It is less off a grid, and where elements crowd."""
    rows, columns = zip(*points, strict=True)
    area = (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1)
    return float((0.8 if is_grid else 0.55) * min(1.0, (area / len(points)) ** 0.5))
