"""The data that flows between tasks: what each job reads, and how old the sensor data behind it is.

A chain is a path of tasks from a sensor to an output. A job's origin on a chain is the release of the first task's job
whose data has reached it, and an age is the time since then.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

from layerplan.runtime.execution.jobs import LiveJob, Origins
from layerplan.runtime.execution.loaded_tasks import LoadedChain
from layerplan.runtime.models.file import Tensors


class _Output(NamedTuple):
    """The outputs of a finished job, with its number and origins."""

    number: int
    values: Tensors
    origins: Origins


class LatestOutputs:
    """Holds the outputs of each task's highest-numbered job that has finished."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: dict[str, _Output] = {}

    def read(self, job: LiveJob) -> None:
        """Set the `reads` and `origins` of a job that starts. The jobs that it follows must have finished."""
        with self._lock:
            sources = {name: self._latest.get(name) for name in job.task.spec.reads}
        for leader in job.leaders:
            sources[leader.task.name] = _Output(leader.number, leader.outputs.result(), leader.origins)
        values = {name: source.values for name, source in sources.items() if source}
        job.reads = {name: values.get(name) for name in job.task.spec.reads}
        job.origins = dict(_origins(job, sources))

    def publish(self, job: LiveJob, outputs: Tensors) -> None:
        """Offer a finished job's outputs to later readers, unless a newer job has finished before it."""
        with self._lock:
            latest = self._latest.get(job.task.name)
            if not latest or latest.number < job.number:
                self._latest[job.task.name] = _Output(job.number, dict(outputs), job.origins)


def _origins(job: LiveJob, sources: dict[str, _Output | None]) -> Iterator[tuple[tuple[str, int], float]]:
    """Yield ((chain's name, place), origin) for each chain whose data has reached the job.

    `place` is the index of the job's task on the chain's path. `sources` has the outputs that the job uses, by task.
    """
    for chain in job.task.chains:
        for place, name in enumerate(chain.path):
            if name != job.task.name:
                continue
            if not place:
                yield (chain.name, 0), job.release
                continue
            source = sources[chain.path[place - 1]]
            if source and (chain.name, place - 1) in source.origins:
                yield (chain.name, place), source.origins[chain.name, place - 1]


def ages(job: LiveJob, end: float) -> Iterator[tuple[LoadedChain, float]]:
    """Yield each chain that ends with this job, and the age of the data behind the job's outputs."""
    for chain in job.task.chains:
        origin = job.origins.get((chain.name, len(chain.path) - 1))
        if origin is not None:
            yield chain, end - origin
