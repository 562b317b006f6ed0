import json
import random
import subprocess
import sys
from threading import Event

import numpy as np
import pytest
from scipy.optimize import linprog

import layerplan
from layerplan.core.budget import Budget
from layerplan.formulations.selection.lagrangian import relax
from layerplan.instances.importers import mmkp
from layerplan.instances.selection.arrays import tightened
from layerplan.instances.selection.compiled import compile_selection
from layerplan.instances.selection.problem import Selection


def generated(**options):
    return next(iter(layerplan.generate("selection", **options).values()))


@pytest.fixture(scope="module")
def hard():
    return generated(tasks=60, resources=10, shape="correlated")


@pytest.mark.parametrize("solver", ["auto", "ga", "grasp", "pso", "ga:preset=published", "pso:preset=published"])
def test_an_iteration_count_repeats_on_any_number_of_workers(hard, solver):
    one, three, other = (
        layerplan.solve(hard, solver, iterations=3, workers=workers, seed=seed)
        for workers, seed in [(1, 5), (3, 5), (1, 6)]
    )
    assert one.choice == three.choice != other.choice


@pytest.mark.parametrize("solver", ["ga", "pso"])
@pytest.mark.slow
def test_the_population_learns_without_tabu_search(hard, solver):
    first, later = (layerplan.solve(hard, solver, preset="published", iterations=n).objective for n in (1, 40))
    assert later > first


@pytest.mark.parametrize("solver", ["auto", "ga", "grasp", "pso"])
def test_cancelling_returns_the_best_so_far(hard, solver):
    cancel = Event()
    result = layerplan.solve(
        hard, solver, time_limit=600, cancel=cancel, on_progress=lambda best, _: best and cancel.set()
    )
    assert result.status == "feasible"
    assert len(result.trace) == 1


@pytest.mark.parametrize("shape", ["networks", "correlated", "uncorrelated"])
@pytest.mark.parametrize("resources", [1, 4, 20])
def test_the_lagrangian_bound_reaches_the_linear_relaxation(shape, resources):
    knapsack = compile_selection(generated(tasks=40, resources=resources, shape=shape, room=0.15)).knapsack
    one_each = np.arange(40)[:, None] == knapsack.task
    relaxation = -linprog(-knapsack.value, knapsack.use.T, knapsack.capacity, one_each, np.ones(40)).fun
    assert relaxation * (1 - 1e-9) <= relax(tightened(knapsack), Budget()).bound <= relaxation * (1 + 1e-4)


@pytest.mark.slow
def test_deap_and_pyswarms_leave_the_caller_alone(tmp_path, examples):
    script = f"""
import logging, os, random, numpy, layerplan
logging.basicConfig()
def state():
    return random.getstate(), numpy.random.get_state()[1].tolist(), list(logging.root.handlers), logging.root.level
before = state()
for solver in "ga", "pso":
    layerplan.solve(layerplan.load({str(examples / "metrics.yaml")!r}), solver, iterations=3)
print(state() == before, os.listdir())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "True []\n"


@pytest.mark.parametrize("name", ["I01", "I02", "I03", "I04", "I05", "I06", "I07", "I13"])
@pytest.mark.slow
def test_the_public_instances_shuffled_and_judged(shared, name, monkeypatch):
    monkeypatch.syspath_prepend(shared / "judge")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from check_selection import check

    known = json.loads((shared / "data/knapsack/answers.json").read_text())[name]
    document, rng = mmkp.read([shared / "data/knapsack" / name]), random.Random(1)
    for members in document["tasks"], *(task["variants"] for task in document["tasks"]):
        rng.shuffle(members)
    result = layerplan.solve(Selection.model_validate(document), iterations=15)
    assert check(document, json.loads(result.to_json())) >= known["best"] * (1 - 0.002)
    assert known["best"] <= result.bound <= known["lp_bound"] * (1 + 1e-4)
