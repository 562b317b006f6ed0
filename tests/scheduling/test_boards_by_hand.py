"""Each board and pipeline key, mode and objective, solved by hand."""

import pytest

import layerplan
from support.workloads import task, workload


def dla(**keys):
    return ["gpu", {"name": "dla", **keys}]


EITHER, GPU = {"dla": 1, "gpu": 4}, {"gpu": 1}
SPLITTER = task("b", 10, {"dla": 2}, release=2, weight=10)
TWO_RATES = task("a", 10, {"gpu": 4}), task("b", 20, {"gpu": 8})

CASES = {
    # Two segments would take 1 + 1 + 1. With one, a layer stays on the gpu: 1 + 1 + 4.
    "max_segments": (workload(task("a", 20, EITHER, GPU, EITHER), devices=dla(max_segments=1)), {}, 6),
    # The cap is over all tasks, and the heavier gets it: 2 × 1 + 4.
    "a shared cap": (
        workload(task("a", 20, EITHER, weight=2), task("b", 20, EITHER), devices=dla(max_segments=1)),
        {},
        6,
    ),
    # Paid once for two layers: 5 + 1 + 1, against 4 + 4.
    "segment_overhead": (workload(task("a", 20, EITHER, EITHER), devices=dla(segment_overhead=5)), {}, 7),
    # b cannot come between a's layers, so a follows it: 10 × 2 + 8. On a plain device it would be 10 × 2 + 6.
    "back to back": (
        workload(task("a", 10, {"dla": 2}, {"dla": 2}), SPLITTER, devices=dla(segment_overhead=0)),
        {},
        28,
    ),
    # The segment's second layer needs the gpu's output at 5, so the whole segment waits for it: 5 + 1 + 1.
    "a segment waits for its last input": (
        workload(
            task("a", 20, {"gpu": 5}, {"time": {"dla": 1}, "after": []}, {"time": {"dla": 1}, "after": ["l0", "l1"]}),
            devices=dla(max_segments=1),
        ),
        {},
        7,
    ),
    # The gpu reads the segment's first layer, whose output leaves with the second's: 1 + 3, a transfer of 2, then 1.
    "a segment's outputs leave at its end": (
        workload(
            task("a", 20, {"dla": 1}, {"dla": 3}, {"time": {"gpu": 1}, "after": ["l0"], "transfer": {"gpu": 2}}),
            devices=dla(segment_overhead=0),
        ),
        {},
        7,
    ),
    # On the dla, the long branch would hold back the side branch: 1 + 3 + 4. On the gpu it does not: 1 + 5.
    "a fork moves a layer off the segment": (
        workload(
            task("a", 20, {"dla": 1}, {"dla": 3, "gpu": 5}, {"time": {"cpu": 4}, "after": ["l0"]}),
            devices=[*dla(segment_overhead=0), "cpu"],
        ),
        {},
        6,
    ),
    # The follower inherits the release, so its response is end to end: 3 + (3 + 2).
    "after": (workload(task("b", 10, {"cpu": 2}, after=["a"]), task("a", 10, {"gpu": 3}, release=4)), {}, 8),
    # b is released as a ends, and never waits: 4 + 5.
    "release: auto": (workload(task("a", 10, {"gpu": 4}), task("b", 10, {"gpu": 5}, release="auto")), {}, 9),
    # The only way not to wait is a phase of 3: 4 + (1 + 6) + (1 + 6 + 1).
    "a follower shares a free release": (
        workload(
            task("a", 10, {"gpu": 4}),
            task("b", 10, {"cpu": 1}, {"gpu": 6}, release="auto"),
            task("c", 10, {"cpu": 1}, after=["b"]),
        ),
        {},
        19,
    ),
    # b is released as its leader ends: 3 + 2.
    "a follower with its own free release": (
        workload(task("a", 10, {"gpu": 3}), task("b", 10, {"cpu": 2}, after=["a"], release="auto")),
        {},
        5,
    ),
    # The slot's period is 20, the largest multiple of 10 within half the deadline: 4 + (20 + 3).
    "min_gap": (workload(task("a", 10, {"gpu": 4}), task("b", None, {"gpu": 3}, min_gap=200, deadline=50)), {}, 27),
    # Here it is 10/3, the largest fraction of 10 within half of 9: 1 + (10/3 + 1).
    "a short min_gap": (workload(task("a", 10, {"gpu": 1}), task("b", None, {"gpu": 1}, min_gap=9)), {}, 16 / 3),
    # Strictly periodic, 4 + 8 exceeds the gcd. Per job, b runs from 4 to 12 and a's second job waits 2: (4 + 6)/2 + 12.
    "per job": (workload(*TWO_RATES), {"per_job": True}, 17),
    # Both of a's jobs use the one segment that the dla holds, and b takes the gpu: 2 × 1 + 4.
    "jobs share a segment": (
        workload(task("a", 10, EITHER, weight=2), task("b", 20, EITHER), devices=dla(max_segments=1)),
        {"per_job": True},
        6,
    ),
    # The long task's first layer goes first: 2 + 6, while the other ends at 3. By response it would be 1 + 2 + 6.
    "makespan": (workload(task("a", 20, GPU), task("b", 20, {"gpu": 2}, {"cpu": 6})), {"objective": "makespan"}, 8),
    # (10 + 15) m ≤ 50.
    "margin": (workload(task("a", 50, {"gpu": 10}), task("b", 50, {"gpu": 15})), {"objective": "margin"}, 2),
    # Transfers and overheads grow too: (1 + 2 + 3 + 1 + 1) m ≤ 12.
    "margin with a segment": (
        workload(
            task("a", 12, GPU, {"time": {"dla": 1}, "transfer": {"dla": 2}}, {"dla": 1}),
            devices=dla(segment_overhead=3),
        ),
        {"objective": "margin"},
        1.5,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["auto", "highs", "highs:formulation=hyperperiod", "highs:warm_start=true"])
@pytest.mark.parametrize("case", CASES)
def test_exact_solvers_prove_the_optimum(case, solver):
    problem, goal, optimum = CASES[case]
    result = layerplan.solve(problem, solver, time_limit=60, **goal)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))
    assert layerplan.check(problem, result.model_dump()).valid


@pytest.mark.parametrize("case", CASES)
def test_the_search_finds_the_optimum(case):
    problem, goal, optimum = CASES[case]
    assert layerplan.solve(problem, "grasp", iterations=500, **goal).objective == pytest.approx(optimum, rel=1e-4)


def test_the_result_gives_what_the_solver_chose():
    follower = layerplan.solve(CASES["a follower shares a free release"][0]).tasks
    assert [entry.release for entry in follower] == [None, 3, 3]
    assert [entry.period for entry in layerplan.solve(CASES["min_gap"][0]).tasks] == [None, 20]
    per_job = layerplan.solve(workload(*TWO_RATES), per_job=True).model_dump()["tasks"][0]
    assert (per_job.keys(), [job["layers"][0]["start"] for job in per_job["jobs"]]) == (
        {"name", "response", "jobs"},
        [0, 12],
    )


@pytest.mark.parametrize(("solver", "status"), [("auto", "infeasible"), ("highs", "infeasible"), ("grasp", "unknown")])
def test_a_margin_below_one_is_no_answer(solver, status):
    result = layerplan.solve(
        workload(task("a", 40, {"gpu": 20}), task("b", 40, {"gpu": 30})), solver, objective="margin"
    )
    assert (result.status, result.tasks) == (status, None)
    assert "margin found is 0.8," in result.reason


def test_cpsat_refuses_per_job_by_name():
    pytest.importorskip("ortools")
    with pytest.raises(layerplan.InputError, match="--per-job"):
        layerplan.solve(workload(*TWO_RATES), "cpsat", per_job=True)


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case, (_, goal, _) in CASES.items() if not goal.get("per_job")])
def test_cpsat_honours_the_rest(case):
    pytest.importorskip("ortools")
    problem, goal, optimum = CASES[case]
    assert layerplan.solve(problem, "cpsat", time_limit=60, **goal).objective == pytest.approx(optimum, rel=1e-4)


def slots(*placed):
    return [{"name": f"l{index}", "device": device, "start": start} for index, (device, start) in enumerate(placed)]


def gpu_jobs(*starts):
    return [{"layers": slots(("gpu", start))} for start in starts]


BROKEN = {
    "holds 2 segments": ("max_segments", {"layers": slots(("dla", 0), ("gpu", 1), ("dla", 2))}),
    'in its segment on "dla" ends at 6': ("segment_overhead", {"layers": slots(("dla", 0), ("dla", 5))}),
    "needs all its inputs when it starts": (
        "a segment waits for its last input",
        {"layers": slots(("gpu", 0), ("dla", 4), ("dla", 5))},
    ),
    'arrives at 6, since outputs leave the segment from "l0" to "l1" of "a" only when it ends': (
        "a segment's outputs leave at its end",
        {"layers": slots(("dla", 0), ("dla", 1), ("gpu", 3))},
    ),
    # b would fit into the gap, but the segment holds the dla throughout.
    'the segment from "l0" to "l1" of "a" and layer "l0" of "b" run at the same time': (
        "back to back",
        {"layers": slots(("dla", 0), ("dla", 4))},
        {"layers": slots(("dla", 2))},
    ),
    "arrives at 6": ("segment_overhead", {"layers": slots(("dla", 0), ("gpu", 1))}),
    "after: ": ("after", {"layers": slots(("cpu", 6))}, {"layers": slots(("gpu", 4))}),
    "needs a `release`": (
        "release: auto",
        {"layers": slots(("gpu", 0))},
        {"layers": slots(("gpu", 14)), "release": 14},
    ),
    "is released at 0": (
        "release: auto",
        {"layers": slots(("gpu", 1)), "release": 1},
        {"layers": slots(("gpu", 5)), "release": 5},
    ),
    "has the period 20": (
        "min_gap",
        {"layers": slots(("gpu", 0))},
        {"layers": slots(("gpu", 4)), "release": 4, "period": 10},
    ),
    "responds in 57": ("min_gap", {"layers": slots(("gpu", 0))}, {"layers": slots(("gpu", 34)), "release": 0}),
    "has 2 jobs": ("per job", {"jobs": gpu_jobs(0)}, {"jobs": gpu_jobs(4)}),
    "(job 1) and": ("per job", {"jobs": gpu_jobs(0, 11)}, {"jobs": gpu_jobs(4)}),
    "(job 1) starts at 4, before 10": ("per job", {"jobs": gpu_jobs(0, 4)}, {"jobs": gpu_jobs(8)}),
    "job order": ("per job", {"jobs": gpu_jobs(16, 12)}, {"jobs": gpu_jobs(0)}),
}


@pytest.mark.parametrize("phrase", BROKEN)
def test_the_checker_names_each_broken_rule(phrase):
    case, *entries = BROKEN[phrase]
    problem = CASES[case][0]
    tasks = [{"name": each.name} | entry for each, entry in zip(problem.tasks, entries, strict=True)]
    violations = layerplan.check(problem, {"tasks": tasks}).violations
    assert any(phrase in violation for violation in violations), violations
