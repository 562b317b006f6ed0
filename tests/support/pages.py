"""Reading a report in the browser, as its reader would."""

from pathlib import Path

FIND_FAULTS = Path(__file__).with_name("page_faults.js").read_text(encoding="utf-8")


def text_faults(page):
    """Each text that is cut off or lies over another."""
    return page.evaluate(FIND_FAULTS)
