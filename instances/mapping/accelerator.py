"""The accelerator: a graph of processing elements and links, with its validation."""

from collections.abc import Iterable, Iterator, Sized
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import unknown
from layerplan.core.fields import Data, Name, Number, require_distinct
from layerplan.instances.mapping.memo import Memoizing, memoized
from layerplan.instances.mapping.mesh import Mesh
from layerplan.instances.mapping.values import A_LIST, Link, Names, attributes, is_graph


def _two_numbers(given: Any) -> Any:
    if isinstance(given, str | dict) or not isinstance(given, Sized) or len(given) != 2:
        raise ValueError("expected a row and a column, such as [0, 3]")
    return given


class Element(Data):
    """A processing element, which runs one node at a time."""

    name: Name
    supports: Names | None = None
    """The operations that it can run. None means any."""
    temperature: Number | None = None
    """Its temperature in degrees. An element over the problem's `max_temperature` is not used."""
    position: Annotated[tuple[Number, Number], BeforeValidator(_two_numbers)] | None = None
    """Its row and column in pictures. No solver reads it."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str | int) else given


class Accelerator(Memoizing):
    """A graph of processing elements, given as either `elements` and their links, or a `mesh`.

    A NetworkX graph is accepted in its place.
    """

    elements: Annotated[tuple[Element, ...], Field(fail_fast=True), A_LIST] = ()
    """The processing elements, each as a name or with its keys. Give these or a `mesh`."""
    links: Annotated[tuple[Link, ...], Field(fail_fast=True), A_LIST] = ()
    """The pairs of elements that can send to each other."""
    one_way_links: Annotated[tuple[Link, ...], Field(fail_fast=True), A_LIST] = ()
    """The pairs of elements of which only the first can send to the second."""
    mesh: Mesh | None = None
    """A rectangular accelerator, in place of `elements` and `links`."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_graph(cls, given: Any) -> Any:
        if not is_graph(given):
            return given
        elements = [
            {"name": str(node), **_grid_position(node), **attributes(data, "supports", "temperature", "position")}
            for node, data in given.nodes(data=True)
        ]
        links = [(str(source), str(target)) for source, target in given.edges()]
        return {"elements": elements, "one_way_links" if given.is_directed() else "links": links}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.mesh and self.elements:
            raise ValueError("give either `mesh` or `elements`, not both")
        limits.require_at_most(len(self.elements), limits.ELEMENTS, "elements")
        require_distinct((element.name for element in self.elements), "elements")
        if not layout(self).names:
            raise ValueError("there are no elements; list some under `elements`, or give a `mesh`")
        return self


def _grid_position(node: object) -> dict[str, object]:
    """Give a `position` to a NetworkX node that is a pair (row, column), as those of its grid graphs are."""
    is_cell = isinstance(node, tuple) and len(node) == 2 and all(isinstance(part, int) for part in node)
    return {"position": node} if is_cell else {}


class Layout(NamedTuple):
    """An accelerator as lists indexed by element number, with any mesh expanded."""

    names: list[str]
    number: dict[str, int]
    """Each element's number, by its name."""
    supports: list[tuple[str, ...] | None]
    """The operations that each element can run, or None for any."""
    temperatures: list[float | None]
    positions: list[tuple[float, float] | None]
    successors: list[set[int]]
    """For each element, those that it has a link to."""
    predecessors: list[set[int]]
    """For each element, those with a link to it. It is the very same list as `successors` if every link is two-way."""


@memoized
def layout(accelerator: Accelerator) -> Layout:
    """Number the accelerator's elements, and collect the attributes and links of each."""
    positions: list[tuple[float, float] | None]
    pairs: Iterable[tuple[int, int]] = ()
    mesh = accelerator.mesh
    if mesh:
        cells = mesh.cells()
        heat = {entry.name: entry.temperature for entry in mesh.temperatures}
        names = list(cells)
        positions = list(cells.values())
        pairs = mesh.pairs(list(cells.values()))
        supports = [mesh.supports_at(*cell) for cell in cells.values()]
        temperatures = list(map(heat.get, names))
    else:
        elements = accelerator.elements
        names = [element.name for element in elements]
        positions = [element.position for element in elements]
        supports = [element.supports for element in elements]
        temperatures = [element.temperature for element in elements]
    number = {name: index for index, name in enumerate(names)}
    successors: list[set[int]] = [set() for _ in names]
    for one, other in (*pairs, *_numbered("links", accelerator.links, number)):
        successors[one].add(other)
        successors[other].add(one)
    predecessors = [set(linked) for linked in successors] if accelerator.one_way_links else successors
    for source, target in _numbered("one_way_links", accelerator.one_way_links, number):
        successors[source].add(target)
        predecessors[target].add(source)
    if predecessors == successors:
        predecessors = successors
    return Layout(names, number, supports, temperatures, positions, successors, predecessors)


def _numbered(key: str, links: Iterable[tuple[str, str]], number: dict[str, int]) -> Iterator[tuple[int, int]]:
    """Yield each link as two element numbers. `key` names the list, for the error about an unknown element."""
    for index, (source, target) in enumerate(links):
        if source not in number or target not in number:
            raise ValueError(f"{key}[{index}]: {unknown('element', target if source in number else source, number)}")
        yield number[source], number[target]
