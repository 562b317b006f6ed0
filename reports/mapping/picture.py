"""The accelerator, coloured by owner, with the new task's nodes and routes, and the hot elements.

An element is one processing element of the accelerator.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.routes import link_load
from layerplan.reports.mapping.positions import positions_of
from layerplan.reports.parts import Figure, colour, plain, shown

Trace = dict[str, Any]
NODE = "#1c2430"
ROUTE = "#4a5568"
FREE = "#dfe4ea"
HOT = "#c1121f"
WIDTH = 940
"""The width in pixels that the picture of the accelerator must fit into."""
HEIGHT = 720
"""The height in pixels that the picture of the accelerator must fit into."""
WHOLE_UP_TO = 2_500
"""The most elements of an accelerator that is drawn whole. A larger one is drawn only around the task."""
MARGIN = 6
"""How many rows and columns are then drawn around the task."""
MOST_LINKS = 12_000
"""With more links than this, none is drawn."""
MOST_IN_LEGEND = 16
"""The most running tasks that the legend lists."""
LINE_WIDTHS = 4
"""How many widths a route can have, by its traffic."""


class _Canvas:
    """Which elements are drawn, where, and how large."""

    def __init__(self, problem: Mapping, placement: dict[str, str]) -> None:
        self.problem = problem
        self.chip = layout(problem.accelerator)
        self.points = positions_of(self.chip)
        self.node_on = {self.chip.number[element]: node for node, element in placement.items()}
        self.owner = {self.chip.number[x]: task.name for task in problem.running for x in task.elements}
        self.shown = set(range(len(self.points)))
        if len(self.shown) > WHOLE_UP_TO:
            (top, bottom), (left, right) = self.extent(self.node_on, MARGIN)
            self.shown = {
                x for x, (row, column) in enumerate(self.points) if top <= row <= bottom and left <= column <= right
            }
        self.rows, self.columns = self.extent(self.shown, 0.7)
        top, bottom = self.rows
        left, right = self.columns
        pitch = min(64.0, HEIGHT / (bottom - top), WIDTH / (right - left))
        self.height = pitch * (bottom - top)
        fill = 0.55 if None in self.chip.positions else 0.72  # our own drawing is less even than a grid
        self.size = max(3.0, fill * pitch * min(1.0, ((bottom - top) * (right - left) / len(self.shown)) ** 0.5))

    def extent(self, elements: Iterable[int], margin: float) -> list[tuple[float, float]]:
        """The range of rows and the range of columns that hold these elements, widened by `margin`."""
        axes = zip(*(self.points[element] for element in elements), strict=True)
        return [(min(axis) - margin, max(axis) + margin) for axis in axes]

    def lines(self, pairs: Iterable[Sequence[int]], name: str, **line: Any) -> Trace:
        """A Plotly trace with a line between each pair of elements."""
        points = [point for one, other in pairs for point in (self.points[one], self.points[other], (None, None))]
        x = [column for _, column in points]
        y = [row for row, _ in points]
        return {"name": name, "x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip", "showlegend": False}

    def marks(self, elements: Iterable[int], name: str, scale: float = 1.0, **marker: Any) -> Trace:
        """A Plotly trace with a marker on each of these elements that is drawn."""
        elements = [element for element in elements if element in self.shown]
        return {
            "name": plain(name),
            "x": [self.points[element][1] for element in elements],
            "y": [self.points[element][0] for element in elements],
            "mode": "markers",
            "marker": {"symbol": "square", "size": scale * self.size} | marker,
            "hovertext": [self._describe(element) for element in elements],
            "hoverinfo": "text",
        }

    def _describe(self, element: int) -> str:
        supports = self.chip.supports[element]
        heat = self.chip.temperatures[element]
        lines = [
            self.chip.names[element],
            "supports " + ("anything" if supports is None else ", ".join(supports) or "nothing"),
        ]
        lines += [] if heat is None else [f"{shown(heat)} degrees"]
        if element in self.owner:
            lines.append(f"{'taken from' if element in self.node_on else 'held by'} {self.owner[element]}")
        lines += [f"runs {self.node_on[element]}"] if element in self.node_on else []
        return "<br>".join(map(plain, lines))


def picture(problem: Mapping, placement: dict[str, str]) -> Figure:
    """Draw a placement, given as each node's element, on its accelerator."""
    canvas = _Canvas(problem, placement)
    traces = [*_elements_and_links(canvas), *_routes(canvas, placement), _nodes(canvas)]
    hidden = {"visible": False, "constrain": "domain"}
    figure = {
        "height": max(260, round(canvas.height) + 40),
        "xaxis": hidden | {"range": canvas.columns},
        "yaxis": hidden | {"range": canvas.rows[::-1], "scaleanchor": "x"},
        "legend": {"itemsizing": "constant"},
        "hovermode": "closest",
    }
    caption = (
        "Circles are the task's nodes, numbered as in the table; one on a coloured element has taken it. "
        "Thicker routes carry more traffic."
    )
    if len(canvas.shown) < len(canvas.points):
        caption += f" Only the {len(canvas.shown):,} elements around the task are drawn."
    return Figure("The accelerator", [trace for trace in traces if trace["x"]], figure, caption)


def _elements_and_links(canvas: _Canvas) -> list[Trace]:
    chip = canvas.chip
    problem = canvas.problem
    elements = sorted(canvas.shown)
    links = {(min(x, y), max(x, y)) for x in elements for y in chip.successors[x] if y in canvas.shown}
    traces = [
        canvas.lines(sorted(links) if len(links) <= MOST_LINKS else [], "links", color="#cfd6de", width=1),
        canvas.marks((x for x in elements if x not in canvas.owner), "free", color=FREE),
    ]
    held = (canvas.marks(map(chip.number.__getitem__, task.elements), task.name) for task in problem.running)
    for index, trace in enumerate(trace for trace in held if trace["x"]):
        trace["marker"] |= {"color": colour(index), "opacity": 0.65}
        traces.append(trace | {"showlegend": index < MOST_IN_LEGEND})
    hot = (x for x in elements if (heat := chip.temperatures[x]) is not None and heat > problem.max_temperature)
    return [*traces, canvas.marks(hot, "too hot", 0.7, symbol="x", color=HOT)]


def _routes(canvas: _Canvas, placement: dict[str, str]) -> list[Trace]:
    loads = link_load(canvas.problem, placement)
    number = canvas.chip.number
    lightest = min((load for *_, load in loads), default=0.0)
    heaviest = max((load for *_, load in loads), default=0.0)
    grades: list[list[tuple[int, int]]] = [[] for _ in range(LINE_WIDTHS)]
    for source, target, load in loads:
        grades[round((LINE_WIDTHS - 1) * (load - lightest) / (heaviest - lightest or 1))].append(
            (number[source], number[target])
        )
    thinnest = min(2.0, canvas.size / 8, 400 / (1 + len(loads)) + 0.1)
    return [
        canvas.lines(pairs, "routes", color=ROUTE, width=thinnest * (1 + grade)) for grade, pairs in enumerate(grades)
    ]


def _nodes(canvas: _Canvas) -> Trace:
    task = canvas.problem.task
    element_of = {node: element for element, node in canvas.node_on.items()}
    numbers = {element_of[node.name]: str(count) for count, node in enumerate(task.nodes, 1) if node.name in element_of}
    trace = canvas.marks(numbers, task.name, 0.82, symbol="circle", color=NODE)
    if canvas.size < 16:
        return trace
    font = {"color": "white", "size": min(15, round(0.42 * canvas.size))}
    return trace | {"mode": "markers+text", "text": list(numbers.values()), "textfont": font}
