"""A small pipeline of functions and a model, and workloads on it that hold on a loaded machine too."""

import json

import numpy as np

import layerplan
from support import models

APP = """
import numpy as np

import layerplan

calls = []
faults = {}


def faulty(function):
    def step(job, values):
        calls.append((function.__name__, job.number))
        return faults.get(function.__name__, function)(job, values)

    return step


@faulty
def prepare(job, values):
    picture = values["input"]
    job.scratch["brightness"] = float(picture.mean())
    if not picture.any():
        return layerplan.SKIP
    picture *= 2
    return {"x": picture[:4, :8]}


@faulty
def best(job, values):
    (scores,) = values.values()
    return {"scores": scores, "brightness": job.scratch["brightness"], "frame": job.number, "release": job.release}


@faulty
def decide(job, values):
    return {"seen": job.reads["detector"], "given": values}


@faulty
def count(job, values):
    return {"after": job.after}
"""
PIPELINE = {
    "tasks": [
        {
            "name": "detector",
            "rate": 25,
            "inputs": "frames/",
            "steps": [{"call": "app.py:prepare"}, {"model": "net.onnx"}, {"call": "app.py:best"}],
        },
        {"name": "planner", "rate": 25, "reads": ["detector"], "steps": [{"call": "app.py:decide"}]},
        {"name": "counter", "rate": 25, "steps": [{"call": "app.py:count"}]},
    ],
    "chains": [{"name": "brake", "path": ["detector", "planner"]}],
}
PICTURES = [np.random.default_rng(seed).random((5 + seed, 9), np.float32) for seed in range(3)]


def dense(path, inputs=("x",), rows=4):
    """A model of four dense layers, which takes and gives 8 columns."""
    net = models.Builder(dict.fromkeys(inputs, (models.FLOAT, [rows, 8])))
    x = inputs[0]
    for _ in range(4):
        x = net.op("Tanh", net.op("MatMul", x, net.weight(8, 8)))
    return net.save(path, x)


def write_pipeline(folder, document=PIPELINE, app=APP):
    """Write the pipeline with its functions, model and frames, and return its path."""
    (folder / "app.py").write_text(app)
    dense(folder / "net.onnx")
    models.samples(folder / "frames", *PICTURES)
    (folder / "pipeline.json").write_text(json.dumps(document))
    return folder / "pipeline.json"


def with_even_times(workload):
    """A profiled workload's document, in which every layer takes 1 ms and no stall makes a job late."""
    document = json.loads(workload.to_json())
    document.pop("origin", None)
    for task in document["tasks"]:
        task["deadline"] = 60_000
        for layer in task["layers"]:
            layer |= {"time": dict.fromkeys(layer["time"], 1), "transfer": {}}
    return document


def in_turn(workload, **cores):
    """A schedule in which all layers run one after the other. Each task's layers are on the cores that it names."""
    start = 0
    tasks = []
    for task in workload.tasks:
        own = cores.get(task.name, "a")
        layers = []
        for index, layer in enumerate(task.layers):
            core = own[index % len(own)]
            device = core if core in layer.time else f"{core}+python"
            layers.append({"name": layer.name, "device": device, "start": start})
            start += 1
        tasks.append({"name": task.name, "layers": layers})
    return {"tasks": tasks}


def loaded(document, folder):
    """The document as a workload whose files are in `folder`."""
    workload = layerplan.Workload(**document)
    workload.read_from(folder / "robot.json")
    return workload


def by_name(measured):
    return {task.name: task for task in measured.tasks}
