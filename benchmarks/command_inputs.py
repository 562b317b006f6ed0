"""The generated files that commands.py times the commands on. Each `write` fills the working folder."""

import csv
import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

import layerplan

BRIEFLY = {"iterations": 1}


class Inputs(NamedTuple):
    size: Callable[[int], str]
    write: Callable[[int, int], object]
    """Takes the scale and the seed, and fills the working folder."""


def save(path, problem_or_result):
    Path(path).write_text(problem_or_result.to_json())
    return problem_or_result


def one(kind, seed, **recipe):
    return save("problem.json", *layerplan.generate(kind, seed=seed, **recipe).values())


def solved(kind, seed, goal, **recipe):
    problem = one(kind, seed, **recipe)
    result = save("result.json", layerplan.solve(problem, **goal))
    assert result.solution, result.reason
    return problem, result


def workloads(tasks, layers):
    def write(n, seed):
        problem, result = solved("workload", seed, BRIEFLY, tasks=tasks * n, layers=layers, devices=3, load=0.4)
        layerplan.export(problem, "table.csv", result)

    return Inputs(lambda n: f"{tasks * layers * n:,} layers", write)


def typed_workloads(n, seed):
    """One workload as a single YAML file, and again with a table for each task."""
    document = json.loads(one("workload", seed, tasks=10 * n, layers=100, devices=2, load=0.4).to_json())
    Path("inline.yaml").write_text(yaml.dump(document, Dumper=yaml.CSafeDumper, default_flow_style=None))
    for task in document["tasks"]:
        layers, task["layers"] = task["layers"], f"{task['name']}.csv"
        with Path(task["layers"]).open("w") as file:
            rows = ([x["name"], *x["time"].values(), *x["transfer"].values()] for x in layers)
            csv.writer(file).writerows([["layer", "cpu", "gpu", "transfer_cpu", "transfer_gpu"], *rows])
    Path("tables.yaml").write_text(yaml.dump(document))


def small_workloads(n, seed):
    # Pairs of layers make the MIP's rows, so it is they that grow tenfold.
    one("workload", seed, tasks=4, layers=round(12 * n**0.5))
    layerplan.generate("workload", 10 * n, seed, "family", layers=4)


WORKLOAD, LARGEST = workloads(10, 100), workloads(50, 200)
TYPED = Inputs(WORKLOAD.size, typed_workloads)
PAIRS = Inputs(lambda n: f"{4 * round(12 * n**0.5)} layers", small_workloads)
FAMILY = Inputs(lambda n: f"{20 * n} runs", small_workloads)
SELECTION = Inputs(
    lambda n: f"{2000 * n:,} variants", lambda n, seed: solved("selection", seed, BRIEFLY, tasks=100 * n, variants=20)
)
PLAN = Inputs(
    lambda n: f"{1200 * n:,} layers",
    lambda n, seed: solved("plan", seed, BRIEFLY | {"ladder": True}, tasks=8, layers=30 * n),
)
MAPPING = Inputs(
    lambda n: f"{60 * n} nodes",
    lambda n, seed: solved("mapping", seed, {"first": True, "time_limit": 60}, nodes=60 * n, rows=round(16 * n**0.5)),
)
ARRIVALS = Inputs(lambda n: f"{200 * n:,} arrivals", lambda n, seed: one("mapping", seed, network="unet", busy=0.6))


def profiles(n, seed):
    rng = random.Random(seed)
    for device in "gpu", "dla":
        times = {f"conv{x} + relu{x}": rng.uniform(0.01, 0.5) for x in range(300 * n)}
        total = sum(times.values())
        rows = [{"name": x, "timeMs": 100 * t, "averageMs": t, "percentage": 100 * t / total} for x, t in times.items()]
        Path(f"{device}.json").write_text(json.dumps([{"count": 100}, *rows]))


def convolutions(path, count, seed, last=(), outputs=None, metadata=None):
    """A chain of them on an image of 32 × 32, then the nodes `last`, which read the tensor "end"."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper, save_model

    rng, ends = np.random.default_rng(seed), ["image", *(f"x{x}" for x in range(1, count)), "end"]
    shapes = [(8, 8 if x else 3, 3, 3) for x in range(count)]
    weights = [numpy_helper.from_array(rng.normal(0, 0.16, x).astype("f"), f"w{n}") for n, x in enumerate(shapes)]
    nodes = []
    for x in range(count):
        nodes.append(helper.make_node("Conv", [ends[x], f"w{x}"], [f"c{x}"], f"conv{x}", pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"c{x}"], [ends[x + 1]], f"relu{x}"))
    given, made = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in tensors.items()]
        for tensors in ({"image": (1, 3, 32, 32)}, outputs or {"end": (1, 8, 32, 32)})
    )
    graph = helper.make_graph([*nodes, *last], "net", given, made, weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    save_model(model, path)


def models(n, seed):
    convolutions("net.onnx", 50 * n, seed)
    workload = layerplan.profile("net.onnx@5", "problem.json", devices={"cpu": "cpu:0"}, runs=5)
    save("result.json", layerplan.solve(workload, **BRIEFLY))


def traces(n, seed):
    rng, share, rows = random.Random(seed), 0.3, ["seconds,compute"]
    for sample in range(3600 * n):
        share = min(0.95, max(0.0, share + rng.gauss(0, 0.03)))
        rows.append(f"{sample},{share:.3f}")
    Path("trace.csv").write_text("\n".join(rows))
    levels = [{"name": f"v{x}", "score": 30 + 5 * x, "footprint": {"compute": 0.15 * x}} for x in range(1, 6)]
    Path("levels.json").write_text(json.dumps({"levels": levels}))


def images(n, seed):
    """The detector is untrained and tiny, with 64 fixed boxes: this times all that surrounds a model."""
    import numpy as np
    from onnx import helper, numpy_helper
    from PIL import Image

    from layerplan.compression.detectors.detecting import METADATA_KEY, DetectorMetadata

    def constant(name, values):
        return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(values))

    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 24, (1, 2, 64)).astype("f")
    last = [
        constant("corners", np.concatenate([corners, corners + 8], axis=1)),
        constant("shape", np.array([1, 8, 64])),
        helper.make_node("MaxPool", ["end"], ["cells"], kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Reshape", ["cells", "shape"], ["rows"]),
        helper.make_node("Tanh", ["rows"], ["scores"]),
    ]
    metadata = DetectorMetadata(classes=list("abcdefgh"), width=32, height=32, letterbox=True, weighted_nms=False)
    outputs = {"corners": (1, 4, 64), "scores": (1, 8, 64)}
    convolutions("detector.onnx", 2, seed, last, outputs, {METADATA_KEY: metadata.model_dump_json()})
    Path("images").mkdir()
    for number in range(20 * n):
        Image.fromarray(rng.integers(256, size=(48, 64, 3), dtype="u1")).resize((640, 480)).save(f"images/{number}.jpg")


PROFILES = Inputs(lambda n: f"{600 * n:,} rows", profiles)
MODEL = Inputs(lambda n: f"{100 * n:,} operators", models)
TRACE = Inputs(lambda n: f"{3600 * n:,} samples", traces)
IMAGES = Inputs(lambda n: f"{20 * n} images", images)
NOTHING = Inputs(lambda n: "–", lambda n, seed: None)
