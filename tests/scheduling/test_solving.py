"""What `solve` promises whatever the solver."""

import json
import subprocess
import sys
from fractions import Fraction
from threading import Event

import highspy
import pytest

import layerplan
from support.used_memory import allocate_used_memory
from support.workloads import task, workload

PAIR = workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}))


@pytest.fixture(scope="module")
def robot(examples):
    return layerplan.load(examples / "robot.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["grasp", "auto"])
def test_a_seed_and_a_count_give_one_answer_on_any_number_of_workers(solver):
    layers = [{"cpu": 0.2 + 0.13 * (i % 7), "gpu": 0.1 + 0.07 * (i % 5)} for i in range(25)]
    problem = workload(*(task(f"t{i}", 50 * (1 + i % 2), *layers[i:], weight=1 + i % 3) for i in range(8)))
    answers = [layerplan.solve(problem, solver, iterations=1500, seed=3, workers=workers) for workers in (1, 2, 5)]
    assert answers[0].tasks == answers[1].tasks == answers[2].tasks
    assert answers[0].tasks != layerplan.solve(problem, solver, iterations=1500, seed=4).tasks


def in_unit(unit, factor):
    def time(value):
        return float(Fraction(str(value)) * factor)

    detector = [
        {"cpu": time(4.1), "gpu": time(0.6)},
        {"time": {"cpu": time(9.3), "gpu": time(7.4)}, "transfer": {"gpu": time(0.3)}},
    ]
    lanes = [{"cpu": time(8.7), "gpu": time(3.3)}] * 3
    return workload(task("a", None, *detector, rate=30), task("b", time(100), *lanes, release=time(0.2)), unit=unit)


@pytest.mark.parametrize("settings", [{"solver": "highs"}, {"solver": "grasp", "iterations": 50}])
def test_the_unit_does_not_change_the_answer(settings):
    def starts(unit, factor):
        tasks = layerplan.solve(in_unit(unit, factor), **settings).tasks
        return [(slot.device, round(slot.start / factor, 9)) for entry in tasks for slot in entry.layers]

    assert starts("ms", 1) == starts("s", Fraction(1, 1000)) == starts("us", 1000)


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["grasp", "auto", "highs"])
def test_cancelling_returns_the_best_so_far(robot, solver):
    cancel = Event()
    result = layerplan.solve(
        robot, solver, time_limit=1e6, cancel=cancel, on_progress=lambda best, _: best and cancel.set()
    )
    assert result.status == "feasible"
    assert result.trace[-1][1] == result.objective


def test_a_result_survives_its_own_file(robot, tmp_path):
    result = layerplan.solve(robot, iterations=100)
    (tmp_path / "result.json").write_text(result.to_json())
    assert layerplan.load_result(robot, tmp_path / "result.json") == result
    assert json.loads(result.to_json()).keys() >= {"version", "kind", "problem_hash", "sense", "found_by", "trace"}


def test_a_mip_too_large_for_the_time_limit_is_not_started():
    problem = workload(*(task(f"t{i}", 1000, *[{"cpu": 1, "gpu": 1}] * 60) for i in range(10)))
    result = layerplan.solve(problem, "highs", time_limit=0.5)
    assert result.status == "unknown"
    assert "rows" in result.reason
    assert "--solver grasp" in result.reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "grsap"}, 'did you mean "grasp"'),
        ({"solver": "highs:formulaton=compact"}, 'did you mean "formulation"'),
        ({"solver": "highs:formulation=big"}, "'compact' or 'hyperperiod'"),
        ({"solver": "highs:compact"}, "name=value"),
        ({"solver": "highs", "iterations": 5}, "does not count iterations"),
        ({"solver": "absent.py:solve"}, "no such file"),
        ({"time_limit": 0}, "time_limit"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"workers": 0}, "workers"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.solve(PAIR, **settings)


def starting_at(*starts):
    def mine(problem, *, time_limit, seed):
        slots = [[{"name": "l0", "device": "gpu", "start": start}] for start in starts]
        return {"tasks": [{"name": each.name, "layers": own} for each, own in zip(problem.tasks, slots, strict=True)]}

    return mine


def test_a_users_solver_goes_through_the_checker():
    result = layerplan.solve(PAIR, starting_at(30, 0))
    assert (result.status, result.objective, result.solver) == ("feasible", 80, "mine")
    with pytest.raises(layerplan.InvalidAnswerError, match="overlap"):
        layerplan.solve(PAIR, starting_at(0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("formulation", ["compact", "hyperperiod"])
@pytest.mark.parametrize("name", ["model.mps", "model.lp"])
@pytest.mark.parametrize(("unit", "factor"), [("ms", 1), ("us", 1000)])
def test_highs_reads_an_export_back_to_the_same_optimum(tmp_path, formulation, name, unit, factor):
    problem = in_unit(unit, factor)
    layerplan.export(problem, tmp_path / name, formulation=formulation)
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(tmp_path / name)) == highspy.HighsStatus.kOk
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(
        layerplan.solve(problem, "highs", time_limit=60).objective, rel=1e-4
    )


@pytest.mark.slow
def test_loading_and_checking_import_no_solver(examples):
    script = f"""
import sys, layerplan
assert "pydantic" not in sys.modules
layerplan.check(layerplan.load({str(examples / "robot.yaml")!r}), {{"tasks": []}})
assert not {{"numba", "pyomo", "highspy"}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_schedule_per_job_does_not_depend_on_what_was_in_memory(monkeypatch):
    (problem,) = layerplan.generate("workload").values()
    expected = layerplan.solve(problem, "grasp", iterations=60, per_job=True).tasks
    allocate_used_memory(monkeypatch)
    assert layerplan.solve(problem, "grasp", iterations=60, per_job=True).tasks == expected
