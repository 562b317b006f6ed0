"""The baselines, the published presets and the particle swarm."""

import subprocess
import sys

import pytest

import layerplan
from support.workloads import task, workload

# Each network is 6 on the gpu and 9 on the cpu, but its first layer is quicker on the cpu.
LAYERS = {"gpu": 4, "cpu": 3}, {"gpu": 2, "cpu": 6}
TWINS = workload(task("a", 20, *LAYERS), task("b", 20, *LAYERS))


# Both on the gpu: 6 + 12. One on each: 6 + 9.
# Layer by layer, both start on the cpu and move: 5 + 8.
@pytest.mark.parametrize(
    ("solver", "objective"), [("fastest-device", 18), ("whole-model", 15), ("grasp", 13), ("pso", 13)]
)
def test_what_layer_wise_placement_buys(solver, objective):
    assert layerplan.solve(TWINS, solver, iterations=100).objective == objective


def test_a_baseline_lets_only_unsupported_layers_fall_back():
    problem = workload(task("a", 40, *LAYERS, {"gpu": 1, "cpu": 9}, {"cpu": 1}))
    (entry,) = layerplan.solve(problem, "fastest-device", iterations=10).tasks
    assert [slot.device for slot in entry.layers] == ["gpu", "gpu", "gpu", "cpu"]


def test_the_published_construction_takes_the_device_where_each_layer_ends_first():
    problem = workload(task("a", 40, {"gpu": 2, "cpu": 1}, {"time": {"gpu": 1}, "transfer": {"gpu": 9}}))
    first_answers = [
        layerplan.solve(problem, f"grasp:preset={x}", iterations=50).trace[0][1] for x in ("published", "default")
    ]
    assert first_answers == [11, 3]


def test_the_swarm_gives_one_answer_on_any_number_of_workers():
    (problem,) = layerplan.generate("workload", tasks=6, layers=100).values()
    one, two = (layerplan.solve(problem, "pso", iterations=4, workers=workers).tasks for workers in (1, 2))
    assert one == two is not None


@pytest.mark.slow
def test_the_swarm_leaves_the_callers_state_alone(tmp_path, examples):
    script = f"""
import logging, numpy, layerplan
logging.basicConfig()
handlers = list(logging.root.handlers)
numpy.random.seed(5)
layerplan.solve(layerplan.load({str(examples / "robot.yaml")!r}), "pso", iterations=3)
assert logging.root.handlers == handlers and logging.root.level == logging.WARNING
assert numpy.random.random() == numpy.random.RandomState(5).random_sample()
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_among_a_hundred_tasks_the_first_constructions_beat_a_long_swarm():
    [problem] = layerplan.generate("workload", tasks=100, layers=5).values()
    ours, swarm = (layerplan.solve(problem, name, iterations=count) for name, count in (("grasp", 1), ("pso", 20)))
    assert ours.objective < swarm.objective
