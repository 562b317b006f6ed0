"""A workload's chains in the array form, with lower bounds on their ages and reactions.

A chain is a path of tasks along which data flows. Its *age* is the longest time from the release of its first task's
job to the end of a job of its last task that uses that data. Its *reaction* lasts until the end of the last task's next
job. A *tick* is the unit in which solvers count time as whole numbers.
"""

import itertools
import math
from fractions import Fraction

import numpy as np

from layerplan.core.errors import InputError, quoted
from layerplan.core.vectors import csr_offsets, ints
from layerplan.instances.scheduling.arrays import NEVER, ChainArrays, ScheduleArrays, stages_of, task_periods
from layerplan.instances.scheduling.chains import Chain
from layerplan.instances.scheduling.clock import TickScale
from layerplan.instances.scheduling.periods import hyperperiod
from layerplan.instances.scheduling.problem import Task
from layerplan.instances.scheduling.timing import Timing


class ChainRows:
    """The chains that solvers must heed, with their tasks as numbers and their times still in the workload's unit."""

    def __init__(
        self, chains: list[Chain], tasks: list[tuple[Task, Timing]], repeats: list[Fraction], weighted: bool
    ) -> None:
        """Keep the chains that lie within `tasks` and have a limit, or a weight if the objective is `weighted`.

        `repeats` is the time after which each task's jobs in the array form recur.
        """
        number = {task.name: index for index, (task, _) in enumerate(tasks)}
        self._tasks = tasks
        self._weighted = weighted
        self.chains = [
            chain
            for chain in chains
            if (chain.limits() or (weighted and chain.weight)) and all(name in number for name in chain.path)
        ]
        self._paths = [[number[name] for name in chain.path] for chain in self.chains]
        self._cycles = [hyperperiod(repeats[task] for task in path) for path in self._paths]

    def reach(self) -> Fraction:
        """A generous bound on how far past a schedule's own times a solver looks when it follows data along a chain."""
        timings = [timing for _, timing in self._tasks]
        return max(
            (
                cycle + sum(timings[task].release + timings[task].deadline + 3 * timings[task].period for task in path)
                for path, cycle in zip(self._paths, self._cycles, strict=True)
            ),
            default=Fraction(0),
        )

    def moments(self) -> list[Fraction]:
        """The limits, which a tick has to divide."""
        return [limit for chain in self.chains for limit in chain.limits().values()]

    def in_ticks(self, clock: TickScale, *, conservative: bool) -> ChainArrays:
        """Build the array form, all but its lower bounds, which `fill_least_latencies` adds.

        With `conservative` the limits are rounded down, which makes them harder to meet, and otherwise up.
        """
        for chain, path in zip(self.chains, self._paths, strict=True):
            if any(self._tasks[task][1].period % clock.tick for task in path):
                raise InputError(
                    f"the chain {quoted(chain.name)} cannot be followed exactly, since the workload's periods have "
                    "too many digits between them; round the periods"
                )

        def ticks(limit: Fraction | None) -> int:
            if limit is None:
                return NEVER
            count = int(clock.count([limit.as_integer_ratio()], up=not conservative)[0])
            return count if conservative else count + 1  # the release that it counts from was rounded down too

        # By task on each path: whether it reads the task before it. Otherwise it is `after` that task, or is the first.
        reads = [
            index > 0 and self._tasks[path[index - 1]][0].name not in self._tasks[task][0].after
            for path in self._paths
            for index, task in enumerate(path)
        ]
        return ChainArrays(
            num_chains=len(self.chains),
            first_stage=csr_offsets([len(path) for path in self._paths]),
            max_age=ints([ticks(chain.max_age) for chain in self.chains]),
            max_reaction=ints([ticks(chain.max_reaction) for chain in self.chains]),
            weight=np.array([float(chain.weight) if self._weighted else 0.0 for chain in self.chains], dtype=float),
            cycle=ints([int(cycle / clock.tick) for cycle in self._cycles]),
            least_age=np.zeros(len(self.chains), np.int64),
            least_reaction=np.zeros(len(self.chains), np.int64),
            task=ints([task for path in self._paths for task in path]),
            reads=ints(reads),
        )


def least_work(arrays: ScheduleArrays, chain: int) -> int:
    """The least time that a chain's tasks take one after another, from the first one's release, with no waits."""
    tasks = arrays.chains.task[stages_of(arrays.chains, chain)].tolist()
    work = int(arrays.shortest[arrays.first_job[tasks[0]]])
    for task in tasks[1:]:
        job = arrays.first_job[task]
        # `bounds` delimits the options (a layer on one device) of each of the job's layers. From any layer's start, the
        # job needs at least the least `onwards` of that layer's options to end.
        bounds = arrays.first_option[arrays.first_layer[job] : arrays.first_layer[job + 1] + 1]
        onwards = arrays.duration[bounds[0] : bounds[-1]] + arrays.tail[bounds[0] : bounds[-1]]
        work += int(np.minimum.reduceat(onwards, bounds[:-1] - bounds[0]).max())
    return min(work, NEVER)


def fill_least_latencies(arrays: ScheduleArrays) -> None:
    """Bound each chain's reaction and age from below, by its tasks' least times and the waits that rates force.

    An event can just miss a job of the slowest task, and then waits a whole period for the next. In a strictly
    periodic schedule, a producer and its reader also drift past each other, so that some event waits for both
    periods, less their gcd. The age is less than the reaction by at most the longest time between two outputs.
    """
    chains = arrays.chains
    periods = task_periods(arrays).tolist() if chains.num_chains else []
    for chain in range(chains.num_chains):
        tasks = chains.task[stages_of(chains, chain)].tolist()
        work = least_work(arrays, chain)
        wait = max(periods[task] for task in tasks)
        between_outputs = periods[tasks[-1]]
        if all(arrays.first_job[task + 1] - arrays.first_job[task] == 1 for task in tasks):
            pairs = itertools.pairwise(periods[task] for task in tasks)
            wait = max(producer + reader - math.gcd(producer, reader) for producer, reader in pairs)
        else:
            # Per job, one output may end as early as it can, and the next as late as its deadline.
            output_job = arrays.first_job[tasks[-1]]
            between_outputs += max(0, int(arrays.deadline[output_job] - arrays.shortest[output_job]))
        chains.least_reaction[chain] = min(work + wait, NEVER)
        chains.least_age[chain] = min(work + max(0, wait - between_outputs), NEVER)
