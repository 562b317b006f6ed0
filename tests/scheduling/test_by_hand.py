"""Cases solved by hand, on every solver."""

import pytest

import layerplan
from support.workloads import task, workload

EXACT = ["auto", "highs", "highs:formulation=hyperperiod", "highs:warm_start=true"]

FEASIBLE = {
    # The short one first: 20 + (20 + 30).
    "one device": (workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30})), 70),
    # The heavy one first: 5 × 30 + (30 + 20).
    "weights": (workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}, weight=5)), 200),
    # b must go first to meet its deadline: 30 + 50.
    "deadline": (workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}, deadline=30)), 80),
    # The device idles until b arrives at 1: 10 × 1 + (2 + 8), against 8 + 10 × 8.
    "waiting pays": (workload(task("a", 20, {"gpu": 8}), task("b", 20, {"gpu": 1}, release=1, weight=10)), 20),
    # Moving costs 1 + 3 + 1, and staying 1 + 5.
    "transfer pays": (workload(task("a", 20, {"cpu": 1}, {"time": {"cpu": 5, "gpu": 1}, "transfer": {"gpu": 3}})), 5),
    # Moving costs 1 + 5 + 1, and staying 1 + 5. The first layer has no input, so its transfer is free.
    "transfer does not pay": (
        workload(
            task(
                "a",
                20,
                {"time": {"cpu": 1}, "transfer": {"cpu": 9}},
                {"time": {"cpu": 5, "gpu": 1}, "transfer": {"gpu": 5}},
            )
        ),
        6,
    ),
    # From the slower dla the way is free: 2 + 0 + 1, against 1 + 4 + 1.
    "transfer by source": (
        workload(task("a", 20, {"cpu": 1, "dla": 2}, {"time": {"gpu": 1}, "transfer": {"gpu": {"cpu": 4}}})),
        3,
    ),
    # 1 + max(4, 5) + 1.
    "branches side by side": (
        workload(
            task(
                "a",
                20,
                {"cpu": 1},
                {"cpu": 4, "gpu": 4},
                {"time": {"cpu": 5, "gpu": 5}, "after": ["l0"]},
                {"time": {"cpu": 1}, "after": ["l1", "l2"]},
            )
        ),
        7,
    ),
    # The third layer is ready at 11, while the next job's first has the cpu from 10 to 14: it ends at 18.
    "own next job": (workload(task("a", 10, {"cpu": 4}, {"gpu": 7}, {"cpu": 4}, deadline=30)), 18),
    # a runs from 8 to 12, so from 0 to 2 of the next cycle: 4 + (2 + 3).
    "across the end": (workload(task("a", 10, {"gpu": 4}, release=8, deadline=4), task("b", 10, {"gpu": 3})), 9),
    # gcd(100/3, 100) = 100/3 holds both exactly when b follows a at once: 10 + (10 + 23).
    "thirty hertz": (workload(task("a", None, {"gpu": 10}, rate=30, weight=1), task("b", 100, {"gpu": 23})), 43),
    # A layer of no time runs in the middle of another: 10 + 0.
    "zero time": (workload(task("a", 10, {"gpu": 10}), task("b", 10, {"gpu": 0}, release=5, deadline=0)), 10),
    # In binary floating point, 0.1 + 0.2 is more than 0.3.
    "exact decimals": (workload(task("a", 0.3, {"gpu": 0.1}, {"gpu": 0.2})), 0.3),
    # These periods cannot share a device, so the lighter task takes the slow one: 2 × 5 + 9.
    "awkward periods": (
        workload(task("a", 33.333, {"gpu": 5, "cpu": 9}, weight=2), task("b", 100, {"gpu": 5, "cpu": 9})),
        19,
    ),
    # No 64-bit tick divides both 0.30000000000000004 and 1e-30: (0.3 + 1e-30) + (0.3 + 700).
    "rounded times": (
        workload(task("a", 1000, {"gpu": 0.1 + 0.2}, {"gpu": 1e-30}), task("b", 1000, {"gpu": 700})),
        700.6,
    ),
    # Nor these periods, of which the first two can share: 1 + (1 + 2) + 4.
    "rounded periods": (
        workload(
            task("a", None, {"gpu": 1}, rate=29.97002997002997),
            task("b", None, {"gpu": 2}, rate=29.97002997002997 / 2),
            task("c", None, {"cpu": 4}, rate=7.123456789012347),
        ),
        8,
    ),
    "distant deadline": (
        workload(task("a", 1, {"gpu": 0.4}, deadline=8e7), task("b", 1, {"gpu": 0.5}, deadline=8e7)),
        1.3,
    ),
    "no weights": (workload(task("a", 50, {"gpu": 20}, weight=0), task("b", 50, {"gpu": 30}, weight=0)), 0),
}
NOT_UNROLLABLE = {"rounded periods"}

INFEASIBLE = {
    "overload": (workload(task("a", 49, {"gpu": 20}), task("b", 49, {"gpu": 30})), ['"gpu" is overloaded', "102%"]),
    "two devices overloaded": (
        workload(*(task(name, 10, {"cpu": 7, "gpu": 8}) for name in "abc")),
        ['"cpu", "gpu" are overloaded', "105%"],
    ),
    # The gpu has room for 2.5 of them and the cpu for 1, and there are 4: 4 / 3.5 is 114%.
    "no split of the layers": (
        workload(*(task(name, 10, {"cpu": 10, "gpu": 4}) for name in "abcd")),
        ["The board is overloaded", "at least 11"],
    ),
    "long path": (workload(task("a", 10, {"cpu": 4}, {"gpu": 7})), ['"a" needs at least 11 ms', "10 ms"]),
    "long layer": (workload(task("a", 10, {"cpu": 11}, deadline=30)), ['layer "l0" of "a"', "own next job"]),
    "near-miss periods": (
        workload(task("a", 33.333, {"gpu": 5}), task("b", 100, {"gpu": 5})),
        ["33.333 and 100", '`period: 100/3` (30 Hz) for "a"'],
    ),
    # Both must run within the first 5 ms, and take 6.
    "no simple cause": (
        workload(task("a", 20, {"gpu": 3}, deadline=5), task("b", 20, {"gpu": 3}, deadline=5)),
        ["deadline"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("solver", EXACT)
@pytest.mark.parametrize("case", FEASIBLE)
def test_exact_solvers_prove_the_optimum(case, solver):
    problem, optimum = FEASIBLE[case]
    if case in NOT_UNROLLABLE and "hyperperiod" in solver:
        with pytest.raises(layerplan.InputError, match="1,000,000 layer runs"):
            layerplan.solve(problem, solver)
        return
    result = layerplan.solve(problem, solver, time_limit=60)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum))
    assert result.bound == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("case", FEASIBLE)
def test_the_search_finds_the_optimum(case):
    problem, optimum = FEASIBLE[case]
    assert layerplan.solve(problem, "grasp", iterations=300).objective == pytest.approx(optimum)


@pytest.mark.slow
@pytest.mark.parametrize("solver", EXACT)
@pytest.mark.parametrize("case", INFEASIBLE)
def test_infeasibility_is_explained(case, solver):
    problem, phrases = INFEASIBLE[case]
    result = layerplan.solve(problem, solver, time_limit=60)
    assert (result.status, result.objective, result.bound, result.tasks) == ("infeasible", None, None, None)
    assert all(phrase in result.reason for phrase in phrases), result.reason


@pytest.mark.parametrize("case", INFEASIBLE)
def test_the_search_never_claims_infeasibility(case):
    result = layerplan.solve(INFEASIBLE[case][0], "grasp", iterations=100)
    assert result.status == "unknown"
    assert "--" in result.reason


def test_awkward_periods_are_named_even_when_a_schedule_exists():
    (note,) = layerplan.solve(FEASIBLE["awkward periods"][0], "grasp", iterations=10).notes
    assert "33.333 and 100" in note
    assert "`period: 100/3` (30 Hz)" in note
