"""The delay from a row being ready to its start, in the C dispatcher and in the Python executor, on the same table.

A row is ready once its job is released, and the rows that it waits for and the one before it on its device have ended.
Both sides record only starts and ends, from which the same code works out the delays.
"""

import json
import shutil
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import onnx
from protocol import OUT, run_sections, show

import layerplan
from layerplan.core.cores import usable_cores
from layerplan.instances.scheduling.dispatch import dispatch_table
from layerplan.runtime.execution.run_statistics import RunStatistics

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
MODELS = "squeezenet", "shufflenet"
DEVICES = {name: f"cpu:{core}" for name, core in zip("ab", usable_cores(), strict=False)}
ROUNDS = 3
"""How often the dispatchers take turns."""
CAUSES = "its release", "another device", "its own device"
"""What a row can have waited for last."""
PYTHON = "Python executor"


class Run(NamedTuple):
    """One run of a row, in seconds."""

    release: float
    start: float
    end: float


def scheduled():
    """Return two models and a table in which rows wait for each of the three causes.

    Both tasks start on one device and end on the other. No device runs two neighbouring rows of a job, which the Python
    executor would join into one.
    """
    models = [f"{name}={LIGHT / f'light_{name}.onnx'}" for name in MODELS]
    document = json.loads(layerplan.profile(models, devices=DEVICES, blocks=4, runs=50).to_json())
    step = max(max(layer["time"].values()) for task in document["tasks"] for layer in task["layers"]) + 1
    entries = []
    for index, task in enumerate(document["tasks"]):
        task["period"] = round(10 * step)
        layers = [
            {"name": layer["name"], "device": "ab"[number % 2], "start": (2 * number + index) * step}
            for number, layer in enumerate(task["layers"])
        ]
        entries.append({"name": task["name"], "layers": layers})
    workload = layerplan.Workload(**document)
    return workload, layerplan.load_result(workload, {"tasks": entries})


def python_runs(workload, result, rows, seconds):
    """Run the table in the Python executor, and return its runs by row number and job."""
    calls = []
    record = RunStatistics.ran

    def recording(self, *arguments):
        calls.append(arguments)
        record(self, *arguments)

    with mock.patch.object(RunStatistics, "ran", recording):
        layerplan.run(workload, result, seconds)
    numbers = {(row.task, row.first_layer): row.number for row in rows}
    return {
        (numbers[step.task.name, step.layers], job): Run(step.task.release + job * step.task.period, start, end)
        for step, job, _, start, end, _ in calls
    }


def built(workload, result, onnxruntime):
    """Export the table, and return the program with the recording wrapped around its callback."""
    folder = OUT / "dispatcher"
    shutil.rmtree(folder, ignore_errors=True)
    verdict = layerplan.export(workload, folder, result)
    assert verdict.valid, verdict.violations
    shutil.copy(Path(__file__).with_suffix(".c"), folder / "recording.c")
    program = "onnx_demo" if onnxruntime else "demo"
    variables = ["LDFLAGS=recording.c -Wl,--wrap=callback_run_row,--wrap=callback_close"]
    variables += [f"ONNXRUNTIME={onnxruntime.resolve()}"] if onnxruntime else []
    subprocess.run(["make", "--silent", program, *variables], cwd=folder, check=True)
    return (folder / program).resolve()


def c_runs(program, seconds, *arguments):
    """Run the table in the C dispatcher, and return its runs by row number and job. Its notes go to stderr."""
    command = [program, str(seconds), *arguments]
    printed = subprocess.run(command, cwd=program.parent, stdout=subprocess.PIPE, text=True, check=True).stdout
    lines = [[*map(int, line.split()[1:])] for line in printed.splitlines() if line.startswith("run ")]
    return {(row, job): Run(*(time / 1e9 for time in times)) for row, job, *times in lines}


def delays(rows, runs):
    """Yield what each run waited for last, and its delay in microseconds."""
    free_at = defaultdict(float)
    for (number, job), run in sorted(runs.items(), key=lambda item: item[1].start):
        row = rows[number]
        inputs_at = max((runs[other.number, job].end for other in row.waits_for), default=0.0)
        ready, cause = max(zip((run.release, inputs_at, free_at[row.device]), CAUSES, strict=True))
        free_at[row.device] = run.end
        yield cause, 1e6 * (run.start - ready)


def delay(options):
    """Compare the delays, over all rows and by what a row waited for."""
    workload, result = scheduled()
    rows = dispatch_table(workload, result.tasks).rows
    program = built(workload, result, options.onnxruntime)
    dispatchers = {
        PYTHON: lambda: python_runs(workload, result, rows, options.seconds),
        "C": lambda: c_runs(program, options.seconds),
        "C without SCHED_FIFO": lambda: c_runs(program, options.seconds, "--priority", "0"),
    }
    measured = defaultdict(list)
    for _ in range(ROUNDS):
        for name, run in dispatchers.items():
            for cause, microseconds in delays(rows, run()):
                measured["anything", name].append(microseconds)
                measured[cause, name].append(microseconds)
    lines = []
    for cause in "anything", *CAUSES:
        for name in dispatchers:
            own = measured[cause, name]
            if own and measured[cause, PYTHON]:
                median = statistics.median(own)
                share = median / statistics.median(measured[cause, PYTHON])
                lines.append([cause, name, len(own), f"{median:.1f}", f"{np.quantile(own, 0.99):.1f}", f"{share:.2f}"])
    work = "ONNX Runtime" if options.onnxruntime else "busy-waits"
    columns = ["waiting for", "dispatcher", "rows", "median (µs)", "p99 (µs)", "median / Python's"]
    show(f"From ready to started, with {work} in C", columns, lines)


def add_options(parser):
    parser.add_argument("--seconds", type=float, default=10, help="The length of each run.")
    parser.add_argument(
        "--onnxruntime", type=Path, metavar="DIR", help="ONNX Runtime's include/ and lib/, to run the models in C too."
    )


if __name__ == "__main__":
    run_sections(__doc__, {"delay": delay}, add_options)
