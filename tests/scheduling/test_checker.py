"""The schedule checker accepts valid schedules and names each broken rule."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from support.workloads import task, workload

PROBLEM = workload(
    task("a", 10, {"cpu": 2}, {"time": {"gpu": 3}, "transfer": {"gpu": 1}}, {"cpu": 1}, release=1, deadline=25),
    task("b", 20, {"gpu": 4, "cpu": 21}, weight=2, deadline=40),
)


def result(a=(1, 4, 7), b=0, device="gpu", **claims):
    """Valid by default: a responds in 7 and b in 4, so the objective is 7 + 2 × 4."""
    slots = [{"name": f"l{i}", "device": on, "start": a[i]} for i, on in enumerate(["cpu", "gpu", "cpu"])]
    other = [{"name": "l0", "device": device, "start": b}]
    return {"tasks": [{"name": "a", "layers": slots}, {"name": "b", "layers": other}]} | claims


def edited(change):
    answer = result()
    change(answer["tasks"])
    return answer


def test_a_valid_schedule_needs_only_its_solution_key():
    verdict = layerplan.check(PROBLEM, result(solver={"name": "another tool"}, status="SAT"))
    assert (verdict.valid, verdict.objective) == (True, 15)


BROKEN = {
    'assignment: task "b" is missing': edited(lambda tasks: tasks.pop()),
    'assignment: task "b" appears 2 times': edited(lambda tasks: tasks.append(tasks[1])),
    'assignment: unknown task "c"': edited(lambda tasks: tasks.append(tasks[1] | {"name": "c"})),
    'assignment: layer "l2" of "a" is missing': edited(lambda tasks: tasks[0]["layers"].pop()),
    'assignment: layer "l0" of "b" appears 2': edited(lambda tasks: tasks[1]["layers"].extend(tasks[1]["layers"])),
    'assignment: layer "l0" of "b" cannot run on "dla"': result(device="dla"),
    'release: layer "l0" of "a"': result(a=(0.5, 4, 7)),
    'precedence: layer "l2" of "a"': result(a=(1, 4, 6.5)),
    'from "l0" arrives at 4': result(a=(1, 3.5, 7), b=7),
    'deadline: "a" responds in 27': result(a=(1, 4, 27)),
    'overlap: layer "l1" of "a" and layer "l0" of "b"': result(b=0.001),
    '"b" run at the same time on "gpu"': result(b=13),  # with a's second job
    'layer "l0" of "b" run at the same time': result(a=(1, 8, 13), b=0),  # across the hyperperiod's end
    'overlap: layer "l0" of "a" and layer "l2" of "a"': result(a=(1, 4, 11.5)),
    "overlaps its own next job": result(device="cpu"),
    "claim: the objective is 15, not 14": result(objective=14),
    "claim: the objective 15 is better than the bound 16": result(bound=16),
    'claim: "b" responds in 4, not in 3': edited(lambda tasks: tasks[1].update(response=3)),
    "holds no solution": {"status": "infeasible"},
}


@pytest.mark.parametrize("phrase", BROKEN)
def test_each_broken_rule_is_named(phrase):
    violations = layerplan.check(PROBLEM, BROKEN[phrase]).violations
    assert any(phrase in violation for violation in violations), violations


def test_a_start_must_be_finite():
    with pytest.raises(layerplan.InputError, match="start"):
        layerplan.check(PROBLEM, result(b=math.nan))


def test_an_old_schedule_can_be_checked_against_new_times():
    old = layerplan.solve(workload(task("a", 10, {"cpu": 4})))
    verdict = layerplan.check(workload(task("a", 10, {"cpu": 5})), old)
    assert (verdict.valid, verdict.objective, len(verdict.notes)) == (True, 5, 1)
    assert not layerplan.check(workload(task("a", 10, {"cpu": 5}, deadline=4)), old).valid


@settings(max_examples=500)
@given(st.integers(0, 10**9))
def test_overlaps_are_those_of_the_unrolled_timeline(seed):
    rng = random.Random(seed)
    runs = [(rng.choice([6, 8, 12, 24]), rng.randint(0, 3), rng.randint(0, 30)) for _ in range(rng.randint(2, 4))]
    cells = [
        (start + job + tick) % 24
        for period, time, start in runs
        for job in range(0, 24, period)
        for tick in range(time)
    ]
    problem = workload(*(task(f"t{i}", period, {"gpu": time}, deadline=99) for i, (period, time, _) in enumerate(runs)))
    tasks = [
        {"name": f"t{i}", "layers": [{"name": "l0", "device": "gpu", "start": run[2]}]} for i, run in enumerate(runs)
    ]
    assert layerplan.check(problem, {"tasks": tasks}).valid == (len(set(cells)) == len(cells))
