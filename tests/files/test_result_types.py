"""Every field of what the public functions return is of its declared type."""

import json
from pathlib import Path

import numpy as np
import pytest

import layerplan
from layerplan.api.kinds import KINDS
from support.declared_types import faults, type_faults

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "stored"
GOALS = [
    ("workload", {"objective": "makespan", "per_job": True}),
    ("workload", {"objective": "margin"}),
    ("misfit", {}),
    ("selection", {"objective": "fair"}),
    ("plan", {"ladder": True}),
    ("mapping", {"first": True}),
]


def load(name):
    return layerplan.load(STORED / f"{name}.yaml")


def test_the_comparison_notices_look_alikes():
    assert faults(layerplan.Verdict(1.5, ["fault"])) == []
    assert len(faults(layerplan.Verdict(np.float64(1.5), ("fault",), [np.str_("note")]))) == 3


@pytest.mark.parametrize(("kind", "solver"), [(kind, name) for kind in KINDS for name in KINDS[kind].solver_modules])
def test_the_result_of_each_solver(kind, solver):
    problem = KINDS[kind].pipeline.sample()
    progress = []
    effort = {"iterations": 20} if KINDS[kind].solver(solver).counts_iterations else {"time_limit": 60}
    result = layerplan.solve(problem, solver, on_progress=lambda *figures: progress.append(figures), **effort)
    assert result.solution is not None
    assert faults(result) + faults(layerplan.check(problem, result)) == []
    assert type_faults(progress, list[tuple[float | None, float | None]]) == []


@pytest.mark.parametrize(("name", "goal"), GOALS)
def test_the_result_of_each_goal_and_its_saved_copy(name, goal):
    problem = load(name)
    result = layerplan.solve(problem, iterations=200, **goal)
    copy = layerplan.load_result(problem, json.loads(result.to_json()))
    assert faults(problem) + faults(result) + faults(copy) + faults(layerplan.check(problem, result)) == []
    assert copy == result


def test_link_loads_are_a_plain_list():
    loads = layerplan.solve(load("mapping"), iterations=20).link_load
    assert loads
    assert json.loads(json.dumps(loads + loads)) == 2 * [list(load) for load in loads]


@pytest.mark.parametrize("kind", KINDS)
def test_generated_problems(kind):
    assert type_faults(layerplan.generate(kind), dict[str, KINDS[kind].problem]) == []


def test_fused_admitted_and_simulated_mappings():
    problem = load("mapping")
    live = layerplan.LiveAccelerator(problem)
    admission = live.admit(problem.task, first=False, iterations=20)
    assert admission
    simulation = layerplan.simulate(problem, arrivals=5, loads=[0.5], solve_time=0.1)
    assert faults(layerplan.fuse(problem, 3)) + faults(admission) + faults(live) + faults(simulation) == []


def test_a_simulated_workload():
    problem = load("workload")
    result = layerplan.solve(problem, iterations=20)
    assert faults(layerplan.simulate(problem, result, policies=["plan", "fastest"], noise=0.1, duration=1)) == []


def test_a_fixed_workload():
    problem = load("misfit")
    fixes = layerplan.solve(problem, iterations=200).fixes
    assert fixes
    assert [fault for fix in fixes for fault in faults(layerplan.apply_fix(problem, fix))] == []


def test_the_runs_of_a_study(tmp_path):
    runs = layerplan.compare([STORED / "selection.yaml"], "grasp", tmp_path, iterations=5).runs
    assert faults(runs[0]) == []
