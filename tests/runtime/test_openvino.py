"""A real second provider. These tests need onnxruntime-openvino, which `make test-versions` installs."""

import os
import queue

import psutil
import pytest

import layerplan
from layerplan.runtime.onnx_runtime import ort
from support import models

pytestmark = pytest.mark.skipif(
    "OpenVINOExecutionProvider" not in ort.get_available_providers(), reason="this ONNX Runtime has no OpenVINO"
)


def thread_ids():
    return {thread.id for thread in psutil.Process().threads()}


def test_blocks_on_openvino_give_the_models_outputs_and_keep_to_their_core(files):
    before = thread_ids()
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
    models.wait_until(lambda: all(len(cores) == 1 for cores in affinities(thread_ids() - before)), seconds=10)


def affinities(threads):
    """The cores of each of these threads that still lives."""
    for thread in threads:
        try:
            yield os.sched_getaffinity(thread)
        except ProcessLookupError:
            continue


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
