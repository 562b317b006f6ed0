"""A schedule's HTML report, opened in a browser."""

import pytest

import layerplan
from support.workloads import task, workload

pytestmark = pytest.mark.slow

HOSTILE = "</script><b>x"


def test_the_report_draws_offline_and_names_stay_text(tmp_path, open_page):
    layer = {"name": "<img src=x onerror=alert(1)>", "time": {"<i>gpu": 20}}
    problem = workload(task(HOSTILE, 50, layer), task("b & c", 100, {"<i>gpu": 30}))
    layerplan.report(problem, layerplan.solve(problem), tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.locator("td").first.inner_text() == HOSTILE
    assert page.locator(".timeline .legend button").all_inner_texts() == [HOSTILE, "b & c"]
    assert "<i>gpu" in page.locator(".timeline text").all_text_contents()
    assert page.locator("b, i, img").count() == 0
    # Two jobs of the first task and one of the second, in a hyperperiod of 100.
    assert [bars.get_attribute("d").count("M") for bars in page.locator("path.run").all()] == [2, 1]
    box = page.locator("path.run").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + box["height"] / 2)
    assert page.inner_text("#tip") == f"{HOSTILE}: {layer['name']} on <i>gpu\n50 to 70 ms (20 ms)"


def test_a_report_without_an_answer_gives_the_reason(tmp_path, open_page):
    problem = workload(task("a", 49, {"gpu": 20}), task("b", 49, {"gpu": 30}))
    layerplan.report(problem, layerplan.solve(problem), tmp_path / "report.html")
    assert "overloaded" in open_page(tmp_path / "report.html").locator(".verdict").inner_text()


def test_an_invalid_result_is_never_drawn_as_valid(tmp_path, open_page):
    problem = workload(task("a", 50, {"gpu": 20}))
    late = {"tasks": [{"name": "a", "layers": [{"name": "l0", "device": "gpu", "start": 40}]}]}
    assert not layerplan.report(problem, late, tmp_path / "report.html").valid
    page = open_page(tmp_path / "report.html")
    assert page.locator(".verdict").inner_text().startswith("invalid")
    assert "past its deadline" in page.locator("li").inner_text()


def test_an_endless_hyperperiod_is_cut_short(tmp_path, open_page):
    problem = workload(task("a", 33.333333, {"gpu": 5}), task("b", 100, {"cpu": 5}))
    layerplan.report(problem, layerplan.solve(problem), tmp_path / "report.html")
    assert "The start of the hyperperiod: 400 ms" in open_page(tmp_path / "report.html").inner_text("body")
