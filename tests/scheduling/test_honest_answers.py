"""What a solve says when its numbers are far apart, its time runs out, or its times are only measured."""

import random
from dataclasses import replace

import pytest

import layerplan
from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome
from layerplan.formulations.exact import ILL_CONDITIONED
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.result import ScheduleGoal
from layerplan.reports.views import verdict_line
from layerplan.strategies.scheduling import conflict, highs, margin
from support.dispatcher import random_workload
from support.workloads import document, task, workload

HOUR = 3_600_000
DLA = ["cpu", {"name": "dla", "segment_overhead": 0}]


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["highs", "auto"])
@pytest.mark.parametrize("release", [0, "auto"])
def test_an_hourly_task_beside_quick_ones_gets_the_true_optimum(solver, release):
    # The quick task on the cpu is released as the hourly one ends, so nothing waits: 0.2 + 0.05 + 50 × 0.004.
    problem = workload(
        task("log", HOUR, {"cpu": 0.2}, release=release),
        task("control", 1, {"cpu": 0.05}, release="auto"),
        task("current", 1, {"gpu": 0.004}, weight=50),
    )
    result = layerplan.solve(problem, solver, time_limit=60)
    assert (result.status, result.objective, result.bound) == ("optimal", 0.45, 0.45)


@pytest.mark.slow
def test_no_proof_rests_on_numbers_too_far_apart():
    # The long layer leaves the last one a window of 20 minutes, which has a million periods of the quick tasks.
    problem = workload(
        task("batch", HOUR, {"npu": HOUR / 3, "dsp": 2 * HOUR / 3}, {"cpu": 0.01}, weight=0),
        *(task(name, 0.1, {"cpu": 0.03}) for name in "ab"),
    )
    result = layerplan.solve(problem, "highs:narrow=false", time_limit=60)
    assert result.status in ("feasible", "unknown")
    assert ILL_CONDITIONED in result.notes
    assert result.bound <= 0.09


def test_a_gap_that_optimal_allows_is_not_called_best():
    problem = workload(task("a", 10, {"gpu": 1}))
    result = layerplan.solve(problem)
    assert "1 ms, proven best.\n" in verdict_line(problem, result)
    assert "best to within 0.01%.\n" in verdict_line(problem, result.model_copy(update={"bound": 0.99995}))


@pytest.mark.parametrize("solver", ["auto", "highs", "grasp"])
def test_a_fork_inside_a_segment_that_cannot_be_split_is_named(solver):
    side = {"time": {"cpu": 2}, "after": ["l0"]}
    problem = workload(task("net", 20, {"dla": 1}, {"dla": 5}, side, deadline=7), devices=DLA)
    result = layerplan.solve(problem, solver, time_limit=60)
    assert result.status == ("unknown" if solver == "grasp" else "infeasible")
    assert 'the layers from "l0" to "l1" are one segment on "dla", and its outputs leave only' in result.reason
    assert "needs at least 8 ms" in result.reason


def test_segments_are_named_as_the_cause_where_only_the_mip_proves_it():
    side = {"time": {"cpu": 2}, "after": ["l0"]}
    problem = workload(task("net", 20, {"dla": 1}, {"dla": 5, "cpu": 9}, side, deadline=7), devices=DLA)
    result = layerplan.solve(problem, time_limit=100)
    assert (result.status, 'The cause is the segments on "dla"' in result.reason) == ("infeasible", True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_any_times_within_the_margin_pass(seed):
    made, goal = random_workload(seed)
    problem = layerplan.Workload.model_validate(made)
    result = layerplan.solve(problem, "grasp", iterations=20, objective="margin", per_job=goal["per_job"])
    assert result.objective >= 1
    rng = random.Random(seed)
    for layer in (layer for each in made["tasks"] for layer in each["layers"]):
        layer["time"] = {x: time * rng.choice([0.5, 1, result.objective]) for x, time in layer["time"].items()}
    assert layerplan.check(layerplan.Workload.model_validate(made), result).violations == []


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["auto", "grasp", "pso", "whole-model"])
def test_per_job_is_never_worse_than_strictly_periodic(solver):
    # The long layers fit only if the quick task keeps to one core, which placing job by job does not find.
    cores = {"a": 1, "b": 1.05, "c": 1.1}
    problem = workload(
        task("quick", 7, {core: 6 * slower for core, slower in cores.items()}),
        task("middle", 30, *[{core: 9 * slower for core, slower in cores.items()}] * 2),
        task("slow", 100, {core: 40 * slower for core, slower in cores.items()}),
    )
    periodic, per_job = (layerplan.solve(problem, solver, iterations=30, per_job=x) for x in (False, True))
    assert per_job.objective <= periodic.objective * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_per_job_is_no_worse_with_every_key(seed):
    problem = layerplan.Workload.model_validate(random_workload(seed)[0])
    periodic, per_job = (layerplan.solve(problem, "grasp", iterations=10, per_job=x) for x in (False, True))
    assert per_job.objective <= periodic.objective * (1 + 1e-12)


def slow_highs(least_seconds, trials):
    """HiGHS on a machine so busy that a trial with less time finds nothing. Each trial's factor goes into `trials`."""

    def run(compiled, options, budget):
        trials.append(float(compiled.stretch))
        return highs.solve(compiled, options, budget) if budget.remaining > least_seconds(compiled) else Outcome()

    return replace(highs.SOLVER, run=run)


def margin_with(solver):
    compiled = compile_workload(
        workload(task("a", 10, {"gpu": 2}), task("b", 20, {"gpu": 2})), ScheduleGoal(objective="margin")
    )
    budget = Budget(time_limit=100, sense="max")
    return margin.widest_margin(compiled, solver, highs.Options(), budget, explains=False), budget


def test_a_first_trial_that_needs_most_of_the_time_gets_it():
    outcome, budget = margin_with(slow_highs(lambda compiled: 60 * (compiled.stretch == 1), []))
    assert outcome.solution
    assert budget.objective == pytest.approx(2.5, rel=1e-4)


def test_a_trial_that_times_out_says_nothing_about_the_margin():
    outcome, budget = margin_with(slow_highs(lambda _: 1000, trials := []))
    assert (outcome.infeasible, budget.bound, trials) == (False, None, [1])
    assert "one may exist" in outcome.reason
    assert "margin" not in outcome.reason


def test_a_search_that_fails_blames_no_task(monkeypatch):
    monkeypatch.setattr(conflict, "quick_search", lambda *_, **__: None)  # as when each is cut short
    compiled = compile_workload(workload(*(task(name, 10, {"gpu": 1}) for name in "abcd")))
    for budget in Budget(iterations=10), Budget(time_limit=60):
        found, _ = conflict.find_conflict(compiled, False, budget)
        assert (found.tasks, found.proven) == (list("abcd"), False)


def test_fixes_for_an_unproven_failure_come_after_the_advice_to_search_longer():
    problem = workload(*(task(name, 20, {"gpu": 3}, deadline=8) for name in "abc"))
    first, heading, *fixes = layerplan.solve(problem, iterations=50).reason.splitlines()
    assert first.endswith("but one may exist. Try more --iterations first.")
    assert heading.startswith("If a longer search fails too")
    assert "times as fast" in fixes[-1]


@pytest.mark.parametrize("solver", ["auto", "pso", "fastest-device"])
@pytest.mark.parametrize("per_job", [False, True])
def test_weights_that_are_all_zero_raise_no_warning(solver, per_job):
    problem = workload(task("a", 100 / 3, {"gpu": 4.123456789}, weight=0), task("b", 100 / 3, {"gpu": 9}, weight=0))
    assert layerplan.solve(problem, solver, iterations=5, per_job=per_job).objective == 0


@pytest.mark.parametrize(
    ("keys", "basis"),
    [
        ({"machine": {"devices": {"gpu": "cuda:0"}, "quantile": 0.9, "margin": 1.5}}, "0.9 quantile"),
        ({"origin": {"format": "trtexec", "margin": 1.3}}, "means multiplied by 1.3"),
    ],
)
@pytest.mark.parametrize("kind", [layerplan.Workload, layerplan.Plan])
def test_the_verdict_says_what_measured_times_are(kind, keys, basis):
    problem = kind.model_validate(document(task("a", 10, {"gpu": 1}), **keys))
    line = verdict_line(problem, layerplan.solve(problem, iterations=1))
    assert line.startswith("Every deadline is met at the measured times.")
    assert ("not worst cases" in line, basis in line) == (True, True)


@pytest.mark.slow
def test_so_does_that_of_a_workload_which_names_an_imported_table(cli, examples, tmp_path):
    assert (
        cli("import", "trtexec", f"gpu={examples}/profiles/gpu.json", "--margin", 1.4, "-o", "net.csv").returncode == 0
    )
    (tmp_path / "robot.yaml").write_text("devices: [gpu]\ntasks: [{name: net, rate: 30, layers: net.csv}]")
    assert "not worst cases. They are a profiler's means multiplied by 1.4" in cli("schedule", "robot.yaml").stdout
