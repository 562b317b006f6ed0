"""What the executor adds to the blocks' own times, measured by running it on a model that does next to nothing.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from layerplan.core.validation import validated
from layerplan.instances.scheduling.problem import Workload
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import probe_model
from layerplan.runtime.execution.timed_run import run
from layerplan.runtime.models.file import ModelFile

PERIOD = 0.004
"""The probe tasks' period in seconds. It lets the worker fall asleep between jobs, as it does in a real run."""
DEADLINE = 60
"""The probe tasks' deadline in seconds. It is so long that no job is dropped, however busy the machine is."""
LEAST_JOBS = 10
"""The fewest jobs that are timed, however few the caller asks for."""
MOST_JOBS = 200
"""The most jobs that are timed. A larger value steadies the quantile, and each takes one period."""


class Overhead(NamedTuple):
    """Seconds that the executor spends outside the engines."""

    per_job: float
    """The time from a release to the start of the first block: waking the worker, and setting up the job."""
    per_block: float
    """The time from the end of a block to the start of the next on the same device."""


def executor_overhead(device: RuntimeDevice, jobs: int, quantile: float) -> Overhead:
    """Measure the overhead on the core that drives `device`, as this quantile over about `jobs` jobs.

    Two tasks run the probe model, as two blocks that are named after their output tensors, `y` and `z`. Each period has
    the order first.y, second.y, first.z, second.z, since the executor would join a job's adjacent blocks into one.
    """
    layers = [{"name": name, "time": {"core": PERIOD / 4}, "cut": [name]} for name in "yz"]
    tasks = ["first", "second"]
    schedule = [
        {
            "name": task,
            "layers": [
                {"name": name, "device": "core", "start": (turn + 2 * index) * PERIOD / 4}
                for index, name in enumerate("yz")
            ],
        }
        for turn, task in enumerate(tasks)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "probe.onnx"
        path.write_bytes(probe_model())
        shared = {
            "period": PERIOD,
            "deadline": DEADLINE,
            "model": str(path),
            "profile": {"sha256": ModelFile(path).sha256},
        }
        document = {
            "unit": "s",
            "devices": ["core"],
            "tasks": [{"name": task, "layers": layers, **shared} for task in tasks],
        }
        duration = PERIOD * min(max(jobs, LEAST_JOBS), MOST_JOBS)
        measured = run(
            validated(Workload, document), {"tasks": schedule}, duration, devices={"core": f"cpu:{device.cores[0]}"}
        )
    if measured.interrupted:
        raise KeyboardInterrupt
    starts = []
    gaps = []
    previous_end = 0.0
    for block in measured.recent:
        if block.layers == "z":
            gaps.append(block.start - previous_end)
        elif block.task == tasks[0]:  # a job that waited for the one before it says nothing about waking
            starts.append(block.start - max(block.job * PERIOD, previous_end))
        previous_end = block.end
    return Overhead(float(np.quantile(starts, quantile)), float(np.quantile(gaps, quantile)))
