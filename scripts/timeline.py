"""Remake docs/timeline.png, the README's picture, from the report that `make demo` wrote.

Usage: python scripts/timeline.py [REPORT.html]
"""

import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

from support.chromium import find_chromium  # noqa: E402

report = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "out/orin.html"
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=find_chromium())
    page = browser.new_page(viewport={"width": 1120, "height": 900}, device_scale_factor=1.5)
    page.goto(report.resolve().as_uri())
    page.add_style_tag(content=".caption { display: none }")
    page.wait_for_selector("body[data-drawn]")
    timeline = page.locator(".timeline").bounding_box()
    top_of_page = {"x": 0, "y": 0, "width": 1120, "height": timeline["y"] + timeline["height"] + 12}
    page.screenshot(path=ROOT / "docs/timeline.png", clip=top_of_page, full_page=True)
