"""The built manual, opened from the disk."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_its_links_and_its_search_work_without_a_server(tmp_path, open_page):
    pytest.importorskip("zensical")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    for folder in ("src", "scripts"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    subprocess.run([sys.executable, "-m", "zensical", "build"], cwd=tmp_path, check=True, capture_output=True)
    site = tmp_path / "out/manual"
    broken = [
        (file.name, link)
        for file in site.glob("*.html")
        if file.name != "404.html"  # which only a server shows
        for link in set(re.findall(r'(?:href|src)="(?!\w+:)([^"#]+)', file.read_text("utf-8")))
        if not (site / unquote(link)).is_file()
    ]
    assert broken == []

    page = open_page(site / "index.html")
    page.click(".md-search__button")
    page.keyboard.type("tegrastats")
    page.locator("a[href*='reference-governor.html']", has_text="tegrastats").first.click()
    page.wait_for_url(re.compile(r"reference-governor\.html"))
    assert "tegrastats" in page.inner_text("article")
