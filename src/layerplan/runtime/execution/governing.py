"""The governor at work in a run: it reads the machine's sensors, and asks the executor for changes of level.

A ladder is a list of levels from the lightest to the best, and a level is one variant for each task. A level's
footprint is its share of the machine's compute, memory and power. The governor chooses the level to run.
"""

import threading
from collections.abc import Callable

from layerplan.core.errors import InputError, quoted
from layerplan.instances.planning.result import Level
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.execution.job_tracker import JobTracker
from layerplan.runtime.governor.governor import Governor
from layerplan.runtime.governor.sensors import Sensors

SAMPLE_SECONDS = 0.25
"""The time between two readings, before it is rounded to whole periods.

A smaller value reacts sooner, with more noise.
"""
LONGEST_SAMPLE_SECONDS = 2.0
"""The most time between two readings, however long the periods are."""
GPU_SAMPLES = 11
"""The number of samples in one reading of a GPU's load. It is prime, so that they spread over the jobs' periods."""
GPU_KINDS = ("cuda", "tensorrt")
"""The execution providers whose load the sensors can read."""


class Governing:
    """A governor and the sensors of a run's devices. It refuses a device in use whose load cannot be measured."""

    def __init__(
        self, ladder: list[Level], devices: list[RuntimeDevice], power_budget: float | None, cycle: float
    ) -> None:
        """Set up the governor and its sensors for this ladder.

        `cycle` is the longest period, in seconds. A shorter reading would see single jobs, and not their load.
        """
        self._governor = Governor([level.footprint for level in ladder], [level.score for level in ladder])
        used = _devices_in_use(ladder)
        accelerators = [device for device in devices if device.name in used and not device.computes_on_host]
        for device in accelerators:
            if device.kind not in GPU_KINDS:
                raise InputError(
                    f"the governor cannot measure the load of device {quoted(device.name)} ({device.spelling}); "
                    "give --level in place of --govern, plan without that device, "
                    "or pass your own readings to a Governor and call switch_to on an Executor with ladder=True"
                )
        gpus = [device.index for device in accelerators]
        self._sensors = Sensors([device.cores for device in devices], power_budget, gpus=gpus)
        self._samples = GPU_SAMPLES if gpus else 1
        self._seconds = min(LONGEST_SAMPLE_SECONDS, cycle * max(1, round(SAMPLE_SECONDS / cycle)))

    def start(self, tracker: JobTracker, switch_to: Callable[[int, str], None], stopped: threading.Event) -> None:
        """Start a thread that calls `switch_to(level, reason)` whenever the governor decides so, until `stopped`."""
        threading.Thread(target=self._govern, args=(tracker, switch_to, stopped), name="governor", daemon=True).start()

    def _govern(self, tracker: JobTracker, switch_to: Callable[[int, str], None], stopped: threading.Event) -> None:
        governor = self._governor
        try:
            self._sensors.read()  # discarded: a reading is an average since the read before it
            while self._await_reading(stopped):
                previous_level = governor.level
                if governor.observe(tracker.now(), *self._sensors.read()) != previous_level:
                    switch_to(governor.level, governor.explain().reason)
                    self._sensors.read()  # discarded, since the load during the change is that of neither level
        except Exception as error:  # the run goes on at its level
            tracker.statistics.raised(None, "the governor", error)

    def _await_reading(self, stopped: threading.Event) -> bool:
        """Sample the GPUs until the next reading is due. Returns False if the run stops first."""
        for _ in range(self._samples):
            self._sensors.sample_gpus()
            if stopped.wait(self._seconds / self._samples):
                return False
        return True


def _devices_in_use(ladder: list[Level]) -> set[str]:
    tasks = [task for level in ladder for task in level.tasks]
    slots = [slot for task in tasks for slot in task.layers or []]
    slots += [slot for task in tasks for job in task.jobs or [] for slot in job.layers]
    return {slot.device for slot in slots}
