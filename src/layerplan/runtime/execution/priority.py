"""The `priority` policy: no table, but a queue per device, from which the most urgent ready block runs next."""

import functools
import itertools
import threading
from collections import Counter
from dataclasses import dataclass, replace

from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.duties import Duty, Family, Step
from layerplan.runtime.execution.feeding import feeders
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.shift import Policy, Shift, Worker
from layerplan.runtime.models.batches import stacked, unstacked
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.file import Tensors

LINGER = 0.1
"""The share of a model's time for which a job waits for the others of its batch, which are released with it."""


def urgency(duty: Duty) -> tuple[float, float]:
    """Lower goes first: the shorter deadline, and then the heavier weight."""
    return duty.deadline, -float(duty.task.weight)


class Priority(Policy):
    def __init__(self, families: list[Family], devices: dict[str, Device], engines: Engines, pack: bool) -> None:
        duties = [duty for family in families for duty in family.duties]
        self.cores = {core for device in devices.values() for core in device.cores}
        self.twins = Counter(duty.model for duty in duties)
        self.devices = {device: [x for x in duties if device in x.route] for duty in duties for device in duty.route}
        self.gaining = {
            device: {x for x in users if pack and x.task.profile and device.name in x.task.profile.stream_gain}
            for device, users in self.devices.items()
        }
        """The tasks that are faster side by side there."""
        self._batched = functools.cache(BlockedModel.batched)
        self.routes = {
            duty: {size: self._route(duty, size, engines) for size in (1, *(self._batch_sizes(duty) if pack else ()))}
            for duty in duties
        }
        """By batch size."""

    @property
    def packs(self) -> bool:
        return any(map(self.has_streams, self.devices)) or any(len(routes) > 1 for routes in self.routes.values())

    def has_streams(self, device: Device) -> bool:
        return len(self.gaining[device]) > 1

    def _route(self, duty: Duty, size: int, engines: Engines) -> list[Step]:
        """Blocks stay apart only where something more urgent could come between them."""
        yields = {device: min(map(urgency, users)) < urgency(duty) for device, users in self.devices.items()}
        keys = [(device, layer if yields[device] else None) for layer, device in enumerate(duty.route)]
        spans = [list(layers) for _, layers in itertools.groupby(range(len(keys)), keys.__getitem__)]
        model = self._batched(duty.model, size) if size > 1 else None
        steps = [duty.step(engines, span[0], span[-1], duty.route[span[0]], model) for span in spans]
        return [replace(step, planned=size * step.planned) for step in steps]

    def _batch_sizes(self, duty: Duty) -> list[int]:
        gains = duty.task.profile.batch_gain if duty.task.profile else {}
        sizes = set.intersection(*(set(gains.get(device.name, ())) for device in duty.route))
        return [size for size in sizes if size > 1 and (duty.task.min_gap or size <= self.twins[duty.model])]

    def workers(self, shift: Shift) -> list[Worker]:
        queues = _Queues(self, shift)
        workers = [queues.as_source(worker) for worker in feeders(shift, self.cores, queues.enter)]
        for device in self.devices:
            streams = 2 if self.has_streams(device) else 1
            workers += [
                Worker(f"device {device.name}", device.cores, functools.partial(queues.serve, device))
            ] * streams
        return workers


@dataclass(eq=False)
class _Passage:
    """A job, or a batch of them, on its way along a route."""

    jobs: list[LiveJob]
    tensors: Tensors
    route: list[Step]
    position: int = 0

    @property
    def rank(self) -> tuple[tuple[float, float], float]:
        return urgency(self.jobs[0].duty), self.jobs[0].release


class _Queues:
    def __init__(self, policy: Priority, shift: Shift) -> None:
        self._policy, self._shift, self._lock = policy, shift, threading.Lock()
        self._waiting: dict[Device, list[_Passage]] = {device: [] for device in policy.devices}
        self._running: dict[Device, list[Duty]] = {device: [] for device in policy.devices}
        self._wake = {device: threading.Condition(self._lock) for device in policy.devices}
        self._open = 0
        """Feeders and jobs. The workers end when none is left."""

    def as_source(self, feeder: Worker) -> Worker:
        def feed() -> None:
            try:
                feeder.work()
            finally:
                self._ended(1)

        self._open += 1
        return feeder._replace(work=feed)

    def enter(self, job: LiveJob) -> None:
        with self._lock:
            self._open += 1
            self._queue(_Passage([job], job.tensors, self._policy.routes[job.duty][1]))

    def serve(self, device: Device) -> None:
        desk = self._shift.desk
        while passage := self._take(device):
            jobs, step = passage.jobs, passage.route[passage.position]
            if len(jobs) > 1 and not passage.position:
                passage.tensors = stacked([job.tensors for job in jobs])
            ran = not self._shift.aborted and desk.run(step, jobs, passage.tensors)
            passage.position += 1
            with self._lock:
                self._running[device].remove(step.duty)
                self._wake[device].notify_all()
                if ran and passage.position < len(passage.route):
                    self._queue(passage)
                    continue
            if ran:
                outputs = {name: passage.tensors[name] for name in step.duty.model.network.file.outputs}
                for job, own in zip(jobs, unstacked(outputs, len(jobs)) if jobs[1:] else [outputs], strict=True):
                    desk.finish(job, own)
            self._ended(len(jobs))

    def _queue(self, passage: _Passage) -> None:
        device = passage.route[passage.position].device
        self._waiting[device].append(passage)
        self._wake[device].notify_all()

    def _ended(self, count: int) -> None:
        with self._lock:
            self._open -= count
            for wake in () if self._open else self._wake.values():
                wake.notify_all()

    def _take(self, device: Device) -> _Passage | None:
        waiting, wake, lingered = self._waiting[device], self._wake[device], False
        with wake:
            while self._open and not self._shift.aborted:
                if not (passage := min(self._ready(device), key=lambda each: each.rank, default=None)):
                    wake.wait()
                    continue
                duty = passage.jobs[0].duty
                routes = self._policy.routes[duty]
                batch = [passage, *self._twins(passage, device)] if routes.keys() - {1} else [passage]
                if not passage.position and not lingered and len(batch) < (full := max(routes)):
                    lingered, time = True, LINGER * sum(step.planned for step in passage.route)
                    wake.wait_for(lambda: len(self._twins(passage, device)) + 1 >= full, time)
                    continue
                if len(batch) > 1:
                    batch = batch[: max(size for size in routes if size <= len(batch))]
                    passage.jobs, passage.route = [each.jobs[0] for each in batch], routes[len(batch)]
                for each in batch:
                    waiting.remove(each)
                self._running[device].append(duty)
                return passage
        return None

    def _ready(self, device: Device) -> list[_Passage]:
        """Beside a running block, only another task's may start, and only if both gain by it."""
        if not (running := self._running[device]):
            return self._waiting[device]
        gaining = self._policy.gaining[device]
        others = gaining - {running[0]} if running[0] in gaining else set()
        return [each for each in self._waiting[device] if each.jobs[0].duty in others]

    def _twins(self, passage: _Passage, device: Device) -> list[_Passage]:
        model = passage.jobs[0].duty.model
        fresh = [] if passage.position else [x for x in self._waiting[device] if not x.position and x is not passage]
        return sorted((each for each in fresh if each.jobs[0].duty.model is model), key=lambda each: each.rank)
