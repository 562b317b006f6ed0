"""The schedule that re-planning starts from, matched by name to a workload that may have changed since.

A task has *moved* if the device or the start of any of its layers differs from the former schedule's. A task or a
layer that the former schedule lacks has nothing to differ from. A *slot* is one layer's device and start.
"""

from collections.abc import Iterator

from layerplan.core.errors import InputError, listed
from layerplan.instances.scheduling.checker.jobs import resolution_of
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import JobSchedule, ScheduleResult, Slot, TaskSchedule, slots_by_job

SAME_START = 0.01
"""Two starts count as the same within this share of the checker's resolution, which covers the rounding of floats."""


class FormerSchedule:
    """The tasks of an earlier result that are still in the workload."""

    def __init__(self, workload: Workload, result: ScheduleResult) -> None:
        """Raises InputError if the result has no schedule, or one that shares no layer with the workload."""
        if not result.tasks:
            raise InputError(f"the result to start from is {result.status} and has no schedule; give one that has")
        self.workload = workload
        self.result = result
        self.precision = SAME_START * resolution_of(workload)
        """The difference up to which two starts are the same, in the workload's unit."""
        self._periods = {name: timing.period for name, timing in workload.timings().items()}
        self.entries = {entry.name: entry for entry in result.tasks if entry.name in self._periods}
        self._slots = {
            name: [{slot.name: slot for slot in slots} for slots in slots_by_job(entry)]
            for name, entry in self.entries.items()
        }
        if not any(self.slot(task.name, 0, layer.name) for task in workload.tasks for layer in task.layers):
            names = listed(entry.name for entry in result.tasks)
            raise InputError(
                f"the result to start from has none of this workload's layers, but those of {names}; "
                "give a result of an earlier version of this workload"
            )

    def slot(self, task: str, job: int, layer: str) -> Slot | None:
        """The former slot of a layer, if it had one. The former jobs repeat for as many jobs as there are now."""
        jobs = self._slots.get(task)
        if not jobs:
            return None
        number = job % len(jobs)
        slot = jobs[number].get(layer)
        if slot is None or number == job:
            return slot
        return slot.model_copy(update={"start": slot.start + float((job - number) * self._periods[task])})

    def changes(self, entry: TaskSchedule) -> Iterator[tuple[Slot, Slot]]:
        """Yield the former and the present slot of each of a task's layers that has moved."""
        for job, slots in enumerate(slots_by_job(entry)):
            for slot in slots:
                former = self.slot(entry.name, job, slot.name)
                if former and not self._is_same(former, slot):
                    yield former, slot

    def moved(self, schedule: list[TaskSchedule]) -> list[str]:
        """The names of the schedule's tasks that have moved."""
        return [entry.name for entry in schedule if any(self.changes(entry))]

    def without_rounding(self, entry: TaskSchedule) -> TaskSchedule:
        """The entry with each unmoved slot replaced by the former one, so that its start keeps exactly its digits."""

        def exact(job: int, slots: list[Slot]) -> list[Slot]:
            pairs = ((self.slot(entry.name, job, slot.name), slot) for slot in slots)
            return [former if former and self._is_same(former, slot) else slot for former, slot in pairs]

        return with_slots(entry, [exact(job, slots) for job, slots in enumerate(slots_by_job(entry))])

    def _is_same(self, former: Slot, slot: Slot) -> bool:
        """Whether two slots have the same device and, but for rounding, the same start."""
        return former.device == slot.device and abs(former.start - slot.start) <= self.precision


def with_slots(entry: TaskSchedule, jobs: list[list[Slot]]) -> TaskSchedule:
    """The entry with other slots for its jobs."""
    if entry.jobs:
        return entry.model_copy(update={"jobs": [JobSchedule(layers=slots) for slots in jobs]})
    return entry.model_copy(update={"layers": jobs[0]})
