"""`Executor`: a schedule, loaded and running inside the user's program.

A ladder is a list of levels from the lightest to the best, and a level is one variant for each task.
A mode interval is the time for which the run stays at one level, with worker threads of its own. A precedence group is
the tasks that `after` ties together, whose jobs are released together. Table time is the time that the schedule states.
It equals the seconds since the start, unless the frames of a camera set the clock.
"""

import math
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn

from typing_extensions import Self

from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Problem
from layerplan.runtime.execution.clocks import CameraClock
from layerplan.runtime.execution.job_tracker import JobTracker
from layerplan.runtime.execution.jobs import InputCallback, OutputCallback
from layerplan.runtime.execution.loaded_tasks import LoadedTask, PrecedenceGroup
from layerplan.runtime.execution.loading import ExecutorOptions, load_levels
from layerplan.runtime.execution.measurements import Measurements, PolicyName, Switch
from layerplan.runtime.execution.mode_interval import ModeInterval
from layerplan.runtime.execution.sources import InputSources
from layerplan.runtime.execution.summary import summarise
from layerplan.runtime.interpreter import SHORT_PAUSES
from layerplan.runtime.levels import AnyResult
from layerplan.runtime.models.file import Tensors

LEAD_SECONDS = 0.002
"""The time that new worker threads get to start before their first release.

A larger value skips more jobs at a switch.
"""
GRACE_SECONDS = 3.0
"""The time that jobs in flight get to finish, on top of two deadlines.

A smaller value gives up on a stuck job sooner.
"""
MOST_SWITCHES = 10_000
"""How many of the last changes of level the measurements keep."""


class Executor:
    """Loads and warms every block, and then runs the tasks from `start()` to `stop()`, or within a `with` block.

    A task whose outputs reach your program must have inputs. Any other only loads its devices, and needs none.
    Making an executor imports the Python files that the workload's `steps` name.

    Args:
        problem: A `Workload` or a `Plan` that `profile` made, so that it names its models.
        result: The problem's schedule, as a result, a dict or the path of a file. The `plan` policy needs one. The
            others take only the devices from it, and without it balance whole models over the devices.
        inputs: For each task, a function `function(job)` that returns a job's inputs as an array or a dict of arrays.
            A folder of samples may stand in place of a function, or of the whole mapping.
        outputs: For each task, a function `function(job, outputs)` that receives a dict of arrays, on its own thread.
        policy: What decides the next block: `plan` follows the schedule's table, `priority` takes the most urgent
            ready block, and `threads` runs each whole model on a free-running thread.
        pack: Run jobs side by side or in batches where the profile shows a gain. It needs the `priority` policy.
        level: The level of the result's ladder to run, in place of the result's own schedule.
        ladder: Load all levels of the ladder, so that `Executor.switch_to` can move between them.
        govern: Load all levels, and let a `Governor` move between them as the machine's load changes.
        power_budget: The watts that the governor keeps the machine within. It needs `govern`.
        devices: What each named device is, as in `{"a": "cpu:0-3"}`, in place of the workload's record.
        clock: A periodic task whose jobs `Executor.submit` releases, one for each frame of a camera. The whole table
            then follows those arrivals.
        misspelt: Never give this. A type checker rejects any other keyword, and the call names the nearest option.

    Raises:
        InputError: An option is unknown or invalid, or the result, models or inputs do not fit the problem.
    """

    def __init__(
        self,
        problem: Problem,
        result: AnyResult | None = None,
        *,
        inputs: Mapping[str, InputCallback | FilePath] | FilePath | None = None,
        outputs: Mapping[str, OutputCallback] | None = None,
        policy: PolicyName = "plan",
        pack: bool = False,
        level: int | None = None,
        ladder: bool = False,
        govern: bool = False,
        power_budget: float | None = None,
        devices: Mapping[str, str] | None = None,
        clock: str | None = None,
        **misspelt: NoReturn,
    ) -> None:
        self._sources = InputSources(inputs, outputs or {}, clock)
        options = {
            "policy": policy,
            "pack": pack,
            "level": level,
            "ladder": ladder,
            "govern": govern,
            "power_budget": power_budget,
            "devices": {} if devices is None else devices,
            "clock": clock,
        }
        self._loaded = load_levels(problem, result, ExecutorOptions.of(options | misspelt), self._sources)
        self.notes = self._loaded.notes
        """Remarks for the user, such as that this is not the machine that was profiled."""
        self.level = self._loaded.first_level
        """The current level of the ladder, or None for the result's own schedule."""
        self._tracker = JobTracker(self._sources.callbacks, outputs or {})
        self._lock = threading.RLock()
        self._interval: ModeInterval | None = None
        self._switches: list[Switch] = []
        self._stopped = threading.Event()
        self._end = math.inf
        """The seconds after the start at which releases end."""
        self._clock_task = clock
        self._camera: CameraClock | None = None
        self._settings = ExitStack()
        """Restores the interpreter's switch interval and garbage collection when the run ends."""

    @property
    def files(self) -> list[Path]:
        """The files of the loaded models, their weights, and the steps' functions."""
        return self._loaded.files

    @property
    def sporadic(self) -> dict[str, float]:
        """The least seconds between two arrivals, for each task that `submit` would start."""
        heads = (group.tasks[0] for group in self._groups if group.is_sporadic)
        return {task.name: float(task.spec.min_gap or 0) / task.per_second for task in heads}

    @property
    def seconds(self) -> float:
        """The time since the start, which stops at the end of the run."""
        return min(self._end, self._tracker.now()) if self._interval else 0.0

    def start(self, duration: float = math.inf) -> Self:
        """Start the workers, which release jobs for `duration` seconds. Return the executor at once."""
        with self._lock:
            if self._interval or self._stopped.is_set():
                raise InputError("an executor runs once; make a new one")
            self._settings.enter_context(SHORT_PAUSES)
            for thread in self._tracker.callback_threads:
                thread.start()
            # Time 0 lies a little ahead, so that the workers are up before the first release.
            self._tracker.origin = perf_counter() + 2 * LEAD_SECONDS
            self._end = duration
            if self._clock_task is not None:
                group, task = self._find(self._clock_task)
                tracker = self._tracker
                self._camera = CameraClock(tracker.now, tracker.statistics, task.name, group.release, group.period)
                tracker.clock = self._camera
            self._open(0.0)
            if self._loaded.governing:
                self._loaded.governing.start(self._tracker, self.switch_to, self._stopped)
        return self

    def submit(self, task: str, inputs: Any = None) -> Future[Tensors]:
        """Start a job of a sporadic task or of the `clock` task, and of the tasks that `after` ties to it.

        `inputs` is an array or a dict of them, and takes the place of the task's own inputs. The future gives the
        task's outputs, or raises `JobDroppedError`.
        """
        group, loaded = self._find(task)
        if not group.is_sporadic and task != self._clock_task:
            raise InputError(
                f"task {quoted(task)} is periodic; to start its jobs yourself, make it the executor's `clock`, "
                "or give it a `min_gap`"
            )
        if inputs is None:
            self._sources.require_inputs(task, "`submit` returns its outputs")
        return self._arrive(task, None if inputs is None else loaded.program.checked_inputs(inputs))

    def _arrive(self, task: str, given: Tensors | None = None) -> Future[Tensors]:
        """Start a job on request. `run` calls this itself, since it reads no outputs and so may make inputs up."""
        group, _ = self._find(task)
        self._sources.require_for_arrival([member.name for member in group.tasks], None if given is None else task)
        with self._tracker.arrived:
            if not self._interval or self._stopped.is_set():
                raise InputError("the executor is not running; submit between start() and stop()")
            if self._camera and task == self._camera.task:
                return self._camera.arrive(given)
            return self._tracker.arrive(group, task, given)

    def switch_to(self, level: int, reason: str = "asked for") -> None:
        """Hold new releases, let the jobs in flight finish, and go on at `level` of the ladder.

        The measurements list the change with its `reason`.
        """
        if level not in self._loaded.levels:
            raise InputError(f"level {quoted(level)} is not loaded; pass ladder=True, and use one of the ladder's")
        with self._lock:
            if not self._interval:
                self.level = level
            elif level != self.level and not self._stopped.is_set() and self._tracker.now() < self._end:
                self._change_level(self._interval, level, reason)

    def _change_level(self, current: ModeInterval, level: int, reason: str) -> None:
        """End the current mode interval and open the next. Releases that fall between the two count as skipped."""
        self._drain(current)
        opens = min(self._end, self._tracker.clock.position() + LEAD_SECONDS)
        for group in current.groups:
            if not group.is_sporadic:
                skipped = group.releases_before(opens) - group.releases_before(current.closes)
                for task in group.tasks:
                    self._tracker.statistics.count(task.name, "skipped", skipped)
        seconds = self._tracker.clock.run_time(opens)
        switch = Switch(seconds=seconds, previous_level=self.level or 0, level=level, reason=reason)
        self.level = level
        self._switches = [*self._switches[1 - MOST_SWITCHES :], switch]
        if self._camera:
            opens += self._camera.move_first_release(self._find(self._camera.task)[0].release)
        self._open(opens)

    def stop(self) -> Measurements:
        """Hold new releases, wait a limited time for jobs in flight and callbacks, and return the measurements."""
        with self._lock:
            if self._interval and not self._stopped.is_set():
                with self._tracker.arrived:
                    self._stopped.set()
                self._end = self.seconds
                try:
                    self._drain(self._interval)
                finally:
                    self._wind_up(self._interval)
        return self.measurements()

    def measurements(self) -> Measurements:
        """Return what has been measured so far. The planned responses are those of the current level."""
        tasks = {task.name: task for group in self._groups for task in group.tasks}
        facts = {"policy": self._loaded.policy, "unit": self._loaded.unit, "seconds": round(max(0.0, self.seconds), 6)}
        ordered = [tasks[name] for name in self._loaded.task_names]
        chains = self._loaded.chain_names
        ladder = {
            number: [task for group in level.groups for task in group.tasks]
            for number, level in self._loaded.levels.items()
            if number is not None and self._switches
        }
        statistics = self._tracker.statistics
        return summarise(statistics, ordered, chains, ladder, **facts, switches=self._switches, notes=self.notes)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def _groups(self) -> list[PrecedenceGroup]:
        return self._loaded.levels[self.level].groups

    def _find(self, task: str) -> tuple[PrecedenceGroup, LoadedTask]:
        found = {loaded.name: (group, loaded) for group in self._groups for loaded in group.tasks}
        if task not in found:
            raise InputError(unknown("task", task, found))
        return found[task]

    def _open(self, opens: float) -> None:
        """Start a mode interval at the current level, with releases from the table time `opens` on."""
        self._interval = ModeInterval(self._tracker, self._groups, opens, self._end)
        if self._camera:
            group, _ = self._find(self._camera.task)
            end = group.releases_before(self._end) if math.isfinite(self._end) else sys.maxsize
            self._camera.serve(range(self._interval.first[group], end))
        self._interval.start(self._loaded.levels[self.level].policy.workers(self._interval))

    def _drain(self, interval: ModeInterval) -> None:
        """Close a mode interval and wait for its jobs in flight. Drop those that take too long."""
        interval.close()
        longest = max(task.deadline + task.release - group.release for group in interval.groups for task in group.tasks)
        stuck = interval.join(GRACE_SECONDS + 2 * longest)
        if stuck:
            self._note(f"Jobs were given up, since these did not come to an end: {', '.join(stuck)}.")
            interval.abort()

    def _wind_up(self, interval: ModeInterval) -> None:
        """Restore the interpreter's settings, and end the workers and the callback threads."""
        self._settings.close()
        if interval.join(0):  # the names of the workers that are still busy
            interval.abort()
            self._loaded.engines.abort()
            interval.join(1.0)  # a thread that is inside ONNX Runtime when Python exits would crash it
        self._tracker.close(interval.groups)
        self._loaded.functions.close()
        if self._camera:
            self._camera.serve(range(0))
        until = self._tracker.now() + GRACE_SECONDS
        for thread in self._tracker.callback_threads:
            if thread is threading.current_thread():  # an outputs callback has stopped the run
                continue
            thread.join(max(0.0, until - self._tracker.now()))
            if thread.is_alive():
                self._note(f"The run ended without waiting for {thread.name}.")

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
