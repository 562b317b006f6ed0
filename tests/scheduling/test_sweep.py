"""`sweep`: its values, its points on cases solved by hand, its table and its page."""

import itertools
import json
import re
from threading import Event

import pytest
from typer.testing import CliRunner

import layerplan
from layerplan.api import sweep_workers
from layerplan.api.sweep_points import solve_point
from layerplan.cli import app
from layerplan.instances.scheduling.sweep import read_values
from layerplan.reports.scheduling.sweep import sweep_notes, sweep_verdict
from support.workloads import task, tiny_robot_case, workload

PAIR = workload(task("a", 20, {"gpu": 6}), task("b", 20, {"gpu": 6}))


def only_point(problem, values):
    (point,) = layerplan.sweep(problem, values, iterations=30).points
    return point


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("20, 25,30,25", [20, 25, 30]),
        ("20:34:5", [20, 25, 30]),
        ("0.7:1:0.1", [0.7, 0.8, 0.9, 1]),
        ("1:3,100/3,auto,null", [1, 2, 3, "100/3", "auto", None]),
        (range(1, 3), [1, 2]),
        (0.5, [0.5]),
    ],
)
def test_lists_and_ranges(given, values):
    assert read_values({"a.rate": given}) == {"a.rate": values}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "there is nothing to sweep"),
        ({"a.rate": []}, "there are no values"),
        ({"a.rate": "20,,30"}, "lacks a value beside a comma"),
        ({"a.rate": "30:20:5"}, "is not a range; write FIRST:LAST:STEP"),
        ({"a.rate": "20:30:0"}, "is not a range"),
        ({"a.rate": "20:x"}, '"x" is not a number'),
        ({"a.rate": "1:1e30:1e-9"}, 'may have 1,000 points, and "a.rate" alone has more'),
        ({"a.rate": itertools.count(1)}, "alone has more"),
        ({"a.rate": "1:100", "gpu.count": "1:11"}, "this one has 100 × 11 = 1,100"),
        ({"a.rte": "1,2"}, 'did you mean "rate"?'),
        ({"a.rate": "10,20,0"}, "--set a.rate=0: "),
    ],
)
def test_a_mistake_is_refused_before_any_point(values, message):
    with pytest.raises(layerplan.InputError, match=re.escape(message)):
        layerplan.sweep(PAIR, values, on_progress=lambda *_: pytest.fail("it began"))


def test_points_solved_by_hand():
    counts = []
    values = {"b.period": [20, 30], "gpu.speed": [0.4, 1]}
    swept = layerplan.sweep(PAIR, values, iterations=100, on_progress=lambda *count: counts.append(count))
    assert [list(point.set.values()) for point in swept.points] == [[20, 0.4], [20, 1], [30, 0.4], [30, 1]]
    # With periods of 20 and 30, the two layers must fit into their gcd, but per job the GPU can be filled.
    assert [point.periodic_margin for point in swept.points] == pytest.approx([2 / 3, 5 / 3, 1 / 3, 5 / 6])
    assert [point.margin for point in swept.points] == pytest.approx([2 / 3, 5 / 3, 0.8, 2])
    assert [point.status for point in swept.points] == ["infeasible", "optimal"] * 2
    assert [(point.per_job, point.limit) for point in swept.points] == [(False, "gpu")] * 3 + [(True, "gpu")]
    assert counts == [(done, 4) for done in range(5)]


def test_a_power_cap_limits_a_margin_below_one():
    # The layer draws 10 W half of the time, so it must be 5 / 4 times as fast.
    problem = workload(task("a", 20, {"gpu": 10}), devices=[{"name": "gpu", "power": 10}])
    point = only_point(problem, {"capacity.power": 4})
    assert (point.status, point.margin, point.limit) == ("infeasible", pytest.approx(0.8, rel=1e-4), "power")


def test_what_no_speed_would_mend_has_no_margin_but_a_limit():
    chains = [{"name": "brake", "path": ["a", "b"]}]
    tasks = task("a", 50, {"gpu": 1}, uses={"memory": 5}), task("b", 10, {"gpu": 1}, reads="a")
    problem = workload(*tasks, chains=chains, capacity={"memory": 9})
    for values, limit in ({"brake.max_reaction": 40}, "brake"), ({"capacity.memory": 4}, "memory"):
        point = only_point(problem, values)
        assert (point.status, point.margin, point.limit) == ("infeasible", None, limit)
        assert f'"{limit}"' in point.reason


def test_a_hyperperiod_too_long_to_unroll_leaves_the_periodic_margin():
    point = only_point(workload(task("a", 20, {"gpu": 10}), task("b", 20, {"cpu": 1})), {"b.period": 20.000001})
    assert (point.status, point.margin, point.per_job, point.bound) == ("feasible", 2, False, None)
    assert "Only strictly periodic schedules were tried" in point.reason


def test_a_point_without_time_says_that_it_was_cut_short_and_is_not_counted_as_ruled_out():
    swept = layerplan.sweep(PAIR, {"b.period": 30}, time_limit=1e-9)
    (point,) = swept.points
    assert (point.status, point.margin) == ("unknown", None)
    assert "The per-job search was cut short" in sweep_notes(swept)[0]
    assert "0 of 1 point fit. For 1, no schedule was found and none was ruled out." in sweep_verdict(swept)


def test_a_point_that_ends_by_a_proof_has_no_remark():
    swept = layerplan.sweep(PAIR, {"b.period": 30}, time_limit=250)
    assert [(point.status, point.margin, point.reason) for point in swept.points] == [("optimal", 2, None)]
    assert "ruled out" not in sweep_verdict(swept)


def test_a_point_agrees_with_a_plain_solve(cases):
    statuses = set()
    for seed in range(cases or 25):
        problem = layerplan.Workload.model_validate(tiny_robot_case(seed)[0])
        point = only_point(problem, {f"{problem.tasks[0].name}.weight": 1})
        plain = layerplan.solve(problem, "grasp", per_job=True, iterations=30)
        assert plain.tasks is None or point.margin >= 1, seed
        assert (point.periodic_margin or 0) <= (point.margin or 0) <= (point.bound or 1e6) * (1 + 1e-6), seed
        statuses.add(point.status)
    assert statuses >= {"optimal", "infeasible"}


def test_a_cancelled_sweep_keeps_its_finished_points():
    cancel = Event()
    swept = layerplan.sweep(
        PAIR, {"gpu.speed": "1:900"}, workers=1, cancel=cancel, on_progress=lambda done, _: done and cancel.set()
    )
    assert 0 < len(swept.points) < 900
    assert all(point.margin == pytest.approx(point.set["gpu.speed"] * 5 / 3) for point in swept.points)
    assert "was stopped after" in sweep_notes(swept)[0]


def test_the_command_exits_with_zero_even_if_nothing_fits(tmp_path):
    (tmp_path / "w.json").write_text(PAIR.to_json())
    line = ["sweep", str(tmp_path / "w.json"), "--set", "gpu.speed=0.3,0.5999", "--set", "a.weight=2"]
    printed = CliRunner().invoke(app, [*line, "-o", str(tmp_path / "sweep.json")])
    assert printed.exit_code == 0
    assert printed.stdout.startswith("With a.weight=2: 0 of 2 points fit.")
    assert re.search(r"0\.5999 +no +0\.999 +0\.999 +device gpu", printed.stdout)
    points = json.loads(CliRunner().invoke(app, [*line, "--json"]).stdout)["points"]
    assert points == json.loads((tmp_path / "sweep.json").read_text())["points"]
    expected = {"set": {"gpu.speed": 0.3, "a.weight": 2}, "status": "infeasible", "margin": 0.5, "per_job": False}
    assert points[0].items() >= (expected | {"limit": "gpu"}).items()


@pytest.mark.slow
def test_the_page_draws_a_curve_or_heat_maps_and_keeps_names_as_text(open_page, tmp_path):
    name = "<b>x</b>"
    problem = workload(task("a", 20, {name: 6}), task("b", 20, {name: 6}))
    speeds = {f"{name}.speed": "0.5,1,2"}
    for values, maps in (speeds, 0), (speeds | {"b.period": "20,30", "a.release": "0,auto"}, 2):
        layerplan.report_sweep(problem, layerplan.sweep(problem, values, iterations=5), tmp_path / "page.html")
        page = open_page(tmp_path / "page.html")
        assert (page.locator(".figure").count(), page.locator(".grid").count()) == (maps or 1, maps)
        assert f"{name}.speed" in page.locator(".drawing").first.text_content()
        assert page.locator("td", has_text=f"device {name}").count() >= 3


def test_worker_processes_find_the_same_points(monkeypatch):
    values = {"b.period": [20, 30], "gpu.speed": [0.4, 1]}
    alone = layerplan.sweep(PAIR, values, iterations=100, workers=1)
    solved_here = []
    others_are_done = Event()

    def held_back(request, stop):
        solved_here.append(request.changes)
        others_are_done.wait(120)
        return solve_point(request, stop)

    monkeypatch.setattr(sweep_workers, "solve_point", held_back)
    shared = layerplan.sweep(
        PAIR, values, iterations=100, workers=2, on_progress=lambda done, _: done == 3 and others_are_done.set()
    )
    assert len(solved_here) == 1
    assert shared.points == alone.points


def test_a_point_whose_worker_fails_is_solved_all_the_same(monkeypatch):
    monkeypatch.setattr(sweep_workers, "_call_worker", lambda function, *_: function == "_load_kernels_here" or None)
    swept = layerplan.sweep(PAIR, {"gpu.speed": "1:12"}, iterations=30, workers=3)
    assert [point.margin for point in swept.points] == pytest.approx(
        [speed * 5 / 3 for speed in range(1, 13)], rel=1e-5
    )
