"""Reading the keys for chains, pools, shared hardware and power, and the errors for their mistakes."""

import json

import pytest

import layerplan
from support.workloads import document, task, tiny_robot_case, written_out

FILE = """
devices:
  - {name: cpu, count: 2, power: 1.5}
  - gpu
  - {name: both, occupies: [cpu0, gpu]}
capacity: {memory: 900}
tasks:
  - {name: eye, rate: 30, uses: {memory: 900}, layers: [{name: a, time: {cpu: 2, gpu: 1}, power: {gpu: 9}}]}
  - {name: arm, rate: 20, reads: [eye], layers: [{name: b, time: {cpu: 1}}]}
chains:
  - {name: grab, path: [eye, arm], max_age: 70}
"""


def loaded(tmp_path, text):
    path = tmp_path / "robot.yaml"
    path.write_text(text)
    return layerplan.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "reads: [eye], ",
            "",
            'chains.0. "grab", path: "arm" neither reads "eye" nor is after it; add "eye" to the `reads`',
        ),
        ("path: [eye, arm]", "path: [arm, eye]", "list the path from the sensor to the output"),
        ("path: [eye, arm]", "path: [eye, amr]", 'path: unknown task "amr"; did you mean "arm"'),
        ("path: [eye, arm]", "path: eye", "a chain needs two or more tasks"),
        ("reads: [eye]", "reads: [eyes]", 'tasks.1. "arm", reads: unknown task "eyes"; did you mean "eye"'),
        ("rate: 30", "min_gap: 100", 'path: "eye" is sporadic'),
        ("rate: 30", "period: 33.33333", "more than 2,000,000 jobs to follow"),
        ("max_age: 70", "max_age: -1", "-1 is negative"),
        ("max_age: 70", "max_age: 1e9", "max_age: 1000000000 ms is over 24 hours"),
        ("max_age: 70", "maxage: 70", 'unknown key "maxage"; did you mean "max_age"'),
        ("70}", "70}\n  - {name: grab, path: [eye, arm]}", 'two chains are named "grab"'),
        ("- gpu", "- gpu\n  - cpu1", 'the pool "cpu" has the member "cpu1", and another device has that name too'),
        ("- gpu", "- gpu\n  - cpu", 'two devices are named "cpu"'),
        ("count: 2, power: 1.5}", "count: 11}\n  - {name: cpu1, count: 1}", 'the pool "cpu" has the member "cpu1"'),
        ("count: 2", "count: 0", "count: it should be greater than or equal to 1"),
        ("count: 2", "count: 999", "more than 1,000 devices"),
        ("[cpu0, gpu]", "[cpu, gpu]", 'devices.2. "both", occupies: "cpu" is a pool; list the members'),
        ("[cpu0, gpu]", "[cpu2, gpu]", 'occupies: unknown device "cpu2"'),
        ("[cpu0, gpu]", "[both]", "a device cannot list itself"),
        ("[cpu0, gpu]", "[gpu, gpu]", '"gpu" is listed twice'),
        ("gpu]}", "gpu]}\n  - {name: more, occupies: both}", '"both" has an `occupies` too'),
        ("power: 1.5", "power: 1.5W", '"1.5W" is not a number'),
        ("power: {gpu: 9}", "power: 9", "expected watts per device"),
        ("power: {gpu: 9}", "power: {gpuu: 9}", 'layer "a", power: unknown device "gpuu"'),
        ("uses: {memory: 900}", "uses: {memroy: 900}", '`capacity` lacks "memroy".*did you mean "memory"'),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    assert old in FILE
    with pytest.raises(layerplan.InputError, match=message):
        loaded(tmp_path, FILE.replace(old, new))


def test_a_cycle_of_reads_needs_a_task_that_takes_time():
    tasks = task("a", 10, {"cpu": 0, "gpu": 1}, reads="b"), task("b", 10, {"cpu": 0}, after="a")
    with pytest.raises(ValueError, match="can take no time and read in a cycle"):
        layerplan.Workload.model_validate(document(*tasks))
    assert layerplan.Workload.model_validate(document(*tasks, devices=[{"name": "cpu", "segment_overhead": 1}, "gpu"]))


def test_a_file_with_a_capacity_and_no_variants_is_a_workload(tmp_path):
    problem = loaded(tmp_path, FILE)
    assert type(problem) is layerplan.Workload
    assert problem.device_names() == ["cpu0", "cpu1", "gpu", "both"]
    assert loaded(tmp_path, problem.to_json()) == problem


@pytest.mark.parametrize("seed", range(20))
def test_a_pool_is_the_same_as_its_members_written_out(seed):
    made, _ = tiny_robot_case(seed)
    pooled, plain = (layerplan.Workload.model_validate(each) for each in (made, written_out(made)))
    assert pooled.tasks == plain.tasks
    assert (pooled.occupied(), pooled.device_power()) == (plain.occupied(), plain.device_power())


def test_a_table_names_pools_and_gives_power(tmp_path):
    header = "layer,cpu,cpu1,both,transfer_gpu_to_cpu,transfer_both_to_cpu0,Power CPU (W),power_cpu0\n"
    (tmp_path / "eye.csv").write_text(header + "a,2,3,1,0.1,0.2,4,5\nb,2,,,,,,\n")
    text = FILE.replace("[{name: a, time: {cpu: 2, gpu: 1}, power: {gpu: 9}}]", "eye.csv")
    first, second = loaded(tmp_path, text).tasks[0].layers
    assert first.time == {"both": 1, "cpu0": 2, "cpu1": 3}
    assert first.transfer == {"cpu0": {"both": 0.2, "gpu": 0.1}, "cpu1": {"gpu": 0.1}}
    assert first.power == {"cpu0": 5, "cpu1": 4}
    assert (second.time, second.power) == ({"cpu0": 2, "cpu1": 2}, {})
    (tmp_path / "eye.csv").write_text("layer,cpu,power_cpu (mW)\na,2,4000\n")
    with pytest.raises(layerplan.InputError, match="is not in watts"):
        loaded(tmp_path, text)


def test_pools_that_would_be_too_large_written_out_are_refused(tmp_path):
    layers = [{"time": {"cpu": 1}, "transfer": {"cpu": {"cpu": 1}}}] * 11
    made = document(task("a", 10, *layers), devices=[{"name": "cpu", "count": 1000}])
    with pytest.raises(layerplan.InputError, match="once its pools are written out"):
        loaded(tmp_path, json.dumps(made))
