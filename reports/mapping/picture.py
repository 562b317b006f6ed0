"""The accelerator, coloured by owner, with the new task's nodes and routes, and the hot elements."""

from collections.abc import Iterable, Sequence
from typing import Any

from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.routes import link_load
from layerplan.reports.mapping.positions import positions_of
from layerplan.reports.parts import Figure, colour, plain, shown

Trace = dict[str, Any]
INK, ROUTE, FREE, HOT = "#1c2430", "#4a5568", "#dfe4ea", "#c1121f"
WIDTH, HEIGHT = 940, 720
WHOLE_UP_TO = 2_500
"""A larger accelerator is drawn only around the task."""
MARGIN = 6
MOST_LINKS, MOST_IN_LEGEND, LINE_WIDTHS = 12_000, 16, 4


class _Canvas:
    def __init__(self, problem: Mapping, placement: dict[str, str]) -> None:
        self.problem, self.chip = problem, layout(problem.accelerator)
        self.points = positions_of(self.chip)
        self.node_on = {self.chip.number[element]: node for node, element in placement.items()}
        self.owner = {self.chip.number[x]: task.name for task in problem.running for x in task.elements}
        self.shown = set(range(len(self.points)))
        if len(self.shown) > WHOLE_UP_TO:
            (top, bottom), (left, right) = self.extent(self.node_on, MARGIN)
            self.shown = {
                x for x, (row, column) in enumerate(self.points) if top <= row <= bottom and left <= column <= right
            }
        (top, bottom), (left, right) = self.rows, self.columns = self.extent(self.shown, 0.7)
        pitch = min(64.0, HEIGHT / (bottom - top), WIDTH / (right - left))
        self.height = pitch * (bottom - top)
        fill = 0.55 if None in self.chip.positions else 0.72  # our own drawing is less even than a grid
        self.size = max(3.0, fill * pitch * min(1.0, ((bottom - top) * (right - left) / len(self.shown)) ** 0.5))

    def extent(self, elements: Iterable[int], margin: float) -> list[tuple[float, float]]:
        axes = zip(*(self.points[element] for element in elements), strict=True)
        return [(min(axis) - margin, max(axis) + margin) for axis in axes]

    def lines(self, pairs: Iterable[Sequence[int]], name: str, **line: Any) -> Trace:
        points = [point for one, other in pairs for point in (self.points[one], self.points[other], (None, None))]
        x, y = [point[1] for point in points], [point[0] for point in points]
        return {"name": name, "x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip", "showlegend": False}

    def marks(self, elements: Iterable[int], name: str, scale: float = 1.0, **marker: Any) -> Trace:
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
        supports, heat = self.chip.supports[element], self.chip.temperatures[element]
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
    canvas = _Canvas(problem, placement)
    traces = [*_ground(canvas), *_routes(canvas, placement), _nodes(canvas)]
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


def _ground(canvas: _Canvas) -> list[Trace]:
    chip, problem, elements = canvas.chip, canvas.problem, sorted(canvas.shown)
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
    loads, number = link_load(canvas.problem, placement), canvas.chip.number
    lightest, heaviest = (extreme((load for *_, load in loads), default=0.0) for extreme in (min, max))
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
    task, element_of = canvas.problem.task, {node: element for element, node in canvas.node_on.items()}
    numbers = {element_of[node.name]: str(count) for count, node in enumerate(task.nodes, 1) if node.name in element_of}
    trace = canvas.marks(numbers, task.name, 0.82, symbol="circle", color=INK)
    if canvas.size < 16:
        return trace
    font = {"color": "white", "size": min(15, round(0.42 * canvas.size))}
    return trace | {"mode": "markers+text", "text": list(numbers.values()), "textfont": font}
