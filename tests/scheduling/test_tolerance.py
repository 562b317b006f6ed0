"""A schedule's tolerance: by hand, against a dispatcher that reads only the exported table, and in the output."""

import itertools
import json
import math

import pytest

import layerplan
from layerplan.instances.scheduling import tolerance
from layerplan.instances.scheduling.checker.jobs import cycle_of
from layerplan.instances.scheduling.result import Fix
from layerplan.reports.scheduling.tolerance import growth
from layerplan.reports.views import verdict_line
from support.frames import TOLERANCE, Dispatcher
from support.random_pipelines import solved_pipelines
from support.workloads import schedule_of, task, workload

BACKLOG_MS = 6_500
"""How long a backlog of 1% needs to pass the longest deadline of a random pipeline, which is 60 ms."""


@pytest.fixture(params=["compiled", "interpreted"])
def either_form(request):
    """Run a test with the kernels, and again with the plain Python that `check` uses."""
    tolerance.load_kernels.cache_clear()
    if request.param == "compiled":
        tolerance.load_kernels()


def figures(problem, **slots):
    verdict = layerplan.check(problem, schedule_of(**slots))
    assert verdict.violations == []
    failure = verdict.figures.get("fails_first")
    return verdict.figures["tolerance"], failure and f"{failure['kind']} {failure['name']}"


@pytest.mark.usefixtures("either_form")
class TestByHand:
    def test_a_job_waits_for_those_before_it_and_not_for_its_planned_start(self):
        problem = workload(task("a", 10, {"x": 2}), task("b", 10, {"x": 3}, deadline=8))
        assert figures(problem, a=[("x", 0)], b=[("x", 5)]) == (1.6, "task b")
        assert figures(problem, a=[("x", 3)], b=[("x", 0)]) == (2, "task a")

    def test_transfers_and_overheads_grow_too(self):
        layers = {"x": 1}, {"time": {"y": 2}, "transfer": {"y": 0.5}}
        problem = workload(task("a", 10, *layers), devices=["x", {"name": "y", "segment_overhead": 0.5}])
        assert figures(problem, a=[("x", 0), ("y", 1.5)]) == (2.5, "task a")

    def test_a_delay_carries_over_into_the_next_hyperperiod(self):
        problem = workload(task("a", 10, {"x": 1}, deadline=2), task("b", 10, {"x": 3}, release=7))
        assert figures(problem, a=[("x", 0)], b=[("x", 7)]) == (1.25, "task a")  # 7 + 4f = 12

    def test_a_backlog_limits_it_however_long_the_deadlines_are(self):
        tasks = task("a", 10, {"x": 2}, deadline=900), task("b", 10, {"x": 3}, deadline=500), task("c", 10, {"y": 4})
        assert figures(workload(*tasks), a=[("x", 0)], b=[("x", 2)], c=[("y", 0)]) == (2, "task b")

    def test_a_backlog_may_pass_through_several_devices(self):
        problem = workload(task("a", 10, {"x": 1}, {"y": 2}, {"x": 1}, deadline=99))
        assert figures(problem, a=[("x", 0), ("y", 1), ("x", 3)]) == (2.5, "task a")
        assert figures(problem, a=[("x", 0), ("y", 1), ("x", 11)]) == (5, "task a")  # the jobs now overlap

    def test_shared_hardware_keeps_its_order(self):
        devices = ["x", "y", {"name": "both", "occupies": ["x", "y"]}]
        problem = workload(task("a", 10, {"both": 1}), task("b", 10, {"y": 3}, deadline=6), devices=devices)
        assert figures(problem, a=[("both", 0)], b=[("y", 1)]) == (1.5, "task b")

    @pytest.mark.parametrize(("limit", "factor"), [({"max_age": 6}, 1.2), ({"max_reaction": 27}, 1.4)])
    def test_a_chain_can_fail_first(self, limit, factor):
        tasks = task("a", 10, {"x": 2}), task("b", 20, {"y": 3}, reads="a")
        problem = workload(*tasks, chains=[{"name": "c", "path": ["a", "b"]} | limit])
        assert figures(problem, a=[("x", 0)], b=[("y", 2)]) == (factor, "chain c")

    def test_a_sporadic_job_has_just_missed_a_slot(self):
        problem = workload(task("a", 10, {"x": 2}, min_gap=30, deadline=15))
        result = {"tasks": [{"name": "a", "release": 0, "layers": [{"name": "l0", "device": "x", "start": 0}]}]}
        assert layerplan.check(problem, result).figures["tolerance"] == 2.5

    def test_it_is_null_if_nothing_takes_time_or_the_hyperperiod_is_too_long(self):
        assert figures(workload(task("a", 10, {"x": 0})), a=[("x", 0)]) == (None, None)
        problem = workload(task("a", 10, {"x": 1}), task("b", 10.00001, {"y": 1}))
        assert figures(problem, a=[("x", 0)], b=[("y", 0)]) == (None, None)

    def test_a_job_shorter_than_a_nanosecond_does_not_wait_for_itself(self):
        problem = workload(task("a", 10, {"x": 1e-9}, reads="a"), task("b", 10, {"x": 4}))
        assert figures(problem, a=[("x", 0)], b=[("x", 0)])[0] == pytest.approx(2.5)


def late_tasks(made, problem, result, table, factor, more_cycles):
    """The tasks that the independent dispatcher finds late, with all times multiplied by `factor`."""
    slower = layerplan.apply_fix(problem, Fix(change="speed_up", text="", speed_up=1 / factor))
    layers = {each["name"]: each["layers"] for each in json.loads(slower.to_json())["tasks"]}
    scaled = made | {"tasks": [each | {"layers": layers[each["name"]]} for each in made["tasks"]]}
    dispatcher = Dispatcher(scaled, table, more_cycles=more_cycles)
    reserved = result.objective if result.objective_name == "margin" else 1
    first = {row["task"]: float(row["release"]) for row in dispatcher.rows if row["job"] == "0"}
    timings = problem.timings()
    return {
        run.task
        for run in dispatcher.run(early=True, share=lambda: factor / reserved)
        if run.end > first[run.task] + run.job * timings[run.task].period + timings[run.task].deadline + TOLERANCE
    }


@pytest.mark.parametrize("zero_times", [False, True])
def test_an_independent_dispatcher_is_on_time_at_the_tolerance_and_late_above_it(zero_times, cases, tmp_path):
    table = tmp_path / "table.csv"
    for seed, made, problem, result in itertools.islice(solved_pipelines(zero_times), cases or 12):
        if result.tolerance is None:
            continue
        assert result.tolerance >= (result.objective if result.objective_name == "margin" else 1) * (1 - 1e-6), seed
        layerplan.export(problem, table, result)
        assert not late_tasks(made, problem, result, table, result.tolerance, 5), seed
        # The table leaves out the transfers of rows that take no time, and that dispatcher may read newer data.
        if not zero_times and result.fails_first.kind == "task":
            more_cycles = math.ceil(BACKLOG_MS / cycle_of(problem.timings()))
            late = late_tasks(made, problem, result, table, 1.01 * result.tolerance, more_cycles)
            assert result.fails_first.name in late, seed


def test_the_result_and_the_verdict_state_it_and_check_tests_the_claim(tmp_path):
    problem = workload(task("a", 10, {"x": 2}, weight=9), task("<b>", 10, {"x": 3}, deadline=8))
    result = layerplan.solve(problem, "grasp", iterations=5)
    stored = json.loads(result.to_json())
    assert (stored["tolerance"], stored["fails_first"]) == (1.6, {"kind": "task", "name": "<b>"})
    assert 'may grow by 60% before task "<b>" is late, under a dispatcher that keeps' in verdict_line(problem, result)
    assert layerplan.check(problem, stored | {"tolerance": 2}).violations == ["claim: the tolerance is 1.6, not 2"]
    layerplan.report(problem, {"tasks": stored["tasks"]}, tmp_path / "page.html")
    assert "may grow by 60% before task &#34;&lt;b&gt;&#34;" in (tmp_path / "page.html").read_text()


def test_a_plan_has_one_too():
    plan = layerplan.Plan.of(workload(task("a", 10, {"x": 2})))
    assert layerplan.solve(plan, "grasp", iterations=5).tolerance == 5


def test_growth_is_rounded_down():
    assert [growth(factor) for factor in (1, 1.0009, 1.15, 1.1849, 21)] == ["0%", "0%", "15%", "18.4%", "2,000%"]
