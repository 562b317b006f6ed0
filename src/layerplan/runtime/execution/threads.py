"""The `threads` policy, which is the baseline: a free-running thread per whole model, on all the devices' cores."""

from collections import Counter
from dataclasses import replace

from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.duties import Duty, Family, Step
from layerplan.runtime.execution.feeding import feeders
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.shift import Policy, Shift, Worker


class Threads(Policy):
    def __init__(self, families: list[Family], devices: dict[str, Device], engines: Engines) -> None:
        self._cores = {core for device in devices.values() for core in device.cores}
        self._steps = {duty: self._whole(duty, engines) for family in families for duty in family.duties}

    def workers(self, shift: Shift) -> list[Worker]:
        def run(job: LiveJob) -> None:
            if shift.desk.run(self._steps[job.duty], [job], tensors := job.tensors):
                shift.desk.finish(job, tensors)

        return feeders(shift, self._cores, run)

    def _whole(self, duty: Duty, engines: Engines) -> Step:
        """On the kind of device that has most of its layers, with ONNX Runtime's usual help from the CPU."""
        home = Counter(duty.route).most_common(1)[0][0]
        device = replace(home, cores=tuple(sorted(self._cores)))
        engine = engines.load(duty.model.network, duty.model.span(0, len(duty.route) - 1), device, cpu_may_help=True)
        planned = sum(x.time.get(home.name, min(x.time.values())) for x in duty.task.layers) / duty.per_second
        return Step(duty, "the whole model", device, engine, planned)
