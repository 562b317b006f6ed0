"""Stretching a schedule's order, the search for the margin, and what a margin names as its limit."""

import random
from fractions import Fraction

import pytest

import layerplan
from layerplan.core.budget import Budget
from layerplan.core.deadline import Deadline
from layerplan.core.vectors import ints
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.result import ScheduleGoal
from layerplan.reports.views import verdict_line
from layerplan.strategies.scheduling.margin_bracket import MarginBracket
from layerplan.strategies.scheduling.margin_restarts import RestartSearch, luby
from layerplan.strategies.scheduling.stages import presolve
from layerplan.strategies.scheduling.stretching import retimed, widest_stretch
from support.dispatcher import random_workload
from support.workloads import task, tiny_robot_case, workload

BRAKE = [{"name": "brake", "path": ["a", "b"], "max_age": 6}]
SHARED = ["cpu", "gpu", {"name": "both", "occupies": ["cpu", "gpu"]}]
BY_HAND = {
    # 50 / (10 + 15)
    "a full device": (workload(task("a", 50, {"gpu": 10}), task("b", 50, {"gpu": 15})), 2, "device", "gpu"),
    # The periods' gcd is 10, and the two layers take 3.
    "periods out of step": (workload(task("a", 20, {"gpu": 1}), task("b", 30, {"gpu": 2})), 10 / 3, "device", "gpu"),
    # 9 / (2 + 1 + 3), while the other task has room.
    "a deadline": (
        workload(
            task("a", 50, {"gpu": 2}, {"time": {"cpu": 3}, "transfer": {"cpu": 1}}, deadline=9),
            task("b", 50, {"gpu": 5}),
        ),
        1.5,
        "task",
        "a",
    ),
    "a follower's deadline": (
        workload(task("a", 50, {"gpu": 4}), task("b", 50, {"gpu": 4}, after="a", deadline=10)),
        1.25,
        "task",
        "b",
    ),
    # 6 / (2 + 3)
    "a chain": (
        workload(task("a", 10, {"gpu": 2}), task("b", 20, {"gpu": 3}, reads="a"), chains=BRAKE),
        1.2,
        "chain",
        "brake",
    ),
    "an occupied device": (
        workload(task("a", 20, {"both": 5}), task("b", 20, {"cpu": 3}), task("c", 20, {"gpu": 1}), devices=SHARED),
        2.5,
        "device",
        "cpu",
    ),
}


@pytest.mark.parametrize("solver", ["auto", "pso"])
@pytest.mark.parametrize("case", BY_HAND)
def test_a_margin_is_exact_and_names_its_limit(case, solver):
    problem, margin, kind, name = BY_HAND[case]
    result = layerplan.solve(problem, solver, objective="margin", iterations=20)
    assert (result.objective, result.limit_kind, result.limit) == (pytest.approx(margin, rel=1e-8), kind, name)
    assert f'{kind} "{name}".' in verdict_line(problem, result)


def test_a_margin_under_one_names_its_limit_too():
    problem = workload(task("a", 40, {"gpu": 20}), task("b", 40, {"gpu": 30}))
    result = layerplan.solve(problem, objective="margin", iterations=20)
    assert (result.status, result.limit) == ("infeasible", "gpu")
    assert 'is 0.8, and a schedule needs 1. The margin is limited by the device "gpu".' in result.reason


def test_only_a_margin_has_a_limit():
    assert "limit" not in layerplan.solve(BY_HAND["a chain"][0], iterations=5).model_dump()


def test_the_search_stops_at_a_certificate():
    result = layerplan.solve(BY_HAND["a full device"][0], "grasp", objective="margin", time_limit=250)
    assert (result.status, result.objective) == ("optimal", 2)


def test_the_stated_times_are_tried_even_without_the_time_to_compile_another_factor():
    compiled = compile_workload(BY_HAND["a full device"][0], ScheduleGoal(objective="margin"))
    bracket = MarginBracket(compiled, Budget(time_limit=1000, sense="max"))
    bracket.compiling_seconds = 2000
    RestartSearch(bracket).run()
    assert bracket.fits == 1


def test_stretching_keeps_the_order_even_if_another_is_wider():
    # The long layer runs first, so the urgent one ends at 4 + 1, by its deadline of 6.
    compiled = compile_workload(workload(task("long", 20, {"gpu": 4}), task("urgent", 20, {"gpu": 1}, deadline=6)))
    stretch = widest_stretch(compiled, compiled, Placement(ints([0, 1]), ints([0, 4])), Deadline(None))
    assert stretch.factor == Fraction(6, 5)
    at_the_factor = compile_workload(compiled.workload, stretch=stretch.factor)
    schedule = at_the_factor.schedule(retimed(at_the_factor, stretch.order, Deadline(None)))
    assert [entry.layers[0].start for entry in schedule] == [0, 4.8]
    just_above = compile_workload(compiled.workload, stretch=Fraction(1201, 1000))
    assert retimed(just_above, stretch.order, Deadline(None)) is None


def test_a_stretched_schedule_passes_the_checker_at_exactly_its_factor(cases):
    stretched = 0
    for seed in range(cases or 120):
        made = (random_workload if seed % 3 == 0 else tiny_robot_case)(seed)[0]
        problem = layerplan.Workload.model_validate(made)
        goal = ScheduleGoal(objective="margin", per_job=random.Random(seed).random() < 0.4)
        compiled = compile_workload(problem, goal)
        placement = presolve(compiled).instance and GraspSearch(compiled, Budget(iterations=5)).run()
        if not placement:
            continue
        stretch = widest_stretch(compiled, compiled, placement, Deadline(None))
        longer = compile_workload(problem, goal, stretch=stretch.factor)
        tasks = longer.schedule(retimed(longer, stretch.order, Deadline(None)))
        verdict = layerplan.check(problem, layerplan.ScheduleResult(objective_name="margin", tasks=tasks))
        assert (verdict.violations, stretch.factor >= 1) == ([], True), seed
        assert verdict.objective == pytest.approx(float(stretch.factor), rel=2e-5), seed
        stretched += stretch.factor > 1
    assert stretched >= 20


def test_an_iteration_count_gives_the_same_margin_on_any_workers(examples):
    problem = layerplan.load(examples / "orin.yaml")
    one, three = (layerplan.solve(problem, objective="margin", iterations=30, workers=n, per_job=True) for n in (1, 3))
    assert one.tasks
    assert one.tasks == three.tasks


def test_the_restart_sequence():
    assert [luby(index) for index in range(1, 16)] == [1, 1, 2, 1, 1, 2, 4, 1, 1, 2, 1, 1, 2, 4, 8]
