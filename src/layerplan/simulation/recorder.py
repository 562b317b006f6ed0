"""Setting up the records that the kernels fill, and turning them into a policy's result.

A *chain* is a path of tasks from a sensor to an output. A *series* is a task's responses or a chain's ages, with the
tasks numbered first. A *trial* is a short simulation that only looks for a miss.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core import limits
from layerplan.core.vectors import Ints, csr_offsets, ints
from layerplan.instances.scheduling.checker.jobs import resolution_of
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import FirstFailure
from layerplan.instances.scheduling.tolerance import possible_failures
from layerplan.simulation.recording import BINS, NONE, Link, LinkSlot, Records, Series, Totals
from layerplan.simulation.result import PolicyName, SimulatedChain, SimulatedPolicy, SimulatedTask, Spread
from layerplan.simulation.structs import Structs, structs

DIGITS = 10
"""The significant digits of a reported time. Further ones are the noise of subtracting a late release."""


class Place(NamedTuple):
    """One task's place on one chain, which the kernels know as a link."""

    task: int
    chain: int
    position: int
    """The task's position in the chain's path."""
    producer: str | None
    """The name of the task before it, if there is one."""


class Recorder:
    """The records of one simulation. `ring` gives the number of each task's slots for jobs in flight."""

    def __init__(self, workload: Workload, ring: Ints, *, with_histograms: bool) -> None:
        self.workload = workload
        number = {task.name: index for index, task in enumerate(workload.tasks)}
        # Sorted by task, so that each task's links are consecutive.
        self.places = sorted(
            Place(number[name], index, position, chain.path[position - 1] if position else None)
            for index, chain in enumerate(workload.chains)
            for position, name in enumerate(chain.path)
        )
        first_slot = csr_offsets([ring[place.task] for place in self.places])
        limits.require_at_most(first_slot[-1], limits.SIMULATED_STATE, "jobs on chains in flight at once")
        series = self._series()
        histograms = len(series), BINS if with_histograms else 0
        self.records = Records(
            resolution=resolution_of(workload),
            series=series,
            links=self._links(first_slot),
            slots=structs(LinkSlot, first_slot[-1], origin=np.nan),
            totals=structs(Totals, 1),
            bin_count=np.zeros(histograms, dtype=np.int64),
            bin_top=np.zeros(histograms),
        )
        self.restart()

    def _series(self) -> Structs:
        workload = self.workload
        timings = workload.timings()
        # A task's deadline is the limit of its series, just as `max_age` is a chain's.
        stated = [{"max_age": timings[task.name].deadline} for task in workload.tasks]
        stated += [dict(chain.limits().items()) for chain in workload.chains]
        first_link = csr_offsets(np.bincount(ints([place.task for place in self.places]), minlength=len(stated)))
        return structs(
            Series,
            len(stated),
            limit=[float(own.get("max_age", math.inf)) for own in stated],
            max_reaction=[float(own.get("max_reaction", math.inf)) for own in stated],
            first_link=first_link[:-1],
            end_link=first_link[1:],
            worst_reaction=-np.inf,
        )

    def _links(self, first_slot: Ints) -> Structs:
        tasks = self.workload.tasks
        link_at = {(place.chain, place.position): index for index, place in enumerate(self.places)}
        return structs(
            Link,
            len(self.places),
            previous=[link_at.get((place.chain, place.position - 1), NONE) for place in self.places],
            is_after=[place.producer in tasks[place.task].after for place in self.places],
            ending_chain=[
                NONE if (place.chain, place.position + 1) in link_at else len(tasks) + place.chain
                for place in self.places
            ],
            first_slot=first_slot[:-1],
        )

    def restart(self) -> None:
        """Forget the totals and the data on the chains. A trial reads nothing else."""
        self.records.totals[0] = 0, 0, 0, NONE  # jobs, misses, runs, first_miss
        self.records.links["last_origin"] = np.nan
        self.records.links["output_origin"] = np.nan

    def first_miss(self) -> FirstFailure | None:
        """The task or chain that had the first miss."""
        series = int(self.records.totals[0]["first_miss"])
        return None if series == NONE else possible_failures(self.workload)[series]

    def summary(self, name: PolicyName, devices: list[list[str]], releases: list[float]) -> SimulatedPolicy:
        """The policy's result without its tolerance, given each task's devices and first release."""
        records = self.records
        tasks = [
            SimulatedTask(
                **dict(self._spread(task.name, series)),
                deadline=records.series[series]["limit"],
                jobs=records.series[series]["jobs"],
                misses=records.series[series]["misses"],
                dropped=records.series[series]["dropped"],
                devices=list(dict.fromkeys(devices[series])),
                release=releases[series] if task.release == "auto" and not task.min_gap else None,
            )
            for series, task in enumerate(self.workload.tasks)
        ]
        chains = [
            SimulatedChain(
                **dict(self._spread(chain.name, series)),
                worst_reaction=_reported(records.series[series]["worst_reaction"]),
                max_age=_reported(records.series[series]["limit"]),
                max_reaction=_reported(records.series[series]["max_reaction"]),
                misses=records.series[series]["misses"],
            )
            for series, chain in enumerate(self.workload.chains, start=len(tasks))
        ]
        jobs, misses, runs, _ = records.totals[0].tolist()
        return SimulatedPolicy(
            name=name, tolerance=None, misses=misses, jobs=jobs, runs=runs, tasks=tasks, chains=chains
        )

    def _spread(self, name: str, series: int) -> Spread:
        """The median, the 99th percentile and the worst time of a series, from its histogram."""
        up_to = np.cumsum(self.records.bin_count[series])

        def quantile(percent: int) -> float | None:
            rank = -(-percent * int(up_to[-1]) // 100)  # rounded up
            return _reported(self.records.bin_top[series, np.searchsorted(up_to, rank)]) if rank else None

        return Spread(name=name, median=quantile(50), p99=quantile(99), worst=quantile(100))


def _reported(time: float) -> float | None:
    """A time as a result holds it. An infinite one stands for none."""
    return float(f"{time:.{DIGITS}g}") if math.isfinite(time) else None
