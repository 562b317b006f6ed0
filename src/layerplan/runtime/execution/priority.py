"""The `priority` policy: deadline-monotonic scheduling with preemption between blocks, and optional packing.

Each device has a ready queue, from which the most urgent block runs next. Packing runs jobs as a batch, or two tasks
side by side in streams. Devices that share hardware through `occupies` take turns, and the most urgent block among
their queues goes first.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
A step is one or more consecutive layers that run without a break. A device's `occupies` lists the devices that it keeps
busy. `task.route` is the device of each layer, whereas a route in this module is a task's steps in order.
"""

import functools
import itertools
import threading
from collections import Counter
from dataclasses import dataclass, replace

from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.loaded_tasks import ExecutionStep, LoadedTask, PrecedenceGroup
from layerplan.runtime.execution.mode_interval import ExecutionPolicy, ModeInterval, Worker
from layerplan.runtime.execution.release_threads import release_workers
from layerplan.runtime.models.batches import stacked, unstacked
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.file import Tensors

BATCH_WAIT_SHARE = 0.1
"""The share of a model's time for which a job waits for others to fill its batch.

More fills more batches, and delays a job that stays alone for longer.
"""


def urgency(task: LoadedTask) -> tuple[float, float]:
    """Return a task's priority as a key. The lowest goes first: the shorter deadline, then the heavier weight."""
    return task.deadline, -float(task.spec.weight)


class PriorityPolicy(ExecutionPolicy):
    """Each task's steps, loaded for every batch size at which it may run."""

    def __init__(
        self, groups: list[PrecedenceGroup], devices: dict[str, RuntimeDevice], engines: Engines, pack: bool
    ) -> None:
        tasks = [task for group in groups for task in group.tasks]
        self.cores = {core for device in devices.values() for core in device.cores}
        self.tasks_per_model = Counter(task.program.only_model for task in tasks)
        self.devices = {
            device: [other for other in tasks if device in other.route] for task in tasks for device in task.route
        }
        """The tasks that use each device."""
        self.conflicts = {
            device: [other for other in self.devices if other != device and device.conflicts_with(other)]
            for device in self.devices
        }
        """For each device, the others that cannot run while it does."""
        self.stream_tasks = {
            device: {
                other
                for other in users
                if pack and other.spec.profile and device.name in other.spec.profile.stream_gain
            }
            for device, users in self.devices.items()
        }
        """For each device, the tasks that the profile shows to be faster side by side there."""
        self._batched = functools.cache(BlockedModel.batched)
        self.routes = {
            task: {size: self._route(task, size, engines) for size in (1, *(self._batch_sizes(task) if pack else ()))}
            for task in tasks
        }
        """Each task's steps in order, by batch size."""

    @property
    def packs(self) -> bool:
        """Whether any jobs can run side by side or as a batch."""
        return any(map(self.has_streams, self.devices)) or any(len(routes) > 1 for routes in self.routes.values())

    def has_streams(self, device: RuntimeDevice) -> bool:
        """Whether two tasks gain from running side by side on this device."""
        return len(self.stream_tasks[device]) > 1

    def _route(self, task: LoadedTask, size: int, engines: Engines) -> list[ExecutionStep]:
        """Load a task's steps for batches of `size`. Blocks stay apart only where a more urgent task could preempt."""
        has_more_urgent = {device: min(map(urgency, users)) < urgency(task) for device, users in self.devices.items()}
        is_preemptible = {
            device: any(has_more_urgent[each] for each in (device, *self.conflicts[device])) for device in self.devices
        }
        # Neighbouring layers with equal keys become one step. On a preemptible device, each has a key of its own.
        keys = [(device, layer if is_preemptible[device] else None) for layer, device in enumerate(task.route)]
        spans = [list(layers) for _, layers in itertools.groupby(range(len(keys)), keys.__getitem__)]
        model = self._batched(task.program.only_model, size) if size > 1 else None
        steps = [task.step(engines, span[0], span[-1], task.route[span[0]], model) for span in spans]
        return [replace(step, planned=size * step.planned) for step in steps]

    def _batch_sizes(self, task: LoadedTask) -> list[int]:
        """Return the sizes of batch that gain on all the task's devices, and that enough jobs could fill."""
        model = task.program.only_model
        gains = task.spec.profile.batch_gain if model and task.spec.profile else {}
        sizes = set.intersection(*(set(gains.get(device.name, ())) for device in task.route))
        # A sporadic task's own jobs can queue up to fill a batch. A periodic task needs others with the same model.
        return [size for size in sizes if size > 1 and (task.spec.min_gap or size <= self.tasks_per_model[model])]

    def workers(self, interval: ModeInterval) -> list[Worker]:
        """Return the tasks' release threads, and a worker for each device, or two where it has streams."""
        queues = _ReadyQueues(self, interval)
        interval.on_abort.append(queues.wake_all)
        workers = [queues.counted(worker) for worker in release_workers(interval, self.cores, queues.add_job)]
        for device in self.devices:
            streams = 2 if self.has_streams(device) else 1
            workers += [
                Worker(f"device {device.name}", device.cores, functools.partial(queues.serve, device))
            ] * streams
        return workers


@dataclass(eq=False)
class _QueueEntry:
    """A job, or a batch of jobs, whose next step is `route[position]`."""

    jobs: list[LiveJob]
    tensors: Tensors
    route: list[ExecutionStep]
    position: int = 0

    @property
    def rank(self) -> tuple[tuple[float, float], float]:
        """The key that orders a ready queue: urgency, and then the earlier release."""
        return urgency(self.jobs[0].task), self.jobs[0].release


class _ReadyQueues:
    """The devices' ready queues for one mode interval, under one lock."""

    def __init__(self, policy: PriorityPolicy, interval: ModeInterval) -> None:
        self._policy = policy
        self._interval = interval
        self._lock = threading.Lock()
        self._waiting: dict[RuntimeDevice, list[_QueueEntry]] = {device: [] for device in policy.devices}
        self._running: dict[RuntimeDevice, list[LoadedTask]] = {device: [] for device in policy.devices}
        self._wake = {device: threading.Condition(self._lock) for device in policy.devices}
        self._active = 0
        """The number of release threads and jobs that have not ended. The devices' workers end when it is 0."""

    def counted(self, worker: Worker) -> Worker:
        """Wrap a release thread so that the devices' workers keep serving for as long as it runs."""

        def work() -> None:
            try:
                worker.work()
            finally:
                self._count_ended(1)

        self._active += 1
        return worker._replace(work=work)

    def add_job(self, job: LiveJob) -> None:
        """Queue a job that has its inputs at the device of its first step."""
        with self._lock:
            self._active += 1
            self._queue(_QueueEntry([job], job.tensors, self._policy.routes[job.task][1]))  # as a batch of 1

    def serve(self, device: RuntimeDevice) -> None:
        """Run the steps in a device's queue, most urgent first, and queue each job's next step or finish the job."""
        tracker = self._interval.tracker
        while entry := self._take(device):
            jobs = entry.jobs
            step = entry.route[entry.position]
            if len(jobs) > 1 and not entry.position:
                entry.tensors = stacked([job.tensors for job in jobs])
            ran = not self._interval.aborted and tracker.run(step, jobs, entry.tensors)
            entry.position += 1
            with self._lock:
                self._running[device].remove(step.task)
                self._wake[device].notify_all()
                for other in self._policy.conflicts[device]:
                    self._wake[other].notify_all()
                if ran and entry.position < len(entry.route):
                    self._queue(entry)
                    continue
            if ran:
                outputs = step.task.program.outputs(entry.tensors)
                by_job = unstacked(outputs, len(jobs)) if len(jobs) > 1 else [outputs]
                for job, own in zip(jobs, by_job, strict=True):
                    tracker.finish(job, own)
            self._count_ended(len(jobs))

    def wake_all(self) -> None:
        """Wake every device's workers, so that they see that it is time to end."""
        with self._lock:
            for wake in self._wake.values():
                wake.notify_all()

    def _queue(self, entry: _QueueEntry) -> None:
        device = entry.route[entry.position].device
        self._waiting[device].append(entry)
        self._wake[device].notify_all()

    def _count_ended(self, count: int) -> None:
        """Count jobs or release threads as ended, and let the devices' workers end after the last."""
        with self._lock:
            self._active -= count
            is_over = not self._active
        if is_over:
            self.wake_all()

    def _take(self, device: RuntimeDevice) -> _QueueEntry | None:
        """Wait for the device's most urgent entry, batch others with it, and return it. None means the end."""
        waiting = self._waiting[device]
        wake = self._wake[device]
        has_waited = False
        with wake:
            while self._active and not self._interval.aborted:
                entry = min(self._ready(device), key=lambda each: each.rank, default=None)
                if not entry or self._must_yield(entry, device):
                    wake.wait()
                    continue
                task = entry.jobs[0].task
                routes = self._policy.routes[task]
                can_batch = bool(routes.keys() - {1})  # the keys are the batch sizes that were loaded
                batch = [entry, *self._batchable_with(entry, device)] if can_batch else [entry]
                full = max(routes)
                if not entry.position and not has_waited and len(batch) < full:
                    has_waited = True
                    self._await_batch(entry, device, full)
                    continue
                if len(batch) > 1:
                    batch = batch[: max(size for size in routes if size <= len(batch))]
                    entry.jobs = [each.jobs[0] for each in batch]
                    entry.route = routes[len(batch)]
                for each in batch:
                    waiting.remove(each)
                self._running[device].append(task)
                return entry
        return None

    def _must_yield(self, entry: _QueueEntry, device: RuntimeDevice) -> bool:
        """Whether a device that shares this one's hardware is running, or has a more urgent entry.

        Without the second test, two single cores that are never idle together would starve a block that needs both.
        """
        for other in self._policy.conflicts[device]:
            if self._running[other] or any(each.rank < entry.rank for each in self._waiting[other]):
                return True
        return False

    def _await_batch(self, entry: _QueueEntry, device: RuntimeDevice, size: int) -> None:
        """Wait a short time for enough jobs to fill a batch of this size. The caller holds the lock."""
        seconds = BATCH_WAIT_SHARE * sum(step.planned for step in entry.route)
        self._wake[device].wait_for(lambda: len(self._batchable_with(entry, device)) + 1 >= size, seconds)

    def _ready(self, device: RuntimeDevice) -> list[_QueueEntry]:
        """Return the entries that may start.

        While a step runs on the device, only another task's entry may, and only if both tasks gain from streams.
        """
        running = self._running[device]
        if not running:
            return self._waiting[device]
        stream_tasks = self._policy.stream_tasks[device]
        others = stream_tasks - {running[0]} if running[0] in stream_tasks else set()
        return [each for each in self._waiting[device] if each.jobs[0].task in others]

    def _batchable_with(self, entry: _QueueEntry, device: RuntimeDevice) -> list[_QueueEntry]:
        """Return the other waiting jobs of the same model, most urgent first, if none has started."""
        if entry.position:
            return []
        model = entry.jobs[0].task.program.only_model
        fresh = [other for other in self._waiting[device] if not other.position and other is not entry]
        same = (each for each in fresh if each.jobs[0].task.program.only_model is model)
        return sorted(same, key=lambda each: each.rank)
