"""`Executor`: a schedule, loaded and running inside the user's program."""

import gc
import math
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Problem
from layerplan.runtime.execution.desk import Desk
from layerplan.runtime.execution.duties import Duty, Family
from layerplan.runtime.execution.jobs import InputCallback, OutputCallback
from layerplan.runtime.execution.loading import Setup, load_levels
from layerplan.runtime.execution.measurements import Measurements, Switch, summarise
from layerplan.runtime.execution.shift import Shift
from layerplan.runtime.execution.sources import Sources
from layerplan.runtime.levels import AnyResult
from layerplan.runtime.models.file import Tensors

LEAD_SECONDS = 0.002
"""For a shift's threads to start before its first release."""
GRACE_SECONDS = 3.0
"""On top of two deadlines, for the jobs in flight to finish."""
SWITCH_INTERVAL = 2e-4
"""How long a callback in Python can keep the interpreter from a worker. Python's own default is 5 ms."""
MOST_SWITCHES = 10_000


class Executor:
    """Loads and warms every block, and then runs the tasks from `start()` to `stop()`, or within a `with` block.

    `inputs[task](job)` returns a job's inputs: an array, or a dict of them. A folder of samples may stand in place of
    that function, or of all `inputs`. `outputs[task](job, outputs)` receives a dict of arrays, on a thread of its own.
    A task whose outputs reach your program must have inputs; any other only loads its devices, and needs none.

    `policy` is `plan`, `priority` or `threads`; only `plan` needs a result. With a ladder, `level` runs one of its
    levels, `ladder=True` loads all of them for `switch_to`, and `govern=True` leaves the switching to a `Governor`.
    `devices` replaces the workload's record of what each device is.
    """

    def __init__(
        self,
        problem: Problem,
        result: AnyResult | None = None,
        *,
        inputs: Mapping[str, InputCallback | FilePath] | FilePath | None = None,
        outputs: Mapping[str, OutputCallback] | None = None,
        **setup: Any,
    ) -> None:
        self._sources = Sources(inputs, outputs or {})
        self._loaded = load_levels(problem, result, Setup.of(setup), self._sources)
        self.notes, self.level = self._loaded.notes, self._loaded.first_level
        self._desk, self._lock = Desk(self._sources.callbacks, outputs or {}), threading.RLock()
        self._shift: Shift | None = None
        self._switches: list[Switch] = []
        self._stopped, self._end = threading.Event(), math.inf

    @property
    def files(self) -> list[Path]:
        """The models and their weights."""
        return self._loaded.files

    @property
    def sporadic(self) -> dict[str, float]:
        """The least seconds between two arrivals, for each task that `submit` would start."""
        heads = (family.duties[0] for family in self._families if family.is_sporadic)
        return {duty.name: float(duty.task.min_gap or 0) / duty.per_second for duty in heads}

    @property
    def seconds(self) -> float:
        """Since the start."""
        return min(self._end, self._desk.now()) if self._shift else 0.0

    def start(self, duration: float = math.inf) -> Self:
        """Release jobs from now on, for `duration` seconds."""
        with self._lock:
            if self._shift or self._stopped.is_set():
                raise InputError("an executor runs once; make a new one")
            gc.freeze()  # a full collection would stop every worker for tens of milliseconds
            self._switch_interval = sys.getswitchinterval()
            sys.setswitchinterval(SWITCH_INTERVAL)
            for courier in self._desk.couriers:
                courier.start()
            self._desk.origin, self._end = perf_counter() + 2 * LEAD_SECONDS, duration
            self._open(0.0)
            if self._loaded.governing:
                self._loaded.governing.start(self._desk, self.switch_to, self._stopped)
        return self

    def submit(self, task: str, inputs: Any = None) -> Future[Tensors]:
        """Start a job of a sporadic task, and of the tasks tied to it. The future gives that task's outputs."""
        family, duty = self._find(task)
        if not family.is_sporadic:
            raise InputError(f"task {quoted(task)} is periodic; give it a `min_gap` to start its jobs yourself")
        if inputs is None:
            self._sources.require_inputs(task, "`submit` returns its outputs")
        return self._arrive(task, None if inputs is None else duty.model.network.checked_inputs(inputs))

    def _arrive(self, task: str, given: Tensors | None = None) -> Future[Tensors]:
        """Start a sporadic job. `run` calls this itself, since it reads no outputs and so may make inputs up."""
        family, _ = self._find(task)
        self._sources.require_for_arrival([duty.name for duty in family.duties], task if given else None)
        with self._desk.arrived:
            if not self._shift or self._stopped.is_set():
                raise InputError("the executor is not running; submit between start() and stop()")
            return self._desk.arrive(family, task, given)

    def switch_to(self, level: int, reason: str = "asked for") -> None:
        """Hold new releases, let the jobs in flight finish, and go on at `level` of the ladder."""
        if level not in self._loaded.levels:
            raise InputError(f"level {quoted(level)} is not loaded; pass ladder=True, and use one of the ladder's")
        with self._lock:
            if not self._shift:
                self.level = level
            elif level != self.level and not self._stopped.is_set() and self._desk.now() < self._end:
                self._drain(held := self._shift)
                opens = min(self._end, self._desk.now() + LEAD_SECONDS)
                for family in (family for family in held.families if not family.is_sporadic):
                    skipped = family.releases_before(opens) - family.releases_before(held.closes)
                    for duty in family.duties:
                        self._desk.tally.count(duty.name, "skipped", skipped)
                self.level = level
                self._switches = [
                    *self._switches[1 - MOST_SWITCHES :],
                    Switch(seconds=opens, level=level, reason=reason),
                ]
                self._open(opens)

    def stop(self) -> Measurements:
        """Hold new releases, and wait a limited time for the jobs in flight and their callbacks."""
        with self._lock:
            if self._shift and not self._stopped.is_set():
                with self._desk.arrived:
                    self._stopped.set()
                self._end = self.seconds
                try:
                    self._drain(self._shift)
                finally:
                    self._wind_up(self._shift)
        return self.measurements()

    def measurements(self) -> Measurements:
        """So far. The planned responses are those of the current level."""
        duties = {duty.name: duty for family in self._families for duty in family.duties}
        facts = {"policy": self._loaded.policy, "unit": self._loaded.unit, "seconds": round(max(0.0, self.seconds), 6)}
        ordered = [duties[name] for name in self._loaded.task_names]
        return summarise(self._desk.tally, ordered, **facts, switches=self._switches, notes=self.notes)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def _families(self) -> list[Family]:
        return self._loaded.levels[self.level].families

    def _find(self, task: str) -> tuple[Family, Duty]:
        found = {duty.name: (family, duty) for family in self._families for duty in family.duties}
        if task not in found:
            raise InputError(unknown("task", task, found))
        return found[task]

    def _open(self, opens: float) -> None:
        self._shift = Shift(self._desk, self._families, opens, self._end)
        self._shift.start(self._loaded.levels[self.level].policy.workers(self._shift))

    def _drain(self, shift: Shift) -> None:
        shift.close()
        longest = max(x.deadline + x.release - family.release for family in shift.families for x in family.duties)
        if stuck := shift.join(GRACE_SECONDS + 2 * longest):
            self._note(f"Jobs were given up, since these did not come to an end: {', '.join(stuck)}.")
            shift.abort()

    def _wind_up(self, shift: Shift) -> None:
        sys.setswitchinterval(self._switch_interval)
        gc.unfreeze()
        if shift.join(0):
            shift.abort()
            self._loaded.engines.abort()
            shift.join(1.0)  # a thread that is inside ONNX Runtime when Python exits would crash it
        self._desk.close(shift.families)
        until = self._desk.now() + GRACE_SECONDS
        for courier in (each for each in self._desk.couriers if each is not threading.current_thread()):
            courier.join(max(0.0, until - self._desk.now()))
            if courier.is_alive():
                self._note(f"The run ended without waiting for {courier.name}.")

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
