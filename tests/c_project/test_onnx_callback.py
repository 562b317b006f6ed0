"""The C callback for ONNX Runtime gives the outputs of the uncut models."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import layerplan
from layerplan.reports.c_project.models import declared_tensor
from support import models, pipelines
from support.c_projects import NEVER_LATE, STRICT, execute, jobs_and_misses, needs_compiler
from support.onnxruntime_c import find_onnxruntime

pytestmark = pytest.mark.slow
needs_onnxruntime = pytest.mark.skipif(not find_onnxruntime(), reason="run `make onnxruntime`, or set ONNXRUNTIME")
SHAPES = {
    "branching": {"image": (1, 3, 16, 16), "gain": (1, 8, 1, 1)},
    "transformer": {"tokens": (1, 6), "mask": (1, 6)},
    "picky": {"x": (4, 8)},
}
JOBS = 20
"""More than a task has buffers, so that some are used again. Only a very long stall drops one of the last three."""


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    """The document of three profiled models and of a task without one, and the models' files."""
    folder = tmp_path_factory.mktemp("models")
    files = {name: getattr(models, name)(folder / f"{name}.onnx") for name in SHAPES}
    samples = {"picky": models.samples(folder / "samples", models.random_inputs(SHAPES["picky"], 0))}
    made = models.profiled(list(map(str, files.values())), 3, shapes={"batch": 1, "length": 6}, inputs=samples)
    layers = [{"name": "track", "time": {"a": 1, "b": 1}}]
    made["tasks"].append({"name": "tracker", "period": 40, "deadline": NEVER_LATE, "layers": layers})
    return made, files


def export(made, folder):
    workload = layerplan.Workload.model_validate(made)
    assert layerplan.export(workload, folder, models.hopping(workload)).valid


def make(folder, *variables):
    assert execute(folder, "make", "onnx_demo", f"ONNXRUNTIME={find_onnxruntime()}", *variables).stderr == ""


def read_outputs(folder, task, job):
    """The outputs that onnx_files.h has written for one job, by name."""
    outputs = {}
    for path in folder.glob(f"{task}-{job}-*.out"):
        shape, _, data = path.read_bytes().partition(b"\n")
        outputs[path.stem.split("-")[2]] = np.frombuffer(data, np.float32).reshape([*map(int, shape.split())])
    return outputs


def test_the_table_names_the_files_and_tensors_of_split(profiled, tmp_path):
    export(profiled[0], tmp_path)
    table = (tmp_path / "schedule.c").read_text()
    segments = json.loads((tmp_path / "segments/segments.json").read_text())["segments"]
    assert {segment["task"] for segment in segments} == set(SHAPES)
    for segment in segments:
        assert (tmp_path / "segments" / segment["file"]).is_file()
        assert all(f'"{name}"' in table for name in (segment["file"], *segment["inputs"], *segment["outputs"]))


@pytest.mark.parametrize(
    ("name", "size"), [("FLOAT", 60), ("BOOL", 15), ("INT64", 120), ("BFLOAT16", 30), ("FLOAT8E5M2", 15), ("INT4", 8)]
)
def test_a_tensor_has_the_size_that_onnx_runtime_allocates(name, size):
    value = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.DataType.Value(name), [3, 5])
    assert declared_tensor(value).bytes == size


def test_a_block_without_time_is_refused(profiled, tmp_path):
    made = json.loads(json.dumps(profiled[0]))
    made["tasks"][0]["layers"][1]["time"] = {"a": 0, "b": 0}
    with pytest.raises(layerplan.InputError, match="a block's time cannot be 0"):
        export(made, tmp_path / "board")
    assert not (tmp_path / "board").exists()


@needs_compiler
@needs_onnxruntime
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_outputs_equal_the_uncut_models(profiled, tmp_path, sanitizer):
    made, files = profiled
    export(made, tmp_path)
    shutil.copy(Path(__file__).with_name("onnx_files.h"), tmp_path / "onnx")
    callback = tmp_path / "onnx/callback.c"
    source = callback.read_text().replace('"segments.h"\n', '"segments.h"\n#include "onnx_files.h"\n')
    source = source.replace("(void)inputs;", "return read_files(call, inputs, count);")
    callback.write_text(source.replace("(void)outputs;", "return write_files(call, outputs, count);"))
    export(made, tmp_path)  # which keeps these edits
    inputs = {(name, job): models.random_inputs(shapes, job) for name, shapes in SHAPES.items() for job in range(JOBS)}
    for (name, job), tensors in inputs.items():
        for key, value in tensors.items():
            value.tofile(tmp_path / f"{name}-{job}-{key}.in")
    make(tmp_path, f"CFLAGS=-std=c99 {' '.join(STRICT)} -fsanitize={sanitizer}")

    (tmp_path / "leaks").write_text("leak:cpuinfo_\n")  # ONNX Runtime keeps its description of the CPU for good
    environment = os.environ | {"LSAN_OPTIONS": "suppressions=leaks:print_suppressions=0"}
    printed = execute(tmp_path, "./onnx_demo", JOBS * 0.04, "--priority", 0, env=environment).stdout
    counts = jobs_and_misses(printed)
    assert counts["tracker"][0] == JOBS
    for name in SHAPES:
        finished = {job: outputs for job in range(JOBS) if (outputs := read_outputs(tmp_path, name, job))}
        assert counts[name] == (JOBS, JOBS - len(finished))
        assert len(finished) >= JOBS - 3
        for job, outputs in finished.items():
            models.assert_same(outputs, models.uncut(files[name], inputs[name, job]))


@needs_compiler
@needs_onnxruntime
def test_as_cpp_it_names_a_missing_file_and_a_missing_provider(profiled, tmp_path):
    made = profiled[0]
    export(made | {"machine": {"devices": made["machine"]["devices"] | {"b": "qnn:0"}}}, tmp_path)
    make(tmp_path, "CC=g++", f"CFLAGS=-x c++ {' '.join(STRICT)}")
    command = "./onnx_demo", 0.01, "--priority", 0
    assert "error: b: QNN" in execute(tmp_path, *command, status=1).stderr
    elsewhere = os.environ | {"LP_SEGMENTS": "nowhere"}
    assert "error: nowhere/000-branching-a.onnx" in execute(tmp_path, *command, status=1, env=elsewhere).stderr


STEPS = """
import numpy as np

def prepare(job, values):
    return {"x": np.ones((4, 8), np.float32)}

def shrink(job, values):
    return {"x": np.ones((2, 8), np.float32)}
"""
TRACING_HOOKS = {
    "(void)inputs;": "for (size_t i = 0; i < inputs->elements; i++) { ((float *)inputs->data)[i] = 1; }",
    "(void)outputs;": r'printf("call model %d %f\n", (int)outputs->elements, ((float *)outputs->data)[0]);',
    "(void)layer;": r'printf("call layer %s\n", call->task->layer_names[layer]);',
    "#include <stdlib.h>": "#include <stdio.h>\n#include <stdlib.h>",
}


@needs_compiler
@needs_onnxruntime
def test_a_pipelines_models_keep_their_own_tensors_and_its_functions_are_left_to_the_user(tmp_path):
    steps = [{"call": "app.py:prepare"}, {"model": "net.onnx"}, {"call": "app.py:shrink"}, {"model": "small.onnx"}]
    path = pipelines.write_pipeline(tmp_path, {"tasks": [{"name": "t", "period": 40, "steps": steps}]}, STEPS)
    pipelines.dense(tmp_path / "small.onnx", rows=2)  # whose tensors have the same names, and other shapes
    measured = layerplan.profile(path, tmp_path / "robot.json", devices=models.two_cores(), blocks=2, runs=1)
    workload = pipelines.loaded(pipelines.with_even_times(measured), tmp_path)
    (tmp_path / "app.py").write_text("raise RuntimeError('export must not import this')")
    folder = tmp_path / "board"
    assert layerplan.export(workload, folder, pipelines.in_turn(workload, t="aab")).valid
    callback = folder / "onnx/callback.c"
    for unused, hook in TRACING_HOOKS.items():
        callback.write_text(callback.read_text().replace(unused, hook))
    make(folder, "CFLAGS=-std=c99 -fsanitize=undefined")

    printed = execute(folder, "./onnx_demo", 0.01, "--priority", 0).stdout
    calls = [line.split()[1:] for line in printed.splitlines() if line.startswith("call ")]
    assert [call[:2] for call in calls] == [["layer", "prepare"], ["model", "32"], ["layer", "shrink"], ["model", "16"]]
    (expected,) = models.uncut(tmp_path / "net.onnx", {"x": np.ones((4, 8), np.float32)}).values()
    assert [float(call[2]) for call in calls[1::2]] == pytest.approx([expected[0, 0]] * 2, abs=1e-5)
    assert jobs_and_misses(printed) == {"t": (1, 0)}
