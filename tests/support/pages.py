"""Reading a report as its reader would: in the browser, or as the text of its tables."""

import json
import re
from contextlib import contextmanager
from html import unescape
from pathlib import Path

FIND_FAULTS = Path(__file__).with_name("page_faults.js").read_text(encoding="utf-8")


@contextmanager
def page_opener(browser):
    """Give a function that opens a file in one tab. At the end, fail on any console error or network request."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
    )

    def open_(path):
        page.goto(path.as_uri())  # which waits for the page's script, and so for its figures
        return page

    yield open_
    page.close()
    assert faults == []


def text_faults(page):
    """Each text that is cut off or lies over another."""
    return page.evaluate(FIND_FAULTS)


def resize(page, width):
    """Make the window this wide, and wait until the page has been drawn for it."""
    page.set_viewport_size({"width": width, "height": 900})
    page.wait_for_function("Number(document.body.dataset.drawn) === document.body.clientWidth", polling=10)


def _text(html):
    return unescape(re.sub(r"<[^>]*>", "", html)).strip()


def answer_in(path):
    """The tone and the text of a page's verdict."""
    tone, html = re.search(r'<div class="verdict (\w+)">(.*?)</div>', path.read_text("utf-8"), re.DOTALL).groups()
    return tone, " ".join(_text(html.replace("<li>", " ")).split())


def tables_in(path):
    """A page's tables by title, each as a list of rows that map a column's heading to the cell's text.

    A heading that is repeated gets an apostrophe.
    """
    tables = {}
    for html in re.findall(r'<section class="table">(.*?)</section>', path.read_text("utf-8"), re.DOTALL):
        headings = [_text(cell) for cell in re.findall(r"<th .*?</th>", html)]
        headings = [heading + "'" * headings[:place].count(heading) for place, heading in enumerate(headings)]
        rows = [re.findall(r"<td.*?</td>", row, re.DOTALL) for row in html.split("<tr")[2:]]
        title = _text(re.search(r"<h2>.*?</h2>", html)[0])
        tables[title] = [dict(zip(headings, map(_text, row), strict=True)) for row in rows]
    return tables


def figures_in(path):
    """The data of a page's figures, by title."""
    found = re.findall(r'<script type="application/json">(.*?)</script>', path.read_text("utf-8"), re.DOTALL)
    return {figure["title"]: figure for figure in map(json.loads, found) if "title" in figure}


def column(rows, heading):
    """A column's cells as numbers, with None for a dash."""
    return [None if row[heading] == "–" else float(row[heading].strip("%×").replace(",", "")) for row in rows]
