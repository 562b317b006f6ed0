"""The `plan` policy: a cyclic executive, in which each device's worker runs its slots of the table in order.

A slot starts as soon as its job is released and its inputs are ready, which may be before its planned start. One pass
through the table, a lap, takes a hyperperiod.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from layerplan.instances.scheduling.dispatch import dispatch_table
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.loaded_tasks import LoadedTask, PrecedenceGroup
from layerplan.runtime.execution.mode_interval import ExecutionPolicy, ModeInterval, Worker
from layerplan.runtime.execution.table import TableSlot, slots_of
from layerplan.runtime.levels import ScheduledWorkload


class PlanPolicy(ExecutionPolicy):
    """A schedule's dispatch table, with an engine loaded for each slot. Times are in seconds."""

    def __init__(
        self,
        level: ScheduledWorkload,
        groups: list[PrecedenceGroup],
        devices: dict[str, RuntimeDevice],
        engines: Engines,
    ) -> None:
        assert level.schedule
        dispatch = dispatch_table(level.workload, level.schedule)
        self.cycle = dispatch.hyperperiod / PER_SECOND[level.workload.unit]
        self.table = slots_of(dispatch, groups, devices, engines)
        slots = [slot for own in self.table.values() for slot in own]
        self.slots_of_job = Counter((slot.step.task, slot.job) for slot in slots)
        self.slots_of_release = Counter((slot.group, slot.job) for slot in slots)
        self.jobs_per_lap = {group: round(self.cycle / group.period) for group in groups}
        self.longest_offset = max(
            slot.lap * self.cycle + slot.start - slot.group.release - slot.job * slot.group.period for slot in slots
        )
        """The longest time from a release to the start of one of its slots."""

    def workers(self, interval: ModeInterval) -> list[Worker]:
        """Return a worker for each device that has slots."""
        dispatcher = _TableDispatcher(self, interval)
        return [
            Worker(f"device {device.name}", device.cores, partial(dispatcher.follow, slots))
            for device, slots in self.table.items()
        ]


@dataclass
class _Release:
    """The jobs of one release of a precedence group, kept until the workers have passed all their slots."""

    jobs: dict[str, LiveJob]
    """The jobs by task name. It is empty where no sporadic job has arrived for the slots."""
    slots_left: int
    done: set[TableSlot] = field(default_factory=set)
    steps_done: Counter[LoadedTask] = field(default_factory=Counter)
    has_inputs: dict[LoadedTask, bool] = field(default_factory=dict)
    """Whether a task's job has its inputs: absent before a worker fetches them, and False while it does."""


class _TableDispatcher:
    """The state that the devices' workers share while they follow the table for one mode interval."""

    def __init__(self, plan: PlanPolicy, interval: ModeInterval) -> None:
        self._plan = plan
        self._interval = interval
        self._tracker = interval.tracker
        self._releases: dict[tuple[PrecedenceGroup, int], _Release] = {}
        self._last_served: dict[LoadedTask, float] = {}
        """The release time of each task's last job that was not dropped."""

    def follow(self, slots: list[TableSlot]) -> None:
        """Run one device's slots in order, lap after lap, until the interval's last job is through."""
        plan = self._plan
        interval = self._interval
        earliest = min(group.release + first * group.period for group, first in interval.first.items())
        for lap in itertools.count(math.floor(earliest / plan.cycle - 1e-6)):
            for slot in slots:
                start = lap * plan.cycle + slot.start
                group = slot.group
                if interval.aborted or start > interval.closes + plan.longest_offset:
                    return
                number = (lap - slot.lap) * plan.jobs_per_lap[group] + slot.job
                if interval.await_release(group, number):
                    self._serve(slot, number, start)

    def _serve(self, slot: TableSlot, number: int, planned_start: float) -> None:
        """Run a slot for release `number`, or pass it if it has no job. Finish the job after its last slot."""
        changed = self._interval.changed
        task = slot.step.task
        key = (slot.group, number)
        with changed:
            if key not in self._releases:
                self._releases[key] = self._release(slot, number)
            release = self._releases[key]
        job = release.jobs.get(task.name)
        tensors = job.tensors if job and self._is_ready(slot, job, release) else {}
        ran = job and tensors and self._tracker.run(slot.step, [job], tensors, planned_start)
        with changed:
            release.done.add(slot)
            release.steps_done[task] += 1
            is_last = release.steps_done[task] == self._plan.slots_of_job[task, slot.job]
            release.slots_left -= 1
            if not release.slots_left:
                del self._releases[key]
        if job and ran and is_last:
            self._tracker.finish(job, tensors)
        with changed:
            changed.notify_all()

    def _release(self, slot: TableSlot, number: int) -> _Release:
        group = slot.group
        jobs = {}
        if not group.is_sporadic:
            jobs = self._interval.release(group, number)
        elif arrival := self._tracker.take_arrival(group):
            jobs = self._interval.release(group, number, arrival)
        return _Release(jobs, self._plan.slots_of_release[group, slot.job])

    def _is_ready(self, slot: TableSlot, job: LiveJob, release: _Release) -> bool:
        """Wait for the slot's inputs. Return False if its job has ended instead."""
        changed = self._interval.changed
        is_over = job.outputs.done
        self._interval.sleep_until(job.release)
        with changed:
            # A job with several first slots gets its inputs from the worker that comes first.
            changed.wait_for(
                lambda: (
                    is_over() or (release.done.issuperset(slot.waits_for) and release.has_inputs.get(job.task, True))
                )
            )
            if is_over() or job.task in release.has_inputs:
                return not is_over()
            release.has_inputs[job.task] = False
        if self._should_drop(job):
            self._tracker.drop(job, "the table is behind")
        is_ready = self._tracker.fetch(job)
        with changed:
            release.has_inputs[job.task] = True
            changed.notify_all()
        return is_ready

    def _should_drop(self, job: LiveJob) -> bool:
        """Decide whether to drop a stale job, so that a run that is late catches up.

        Dropping every stale job would starve a task whose slot follows one that always overruns. So if the run is 50 ms
        behind, each task still runs a job about every 50 ms.
        """
        lag = self._tracker.now() - job.release
        if lag > job.task.drop_after and job.release - self._last_served.setdefault(job.task, job.release) < lag:
            return True
        self._last_served[job.task] = job.release
        return False
