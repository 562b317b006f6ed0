"""An accelerator's elements and links, with a task's nodes and routes on them."""

from dataclasses import dataclass

from layerplan.reports.figures.figure import Figure

Link = tuple[int, int]
"""Two indices into `MeshFigure.elements`."""


@dataclass(frozen=True)
class MeshElement:
    """One processing element. It takes its look from the legend's key at the index `series`."""

    name: str
    row: float
    column: float
    series: int
    is_free: bool
    is_hot: bool
    node: str | None
    """The name of the node that is placed on it."""
    label: str
    """That node's number, or else the letter of the preempted task that holds it."""
    tip: str


@dataclass(frozen=True, kw_only=True)
class MeshFigure(Figure):
    """Elements at their rows and columns."""

    kind = "mesh"

    elements: list[MeshElement]
    links: list[Link]
    routes: list[list[Link]]
    """The links that carry the task's traffic, for each width of line from the thinnest."""
    fill: float
    """An element's size, as a share of the distance from one row to the next."""
    has_axes: bool
    """Whether rows and columns are the accelerator's own, and so are numbered."""
