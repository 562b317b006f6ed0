"""The one design of all pages: an answer in a sentence, then figures and tables, as an HTML file that works offline."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import ClassVar, Literal

from markupsafe import Markup

from layerplan.api.loading import FilePath
from layerplan.core.files.extensions import HTML, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.reports.figures.figure import Figure
from layerplan.reports.figures.plot import Plot
from layerplan.reports.figures.tabs import Tabs
from layerplan.reports.parts import Table, shown
from layerplan.reports.prose import split_prose
from layerplan.reports.templating import render

Tone = Literal["good", "warning", "bad", "neutral"]
SCRIPTS = ("drawing", "figure", "plot", "bars", "grid", "tracks", "timeline", "mesh", "tables", "runs", "page")
"""The files of the page's script in `templates/page`, each after those that it uses."""
LONGEST_UNBROKEN = 16
"""The most characters of a table's cell that stay on one line."""


@dataclass(frozen=True)
class Gallery:
    """Photographs, each as its name and its JPEG in base 64."""

    kind: ClassVar[str] = "gallery"

    title: str
    images: list[tuple[str, str]]


@dataclass(frozen=True)
class ListedRun:
    """One row of a `RunList`, with the address of its own page if it has one."""

    cells: list[str]
    reason: list[str]
    """The last cell, as `code_spans` gives it."""
    page: str | None
    has_failed: bool


@dataclass(frozen=True)
class RunList:
    """A study's runs, which the browser filters and shows a page at a time."""

    kind: ClassVar[str] = "runs"

    columns: list[str]
    classes: list[str]
    rows: list[ListedRun]


Part = Figure | Table | Tabs | Gallery | RunList


@dataclass(frozen=True, kw_only=True)
class Page:
    """All that a page shows, from the top down."""

    title: str
    tone: Tone
    status: str = ""
    """A word or two before the message, so that the tone's colour is not all that tells good from bad."""
    message: str
    """The answer as its first sentence, and then any details, as `split_prose` reads them."""
    notes: Sequence[str] = ()
    parts: Sequence[Part]
    """The picture that shows why, and then the rest."""
    footer: str = ""


def write_page(page: Page, path: FilePath, inputs: Iterable[Path] = ()) -> None:
    """Save a page as an HTML file, unless that would overwrite one of the `inputs`."""
    require_page_path(path, inputs)
    write_text(Path(path), page_html(page))


def require_page_path(path: FilePath, inputs: Iterable[Path]) -> None:
    """Raise `InputError` unless a page can be written to this path, without overwriting one of the `inputs`."""
    require_extension(Path(path), HTML)
    require_writable([Path(path)], list(inputs))


def page_html(page: Page, plotly_url: str | None = None) -> str:
    """A page's HTML. With `plotly_url`, it loads Plotly from there and does not carry it."""
    return render(
        "page/page.html",
        page=page,
        **split_prose(page.message)._asdict(),
        has_plots=any(isinstance(part, Plot) for part in page.parts),
        plotly_url=plotly_url,
        scripts=[f"{name}.js" for name in SCRIPTS],
        source=_source,
        plotly_source=plotly_source,
        column_classes=column_classes,
    )


def plotly_source() -> str:
    """Plotly's minified JavaScript, from its Python package."""
    return resources.files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")


def column_classes(table: Table) -> list[str]:
    """Each column's CSS classes: words stand to the left and numbers to the right, and only long cells may wrap."""
    classes = []
    for index, heading in enumerate(table.columns):
        cells = [shown(row[index]) for row in table.rows if row[index] is not None]
        is_prose = table.ends_in_text and index == len(table.columns) - 1
        longest = max(map(len, [*cells, *heading.split()]), default=0)
        is_numeric = all(cell[:1] in "0123456789-–" for cell in cells)
        own = ["text"] if index == 0 or is_prose or not is_numeric else []
        if longest > LONGEST_UNBROKEN:
            own += ["long", "prose"] if is_prose else ["long"]
        classes.append(" ".join(own))
    return classes


@functools.cache
def _source(name: str) -> Markup:
    """One of the page's own scripts or styles, marked so that the template does not escape it."""
    return Markup(resources.files("layerplan.reports").joinpath(f"templates/page/{name}").read_text(encoding="utf-8"))
