"""A real second provider. These tests need onnxruntime-openvino, which `make test-versions` installs."""

import contextlib
import os
import queue

import psutil
import pytest

import layerplan
from layerplan.runtime.devices import parse_devices
from layerplan.runtime.engines import Engines
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.onnx_runtime import ort
from support import models

pytestmark = pytest.mark.skipif(
    "OpenVINOExecutionProvider" not in ort.get_available_providers(), reason="this ONNX Runtime has no OpenVINO"
)


def thread_ids():
    return {thread.id for thread in psutil.Process().threads()}


def test_blocks_on_openvino_give_the_models_outputs(files):
    board = {"a": models.two_cores()["a"], "b": "openvino:CPU"}
    profiled = layerplan.profile(files["branching"], devices=board, blocks=4, runs=1)
    assert all(layer.time.keys() == {"a", "b"} for layer in profiled.tasks[0].layers)

    document = models.profiled(files["branching"])
    workload = layerplan.Workload(**document)
    box = queue.SimpleQueue()
    inputs = {"branching": lambda job: models.random_inputs(job.shapes, job.number)}
    outputs = {"branching": lambda job, values: box.put((job, values))}
    with layerplan.Executor(workload, models.hopping(workload), devices=board, inputs=inputs, outputs=outputs):
        job, values = box.get(timeout=60)
    models.assert_same(values, models.uncut(files["branching"], inputs["branching"](job)))


def test_openvino_keeps_to_the_core_of_its_device(files):
    device = parse_devices({"a": models.two_cores()["a"], "b": "openvino"})[1]
    network = OnnxNetwork(ModelFile(files["branching"]), {})
    part = network.part(network.flow.steps)
    before = thread_ids()
    engine = Engines().load(network, part, device)
    device.call(lambda: engine.run(dict(network.values)))
    assert set().union(*affinities(thread_ids() - before)) <= set(device.cores)


def affinities(threads):
    """The cores of each of these threads that still lives."""
    for thread in threads:
        with contextlib.suppress(ProcessLookupError):
            yield os.sched_getaffinity(thread)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("openvino:GPU.9", "did not start|cannot load it"),
        ("openvino,colour=red", "Invalid OpenVINO EP option|not start"),
    ],
)
def test_hardware_or_an_option_that_openvino_lacks_is_an_error(files, spelling, message):
    with pytest.raises(layerplan.InputError, match=f'device "x": .*({message})'):
        layerplan.profile(files["branching"], devices={"x": spelling})
