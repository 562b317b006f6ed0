"""Small ONNX models with seeded random weights, and workloads on them that hold on a loaded machine too."""

import json
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import layerplan
from layerplan.core.cores import usable_cores
from layerplan.runtime.onnx_runtime import ort

FLOAT, INT = TensorProto.FLOAT, TensorProto.INT64


class Builder:
    """Builds an ONNX model node by node, with seeded random weights."""

    def __init__(self, inputs, seed=0):
        self.functions = []
        self.inputs = [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()]
        self.nodes, self.weights, self.random = [], [], np.random.default_rng(seed)

    def constant(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape):
        return self.constant((self.random.normal(size=shape) / np.sqrt(np.prod(shape) / shape[0])).astype("float32"))

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"{kind}:{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def function(self, name, inputs, *nodes, opset=17, **options):
        """A local function that returns its last node's output. Call it with `op(name, ..., domain="local")`."""
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
        self.functions.append(helper.make_function("local", name, inputs, nodes[-1].output, nodes, opsets, **options))

    def conv(self, x, channels, width, size=3):
        return self.op("Relu", self.op("Conv", x, self.weight(width, channels, size, size), pads=[size // 2] * 4))

    def save(self, path, *outputs, **options):
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, path.stem, self.inputs, ends, self.weights)
        opsets = [helper.make_opsetid("", 17), *([helper.make_opsetid("local", 1)] if self.functions else [])]
        model = helper.make_model(graph, ir_version=9, opset_imports=opsets, functions=self.functions)
        model.graph.CopyFrom(onnx.shape_inference.infer_shapes(model).graph)
        del model.graph.value_info[:]
        onnx.save(model, path, **options)
        return path


def branching(path, seed=0, stages=3, batch=1, **options):
    """Two inputs, parallel branches, shortcuts, and an output from the middle."""
    net = Builder({"image": (FLOAT, [batch, 3, 16, 16]), "gain": (FLOAT, [batch, 8, 1, 1])}, seed)
    x = early = net.conv("image", 3, 8)
    for _ in range(stages):
        x = net.op("Add", x, net.op("Concat", net.conv(x, 8, 4, 1), net.conv(net.conv(x, 8, 8), 8, 4), axis=1))
    x = net.op("Flatten", net.op("GlobalAveragePool", net.op("Mul", x, "gain")))
    return net.save(path, net.op("Gemm", x, net.weight(8, 5)), early, **options)


def external(path, seed=0):
    """Save `branching` with its weights in a file of their own."""
    return branching(path, seed, save_as_external_data=True, location=f"{path.stem}.weights", size_threshold=256)


def transformer(path, seed=0):
    """Integer inputs of free shape, a mask that every layer reads, and reshapes computed from the input's shape."""
    net = Builder({"tokens": (INT, ["batch", "length"]), "mask": (INT, ["batch", "length"])}, seed)
    size = net.op("Shape", "tokens")
    heads, flat = (net.op("Concat", size, net.constant(rest), axis=0) for rest in ([2, 8], [16]))
    mask = net.op("Unsqueeze", net.op("Cast", "mask", to=FLOAT), net.constant([1, 2]))
    mask = net.op("Mul", net.op("Sub", mask, net.constant(np.float32(1))), net.constant(np.float32(1e4)))
    x = net.op("Gather", net.weight(50, 16), "tokens")
    for _ in range(3):
        q, k, v = (
            net.op("Transpose", net.op("Reshape", net.op("MatMul", x, net.weight(16, 16)), heads), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        mixed = net.op("MatMul", net.op("Softmax", net.op("Add", net.op("MatMul", q, k), mask)), v)
        mixed = net.op("Reshape", net.op("Transpose", mixed, perm=[0, 2, 1, 3]), flat)
        x = net.op("LayerNormalization", net.op("Add", x, mixed), net.weight(16), net.weight(16))
    return net.save(path, x)


def picky(path, seed=0):
    """A branch that reads a tensor from outside, and then shapes that depend on the data, as in a detector's tail."""
    net = Builder({"x": (FLOAT, [4, 8])}, seed)
    first = x = net.op("Tanh", net.op("MatMul", "x", net.weight(8, 8)))
    for _ in range(3):
        x = net.op("Tanh", net.op("MatMul", x, net.weight(8, 8)))
    zero = net.constant(np.float32(0))
    arms = {
        f"{arm}_branch": helper.make_graph(
            [helper.make_node(kind, [x, first], [arm])], arm, [], [helper.make_tensor_value_info(arm, FLOAT, [4, 8])]
        )
        for arm, kind in (("then", "Add"), ("else", "Sub"))
    }
    x = net.op("If", net.op("Greater", net.op("ReduceSum", x, keepdims=0), zero), **arms)
    found = net.op("Cast", net.op("Transpose", net.op("NonZero", net.op("Greater", x, zero))), to=FLOAT)
    return net.save(path, net.op("MatMul", net.op("MatMul", found, net.weight(2, 4)), net.weight(4, 2)))


def samples(folder, *inputs):
    """A folder with a file for each of `inputs`: an array, or a dict of them."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, given in enumerate(inputs):
        if isinstance(given, dict):
            np.savez(folder / f"{number}.npz", **given)
        else:
            np.save(folder / f"{number}.npy", given)
    return folder


def chained(folder, names, tensors):
    """`tensors`, and all that these files compute from them in turn."""
    for name in names:
        onnx.checker.check_model(folder / name)
        wanted = [tensor.name for tensor in onnx.load(folder / name).graph.input]
        tensors = tensors | uncut(folder / name, {key: tensors[key] for key in wanted})
    return tensors


def uncut(path, inputs):
    """Return the outputs of a whole ONNX file, by name."""
    session = ort.InferenceSession(path)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))


def assert_same(outputs, expected):
    assert outputs.keys() == expected.keys()
    for name, value in expected.items():
        assert value.std() > 0
        np.testing.assert_allclose(outputs[name], value, rtol=1e-4, atol=1e-5)


def random_inputs(shapes, seed):
    random = np.random.default_rng(seed)
    tops = {"tokens": 50, "mask": 2}
    return {
        name: random.integers(tops[name], size=shape) if name in tops else random.normal(size=shape).astype("float32")
        for name, shape in shapes.items()
    }


def wait_until(condition, seconds=60):
    """Wait for a condition. The limit only turns a hang into a failure."""
    limit = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < limit, "the condition never came true"
        time.sleep(0.005)


def two_cores():
    """Return two single-core devices, or skip the test."""
    if len(cores := usable_cores()) < 2:
        pytest.skip("this needs two cores")
    return {"a": f"cpu:{cores[0]}", "b": f"cpu:{cores[1]}"}


def profiled(models, blocks=4, time=1.0, **options):
    """A real profile as a document, with times that do not depend on how busy the machine is."""
    document = json.loads(layerplan.profile(models, devices=two_cores(), blocks=blocks, runs=1, **options).to_json())
    document.pop("origin", None)
    for task in document["tasks"]:
        task.pop("rate", None)
        task |= {"period": 40, "deadline": 60_000}  # so long that no stall makes a job late
        for holder in task.get("variants", [task]):
            holder["profile"] = {key: value for key, value in holder["profile"].items() if "gain" not in key}
            for layer in holder["layers"]:
                layer |= {"time": {"a": time, "b": time}, "transfer": {}}
    return document


def hopping(workload):
    """A schedule in which the tasks' layers take turns, and every layer changes device."""
    count, releases = len(workload.tasks), workload.timings()
    step = max(layer.time["a"] for task in workload.tasks for layer in task.layers)
    longest, tasks = max(len(task.layers) for task in workload.tasks), []
    for index, task in enumerate(workload.tasks):
        first = index + (count * longest if task.after else 0)
        layers = [
            {"name": layer.name, "device": "ab"[n % 2], "start": (first + n * count) * step}
            for n, layer in enumerate(task.layers)
        ]
        tasks.append(
            {"name": task.name, "layers": layers}
            | ({"release": 0} if releases[task.name].phase_of == task.name else {})
        )
    return {"tasks": tasks}
