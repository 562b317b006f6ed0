"""Do planned responses hold? Profile with the default settings, schedule, and run for five minutes.

The tasks are a trained detector with suppression in its graph, on pictures that it was not trained on, and three of the
onnx package's light models. Targets: at least 99.9% of each task's jobs end within its planned response, and that is at
most 1.5 times the measured 99th percentile. Use an idle machine.

The detector is trained on DATASET, or else on drawn shapes, and is kept in the output folder with its inputs. Remove
that folder to train again. samples.npz there holds every profiled time and every response.
"""

import argparse
import itertools
import json
import math
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx import helper, numpy_helper
from protocol import OUT, show

import layerplan
from layerplan.compression.data.dataset import read_dataset
from layerplan.compression.detectors.detecting import OnnxDetector
from layerplan.core.cores import usable_cores
from layerplan.runtime.execution.run_statistics import RunStatistics
from layerplan.runtime.profiling import measuring

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
SHAPES = Path(__file__).parents[1] / "examples/shapes.py"
DEVICES = {name: f"cpu:{core}" for name, core in zip("ab", usable_cores(), strict=False)}
PERIODS = {"detector": 2, "squeezenet": 1, "shufflenet": 2, "resnet50": 8}
"""Each model's period, as a multiple of the shortest."""
FILL = 0.7
"""The share of the devices' time that the stated times take."""
QUANTILES = 0.5, 0.95, 0.99, 0.995, 1.0
MARGINS = 1.0, 1.2, 1.5, 1.7, 2.0
LEAST_SHARE = 0.999
MOST_RATIO = 1.5


def prepare(dataset, folder):
    """Train a detector, and write detector.onnx, which ends in suppression, and the held-out pictures as its inputs."""
    if not dataset:
        dataset = folder / "shapes"
        subprocess.run([sys.executable, SHAPES, dataset], check=True)
    training = ["--size", "160", "--optimizer", "adamw", "--epochs", "25"]
    subprocess.run([sys.executable, "-m", "layerplan", "train", dataset, *training, "-o", folder / "base"], check=True)
    frame = OnnxDetector(folder / "base/model.onnx").metadata.frame
    (folder / "inputs").mkdir(exist_ok=True)
    for number, sample in enumerate(read_dataset(dataset).test):
        pixels = frame.pixels(sample.image, sample.size).transpose(2, 0, 1)[None]
        np.save(folder / f"inputs/{number:04d}.npy", pixels.astype("float32") / 255)
    onnx.save(with_suppression(onnx.load(folder / "base/model.onnx")), folder / "detector.onnx")


def with_suppression(model):
    """Keep up to 100 boxes of each class, from a score of 0.05 and up to an overlap of 0.5."""
    limits = {"most": np.int64([100]), "overlap": np.float32([0.5]), "least": np.float32([0.05])}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in limits.items())
    model.graph.node.append(helper.make_node("Transpose", ["boxes"], ["corners"], perm=[0, 2, 1]))
    model.graph.node.append(helper.make_node("NonMaxSuppression", ["corners", "scores", *limits], ["kept"]))
    model.graph.output.append(helper.make_tensor_value_info("kept", onnx.TensorProto.INT64, ["kept", 3]))
    return model


def profiled(folder, settings):
    """The workload, and each task's measured milliseconds by run and block, over all devices."""
    files = {name: LIGHT / f"light_{name}.onnx" for name in PERIODS} | {"detector": folder / "detector.onnx"}
    real = measuring.time_under_load
    samples = {}

    def recording(*arguments):
        samples.update(real(*arguments))
        return samples

    with mock.patch.object(measuring, "time_under_load", recording):
        asked = [f"{name}={path}" for name, path in files.items()]
        workload = layerplan.profile(asked, devices=DEVICES, inputs={"detector": folder / "inputs"}, **settings)
    for note in workload.origin["notes"][:-1]:  # the last is about the periods, which are set below
        print(f"note: {note}\n")
    document = json.loads(workload.to_json())
    work = sum(x.time["a"] / PERIODS[task.name] for task in workload.tasks for x in task.layers)
    longest = max(sum(x.time["a"] for x in task.layers) / PERIODS[task.name] for task in workload.tasks)
    shortest = math.ceil(max(work / len(DEVICES), longest) / FILL)
    for task in document["tasks"]:
        task["period"] = shortest * PERIODS[task["name"]]
    times = {name: 1000 * np.concatenate([own[n] for own in samples.values()]) for n, name in enumerate(files)}
    return layerplan.Workload(**document), times


def responses_of(workload, result, seconds):
    """Each task's responses in milliseconds. A job that was dropped or failed has an infinite one."""
    real = RunStatistics.finished
    responses = {task.name: [] for task in workload.tasks}

    def recording(statistics, task, release, end):
        responses[task.name].append(1000 * (end - release))
        real(statistics, task, release, end)

    with mock.patch.object(RunStatistics, "finished", recording):
        measured = layerplan.run(workload, result, seconds)
    for task in measured.tasks:
        responses[task.name] += [math.inf] * (task.dropped + task.failed)
    return responses, {task.name: task.planned for task in measured.tasks}


def experiment(folder, seconds, settings):
    """Profile, schedule and run the tasks, and save every time and response in samples.npz."""
    workload, times = profiled(folder, settings)
    result = layerplan.solve(workload)
    (folder / "workload.json").write_text(workload.to_json())
    (folder / "schedule.json").write_text(result.to_json())
    responses, planned = responses_of(workload, result, seconds)
    samples = {"method": [workload.machine.quantile, workload.machine.margin]}
    for name in PERIODS:
        samples |= {
            f"{name} times": times[name],
            f"{name} responses": responses[name],
            f"{name} planned": planned[name],
        }
    np.savez(folder / "samples.npz", **samples)


def p99(responses):
    """Return the 99th percentile, as one of the responses."""
    return np.quantile(responses, 0.99, method="inverted_cdf")


def show_tasks(samples):
    """Print each task's responses beside the planned one, and whether the targets are met."""
    rows = []
    for name in PERIODS:
        responses = samples[f"{name} responses"]
        planned = samples[f"{name} planned"]
        share = np.mean(responses <= planned)
        ratio = planned / p99(responses)
        times = (f"{time:.2f}" for time in (np.median(responses), p99(responses), responses.max(), planned))
        verdict = "met" if share >= LEAST_SHARE and ratio <= MOST_RATIO else "missed"
        rows.append([name, len(responses), *times, f"{share:.3%}", f"{ratio:.2f}", verdict])
    times = [f"{key} (ms)" for key in ("median", "p99", "worst", "planned")]
    title = "With quantile {:g} and margin {:g}".format(*samples["method"])
    show(title, ["task", "jobs", *times, "within plan", "planned / p99", "targets"], rows)


def show_grid(samples):
    """Estimate other settings from the one run, by scaling each planned response as its task's stated time would be.

    The executor starts a block as soon as it can, so the responses depend on the table's order and not on its times.
    """

    def stated(name, quantile, margin):
        return margin * measuring.block_times(samples[f"{name} times"], quantile).sum()

    cells = {}
    for setting in itertools.product(QUANTILES, MARGINS):
        within = []
        ratios = []
        for name in PERIODS:
            planned = samples[f"{name} planned"] * stated(name, *setting) / stated(name, *samples["method"])
            within.append(samples[f"{name} responses"] <= planned)
            ratios.append(planned / p99(samples[f"{name} responses"]))
        cells[setting] = f"{np.concatenate(within).mean():.2%}, {min(map(np.mean, within)):.2%}, {max(ratios):.2f}"
    rows = [[quantile, *(cells[quantile, margin] for margin in MARGINS)] for quantile in QUANTILES]
    title = "Estimated: all jobs within plan, the same for the worst task, and the highest planned / p99"
    show(title, ["quantile", *(f"margin {margin}" for margin in MARGINS)], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", nargs="?", type=Path, help="A detection dataset, such as BCCD.")
    parser.add_argument("--seconds", type=float, default=300, help="The length of the run.")
    parser.add_argument("--folder", type=Path, help="The folder for the detector and the results.")
    parser.add_argument("--quantile", type=float, help="The profile's quantile, to confirm an estimate.")
    parser.add_argument("--margin", type=float, help="The profile's margin, to confirm an estimate.")
    parser.add_argument("--saved", action="store_true", help="Only print the tables of the last run.")
    options = parser.parse_args()
    folder = options.folder or OUT / "responses" / (options.dataset.resolve().name if options.dataset else "shapes")
    if not options.saved:
        if not (folder / "detector.onnx").exists():
            prepare(options.dataset, folder)
        experiment(folder, options.seconds, {"quantile": options.quantile, "margin": options.margin})
    with np.load(folder / "samples.npz") as saved:
        samples = dict(saved)
    show_tasks(samples)
    show_grid(samples)


if __name__ == "__main__":
    main()
