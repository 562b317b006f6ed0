"""The executor beside free-running threads and a plain ONNX Runtime call, on the onnx package's light models."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from protocol import OUT, run_sections, show

import layerplan
from layerplan.core.cores import usable_cores
from layerplan.core.files.output import write_text
from layerplan.reports.runtime.tables import switch_table, task_table
from layerplan.runtime.devices import parse_devices
from layerplan.runtime.models.file import ModelFile
from layerplan.runtime.onnx_runtime import ort

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
PERIODS = {"squeezenet": 1, "shufflenet": 2, "inception_v1": 8, "resnet50": 8}
"""Each model's period, as a multiple of the shortest."""
FILES = {name: LIGHT / f"light_{name}.onnx" for name in PERIODS}
DEVICES = {name: f"cpu:{core}" for name, core in zip("ab", usable_cores(), strict=False)}
FILL = 0.7
"""The share of the devices' time that the stated times take."""
WEIGHT = 20
"""The weight of SqueezeNet in the mix."""
ROUNDS = 3
"""How often each measurement is repeated."""


def profiled(names):
    """Return the document of a workload with these models, and each model's stated time in ms.

    Times are stated more tightly than by default, so that the periods which follow from them load the cores.
    """
    models = [f"{name}={FILES[name]}" for name in names]
    workload = layerplan.profile(models, devices=DEVICES, blocks=16, runs=100, quantile=0.95, margin=1.2)
    document = json.loads(workload.to_json())
    return document, {task.name: sum(layer.time["a"] for layer in task.layers) for task in workload.tasks}


class PlainSession:
    """The uncut file in a session of its own, on one pinned core."""

    def __init__(self, name):
        options = ort.SessionOptions()
        file = ModelFile(FILES[name])
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.session = ort.InferenceSession(FILES[name], options)
        self.inputs = file.sample(file.shapes({}))

    def median(self, seconds, period=0.0):
        """Return a call's median time in ms. With no period, the calls are back to back, which is the fastest."""

        def calls():
            times = []
            began = time.perf_counter()
            while (start := time.perf_counter()) < began + seconds:
                self.session.run(None, self.inputs)
                times.append(time.perf_counter() - start)
                time.sleep(max(0.0, period - times[-1]))
            return 1000 * statistics.median(times)

        return parse_devices(DEVICES)[0].call(calls)


def mix(options):
    """Compare the three policies on four models that share two cores."""
    document, times = profiled(PERIODS)
    base = round(sum(times[name] / ratio for name, ratio in PERIODS.items()) / (2 * FILL), 2)
    for task in document["tasks"]:
        task["period"] = round(base * PERIODS[task["name"]], 2)
    document["tasks"][0]["weight"] = WEIGHT
    workload = layerplan.Workload(**document)
    result = layerplan.solve(workload, time_limit=3)
    alone = PlainSession("squeezenet").median(1)
    runs = {policy: [] for policy in ("plan", "priority", "threads")}
    for _ in range(ROUNDS):
        for policy, own in runs.items():
            own.append(layerplan.run(workload, result, options.seconds, policy=policy).tasks)
    rows = [
        [
            f"{policy}: {same[0].name}",
            f"{statistics.median(task.median for task in same):.2f}",
            " / ".join(f"{task.p99:.2f}" for task in same),
            same[0].deadline,
            f"{sum(task.misses for task in same)} of {sum(task.jobs for task in same)}",
        ]
        for policy, own in runs.items()
        for same in zip(*own, strict=True)
    ]
    show("Four models on two cores", ["task", "median (ms)", "p99 of each run (ms)", "deadline (ms)", "misses"], rows)
    excess = {policy: statistics.median(tasks[0].p99 for tasks in own) - alone for policy, own in runs.items()}
    rows = [[policy, f"{value:.2f}", f"{value / excess['threads']:.2f}"] for policy, value in excess.items()]
    show(f"SqueezeNet's p99 beyond its {alone:.2f} ms alone", ["policy", "ms", "of threads'"], rows)


def alone(_):
    """Compare each model's response when it runs alone with a plain call of ONNX Runtime."""
    rows = []
    for name in FILES:
        began = time.perf_counter()
        document, times = profiled([name])
        seconds = time.perf_counter() - began
        period = round(1.2 * times[name], 2)
        document["tasks"][0]["period"] = period
        workload = layerplan.Workload(**document)
        plain = PlainSession(name)
        result = layerplan.solve(workload, time_limit=0.5)
        trials = [
            (plain.median(0.5), plain.median(0.5, period / 1000), layerplan.run(workload, result, 0.5).tasks[0].median)
            for _ in range(ROUNDS)
        ]
        hot, paced, ours = map(statistics.median, zip(*trials, strict=True))
        rows.append([name, f"{seconds:.1f}", *(f"{x:.2f}" for x in (hot, paced, ours, ours / hot))])
    columns = ["model", "profile (s)", "plain call (ms)", "at the same rate (ms)", "response (ms)", "of a plain call"]
    show("One model alone", columns, rows)


def pack(_):
    """Four cameras share a model of three 2048x2048 layers, whose time goes to reading its weights."""
    weights = [onnx.numpy_helper.from_array(np.full((2048, 2048), 1 / 2048, "float32"), f"w{n}") for n in range(3)]
    nodes = [onnx.helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(3)]
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 2048])] for name in ("x0", "x3")]
    graph = onnx.helper.make_graph(nodes, "dense", *ends, weights)
    opsets = [onnx.helper.make_opsetid("", 17)]
    OUT.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=opsets), OUT / "dense.onnx")
    workload = layerplan.profile([f"{OUT / 'dense.onnx'}@30"] * 4, devices={"a": DEVICES["a"]}, shapes={"n": 1})
    runs = {flag: layerplan.run(workload, duration=2, policy="priority", pack=flag) for flag in (False, True)}
    rows = []
    for flag, run in runs.items():
        busy = sum(bar.end - bar.start for bar in run.recent) / sum(task.jobs for task in run.tasks)
        rows.append([str(flag), f"{busy:.2f}", f"{statistics.fmean(task.median for task in run.tasks):.2f}"])
    show("Four tasks with one model", ["--pack", "device time a job (ms)", "median response (ms)"], rows)


def govern(_):
    """A busy loop in another process takes the device's core from 20 s to 40 s."""
    variants = [
        {"name": name, "score": score, "model": str(FILES[name])}
        for name, score in {"shufflenet": 0.66, "inception_v1": 0.70, "resnet50": 0.76}.items()
    ]
    write_text(OUT / "ladder.json", json.dumps({"tasks": [{"name": "classify", "variants": variants}]}))
    plan = layerplan.profile(f"{OUT / 'ladder.json'}@10", devices={"a": DEVICES["a"]}, runs=20)
    spin = f"import os; os.sched_setaffinity(0, [{usable_cores()[0]}])\nwhile True: pass"
    with layerplan.Executor(plan, layerplan.solve(plan, ladder=True, time_limit=1), govern=True) as executor:
        time.sleep(20)
        with subprocess.Popen([sys.executable, "-c", spin]) as competitor:
            try:
                time.sleep(20)
            finally:
                competitor.kill()
        time.sleep(25)
    measured = executor.measurements()
    layerplan.report_run(measured, OUT / "governed.html")
    for table in switch_table(measured), task_table(measured):
        show(table.title, table.columns, table.rows)


if __name__ == "__main__":
    run_sections(
        __doc__,
        {"mix": mix, "alone": alone, "pack": pack, "govern": govern},
        lambda parser: parser.add_argument(
            "--seconds", type=float, default=10, help="The length of each run of the mix."
        ),
    )
