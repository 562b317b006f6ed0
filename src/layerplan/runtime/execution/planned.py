"""The `plan` policy: a cyclic executive, in which each device's worker runs its slots of the table in order.

A slot starts as soon as its job is released, its inputs are ready and its hardware is free, which may be before its
planned start. Its inputs include the jobs that the schedule gives it through `reads`. For a task with a `lead`, the end
of those jobs takes the place of the release. Every wait is for something that is planned earlier, so no workers can
wait for each other in a cycle. One pass through the table, a lap, takes a hyperperiod.

A slot is one step (some consecutive layers) of one job, at its place in a device's order. A group is the tasks that
`after` ties together, and one release creates a job of each. `slot.job` numbers the releases within a hyperperiod, and
`number` those of the whole run. `lap` counts the passes since the start, whereas `slot.lap` is how many laps after its
release a slot runs. A task's `lead` is how long before its planned release a job may start.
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
from layerplan.runtime.execution.table import SlotWait, TableSlot, slots_of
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
        dispatch = dispatch_table(level.workload, level.schedule, level.stretch)
        self.cycle = dispatch.hyperperiod / PER_SECOND[level.workload.unit]
        """The hyperperiod, which is the length of a lap."""
        self.table = slots_of(dispatch, groups, devices, engines)
        slots = [slot for own in self.table.values() for slot in own]
        self.slots_of_job = Counter((slot.step.task, slot.job) for slot in slots)
        self.slots_of_release = Counter((slot.group, slot.job) for slot in slots)
        self.jobs_per_lap = {group: round(self.cycle / group.period) for group in groups}
        self.longest_offset = max(
            slot.lap * self.cycle + slot.start - slot.group.release - slot.job * slot.group.period for slot in slots
        )
        """The longest time from a release to the start of one of its slots."""
        self.awaited = {wait.slot for slot in slots for wait in (*slot.reads_from, *slot.freed_by, *slot.lock_freed_by)}
        """The slots that another waits for: to read their outputs, or to get their hardware or the interpreter lock."""

    def release_number(self, slot: TableSlot, lap: int) -> int:
        """Return the number of the release that a slot serves in this lap."""
        return (lap - slot.lap) * self.jobs_per_lap[slot.group] + slot.job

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
    """The jobs by task name. It is empty where no sporadic job or frame has arrived for the slots."""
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
        earliest = min(group.release + first * group.period for group, first in interval.first.items())
        # A release on the boundary starts a lap early, so that rounding cannot lose its slots.
        self._first_lap = math.floor(earliest / plan.cycle - 1e-6)
        self._passed: dict[TableSlot, float] = dict.fromkeys(plan.awaited, self._first_lap - 1)
        """For each awaited slot, the last lap in which its worker has run it or passed it over."""

    def follow(self, slots: list[TableSlot]) -> None:
        """Run one device's slots in order, lap after lap, until the interval's last job is through."""
        plan = self._plan
        interval = self._interval
        for lap in itertools.count(self._first_lap):
            for slot in slots:
                start = lap * plan.cycle + slot.start
                if interval.aborted or start > interval.closes + plan.longest_offset:
                    self._mark_passed(slots, math.inf)
                    return
                number = plan.release_number(slot, lap)
                is_released = interval.await_release(slot.group, number)
                if slot.freed_by:  # even with no job to run, since the hardware's next slot waits only for this one
                    self._await_turns(slot.freed_by, lap)
                if is_released and slot.lock_freed_by:
                    # Only until the planned start: a function that overruns must not hold up other hardware.
                    self._await_turns(slot.lock_freed_by, lap, self._tracker.clock.run_time(start))
                if is_released and not interval.aborted:
                    self._serve(slot, lap, number, self._tracker.clock.run_time(start))
                if slot in self._passed:
                    self._mark_passed([slot], lap)

    def _mark_passed(self, slots: list[TableSlot], lap: float) -> None:
        """Record that these slots have had their turns up to this lap, and wake the workers that wait for them."""
        with self._interval.changed:
            self._passed.update(dict.fromkeys(slots, lap))
            self._interval.changed.notify_all()

    def _await_turns(self, waits: list[SlotWait], lap: int, until: float | None = None) -> None:
        """Wait until each slot has had its turn in lap `lap - back`, or until `until` seconds into the run."""
        interval = self._interval
        with interval.changed:
            interval.changed.wait_for(
                lambda: interval.aborted or all(self._passed[other] >= lap - back for other, back in waits),
                None if until is None else until - self._tracker.now(),
            )

    def _has_ended(self, wait: SlotWait, lap: int) -> bool:
        """Whether a reader in this lap is done waiting: its producer's slot has run, or has no job left to run.

        The caller holds the lock.
        """
        slot = wait.slot
        number = self._plan.release_number(slot, lap - wait.back)
        if self._passed[slot] >= lap - wait.back or number < self._interval.first[slot.group]:
            return True
        release = self._releases.get((slot.group, number))
        if not release:
            return False
        job = release.jobs.get(slot.step.task.name)
        return not job or job.outputs.done()

    def _serve(self, slot: TableSlot, lap: int, number: int, planned_start: float) -> None:
        """Run a slot for release `number`, or pass it if it has no job. Finish the job after its last slot."""
        changed = self._interval.changed
        task = slot.step.task
        key = (slot.group, number)
        with changed:
            if key not in self._releases:
                self._releases[key] = self._release(slot, number)
            release = self._releases[key]
        job = release.jobs.get(task.name)
        is_ready = job and self._is_ready(slot, lap, job, release)
        tensors = job.tensors if job else {}
        ran = job and is_ready and self._tracker.run(slot.step, [job], tensors, planned_start)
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
        """Create the jobs of release `number` of the slot's group. A sporadic group's need an arrival."""
        group = slot.group
        jobs = {}
        if not group.is_sporadic:
            jobs = self._interval.release(group, number)
        elif arrival := self._tracker.take_arrival(group):
            jobs = self._interval.release(group, number, arrival)
        return _Release(jobs, self._plan.slots_of_release[group, slot.job])

    def _is_ready(self, slot: TableSlot, lap: int, job: LiveJob, release: _Release) -> bool:
        """Wait for the slot's inputs, and fetch the job's own if no slot has. Return False if the job has ended."""
        changed = self._interval.changed
        is_over = job.outputs.done
        self._interval.sleep_until(max(0.0, job.release - job.task.lead))
        with changed:
            if slot.reads_from:
                changed.wait_for(lambda: is_over() or all(self._has_ended(wait, lap) for wait in slot.reads_from))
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
