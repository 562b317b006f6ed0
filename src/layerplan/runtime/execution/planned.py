"""The `plan` policy: each device's worker goes round the table, and starts a slot as soon as its inputs are ready."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from layerplan.instances.scheduling.dispatch import dispatch_table
from layerplan.instances.scheduling.problem import PER_SECOND
from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.duties import Duty, Family
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.shift import Policy, Shift, Worker
from layerplan.runtime.execution.table import Slot, slots_of
from layerplan.runtime.levels import Level


class Planned(Policy):
    def __init__(self, level: Level, families: list[Family], devices: dict[str, Device], engines: Engines) -> None:
        assert level.schedule
        dispatch = dispatch_table(level.workload, level.schedule)
        self.cycle = dispatch.hyperperiod / PER_SECOND[level.workload.unit]
        self.table = slots_of(dispatch, families, devices, engines)
        slots = [slot for own in self.table.values() for slot in own]
        self.slots_of_job = Counter((slot.step.duty, slot.job) for slot in slots)
        self.slots_of_release = Counter((slot.family, slot.job) for slot in slots)
        self.jobs_per_lap = {family: round(self.cycle / family.period) for family in families}
        self.reach = max(x.lap * self.cycle + x.start - x.family.release - x.job * x.family.period for x in slots)
        """The longest time from a release to the start of one of its slots."""

    def workers(self, shift: Shift) -> list[Worker]:
        rounds = _Rounds(self, shift)
        return [Worker(f"device {x.name}", x.cores, partial(rounds.follow, own)) for x, own in self.table.items()]


@dataclass
class _Release:
    """A family's jobs, kept until the workers have passed all their slots."""

    jobs: dict[str, LiveJob]
    """None of them, where no sporadic job has arrived for the slots."""
    slots_left: int
    done: set[Slot] = field(default_factory=set)
    steps_done: Counter[Duty] = field(default_factory=Counter)
    has_inputs: dict[Duty, bool] = field(default_factory=dict)
    """False while a worker fetches them."""


class _Rounds:
    def __init__(self, plan: Planned, shift: Shift) -> None:
        self._plan, self._shift, self._desk = plan, shift, shift.desk
        self._releases: dict[tuple[Family, int], _Release] = {}
        self._served: dict[Duty, float] = {}

    def follow(self, slots: list[Slot]) -> None:
        plan, shift = self._plan, self._shift
        earliest = min(family.release + first * family.period for family, first in shift.first.items())
        for lap in itertools.count(math.floor(earliest / plan.cycle - 1e-6)):
            for slot in slots:
                start, family = lap * plan.cycle + slot.start, slot.family
                if shift.aborted or start > shift.closes + plan.reach:
                    return
                number = (lap - slot.lap) * plan.jobs_per_lap[family] + slot.job
                if shift.await_release(family, number):
                    self._serve(slot, number, start)

    def _serve(self, slot: Slot, number: int, planned_start: float) -> None:
        changed, duty, key = self._shift.changed, slot.step.duty, (slot.family, number)
        with changed:
            release = self._releases.get(key) or self._releases.setdefault(key, self._release(slot, number))
        job = release.jobs.get(duty.name)
        tensors = job.tensors if job and self._is_ready(slot, job, release) else {}
        ran = job and tensors and self._desk.run(slot.step, [job], tensors, planned_start)
        with changed:
            release.done.add(slot)
            release.steps_done[duty] += 1
            is_last = release.steps_done[duty] == self._plan.slots_of_job[duty, slot.job]
            release.slots_left -= 1
            if not release.slots_left:
                del self._releases[key]
        if job and ran and is_last:
            self._desk.finish(job, tensors)
        with changed:
            changed.notify_all()

    def _release(self, slot: Slot, number: int) -> _Release:
        family, jobs = slot.family, {}
        if not family.is_sporadic:
            jobs = self._shift.release(family, number)
        elif arrival := self._desk.take_arrival(family):
            jobs = self._shift.release(family, number, arrival)
        return _Release(jobs, self._plan.slots_of_release[family, slot.job])

    def _is_ready(self, slot: Slot, job: LiveJob, release: _Release) -> bool:
        """Wait for the slot's inputs. False if its job has ended instead."""
        changed, is_over = self._shift.changed, job.outputs.done
        self._shift.sleep_until(job.release)
        with changed:
            # A job with several first slots gets its inputs from the worker that comes first.
            changed.wait_for(
                lambda: (
                    is_over() or (release.done.issuperset(slot.waits_for) and release.has_inputs.get(job.duty, True))
                )
            )
            if is_over() or job.duty in release.has_inputs:
                return not is_over()
            release.has_inputs[job.duty] = False
        if self._gives_way(job):
            self._desk.drop(job, "the table is behind")
        is_ready = self._desk.fetch(job)
        with changed:
            release.has_inputs[job.duty] = True
            changed.notify_all()
        return is_ready

    def _gives_way(self, job: LiveJob) -> bool:
        """Dropping outdated jobs lets the table catch up.

        A task whose slot follows an overrunning one would then never run. So an outdated job still runs if its task
        has gone without for as long as the table is behind, which keeps that lag to one round of all tasks.
        """
        lag = self._desk.now() - job.release
        if lag > job.duty.patience and job.release - self._served.setdefault(job.duty, job.release) < lag:
            return True
        self._served[job.duty] = job.release
        return False
