"""Measure pipelines on two cores: the tutorial's chain, blocks on both cores, and following a camera.

`ages` downloads the tutorial's ResNet-18. It takes the photos that are given, or else pictures of noise.
"""

import importlib.util
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml
from PIL import Image
from protocol import OUT, SEED, run_sections, show
from runtime import DEVICES, FILES

import layerplan
from layerplan.core.cores import usable_cores
from layerplan.runtime.onnx_runtime import ort

DOCS = Path(__file__).resolve().parent.parent / "docs"
WITH_BOTH = DEVICES | {"both": "cpu:{},{}".format(*usable_cores())}
CAMERA_RATE = 29.9
JITTER_SECONDS = 0.002
"""A frame arrives up to this much before or after its time."""


def add_options(parser):
    """Add this benchmark's own command-line options."""
    parser.add_argument("--minutes", type=float, help="Of each run. Default: 5 in `ages`, and 10 in `camera`.")


def set_up(page, folder, photos=()):
    """Follow a page of the manual up to its commands, in a new folder. Return the module `app.py`."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "photos").mkdir(parents=True)
    for photo in photos:
        shutil.copy(photo, folder / "photos")
    if not photos:
        Image.effect_noise((640, 480), 64).save(folder / "photos/noise.png")
    text = (DOCS / page).read_text().partition("```sh")[0]
    for block in re.findall(r"^```(?:python|yaml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+)\n", block):
            (folder / named[1]).write_text(block)
        else:
            subprocess.run([sys.executable, "-c", block], cwd=folder, check=True)
    specification = importlib.util.spec_from_file_location("plain_app", folder / "app.py")
    app = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(app)
    return app


def planned(folder, devices):
    """Profile the folder's pipeline, and return the workload and its schedule."""
    workload = layerplan.profile([folder / "pipeline.yaml"], folder / "robot.yaml", devices=devices)
    result = layerplan.solve(workload, time_limit=2)
    if result.tasks is None:
        raise SystemExit(result.reason)
    return workload, result


def plain_loop(app, folder):
    """Return the classifier's answer to each frame, from its functions and the uncut model."""
    session = ort.InferenceSession(folder / "resnet18.onnx")
    job = SimpleNamespace(number=0)
    frames = [dict(np.load(path)) for path in sorted((folder / "frames").iterdir())]
    return [app.label(job, {"scores": session.run(None, app.resize(job, frame))[0]})["cat"] for frame in frames]


def ages(options):
    """Run the tutorial under the plan and with a thread for each task, and compare outputs and the chain's ages."""
    folder = (OUT / "tutorial").resolve()
    expected = plain_loop(set_up("tutorial-pipeline.md", folder, options.files), folder)
    workload, result = planned(folder, WITH_BOTH)
    rows = []
    for policy, schedule in ("plan", result), ("threads", None):
        errors = []

        def compare(job, output, errors=errors):
            errors.append(abs(output["cat"] - expected[job.number % len(expected)]))

        with layerplan.Executor(workload, schedule, policy=policy, outputs={"classifier": compare}) as executor:
            time.sleep(60 * (options.minutes or 5))
        measured = executor.measurements()
        chain = measured.chains[0]
        work = sum(task.median for task in measured.tasks)
        times = [f"{figure:.1f}" for figure in (chain.median, chain.p99, work, result.chains[0].age)]
        within = f"{chain.outputs - chain.over_plan} of {chain.outputs}" if schedule else None
        rows.append([policy, *times, within, f"{max(errors):.0e}"])
    columns = ["policy", "median age", "p99", "median responses", "planned", "within the plan", "largest output error"]
    show("The tutorial's chain (ms)", columns, rows)


def both(_):
    """Measure ResNet-50 beside a light task, with and without a device that has both cores."""
    models = [f"resnet50={FILES['resnet50']}@2", f"squeezenet={FILES['squeezenet']}@10"]
    rows = []
    for name, devices in {"a, b": DEVICES, "a, b, both": WITH_BOTH}.items():
        workload = layerplan.profile(models, devices=devices, runs=50)
        result = layerplan.solve(workload, time_limit=2)
        for task, measured in zip(result.tasks, layerplan.run(workload, result, 20).tasks, strict=True):
            on_both = f"{sum(layer.device == 'both' for layer in task.layers)} of {len(task.layers)}"
            times = [f"{figure:.1f}" for figure in (measured.planned, measured.median, measured.p99)]
            rows.append([name, task.name, on_both, *times])
    show("Blocks on two cores (ms)", ["devices", "task", "blocks on both", "planned", "median", "p99"], rows)


def camera(options):
    """Follow a camera that is slightly slow and has jitter, and time each frame from its arrival to its output."""
    folder = (OUT / "camera").resolve()
    set_up("pipelines.md", folder)
    document = yaml.safe_load((folder / "pipeline.yaml").read_text())
    document["tasks"][0]["rate"] = 30
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(document))
    workload, result = planned(folder, DEVICES)
    frame = dict(np.load(folder / "frames/0.npz"))
    rng = random.Random(SEED)
    count = round(60 * (options.minutes or 10) * CAMERA_RATE)
    delays = []

    def record(future, arrival):
        if future.exception() is None:
            delays.append(1000 * (time.perf_counter() - arrival))

    with layerplan.Executor(workload, result, clock="classifier") as executor:
        began = time.perf_counter()
        for number in range(1, count + 1):
            due = began + number / CAMERA_RATE + rng.uniform(-JITTER_SECONDS, JITTER_SECONDS)
            time.sleep(max(0.0, due - time.perf_counter()))
            arrival = time.perf_counter()
            executor.submit("classifier", frame).add_done_callback(lambda done, arrival=arrival: record(done, arrival))
        before = executor.measurements().tasks[1].jobs
        time.sleep(2)
    classifier, planner = executor.measurements().tasks
    times = [f"{figure:.1f}" for figure in (*np.percentile(delays, [50, 99]), classifier.planned)]
    columns = ["frames", "lost", "median (ms)", "p99", "planned response", "planner's jobs in 2 s without frames"]
    show("From a frame's arrival to its output", columns, [[count, count - len(delays), *times, planner.jobs - before]])


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (ages, both, camera)}, add_options)
