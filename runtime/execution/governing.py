"""The governor at work in a run: it reads the machine's sensors, and asks the executor for changes of level."""

import threading
from collections.abc import Callable

from layerplan.instances.planning.answer import Level
from layerplan.runtime.devices import Device
from layerplan.runtime.execution.desk import Desk
from layerplan.runtime.governor.governor import Governor
from layerplan.runtime.governor.sensors import Sensors

SAMPLE_SECONDS = 0.25
LONGEST_SAMPLE_SECONDS = 2.0


class Governing:
    def __init__(self, ladder: list[Level], devices: list[Device], power_budget: float | None, cycle: float) -> None:
        """`cycle` is the longest period, in seconds. A shorter reading would see the jobs, and not their load."""
        self._governor = Governor([level.footprint for level in ladder], [level.score for level in ladder])
        self._sensors = Sensors([device.cores for device in devices], power_budget)
        self._seconds = min(LONGEST_SAMPLE_SECONDS, cycle * max(1, round(SAMPLE_SECONDS / cycle)))

    def start(self, desk: Desk, switch_to: Callable[[int, str], None], stopped: threading.Event) -> None:
        threading.Thread(target=self._govern, args=(desk, switch_to, stopped), name="governor", daemon=True).start()

    def _govern(self, desk: Desk, switch_to: Callable[[int, str], None], stopped: threading.Event) -> None:
        governor = self._governor
        try:
            self._sensors.read()
            while not stopped.wait(self._seconds):
                if governor.level != governor.observe(desk.now(), *self._sensors.read()):
                    switch_to(governor.level, governor.explain().reason)
                    self._sensors.read()  # the change itself is like neither level
        except Exception as error:  # the run goes on at its level
            desk.tally.raised(None, "the governor", error)
