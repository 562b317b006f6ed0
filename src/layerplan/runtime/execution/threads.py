"""The `threads` policy, which is the baseline: a free-running thread per whole model, on all the devices' cores."""

from collections import Counter
from dataclasses import replace

from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.jobs import LiveJob
from layerplan.runtime.execution.loaded_tasks import ExecutionStep, LoadedTask, PrecedenceGroup
from layerplan.runtime.execution.mode_interval import ExecutionPolicy, ModeInterval, Worker
from layerplan.runtime.execution.release_threads import release_workers


class ThreadsPolicy(ExecutionPolicy):
    """Runs each job's whole model on its task's thread, and leaves the scheduling to the operating system."""

    def __init__(self, groups: list[PrecedenceGroup], devices: dict[str, RuntimeDevice], engines: Engines) -> None:
        self._cores = {core for device in devices.values() for core in device.cores}
        self._steps = {task: self._whole(task, engines) for group in groups for task in group.tasks}

    def workers(self, interval: ModeInterval) -> list[Worker]:
        """Return a thread for each task, which releases and runs its jobs."""

        def run(job: LiveJob) -> None:
            tensors = job.tensors
            if interval.tracker.run(self._steps[job.task], [job], tensors):
                interval.tracker.finish(job, tensors)

        return release_workers(interval, self._cores, run)

    def _whole(self, task: LoadedTask, engines: Engines) -> ExecutionStep:
        """Load a whole task on the device that has most of its models' layers, with fallback to the CPU.

        Its functions run on the task's own thread, as in a program that has no executor.
        """
        model_devices = [task.route[layer] for stage in task.program.stages if stage.model for layer in stage.layers]
        main_device = Counter(model_devices or task.route).most_common(1)[0][0]
        device = replace(main_device, cores=tuple(sorted(self._cores)))
        operations = task.program.load(engines, 0, len(task.route) - 1, device, time_limit=None, cpu_may_help=True)
        planned = (
            sum(layer.time.get(main_device.name, min(layer.time.values())) for layer in task.spec.layers)
            / task.per_second
        )
        return ExecutionStep(task, "all steps" if task.spec.steps else "the whole model", device, operations, planned)
