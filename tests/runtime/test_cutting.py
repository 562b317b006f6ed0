"""Cutting models that are quantised, have local functions or varying shapes, or keep their weights behind links."""

import os
import subprocess
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import helper

import layerplan
from layerplan.runtime.onnx_runtime import VERSION, ort
from layerplan.runtime.profiling import cutting
from support import models
from support.models import FLOAT, Builder, assert_same, chained, hopping, random_inputs, uncut


def split(path, folder, inputs, **options):
    """The blocks, once they are known to give the whole model's outputs."""
    blocks = layerplan.split_model(path, folder, **options).blocks
    tensors, expected = chained(folder, [block.file for block in blocks], inputs), uncut(path, inputs)
    assert_same({name: tensors[name] for name in expected}, expected)
    return blocks


def quantised(path, kind, has_shortcuts):
    """Six convolutions in the QDQ format."""
    net = Builder({"x": (FLOAT, [1, 8, 8, 8])})

    def requantised(x):
        scale = net.constant(np.float32(0.03)), net.constant(kind(128 if kind is np.uint8 else 0))
        return net.op("DequantizeLinear", net.op("QuantizeLinear", x, *scale), *scale)

    def conv(x):
        weights = net.constant(net.random.integers(-60, 60, (8, 8, 3, 3), "int8"))
        weights = net.op("DequantizeLinear", weights, net.constant(np.float32(0.003)), net.constant(np.int8(0)))
        return requantised(net.op("Conv", x, weights, pads=[1] * 4))

    x = requantised("x")
    for _ in range(3):
        x = requantised(net.op("Add", x, conv(conv(x)))) if has_shortcuts else conv(conv(x))
    return net.save(path, x)


def convolutions(paths, scratch):
    """By kind, as ONNX Runtime runs them with its default options."""
    options, found = ort.SessionOptions(), Counter()
    options.optimized_model_filepath, options.log_severity_level = str(scratch), 3
    for path in paths:
        ort.InferenceSession(path, options)
        found.update(node.op_type for node in onnx.load(scratch).graph.node if "Conv" in node.op_type)
    return found


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
@pytest.mark.parametrize("has_shortcuts", [False, True])
@pytest.mark.parametrize("count", [4, 40])
@pytest.mark.slow
def test_a_quantised_models_blocks_have_its_kernels_and_its_very_outputs(tmp_path, kind, has_shortcuts, count):
    path, inputs = quantised(tmp_path / "m.onnx", kind, has_shortcuts), random_inputs({"x": (1, 8, 8, 8)}, 0)
    files = [block.file for block in layerplan.split_model(path, tmp_path, blocks=count).blocks]
    assert len(files) >= 4
    whole = convolutions([path], tmp_path / "optimised.onnx")
    assert has_shortcuts or whole == {"QLinearConv": 6}
    assert convolutions([tmp_path / name for name in files], tmp_path / "optimised.onnx") == whole
    for name, value in uncut(path, inputs).items():
        np.testing.assert_array_equal(chained(tmp_path, files, inputs)[name], value)


@pytest.mark.slow
def test_the_executor_gives_a_quantised_models_very_outputs(tmp_path):
    path, inputs = quantised(tmp_path / "m.onnx", np.int8, False), random_inputs({"x": (1, 8, 8, 8)}, 0)
    document = models.profiled(path)
    document["tasks"][0]["min_gap"] = 40
    workload = layerplan.Workload(**document)
    with layerplan.Executor(workload, hopping(workload)) as executor:
        np.testing.assert_equal(executor.submit("m", inputs).result(30), uncut(path, inputs))


def test_a_cut_that_would_change_the_kernels_is_given_up(tmp_path, monkeypatch):
    """With a runtime that would fuse the whole model into one kernel."""
    monkeypatch.setattr(cutting, "integer_kernels", lambda _, parts: len(parts))
    notes = []
    index = layerplan.split_model(
        quantised(tmp_path / "m.onnx", np.uint8, False), tmp_path, blocks=3, on_note=notes.append
    )
    assert len(index.blocks) == 1
    assert "comes apart into only 1 block" in notes[-1]


@pytest.mark.parametrize("count", [2, 9])
def test_functions_may_pass_sequences_and_are_cut_within(tmp_path, count):
    net = Builder({"x": (FLOAT, [2, 8])})
    net.function("rows", ["p"], helper.make_node("SplitToSequence", ["p"], ["q"]), opset=16)
    net.function("pick", ["p", "n"], helper.make_node("SequenceAt", ["p", "n"], ["q"]))
    leaky = helper.make_node("LeakyRelu", ["r"], ["q"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    defaults = [helper.make_attribute("alpha", 0.5)]
    net.function("dense", ["p", "w"], helper.make_node("MatMul", ["p", "w"], ["r"]), leaky, attribute_protos=defaults)
    rows = net.op("rows", net.op("dense", "x", net.weight(8, 8), domain="local"), domain="local")
    x = net.op("Concat", *(net.op("pick", rows, net.constant(n), domain="local") for n in (1, 0)), axis=0)
    path = net.save(tmp_path / "m.onnx", net.op("dense", x, net.weight(8, 8), domain="local"))
    # Of the eight operators, the three that touch the sequence stay together.
    assert len(split(path, tmp_path, random_inputs({"x": (2, 8)}, 0), blocks=count)) == min(count, 6)


def speech(path):
    """Four layers, then as many frames as the data asks for, then six layers on those."""
    net = Builder({"x": (FLOAT, [16, 8])})
    x = "x"
    for index in range(10):
        if index == 4:
            keep = net.op("Greater", net.op("ReduceMax", x, axes=[1], keepdims=0), net.constant(np.float32(0.2)))
            x = net.op("Compress", x, keep, axis=0)
        x = net.op("Tanh", net.op("MatMul", x, net.weight(8, 8)))
    return net.save(path, x)


def products_as_times(model, _):
    nodes = model.network.flow.nodes
    return [1e-6 + sum(nodes[step].op_type == "MatMul" for step in block.steps) for block in model.blocks]


def test_a_model_is_cut_evenly_where_its_shapes_vary_too(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "_rough_times", products_as_times)
    path, notes = speech(tmp_path / "m.onnx"), []
    frames = set()
    for seed in range(3):
        inputs = {"x": random_inputs({"x": (16, 8)}, seed)["x"] * (np.arange(16) > 4 * seed)[:, None]}
        blocks = split(path, tmp_path, inputs, blocks=4, on_note=notes.append)
        frames |= {len(value) for value in uncut(path, inputs).values()}
    assert len(frames) == 3
    products = [sum(x.op_type == "MatMul" for x in onnx.load(tmp_path / block.file).graph.node) for block in blocks]
    assert sorted(products) == [2, 2, 3, 3]
    assert 'depends on the values of its input (at "Compress")' in notes[0]
    timed = subprocess.run(["sh", tmp_path / "time.sh"], capture_output=True, text=True)
    assert (timed.returncode, timed.stderr.strip()) == (2, notes[0])


def test_places_are_added_where_the_time_is(tmp_path, monkeypatch):
    """The cheap start has plenty of places with one live tensor. The costly rest has a shortcut past it."""
    monkeypatch.setattr(cutting, "_rough_times", products_as_times)
    net = Builder({"x": (FLOAT, [2, 8])})
    x = "x"
    for _ in range(30):
        early = x = net.op("Neg", x)
    for _ in range(8):
        x = net.op("MatMul", x, net.weight(8, 8))
    blocks = layerplan.split_model(net.save(tmp_path / "m.onnx", net.op("Max", x, early)), tmp_path, blocks=4).blocks
    assert [sum(x.op_type == "MatMul" for x in onnx.load(tmp_path / y.file).graph.node) for y in blocks] == [2] * 4


def test_a_block_with_nearly_all_the_time_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "_rough_times", products_as_times)
    net = Builder({"x": (FLOAT, [2, 8])})
    rows, x = net.op("SplitToSequence", net.op("Neg", net.op("Neg", "x"))), "x"
    for _ in range(4):
        x = net.op("MatMul", x, net.weight(8, 8))
    path = net.save(tmp_path / "m.onnx", net.op("Add", x, net.op("SequenceAt", rows, net.constant(0))))
    note = layerplan.profile(f"{path}@1", blocks=3, runs=1).origin["notes"][0]
    assert "takes 100% of the time: no cut can pass through the sequences" in note


def as_in_a_hub_cache(folder):
    (folder / "blobs").mkdir()
    for name in "m.onnx", "m.weights":
        (folder / "model" / name).rename(folder / "blobs" / name[2:])
        (folder / "model" / name).symlink_to(f"../blobs/{name[2:]}")


def only_the_model_linked(folder):
    (folder / "model/m.onnx").rename(folder / "blob")
    (folder / "model/m.onnx").symlink_to("../blob")


def only_the_weights_linked(folder):
    (folder / "model/m.weights").rename(folder / "blob")
    (folder / "model/m.weights").symlink_to("../blob")


def hard_linked(folder):
    os.link(folder / "model/m.weights", folder / "backup")


def folder_linked(folder):
    (folder / "model").rename(folder / "real")
    (folder / "model").symlink_to("real")


def without_lengths(folder):
    model = onnx.load(folder / "model/m.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.external_data:
            assert tensor.external_data.pop().key == "length"
            tensor.external_data[0].value = "../model/m.weights"
    (folder / "model/m.onnx").write_bytes(model.SerializeToString())


@pytest.mark.parametrize(
    "move", [as_in_a_hub_cache, only_the_model_linked, hard_linked, folder_linked, without_lengths]
)
@pytest.mark.slow
def test_external_weights_are_found_wherever_onnx_runtime_finds_them(tmp_path, move):
    (tmp_path / "model").mkdir()
    path = models.external(tmp_path / "model/m.onnx")
    move(tmp_path)
    split(path, tmp_path / "blocks", random_inputs({"image": (1, 3, 16, 16), "gain": (1, 8, 1, 1)}, 0), blocks=2)
    workload = layerplan.Workload(**models.profiled(path, blocks=2))
    measured = layerplan.run(workload, hopping(workload), 0.04)
    assert (measured.tasks[0].jobs, measured.errors) == (1, [])


def test_weights_that_onnx_runtime_refuses_are_refused(tmp_path):
    (tmp_path / "model").mkdir()
    path = models.external(tmp_path / "model/m.onnx")
    only_the_weights_linked(tmp_path)
    if VERSION >= (1, 32):  # earlier versions may follow the link
        with pytest.raises(Exception, match="escapes model directory"):
            ort.InferenceSession(path)
    with pytest.raises(layerplan.InputError, match=r'"m\.weights" leads out of its folder'):
        layerplan.profile(path)
