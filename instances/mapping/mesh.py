"""A mesh: the short way to write an accelerator whose processing elements form a rectangular grid."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import unknown
from layerplan.core.fields import Data, Name, Number, Whole
from layerplan.instances.mapping.values import A_LIST, Names

Wiring = Literal["four", "eight", "torus"]
Cell = tuple[int, int]


def cell_name(row: int, column: int) -> str:
    """Return the name of the element at a row and a column, such as `r0c3`."""
    return f"r{row}c{column}"


class Heat(Data):
    """The temperature of one element of a mesh."""

    name: Name
    temperature: Number


class Mesh(Data):
    """A rectangular grid of elements, named `r0c0`, `r0c1` and so on."""

    rows: Annotated[Whole, Field(gt=0)]
    columns: Annotated[Whole, Field(gt=0)]
    links: Wiring = "four"
    """Which neighbours are linked: the four nearest, those and the diagonals, or four that wrap round the edges."""
    types: Annotated[tuple[Names, ...], A_LIST] = ()
    """What each type of element supports.

    The types take turns along the `pattern`. With no types, every element supports anything.
    """
    pattern: Literal["checkerboard", "rows", "columns"] = "checkerboard"
    """Whether the `types` take turns from cell to cell, from row to row, or from column to column."""
    absent: Names = ()
    """The names of the elements that are missing. Their links are missing too."""
    temperatures: Annotated[tuple[Heat, ...], A_LIST] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        limits.require_at_most(self.rows * self.columns, limits.ELEMENTS, "elements")
        for key, names in ("absent", self.absent), ("temperatures", [heat.name for heat in self.temperatures]):
            valid = dict.fromkeys(cell_name(*cell) for cell in self._grid()) if names else {}
            for name in names:
                if name not in valid:
                    raise ValueError(f"{key}: {unknown('element', name, valid)}")
        return self

    def _grid(self) -> Iterator[Cell]:
        return ((row, column) for row in range(self.rows) for column in range(self.columns))

    def cells(self) -> dict[str, Cell]:
        """Return the row and the column of each element that is present, by name."""
        cells = {cell_name(*cell): cell for cell in self._grid()}
        for name in self.absent:
            cells.pop(name, None)
        return cells

    def supports_at(self, row: int, column: int) -> tuple[str, ...] | None:
        """Return the operations that the element in a cell supports, or None for any."""
        turn = row if self.pattern == "rows" else column if self.pattern == "columns" else row + column
        return self.types[turn % len(self.types)] if self.types else None

    def pairs(self, cells: list[Cell]) -> Iterator[tuple[int, int]]:
        """Yield the two-way links, as positions in `cells`."""
        number = {cell: position for position, cell in enumerate(cells)}
        # Steps wrap round the edges. Unless this is a torus, they land in an extra row or column that has no cells.
        margin = 0 if self.links == "torus" else 1
        rows = self.rows + margin
        columns = self.columns + margin
        diagonals = [(1, 1), (1, -1)] if self.links == "eight" else []
        for down, right in [(0, 1), (1, 0), *diagonals]:
            for position, (row, column) in enumerate(cells):
                other = number.get(((row + down) % rows, (column + right) % columns), position)
                if other != position:
                    yield position, other
