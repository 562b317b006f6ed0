"""Chains across rates: the paths along which data flows from task to task, and the checks on `reads` and `chains`.

A task that `reads` another uses its latest output, at any rate and without waiting. A task that is `after` another has
the same period, and waits for its job.
"""

import graphlib
import itertools
import math
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import listed, quoted, unknown
from layerplan.core.fields import Data, Exact, Name, Names, require_distinct, spelled
from layerplan.instances.scheduling.hardware import PER_SECOND, Hardware
from layerplan.instances.scheduling.timing import Timing

if TYPE_CHECKING:
    from layerplan.instances.scheduling.problem import Layer, Task, Workload

LimitKey = Literal["max_age", "max_reaction"]


class Chain(Data):
    """A path of tasks from a sensor to an output, with limits on how long data may take along it."""

    name: Name
    path: Names
    """Two or more tasks, each of which `reads` the one before it, or is `after` it."""
    max_age: Exact | None = None
    """The longest time from the release of the first task's job to the end of any last job that uses its data."""
    max_reaction: Exact | None = None
    """The longest time from an event just after such a release to the end of the first job that reflects it."""
    weight: Exact = Field(default=Fraction(0))
    """The factor on the chain's age in the `response` objective."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.path) < 2:
            raise ValueError("path: a chain needs two or more tasks; for one task, give it a `deadline`")
        limits.require_at_most(len(self.path), limits.CHAIN_LENGTH, "tasks in its path")
        limits.require_weight_in_range(self.weight)
        return self

    def limits(self) -> dict[LimitKey, Fraction]:
        """The limits that the chain states, by their keys."""
        stated: dict[LimitKey, Fraction | None] = {"max_age": self.max_age, "max_reaction": self.max_reaction}
        return {key: limit for key, limit in stated.items() if limit is not None}


def require_valid_reads(workload: "Workload") -> None:
    """Raise ValueError if a task reads an unknown one, or if jobs that take no time could read each other."""
    tasks = {task.name: task for task in workload.tasks}
    readers = [(index, task) for index, task in enumerate(workload.tasks) if task.reads]
    for index, task in readers:
        for name in task.reads:
            if name not in tasks:
                raise ValueError(f"tasks[{index}] {quoted(task.name)}, reads: {unknown('task', name, tasks)}")
    if not readers:
        return
    instant = {
        task.name: [*task.reads, *task.after] for task in workload.tasks if can_take_no_time(task.layers, workload)
    }
    try:
        graphlib.TopologicalSorter(instant).prepare()
    except graphlib.CycleError as error:
        raise ValueError(
            f"reads: {listed(error.args[1][1:])} can take no time and read in a cycle, so no job of theirs comes "
            "first; give one of them a time above zero, or remove one `reads`"
        ) from None


def can_take_no_time(layers: list["Layer"], hardware: Hardware) -> bool:
    """Whether each of a task's layers has a device on which it takes no time, not even a segment's overhead."""
    if not all(0 in layer.time.values() for layer in layers):
        return False
    with_overhead = {device.name for device in hardware.segmented_devices() if device.segment_overhead}
    return all(
        any(time == 0 and device not in with_overhead for device, time in layer.time.items()) for layer in layers
    )


def require_valid_chains(workload: "Workload", timings: dict[str, Timing]) -> None:
    """Raise ValueError for the first chain whose path or limits are wrong, or if all are too long to follow."""
    limits.require_at_most(len(workload.chains), limits.CHAINS, "chains")
    require_distinct((chain.name for chain in workload.chains), "chains")
    tasks = {task.name: task for task in workload.tasks}
    jobs = 0
    for index, chain in enumerate(workload.chains):
        place = f"chains[{index}] {quoted(chain.name)}"
        if fault := _path_fault(chain, tasks) or _limit_fault(chain, workload.unit):
            raise ValueError(f"{place}, {fault}")
        periods = [timings[name].period for name in chain.path]
        # The fastest task's jobs in the chain's hyperperiod, counted once for each task on the path.
        jobs += math.lcm(*((period / min(periods)).numerator for period in periods)) * len(periods)
        if jobs > limits.CHAIN_JOBS:
            raise ValueError(
                f"{place}: its tasks' periods fall into step so rarely that the chains have more than "
                f"{limits.CHAIN_JOBS:,} jobs to follow, which is the limit; write `rate: 30`, not `period: 33.333`"
            )


def _path_fault(chain: Chain, tasks: dict[str, "Task"]) -> str | None:
    """Describe the first task or link in a chain's path that may not stand there, if there is one."""
    for name in chain.path:
        if name not in tasks:
            return f"path: {unknown('task', name, tasks)}"
        if tasks[name].min_gap:
            return (
                f"path: {quoted(name)} is sporadic, so the age of its data has no limit; give it a `rate` or `period` "
                "in place of `min_gap`, or leave it out of the chain"
            )
    for producer, reader in itertools.pairwise(tasks[name] for name in chain.path):
        if producer.name not in reader.reads and producer.name not in reader.after:
            fix = f"add {quoted(producer.name)} to the `reads` of {quoted(reader.name)}"
            if reader.name in producer.reads or reader.name in producer.after:
                fix = "list the path from the sensor to the output"
            return f"path: {quoted(reader.name)} neither reads {quoted(producer.name)} nor is after it; {fix}"
    return None


def _limit_fault(chain: Chain, unit: str) -> str | None:
    """Describe the chain's first limit that is too long, if there is one."""
    for key, limit in chain.limits().items():
        if limit > limits.LONGEST_SECONDS * PER_SECOND[unit]:
            return f"{key}: {spelled(limit)} {unit} is over 24 hours, which is the limit; check the unit"
    return None
