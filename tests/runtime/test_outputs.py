"""However a model is cut and run, its outputs are those of the whole."""

import json
import queue

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines, ResidentEngine
from layerplan.runtime.execution import priority
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.cuts import places_to_cut
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from support import models
from support.models import assert_same, chained, hopping, random_inputs, uncut

POLICIES = "plan", "priority", "threads"
FREE = {"tokens": (2, 6), "mask": (2, 6)}


def collect(workload, result, jobs=3, **options):
    """The first few jobs of each task, with their outputs."""
    boxes = {task.name: queue.SimpleQueue() for task in workload.tasks}
    inputs = dict.fromkeys(boxes, lambda job: random_inputs(job.shapes, job.number))
    outputs = dict.fromkeys(boxes, lambda job, values: boxes[job.task].put((job, values)))
    with layerplan.Executor(workload, result, inputs=inputs, outputs=outputs, **options) as executor:
        found = [box.get(timeout=30) for box in boxes.values() for _ in range(jobs)]
    assert executor.measurements().errors == []
    return found, executor.measurements()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_every_policy_gives_the_whole_models_outputs(document, files, policy):
    document["tasks"][0]["deadline"] = 30_000  # more urgent, so that the others' blocks stay apart under `priority`
    workload = layerplan.Workload(**document)
    found, measured = collect(workload, hopping(workload), policy=policy)
    for job, outputs in found:
        assert_same(outputs, uncut(files[job.task], random_inputs(job.shapes, job.number)))
    assert len(measured.blocks) == (4 if policy == "threads" else 16)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_a_follower_gets_its_leaders_outputs(document, files, policy):
    document["tasks"][3]["after"] = ["branching", "transformer"]
    workload = layerplan.Workload(**document)
    followers = [job for job, _ in collect(workload, hopping(workload), policy=policy)[0] if job.task == "picky"]
    for job in followers:
        assert job.after.keys() == {"branching", "transformer"}
        assert_same(job.after["transformer"], uncut(files["transformer"], random_inputs(FREE, job.number)))


@pytest.mark.slow
def test_tensors_can_stay_in_a_devices_memory(document, files, monkeypatch):
    """The code that CUDA devices use, with the CPU's memory standing in for the GPU's on one of the two devices."""
    monkeypatch.setattr(RuntimeDevice, "memory", property(lambda self: ("cpu", 0) if self.name == "a" else None))
    resident_runs, run = [], ResidentEngine.run
    monkeypatch.setattr(ResidentEngine, "run", lambda *arguments: resident_runs.append(run(*arguments)))
    workload = layerplan.Workload(**document)
    jobs = collect(workload, hopping(workload))[0]
    assert len(resident_runs) >= len(jobs) > 0
    for job, outputs in jobs:
        assert all(type(value) is np.ndarray for value in outputs.values())
        assert_same(outputs, uncut(files[job.task], random_inputs(job.shapes, job.number)))


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.slow
def test_a_batch_gives_each_job_its_own_outputs(tmp_path, monkeypatch, size):
    monkeypatch.setattr(priority, "BATCH_WAIT_SHARE", 30)  # a job waits for a full batch, however busy the machine is
    path = models.branching(tmp_path / "camera.onnx", batch="n")
    document = models.profiled([path] * size, shapes={"n": 1}, time=200.0)
    for task in document["tasks"]:
        task["profile"]["batch_gain"] = {"a": {2: 1.5, 4: 2.0}}
        task["layers"] = [layer | {"time": {"a": 200.0}} for layer in task["layers"]]
    names, box = [task["name"] for task in document["tasks"]], queue.SimpleQueue()
    inputs = dict.fromkeys(names, lambda job: random_inputs(job.shapes, [job.number, names.index(job.task)]))
    outputs = dict.fromkeys(names, lambda *parcel: box.put(parcel))
    options = {"policy": "priority", "pack": True, "inputs": inputs, "outputs": outputs}
    with layerplan.Executor(layerplan.Workload(**document), **options) as executor:
        found = [box.get(timeout=30) for _ in range(3 * size)]
    for job, values in found:
        assert_same(values, uncut(path, inputs[job.task](job)))
    assert max(block.batch for block in executor.measurements().blocks) == size


def test_a_schedules_segments_compute_the_whole(document, files, tmp_path):
    workload = layerplan.Workload(**document)
    segments = layerplan.split(workload, hopping(workload), tmp_path)
    assert json.loads((tmp_path / "segments.json").read_text())["segments"] == [x.model_dump() for x in segments]
    assert len(segments) == 16
    for name, path in files.items():
        inputs = random_inputs(ModelFile(path).shapes(FREE), 1)
        tensors, expected = chained(tmp_path, [x.file for x in segments if x.task == name], inputs), uncut(path, inputs)
        assert_same({key: tensors[key] for key in expected}, expected)


@pytest.mark.parametrize("name", ["branching", "transformer", "external", "picky"])
def test_a_models_blocks_compute_the_whole(files, tmp_path, name):
    shapes = {"tokens": "2x6", "mask": [2, 6]} if name == "transformer" else {}
    index = layerplan.split_model(files[name], tmp_path, blocks=3, shapes=shapes)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        *(x.file for x in index.blocks),
        "blocks.json",
        "time.sh",
    ]
    assert len(index.blocks) == 3
    inputs = random_inputs(ModelFile(files[name]).shapes(FREE), 1)
    tensors, expected = chained(tmp_path, [block.file for block in index.blocks], inputs), uncut(files[name], inputs)
    assert_same({key: tensors[key] for key in expected}, expected)


@settings(max_examples=25)
@given(data=st.data())
@pytest.mark.slow
def test_any_allowed_cuts_keep_the_outputs(files, data):
    path = data.draw(st.sampled_from(sorted(files.values())))
    network = OnnxNetwork(ModelFile(path), FREE)
    places = sorted(data.draw(st.sets(st.sampled_from(list(places_to_cut(network, 256))), max_size=6)))
    steps, engines = network.flow.steps, Engines()
    model = BlockedModel(
        network, [network.part(steps[a:b]) for a, b in zip([0, *places], [*places, None], strict=True)]
    )
    tensors = random_inputs(network.shapes, data.draw(st.integers(0, 99)))
    expected = uncut(path, tensors)
    for block in model.blocks:
        engines.load(network, block, RuntimeDevice("a", "cpu", tuple(models.usable_cores()))).run(tensors)
    assert_same({key: tensors[key] for key in expected}, expected)
