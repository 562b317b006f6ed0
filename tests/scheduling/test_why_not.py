"""What a solve says when there is no schedule: the smallest conflict, and fixes that work."""

import pytest

import layerplan
from layerplan.instances.scheduling.time_text import time_text
from support.workloads import task, workload

IDLE = task("idle", 20, {"cpu": 1})
CASES = {
    "overload": (
        workload(IDLE, task("a", 49, {"gpu": 20}), task("b", 49, {"gpu": 30})),
        ["a", "b"],
        {"period", "speed_up"},
    ),
    "long path": (workload(task("a", 20, {"cpu": 4}, {"gpu": 7}, deadline=10), IDLE), ["a"], {"deadline", "speed_up"}),
    "near-miss periods": (workload(task("a", 33.333, {"gpu": 5}), task("b", 100, {"gpu": 5})), ["a", "b"], {"period"}),
    "strict periods": (
        workload(task("a", 10, {"gpu": 4}), task("b", 20, {"gpu": 8}), IDLE),
        ["a", "b"],
        {"per_job", "period", "speed_up"},
    ),
    # Any two fit into the first 8 ms, and all three do not.
    "three deadlines": (
        workload(*(task(name, 20, {"gpu": 3}, deadline=8) for name in "abc"), IDLE),
        ["a", "b", "c"],
        {"deadline", "speed_up"},
    ),
    "a slow pipeline": (
        workload(task("a", 20, {"gpu": 6}), task("b", 20, {"cpu": 6}, after=["a"], deadline=10), IDLE),
        ["a", "b"],
        {"deadline", "speed_up"},
    ),
    "a late slot": (
        workload(task("a", None, {"gpu": 6}, min_gap=50, deadline=10), IDLE),
        ["a"],
        {"deadline", "speed_up"},
    ),
    "too many engines": (
        workload(
            task("a", 20, {"dla": 1}),
            task("b", 20, {"dla": 1}),
            IDLE,
            devices=["cpu", {"name": "dla", "max_segments": 1}],
        ),
        ["a", "b"],
        set(),
    ),
}


def fits_after(problem, fix):
    changed = layerplan.apply_fix(problem, fix)
    assert layerplan.check(changed, {"tasks": [entry.model_dump() for entry in fix.tasks]}).valid
    return layerplan.solve(changed, "grasp", iterations=3000, per_job=fix.per_job).tasks is not None


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_smallest_conflict_and_its_fixes(case):
    problem, conflict, changes = CASES[case]
    result = layerplan.solve(problem, time_limit=100)
    assert (result.status, result.conflict.tasks, result.conflict.proven) == ("infeasible", conflict, True)
    assert {fix.change for fix in result.fixes} >= changes
    assert all(fix.text in result.reason and fits_after(problem, fix) for fix in result.fixes)


@pytest.mark.slow
def test_fixes_ask_for_little_more_than_is_needed():
    fixes = {fix.change: fix for fix in layerplan.solve(CASES["three deadlines"][0], time_limit=100).fixes}
    (edit,) = fixes["deadline"].edits
    assert (9 <= edit.value < 9.3, 9 / 8 <= fixes["speed_up"].speed_up < 1.2) == (True, True)
    assert layerplan.solve(CASES["near-miss periods"][0]).fixes[0].text == 'Set `period: 100/3` (30 Hz) for "a".'


def test_several_rounded_periods_are_put_right_together():
    problem = workload(*(task(f"t{period}", period, {"gpu": 5}) for period in (33.3, 66.7, 100, 200)))
    (fix,) = (fix for fix in layerplan.solve(problem).fixes if fix.change == "period")
    assert [(edit.task, edit.value) for edit in fix.edits] == [("t33.3", "100/3"), ("t66.7", "200/3")]


@pytest.mark.parametrize(("time", "fits"), [(4, True), (4.5, False)])
def test_one_long_layer_can_crowd_out_many_short_ones(time, fits):
    # "a" needs 6 ms of every 10, and the gap that it leaves for "b" comes back in each of its jobs. The load is 69%.
    problem = workload(task("a", 10, *[{"gpu": 1}] * 6), task("b", 50, {"gpu": time}))
    result = layerplan.solve(problem, iterations=300)
    assert (result.tasks is not None, result.status == "infeasible") == (fits, not fits)
    assert fits or "leaves 55% of the device for a load of 60%" in result.reason


@pytest.mark.slow
def test_none_found_is_not_called_impossible():
    result = layerplan.solve(CASES["three deadlines"][0], iterations=300)  # counted work runs no HiGHS
    assert (result.status, result.conflict.tasks, result.conflict.proven) == ("unknown", [*"abc", "idle"], False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters", [{"load": 1.5}, {"deadline": 0.3}, {"load": 0.9, "periods": "mixed", "devices": 1, "deadline": 0.4}]
)
def test_every_fix_for_a_generated_workload_works(parameters):
    for problem in layerplan.generate("workload", 3, layers=5, **parameters).values():
        result = layerplan.solve(problem, iterations=300)
        assert result.tasks is None
        assert result.fixes
        assert all(fits_after(problem, fix) for fix in result.fixes)


@pytest.mark.slow
def test_the_report_draws_the_nearest_miss(tmp_path, open_page):
    problem = CASES["three deadlines"][0]
    layerplan.report(problem, layerplan.solve(problem, time_limit=100), tmp_path / "report.html")
    text = open_page(tmp_path / "report.html").inner_text("body")
    assert "The nearest miss" in text
    assert "late by 1 ms" in text


def fix_of(result, change):
    (fix,) = (fix for fix in result.fixes if fix.change == change)
    return fix


@pytest.mark.slow
def test_a_workload_that_fits_per_job_says_so_first_and_gets_a_round_rate(cli, tmp_path):
    problem = workload(
        *(task(name, None, {"gpu": 4}, {"gpu": 3}, rate=29) for name in ("left", "right")),
        task("map", None, {"gpu": 6}, rate=5),
        task("plan", None, {"gpu": 2}, rate=25),
    )
    result = layerplan.solve(problem, time_limit=100)
    assert result.reason.startswith("No strictly periodic schedule exists, but a per-job one does")
    assert fix_of(result, "period").text == 'Set `rate: 25` for "left" and "right".'
    (tmp_path / "robot.json").write_text(problem.to_json())
    first, second, *_ = cli("schedule", "robot.json", "--time-limit", 100).stdout.splitlines()
    assert (first.startswith("No strictly periodic"), second.startswith("infeasible: ")) == (True, True)


@pytest.mark.slow
def test_a_board_overloaded_a_hundred_times_gets_a_rate_fix_that_names_every_edit():
    problem = workload(*(task(f"cam{n}", None, {"gpu": 240}, rate=30) for n in range(14)), task("idle", 7, {"cpu": 1}))
    fix = fix_of(layerplan.solve(problem, time_limit=100), "period")
    assert [(edit.task, edit.key) for edit in fix.edits] == [(f"cam{n}", "rate") for n in range(14)]
    assert all(f'"cam{n}"' in fix.text for n in range(14))
    assert all(0.1 < edit.value == float(f"{edit.value:.2g}") for edit in fix.edits)
    assert fits_after(problem, fix)


def test_a_margin_under_one_gets_fixes():
    problem = CASES["overload"][0]
    result = layerplan.solve(problem, objective="margin", time_limit=100)
    assert (result.status, "The widest margin found is 0.9" in result.reason) == ("infeasible", True)
    assert fits_after(problem, fix_of(result, "period"))


def test_a_plan_gets_fixes_for_its_lightest_variants():
    variants = [{"name": f"v{x}", "score": x, "layers": [{"name": "l0", "time": {"gpu": x}}]} for x in (6, 9)]
    tasks = [{"name": name, "rate": 100, "variants": variants} for name in "ab"]
    problem = layerplan.Plan.model_validate({"devices": ["gpu"], "tasks": tasks})
    result = layerplan.solve(problem, time_limit=100)
    assert (result.status, {fix.change for fix in result.fixes}) == ("infeasible", {"period", "speed_up"})
    for fix in result.fixes:
        assert fix.text in result.reason
        assert layerplan.solve(layerplan.apply_fix(problem, fix), iterations=50).choice


@pytest.mark.parametrize(
    ("time", "apart_from", "text"),
    [
        (0.0, None, "0"),
        (100 / 9, None, "11.111"),
        (33.333333, None, "33.333333"),
        (0.1 + 0.2, None, "0.3"),
        (1e7 / 3, None, "3333333"),
        (100 / 3, 33.333, "33.3333"),
        (10.000000001, 10.0, "10.000000001"),
    ],
)
def test_a_time_in_a_message_has_the_digits_that_matter(time, apart_from, text):
    assert time_text(time, apart_from) == text


def test_a_reason_rounds_the_period_of_a_rate():
    result = layerplan.solve(workload(task("a", None, {"gpu": 12}, rate=90)), time_limit=0.2)
    assert "takes at least 12 ms, so it would overlap its own next job, 11.111 ms later" in result.reason
