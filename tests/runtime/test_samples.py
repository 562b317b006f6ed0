"""Models whose time depends on their data are timed, and run, on real inputs."""

import json
import queue
import shutil
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import layerplan
from layerplan.core.cores import usable_cores
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engine
from layerplan.runtime.models.data_flow import DataFlow
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.models.network import OnnxNetwork
from layerplan.runtime.models.samples import read_samples
from layerplan.runtime.profiling import cutting, slowest
from support import models
from support.models import FLOAT, INT, Builder, assert_same, hopping, random_inputs, samples, uncut

BOOL = TensorProto.BOOL
ONE_CORE = {"a": f"cpu:{usable_cores()[0]}"}


def graph(nodes, inputs=(), **outputs):
    """A subgraph. Its inputs and outputs are names with their types."""
    ends = [[helper.make_tensor_value_info(*end, None) for end in dict(side).items()] for side in (inputs, outputs)]
    return helper.make_graph([helper.make_node(kind, given, [made]) for kind, given, made in nodes], "inner", *ends)


def branch(net, condition, *nodes):
    other = graph([("Neg", ["x"], "other")], other=FLOAT)
    return net.op("If", condition, then_branch=graph(nodes, y=FLOAT), else_branch=other)


def loop(net, count, *nodes):
    """Its body's `nodes` compute `go_on` from the `state`."""
    body = graph([*nodes, ("Tanh", ["state"], "next")], {"n": INT, "go": BOOL, "state": FLOAT}, go_on=BOOL, next=FLOAT)
    return net.op("Loop", count, net.constant(True), "x", body=body)


def is_wide(net):
    return net.op("Greater", net.op("Size", "x"), net.constant(3))


def is_positive(net):
    return net.op("Greater", net.op("ReduceSum", "x", keepdims=0), net.constant(np.float32(0)))


def in_function(net):
    net.function("find", ["p"], helper.make_node("NonZero", ["p"], ["q"]))
    net.function("outer", ["p"], helper.make_node("find", ["p"], ["q"], domain="local"))
    return net.op("outer", "x", domain="local")


def recurrent(net, lengths):
    steps = net.op("Reshape", "x", net.constant([4, 1, 8]))
    return net.op("RNN", steps, net.weight(1, 2, 8), net.weight(1, 2, 2), "", lengths, hidden_size=2)


CASES = {
    "NonZero": (lambda net: net.op("NonZero", "x"), ["NonZero"]),
    "Unique": (lambda net: net.op("Unique", "x"), ["Unique"]),
    "a range to an input": (lambda net: net.op("Range", net.constant(0), "k", net.constant(1)), ["Range"]),
    "a slice to an input": (lambda net: net.op("Slice", "x", net.constant([0]), "k"), ["Slice"]),
    "in a nested function": (in_function, ["NonZero"]),
    "a branch on the data": (lambda net: branch(net, is_positive(net), ("Relu", ["x"], "y")), ["If"]),
    "within a fixed branch": (lambda net: branch(net, is_wide(net), ("Unique", ["x"], "y")), ["Unique"]),
    "a count from an input": (lambda net: loop(net, "k", ("Identity", ["go"], "go_on")), ["Loop"]),
    "a loop that stops itself": (lambda net: loop(net, net.constant(9), ("IsNaN", ["state"], "go_on")), ["Loop"]),
    "lengths from an input": (lambda net: recurrent(net, net.op("Cast", "k", to=TensorProto.INT32)), ["RNN"]),
    "a branch on a shape": (lambda net: branch(net, is_wide(net), ("Relu", ["x"], "y")), []),
    "a shape within a branch": (
        lambda net: branch(net, is_wide(net), ("Shape", ["x"], "size"), ("Reshape", ["x", "size"], "y")),
        [],
    ),
    "a fixed count": (lambda net: loop(net, net.op("Size", "x"), ("Identity", ["go"], "go_on")), []),
    "a constant mask": (lambda net: net.op("Compress", "x", net.constant([True, False]), axis=0), []),
    "a mask from a shape": (
        lambda net: net.op("Gather", "x", net.op("NonZero", net.op("ConstantOfShape", net.op("Shape", "x")))),
        [],
    ),
    "padding with a value from the data": (
        lambda net: net.op("Pad", "x", net.constant([1, 1, 1, 1]), net.op("ReduceMin", "x", keepdims=0)),
        [],
    ),
    "constant scales": (lambda net: net.op("Resize", "x", "", net.constant(np.float32([1, 2]))), []),
    "a sequence": (lambda net: net.op("SequenceAt", net.op("SplitToSequence", "x"), net.constant(0)), []),
    "no lengths": (lambda net: recurrent(net, ""), []),
}


@pytest.mark.parametrize("case", CASES)
def test_what_makes_time_depend_on_the_data(tmp_path, case):
    build, causes = CASES[case]
    net = Builder({"x": (FLOAT, [4, 8]), "k": (INT, [1])})
    assert DataFlow(ModelFile(net.save(tmp_path / "m.onnx", build(net)))).data_dependent == causes


@pytest.fixture
def detector(tmp_path):
    """Suppression of 1,500 boxes that do not overlap. It has nothing to do for scores under 1.5."""
    net = Builder({"scores": (FLOAT, [1, 1, 1500])})
    boxes = net.constant((2 * np.arange(1500)[None, :, None] + np.array([0, 0, 1, 1])).astype("float32"))
    limits = net.constant([1500]), net.constant(np.float32([0.5])), net.constant(np.float32([1.5]))
    return net.save(tmp_path / "det.onnx", net.op("NonMaxSuppression", boxes, net.op("Relu", "scores"), *limits))


def scores(value):
    return np.full((1, 1, 1500), value, "float32")


@pytest.fixture
def seen(monkeypatch):
    """The first score of each job that an engine runs."""
    real, values = Engine.run, []

    def run(self, tensors):
        values.extend(float(tensors[name].flat[0]) for name in self.inputs if name == "scores")
        real(self, tensors)

    monkeypatch.setattr(Engine, "run", run)
    return values


@pytest.mark.slow
def test_suppression_is_refused_without_inputs_and_timed_on_the_busiest(detector, tmp_path, seen):
    with pytest.raises(layerplan.InputError, match=r'det\.onnx: .*"NonMaxSuppression".* give --inputs DIR'):
        layerplan.profile(detector)
    folder = samples(tmp_path / "frames", *map(scores, [0, 1, 2, 0.5, 0]))
    workload = layerplan.profile(detector, tmp_path / "w.yaml", inputs=folder, devices=ONE_CORE, blocks=1, runs=20)
    assert seen[-20:] == [2] * 20
    assert (workload.tasks[0].profile.inputs, workload.tasks[0].profile.samples) == ("frames", 5)


@pytest.mark.slow
def test_each_block_is_timed_on_its_own_slowest_sample(tmp_path, monkeypatch):
    def run(self, tensors):  # the first block is slow for ones, and the second for twos
        real(self, tensors)
        name = self.inputs[0]
        time.sleep({("in", 1): 0.04, ("Abs:0", 2): 0.03}.get((name, tensors[name].flat[0]), 0))

    net, real = Builder({"in": (FLOAT, [2])}), Engine.run
    path = net.save(tmp_path / "m.onnx", net.op("Floor", net.op("Abs", "in")))
    folder = samples(tmp_path / "in", *(np.full(2, value) for value in (0, 1, 2, 3)))
    monkeypatch.setattr(Engine, "run", run)
    first, second = layerplan.profile(path, inputs=folder, devices=ONE_CORE, blocks=2, runs=2, margin=1).tasks[0].layers
    assert first.time["a"] >= 40
    assert second.time["a"] >= 30


def test_a_sample_that_was_slow_once_is_not_taken_for_the_slowest(detector, tmp_path, monkeypatch):
    times = {0: iter([9, 1]), 1: iter([3, 3, 3]), 2: iter([2])}
    monkeypatch.setattr(slowest, "seconds_of", lambda _, tensors: next(times[tensors["scores"].flat[0]]))
    file = ModelFile(detector)
    network = OnnxNetwork(file, {}, read_samples(samples(tmp_path / "in", *map(scores, times)), file))
    found = slowest.slowest_sample(cutting._blocked(network, []), RuntimeDevice("a", "cpu", tuple(usable_cores())))
    assert found["scores"].flat[0] == 1


@pytest.mark.slow
def test_run_takes_the_profiled_inputs_or_those_given_and_never_makes_them_up(detector, tmp_path, seen):
    frames, others = samples(tmp_path / "frames", scores(2), scores(3)), samples(tmp_path / "others", scores(4))
    document = models.profiled(detector, blocks=1, inputs=frames)
    workload = layerplan.Workload(**document)
    layerplan.run(workload, hopping(workload), 0.16)
    assert seen[-4:] == [2, 3, 2, 3]
    shutil.rmtree(frames)
    with pytest.raises(layerplan.InputError, match=r'task "det".*"NonMaxSuppression".* give --inputs DIR'):
        layerplan.run(workload, hopping(workload))
    assert layerplan.run(workload, hopping(workload), 0.08, inputs=others).notes == []
    assert seen[-2:] == [4, 4]
    document["tasks"][0]["profile"] = {"sha256": workload.tasks[0].profile.sha256}  # as 0.2.0 wrote it
    measured = layerplan.run(layerplan.Workload(**document), hopping(workload), 0.04, inputs={"det": others})
    assert "are from made-up inputs" in measured.notes[0]


@pytest.mark.parametrize("layout", ["named", "unnamed", "test data", "by task"])
@pytest.mark.slow
def test_layouts_of_samples_give_the_shapes_and_the_values(files, tmp_path, layout):
    inputs = random_inputs({"tokens": (1, 5), "mask": (1, 5)}, 3)
    (tmp_path / "._0.npz").write_text("what macOS leaves")
    (tmp_path / "README.txt").write_text("from the test track")
    if layout == "unnamed":
        np.savez(tmp_path / "0.npz", *inputs.values())
    elif layout == "test data":
        (folder := tmp_path / "test_data_set_0").mkdir()
        for number, value in enumerate(inputs.values()):
            onnx.save_tensor(numpy_helper.from_array(value), folder / f"input_{number}.pb")
    else:
        samples(tmp_path / "transformer" if layout == "by task" else tmp_path, dict(reversed(inputs.items())))
    workload, box = layerplan.Workload(**models.profiled(files["transformer"], 1, inputs=tmp_path)), queue.SimpleQueue()
    assert workload.tasks[0].profile.shapes == {"tokens": [1, 5], "mask": [1, 5]}
    layerplan.run(workload, hopping(workload), 0.04, inputs=tmp_path, outputs={"transformer": lambda *x: box.put(x)})
    assert_same(box.get(timeout=30)[1], uncut(files["transformer"], inputs))


@pytest.mark.slow
def test_each_variant_may_have_samples_of_its_own(tmp_path):
    for name, width in ("small", 2), ("large", 3):
        net = Builder({"x": (FLOAT, [width])})
        net.save(tmp_path / f"{name}.onnx", net.op("NonZero", "x"))
        samples(tmp_path / "in" / name, *[np.ones(width)] * width)
    variants = [{"name": name, "score": 1, "model": f"{name}.onnx"} for name in ("small", "large")]
    (tmp_path / "ladder.json").write_text(json.dumps({"tasks": [{"name": "det", "variants": variants}]}))
    plan = layerplan.profile(tmp_path / "ladder.json", tmp_path / "w.json", inputs={"det": tmp_path / "in"}, runs=1)
    assert [(x.profile.inputs, x.profile.samples) for x in plan.tasks[0].variants] == [("in/small", 2), ("in/large", 3)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "holds no sample inputs"),
        ([np.zeros((1, 5), int)], r'0\.npy: the model has several inputs; .* "tokens", "mask"'),
        ([{"tokens": [[1]]}], r'0\.npz: input "mask" .* is missing'),
        ([{"token": [[1]], "mask": [[1]]}], 'did you mean "tokens"'),
        ([{"tokens": [[0.5]], "mask": [[1]]}], "takes int64, but is float64"),
        ([{"tokens": [1], "mask": [1]}], r"0\.npz: has the shape 1 for input .tokens. \(batchxlength\)"),
        ([{"tokens": [[1]], "mask": [[1]]}, {"tokens": [[1, 2]], "mask": [[1, 1]]}], r"1\.npz: has the shape 1x2"),
        ([{"tokens": [[1]], "mask": [[1]]}, {"tokens": [[99]], "mask": [[1]]}], r"1\.npz: ONNX Runtime cannot run"),
        ([np.array([{"tokens": 1}])], "holds Python objects"),
    ],
)
def test_mistakes_in_samples_are_named(files, tmp_path, given, message):
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.profile(files["transformer"], inputs=samples(tmp_path, *given))


def test_mistakes_in_folders_are_named(detector, tmp_path):
    with pytest.raises(layerplan.InputError, match="is not a folder"):
        layerplan.profile(detector, inputs=tmp_path / "none")
    with pytest.raises(layerplan.InputError, match='did you mean "det"'):
        layerplan.profile(detector, inputs={"dett": tmp_path})


@pytest.mark.slow
def test_the_commands_take_inputs(cli, detector, tmp_path):
    samples(tmp_path / "frames", scores(2))
    assert cli("profile", "det.onnx@5", "--inputs", "det=frames", "--runs", 2, "-o", "w.yaml").returncode == 0
    (tmp_path / "frames").rename(tmp_path / "moved")
    done = cli("run", "w.yaml", "--policy", "priority", "--inputs", "moved", "--duration", 0.1, "--json")
    assert json.loads(done.stdout)["tasks"][0]["jobs"] == 1
