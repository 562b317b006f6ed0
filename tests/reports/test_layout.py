"""No kind of page cuts or overlaps a text, or loses a table's cell: on a phone, on a desktop, or on paper."""

from collections import Counter

import pytest

from support.pages import FIND_FAULTS, page_opener, resize, tables_in, text_faults
from support.sample_pages import BY_TASK, KINDS, LONG_NAMES, sweep_map

pytestmark = pytest.mark.slow

A4_WIDTH = 688
"""The pixels between the margins of an A4 page."""
SHOWN_CELLS = """() => [...document.querySelectorAll("section.table td:not(:first-child, .repeated)")]
    .filter(cell => cell.checkVisibility()).map(cell => cell.textContent.trim())"""
OUTLINE = """({
  markup: document.querySelectorAll("b").length,
  has_backticks: document.body.innerText.includes("`"),
  opens_with_figure: document.querySelector("main > :first-child").matches(".figure, .tabs"),
})"""
ON_PAPER = f"""() => {{
  dispatchEvent(new Event("beforeprint"));
  const faults = ({FIND_FAULTS})(document.body.getBoundingClientRect());
  return [document.body.scrollWidth, document.querySelectorAll("section[hidden]").length, ({SHOWN_CELLS})(), faults];
}}"""
"""What is on the page at the moment when the browser prints it, which gives a script no time to finish later."""


@pytest.fixture(scope="module")
def open_page(browser):
    """One tab for all pages, in which the browser compiles Plotly only once."""
    with page_opener(browser) as open_:
        yield open_


CASES = [pytest.param(write, LONG_NAMES, id=f"{write.__name__}, 45 long names") for write in KINDS]
CASES += [pytest.param(write, ["one"], id=f"{write.__name__}, one task") for write in BY_TASK]


@pytest.mark.parametrize(("write", "names"), CASES)
def test_every_text_is_whole_and_clear(write, names, tmp_path, open_page):
    path = tmp_path / "page.html"
    write(names, path)
    tables = tables_in(path).values()
    page = open_page(path)
    assert page.evaluate(OUTLINE) == {"markup": 0, "has_backticks": False, "opens_with_figure": True}
    widths = [1280, 390] if page.viewport_size["width"] == 1280 else [390, 1280]
    for width in widths:
        resize(page, width)
        assert text_faults(page) == []
        shown = Counter(page.evaluate(SHOWN_CELLS))
        assert _cells(rows for rows in tables if len(rows) <= 60) <= shown  # a longer table has a button

    paper_width, hidden, cells, faults = page.evaluate(ON_PAPER)
    assert (paper_width <= A4_WIDTH, hidden, faults) == (True, 0, [])
    assert Counter(cells) == _cells(tables)


def _cells(tables):
    return Counter(cell for rows in tables for row in rows for cell in list(row.values())[1:])


def test_a_table_that_goes_on_below_repeats_what_names_its_rows(tmp_path, open_page):
    sweep_map(["a"], tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    resize(page, 390)
    headings = [table.locator("th").all_text_contents()[:2] for table in page.locator("table").all()]
    assert headings == [["a.rate", "gpu.speed"]] * 2


def test_the_check_itself_finds_cut_and_overlapping_text(tmp_path, open_page):
    texts = '<text x="0" y="20">under</text><text x="9" y="22">over</text><text x="90" y="40">slack 11.6</text>'
    (tmp_path / "bad.html").write_text(f'<svg width="120" height="50">{texts}</svg>')
    assert text_faults(open_page(tmp_path / "bad.html")) == ["cut off: slack 11.6", "overlap: under / over"]
