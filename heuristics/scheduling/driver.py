"""The base of every scheduling heuristic: it holds the trajectories, their threads, and the incumbent."""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Floats
from layerplan.heuristics.scheduling.presets import LEAST_SMITH_WEIGHT, TRAJECTORIES
from layerplan.heuristics.scheduling.structure import data_flow_depth, find_structure
from layerplan.heuristics.scheduling.trajectory import ScheduleTrajectory, new_trajectory
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.arrays import FIXED, Placement
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.former_arrays import FormerArrays, no_former_schedule

MOST_LAYERS_IN_ALL = 800_000
"""A limit on the layers of all trajectories together, about 300 MB. There are always at least two trajectories."""
MOST_WORDS_IN_ALL = 150_000_000
"""A limit on the 8-byte words of the trajectories' arrays that grow with the devices, about 1.2 GB."""
WORDS_PER_OPTION = 22
"""The words that a trajectory needs for each pair of a layer and a device."""
NOISE_WEIGHT = 0.3
"""The weight of noise against Smith's rule (short and heavy jobs first) in the order of a construction.

A larger value makes constructions differ more.
"""

Driver = TypeVar("Driver", bound="ScheduleDriver")


class ScheduleDriver:
    """Several trajectories on one workload, and the best valid schedule that any of them has found.

    A trajectory is one working schedule with its own random numbers. Use the driver in a `with` block, which ends its
    threads.
    """

    def __init__(
        self,
        compiled: CompiledWorkload,
        budget: Budget,
        trajectories: int = TRAJECTORIES,
        former: FormerArrays | None = None,
    ) -> None:
        """With a `former` schedule, the best is the one in which the fewest tasks change their devices or starts."""
        self.compiled = compiled
        self.former = former or no_former_schedule()
        self.budget = budget
        self.arrays = compiled.arrays
        self.structure = find_structure(compiled.arrays)
        has_chains = self.arrays.chains.num_chains > 0
        self._data_flow_depth = data_flow_depth(self.arrays, self.structure) if has_chains else self.structure.depth
        self.incumbent: Placement | None = compiled.warm_start
        self.pool = ThreadPool(budget.workers)
        self.num_trajectories = self._count_trajectories(trajectories)
        self._trajectories: list[ScheduleTrajectory | None] = [None] * self.num_trajectories
        self.moved = math.inf
        """How many tasks the incumbent moves away from the former schedule. It is infinite for a warm start."""
        self._collected = (math.inf, math.inf)
        """The `_rank_of_best` of the last schedule that was taken from a trajectory."""

    def __enter__(self: Driver) -> Driver:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.shutdown()

    def _count_trajectories(self, usual: int) -> int:
        """Return how many trajectories to run, within the limits on memory."""
        arrays = self.arrays
        wanted = self.budget.parallel_runs(usual)
        words_per_option = WORDS_PER_OPTION + (arrays.num_devices if self.structure.capped else 0)
        words = len(arrays.device) * words_per_option + 2 * arrays.num_jobs * arrays.num_devices
        return max(2, min(wanted, MOST_LAYERS_IN_ALL // arrays.num_layers, MOST_WORDS_IN_ALL // words))

    def trajectory(self, number: int) -> ScheduleTrajectory:
        """Return the trajectory with this number, which is allocated on first use."""
        trajectory = self._trajectories[number] or new_trajectory(
            self.arrays, self.structure, self.former, self.budget.seed, number
        )
        self._trajectories[number] = trajectory
        return trajectory

    def trajectories(self) -> Iterator[ScheduleTrajectory]:
        """Iterate over the trajectories that have been allocated."""
        return filter(None, self._trajectories)

    def greedy_priorities(self, smith_weight: float = LEAST_SMITH_WEIGHT, noise: Floats | float = 0.0) -> Floats:
        """Return a priority for each job, where the least is placed first.

        It blends two rules. Short periods and deadlines go first, because they are the hardest to fit in later. So do
        short and heavy jobs, by Smith's rule, which counts for more as `smith_weight` rises.
        """
        arrays = self.arrays
        urgency = np.minimum(arrays.period[arrays.period_class], arrays.deadline).clip(1).astype(float)
        smith = np.log((arrays.shortest + 1) / (arrays.weight + (1e-9 * arrays.weight.max() or 1.0)))
        smith = (smith - smith.min()) / (np.ptp(smith) or 1.0)
        # A task's later jobs come later, which also spares shifting long arrays of busy intervals.
        since_first_job = arrays.release - arrays.release[arrays.first_job[arrays.task]]
        priorities: Floats = urgency * np.exp(smith_weight * (smith + NOISE_WEIGHT * noise)) + since_first_job
        return priorities

    def prepare(self, trajectory: ScheduleTrajectory, priorities: Floats, phases: Floats, along_chains: bool) -> None:
        """Set the order and the releases of a cleared trajectory's construction.

        `priorities` is by job, but a job always goes behind those that it runs `after`. `phases` is by task, as shares
        in [0, 1] of the latest release that the solver may choose. With `along_chains`, a job also goes behind those
        whose output it `reads`.
        """
        arrays = self.arrays
        depth = self._data_flow_depth if along_chains else self.structure.depth
        trajectory.queue[:] = np.lexsort((priorities, depth))
        # `arrays.phase` names, for each job, the task whose chosen release it shares, or is FIXED.
        ticks = (phases * arrays.latest_phase)[arrays.phase] * (1 - 1e-15)  # so that rounding never exceeds the latest
        trajectory.schedule.phase[:] = np.where(arrays.phase == FIXED, 0, ticks)

    def update_incumbent(self) -> None:
        """Take the trajectories' best schedule as the incumbent if it is better, and report it to the budget."""
        best = min(self.trajectories(), key=_rank_of_best, default=None)
        if best and _rank_of_best(best) < self._collected:
            self._collected = _rank_of_best(best)
            moved = self._collected[0]
            found = best.best.copy()
            # A trajectory's releases may be earlier than need be, which overstates its objective. `offer` corrects it.
            if self.offer(found, is_preferred=len(self.former.device) > 0 and moved < self.moved):
                self.moved = moved

    def offer(self, found: Placement, is_preferred: bool = False) -> bool:
        """Take a valid schedule as the incumbent if it is preferred or better. Return whether it was."""
        objective = self.compiled.objective(found)
        is_better = self.incumbent is None or is_preferred or objective < self.compiled.objective(self.incumbent)
        if is_better:
            self.incumbent = found
            self.budget.record_objective(objective)
        return is_better


def _rank_of_best(trajectory: ScheduleTrajectory) -> tuple[float, float]:
    """Return the moved tasks and the objective of a trajectory's best schedule. Less is better."""
    status = trajectory.status[0]
    return float(status["best_moved"]), float(status["best_objective"])
