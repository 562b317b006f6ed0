"""What a reader does with a page: search, zoom, isolate, filter, save and change the theme."""

import re
import time
from xml.etree import ElementTree

import pytest

import layerplan
from support import sample_pages
from support.pages import text_faults
from support.sample_pages import LONG_NAMES
from support.workloads import task, workload

pytestmark = pytest.mark.slow

DRAWN_TIMES = """style => {
  const ticks = [...document.querySelectorAll(".timeline .drawing > svg:first-child text")].slice(1, 3);
  const [[x0, t0], [x1, t1]] = ticks.map(tick => [Number(tick.getAttribute("x")), parseFloat(tick.textContent)]);
  const timeAt = x => Math.round(t0 + (x - x0) * (t1 - t0) / (x1 - x0));
  return [...document.querySelectorAll(`.timeline path.${style}`)].flatMap(path =>
    [...path.getAttribute("d").matchAll(/M([\\d.]+) ([\\d.]+)h([\\d.]+)/g)].map(([, x, y, width]) =>
      ({lane: Math.floor(y / 16), from: timeAt(Number(x)), to: timeAt(Number(x) + Number(width))})));
}"""
"""The lane and the times of each bar of a style, read off the drawn axis."""


def ticks(page):
    return page.locator(".timeline .drawing > svg:first-child text").all_text_contents()


def labels(page):
    return page.locator(".timeline .drawing text").all_text_contents()


def test_a_job_never_runs_through_the_deadline_of_the_one_before(tmp_path, open_page):
    problem = workload(task("face", 200, {"npu": 100}, deadline=260))
    result = {"tasks": [{"name": "face", "layers": [{"name": "l0", "device": "npu", "start": 20}]}]}
    layerplan.report(problem, result, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert [(bar["from"], bar["to"]) for bar in page.evaluate(DRAWN_TIMES, "run")] == [(20, 120), (220, 260)]
    responses = page.evaluate(DRAWN_TIMES, "response")
    assert responses == [{"lane": 0, "from": 0, "to": 120}, {"lane": 1, "from": 200, "to": 260}]
    assert [(mark["lane"], mark["to"]) for mark in page.evaluate(DRAWN_TIMES, "deadline")] == [(0, 260), (1, 60)]


def test_each_of_45_tasks_has_its_own_look_and_can_be_isolated_by_keyboard(tmp_path, open_page):
    sample_pages.schedule(LONG_NAMES, tmp_path / "page.html", with_trace=False)
    page = open_page(tmp_path / "page.html")
    page.get_by_text("Show all 45").press("Enter")
    keys = page.locator(".timeline .legend button:visible")
    assert keys.all_inner_texts() == LONG_NAMES
    assert len(set(keys.locator("rect").evaluate_all("all => all.map(each => each.getAttribute('fill'))"))) == 45
    keys.nth(30).press("Enter")
    assert page.locator("path.run:not([opacity])").count() == 2
    assert [name for name in LONG_NAMES[3:] if name in labels(page)] == [LONG_NAMES[30]]

    whole = ticks(page)
    drawing = page.locator(".timeline .drawing")
    drawing.press("+")
    drawing.press("ArrowRight")
    assert (whole[-1], ticks(page)[0], ticks(page)[-1]) == ("600 ms", "250 ms", "500 ms")
    drawing.press("0")
    assert ticks(page) == whole
    page.get_by_label("Next layer").press("Enter")
    assert page.inner_text(".timeline output").startswith(f"1 of 2: {LONG_NAMES[30]}")
    assert text_faults(page) == []


def test_paper_is_light_and_the_screen_is_dark_again_afterwards(tmp_path, open_page):
    sample_pages.overloaded(["one"], tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("html[data-theme=dark]")
    page.evaluate("addEventListener('beforeprint', () => window.printed = document.documentElement.dataset.theme)")
    page.pdf()
    assert (page.evaluate("printed"), page.get_attribute("html", "data-theme")) == ("light", "dark")


def test_100_000_runs_open_in_3_seconds_and_any_is_found_in_1(tmp_path, open_page):
    tasks = []
    entries = []
    for number in range(20):
        device = f"d{number % 4}"
        names = [f"block{layer}.conv{number}" for layer in range(5_000)]
        tasks.append(
            {"name": f"t{number}", "period": 300, "layers": [{"name": x, "time": {device: 0.01}} for x in names]}
        )
        starts = (round(number // 4 * 55 + layer / 100, 2) for layer in range(5_000))
        slots = [{"name": name, "device": device, "start": start} for name, start in zip(names, starts, strict=True)]
        entries.append({"name": f"t{number}", "layers": slots})
    problem = workload(*tasks)
    result = {"kind": "workload", "problem_hash": problem.content_hash(), "tasks": entries, "trace": [[1, 3000]]}
    assert layerplan.report(problem, result, tmp_path / "page.html").valid

    def open_and_find():
        began = time.perf_counter()
        page = open_page(tmp_path / "page.html")
        opened = time.perf_counter()
        page.get_by_label("Find a layer").fill("block4321.conv17")
        page.wait_for_selector(".selected")
        return page, opened - began, time.perf_counter() - opened

    for _ in range(3):  # other tests share the machine
        page, opening, finding = open_and_find()
        if opening < 3 and finding < 1:
            break
    print(f"opened in {opening:.2f} s, and found the layer in {finding:.2f} s")
    assert (opening < 3, finding < 1) == (True, True), (opening, finding)
    assert page.inner_text(".timeline output") == "1 of 1: t17: block4321.conv17 on d1, 263.21 to 263.22 ms (0.01 ms)"
    assert any(label.endswith("block4321.conv17") for label in labels(page))


def test_on_a_phone_a_swipe_scrolls_and_a_node_can_be_found(tmp_path, browser):
    sample_pages.mapping(LONG_NAMES, tmp_path / "mapping.html")
    sample_pages.run(["one"], tmp_path / "run.html")
    with browser.new_context(viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto((tmp_path / "mapping.html").as_uri())
        page.get_by_label("Find a node").fill("head_44")
        assert page.inner_text("output").endswith("is number 45, on r20c28.")
        assert {"45", "20", "28"} <= set(page.locator(".mesh text").all_text_contents())

        page.goto((tmp_path / "run.html").as_uri())
        touch = phone.new_cdp_session(page)
        for figure in (page.locator(".plot .drawing").first, page.locator(".timeline .drawing")):
            figure.evaluate("drawing => drawing.scrollIntoView({block: 'center'})")
            axis = figure.locator(".xtick text, svg:first-child > text")
            before = axis.all_text_contents(), page.evaluate("scrollY")
            box = figure.bounding_box()
            y = box["y"] + box["height"] / 2
            for kind, points in [
                ("touchStart", [y]),
                *(("touchMove", [y - up]) for up in (20, 50, 80)),
                ("touchEnd", []),
            ]:
                touch.send(
                    "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": at} for at in points]}
                )
            page.wait_for_function("before => scrollY > before", arg=before[1])
            assert axis.all_text_contents() == before[0]


def test_a_studys_filter_searches_reasons_and_survives_going_back(tmp_path, open_page):
    sample_pages.study(["highs", "grasp", "auto", "pso"], tmp_path / "study.html")
    (tmp_path / "run.html").write_text("<h1>A run</h1>")
    page = open_page(tmp_path / "study.html")
    page.fill("#filter", "nothing found")
    assert page.inner_text("#position") == "1 to 6 of 6"
    page.goto((tmp_path / "run.html").as_uri())
    page.go_back()
    assert (page.input_value("#filter"), page.inner_text("#position")) == ("nothing found", "1 to 6 of 6")

    page.click("#theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 25)"
    wanted = {"Time to target": "time since the solver's start (s)", "Success rate": "runs that decided their instance"}
    for title, axis in wanted.items():
        with page.expect_download() as download:
            page.get_by_label(f"Save {title} as SVG", exact=True).click()
        assert download.value.suggested_filename == f"3-solvers-on-4-workloads-{title.lower().replace(' ', '-')}.svg"
        svg = download.value.path().read_text("utf-8")
        assert {title, axis, "highs", "grasp", "100%"} <= set(ElementTree.fromstring(svg).itertext())
        assert re.search(r'<rect width="100%" height="100%" fill="#ffffff"', svg)
        assert "var(--" not in svg
