import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.chromium import find_chromium
from support.pages import page_opener

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
LONGEST_FILES = ["tests/test_docs.py", "tests/scheduling/test_against_brute_force.py"]
"""These run first, so that no process of a parallel run is left alone with one at the end."""


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="Cases in each seeded study, in place of its quick default.")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid.partition("::")[0] not in LONGEST_FILES)


@pytest.fixture(scope="session")
def cases(request):
    return request.config.getoption("--cases")


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and independent judges, which only some checkouts have beside them."""
    if not (folder := ROOT.parent / "shared").is_dir():
        pytest.skip("there is no ../shared")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments, **settings):
        command = [sys.executable, "-m", "layerplan", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **settings)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@pytest.fixture
def open_page(browser):
    """Open a report once its figures are drawn. The test fails on any console error or network request."""
    with page_opener(browser) as open_:
        yield open_
