"""Simulated annealing on one order of the jobs that all devices share, for the weighted response.

Each job in turn is appended to the schedule, with every layer on the device where it ends first. Moving one job thus
shifts all later ones, which the large neighbourhood search could do only by removing them all. That pays where many
jobs pass through the devices in the same order, as from a CPU to a GPU and back.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.rng import Rng, between, chance, new_rng, uniform
from layerplan.heuristics.scheduling.sequencing.frame import due_in_frame
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.heuristics.thread_pool import ThreadPool
from layerplan.instances.scheduling.arrays import NEVER, RESPONSE, Placement, ScheduleArrays, ends_of
from layerplan.instances.scheduling.windows import layers_of, options_of, predecessors_of, transfer_delay

FEWEST_TASKS = 8
"""With fewer tasks, the large neighbourhood search soon finds their best order too."""
LEAST_WALKERS = 2
"""The walks that run side by side, unless a timed search has more workers."""
LAYERS_PER_ROUND = 400_000
"""How many layers each walk appends between two looks at the clock, in a few milliseconds."""
LATENESS_WEIGHT = 100.0
"""The cost of a tick past a deadline, as a multiple of the mean weight."""
SWAP = 0.5
"""The probability that a move swaps two jobs, and does not take one to the other's place."""
DISTANCE_EXPONENT = 2.0
"""A move's distance, as a share of the order, is a uniform draw to this power. Higher gives shorter moves."""
INITIAL_TEMPERATURE = 1.5
"""The first temperature of a cycle. The unit is the cost of delaying a job of the mean weight by a mean layer."""
FINAL_TEMPERATURE = 0.2
"""The last temperature of a cycle, in the same unit."""
CYCLES = 2
"""How often the temperature falls from the initial to the final one."""
CURRENT, TRIAL = range(2)
"""The rows of a walk's arrays: one for the current order, and one for the order on trial."""


class OrderWalk(NamedTuple):
    """One annealing run. A *row* is CURRENT or TRIAL, and a *place* is a position in the order of the jobs."""

    order: Ints
    """[row, place]: the job."""
    free: Ints
    """[row, place, device]: when the device is free of the jobs before that place."""
    cost: Floats
    """[row, place]: the cost of the jobs before that place."""
    best_order: Ints
    best_cost: Floats
    """The cost of `best_order`, in an array so that kernels can write to it."""
    placement: Placement
    """The option (the device) and the start that each layer got when it was last appended."""
    due: Ints
    """By job: the time after which it is late."""
    rng: Rng


def suits_job_order(arrays: ScheduleArrays, structure: WorkloadStructure) -> bool:
    """Return whether the objective is the response of many tasks that have one job each, and that follow no other."""
    has_one_rate = len(arrays.period) == 1 and arrays.num_jobs == arrays.num_tasks
    is_response = arrays.objective == RESPONSE
    return is_response and has_one_rate and arrays.num_tasks >= FEWEST_TASKS and not structure.depth.any()


@kernel
def _append(arrays: ScheduleArrays, walk: OrderWalk, place: int, penalty: float) -> None:
    """Append the job at this place of the order on trial, and fill in the next place's free times and cost."""
    job = walk.order[TRIAL, place]
    chosen, starts = walk.placement.option, walk.placement.start
    for device in range(arrays.num_devices):
        walk.free[TRIAL, place + 1, device] = walk.free[TRIAL, place, device]
    last_end = 0
    for layer in layers_of(arrays, job):
        least = NEVER
        for option in options_of(arrays, layer):
            start = max(arrays.release[job], walk.free[TRIAL, place + 1, arrays.device[option]])
            for predecessor in predecessors_of(arrays, layer):
                source = chosen[predecessor]
                start = max(
                    start, starts[predecessor] + arrays.duration[source] + transfer_delay(arrays, source, option)
                )
            # `tail` is the least time from the layer's end on this device to its job's end.
            if start + arrays.duration[option] + arrays.tail[option] < least:
                least = start + arrays.duration[option] + arrays.tail[option]
                chosen[layer] = option
                starts[layer] = start
        end = starts[layer] + arrays.duration[chosen[layer]]
        walk.free[TRIAL, place + 1, arrays.device[chosen[layer]]] = end
        last_end = max(last_end, end)
    cost = arrays.weight[job] * (last_end - arrays.release[job]) + penalty * max(0, last_end - walk.due[job])
    walk.cost[TRIAL, place + 1] = walk.cost[TRIAL, place] + cost


@kernel
def _try_order(arrays: ScheduleArrays, walk: OrderWalk, first: int, last: int, rise: float, penalty: float) -> int:
    """Append the trial's jobs from the place `first` on, until it is sure enough that the cost rises by over `rise`.

    Past the place `last`, the two orders have the same jobs to come. Each of those is then expected to be delayed by as
    much as the device that is delayed least. Returns the place where it gave up, or else the number of jobs.
    """
    for device in range(arrays.num_devices):
        walk.free[TRIAL, first, device] = walk.free[CURRENT, first, device]
    walk.cost[TRIAL, first] = walk.cost[CURRENT, first]
    weight_to_come = 0.0
    for place in range(first, arrays.num_jobs):
        weight_to_come += arrays.weight[walk.order[TRIAL, place]]
    for place in range(first, arrays.num_jobs):
        _append(arrays, walk, place, penalty)
        weight_to_come -= arrays.weight[walk.order[TRIAL, place]]
        if place >= last:
            delay = NEVER
            for device in range(arrays.num_devices):
                delay = min(delay, walk.free[TRIAL, place + 1, device] - walk.free[CURRENT, place + 1, device])
            if walk.cost[TRIAL, place + 1] - walk.cost[CURRENT, place + 1] + delay * weight_to_come > rise:
                return place
    return int(arrays.num_jobs)


@kernel
def _copy_row(arrays: ScheduleArrays, walk: OrderWalk, first: int) -> None:
    """Make the order on trial the current one, from the place `first` on."""
    for place in range(first, arrays.num_jobs):
        walk.order[CURRENT, place] = walk.order[TRIAL, place]
        walk.cost[CURRENT, place + 1] = walk.cost[TRIAL, place + 1]
        for device in range(arrays.num_devices):
            walk.free[CURRENT, place + 1, device] = walk.free[TRIAL, place + 1, device]


@kernel
def _change_order(walk: OrderWalk, num_jobs: int) -> tuple[int, int]:
    """Make a random move in the order on trial, and return the first and the last place that it has changed."""
    distance = 1 + int((num_jobs - 1) * uniform(walk.rng) ** DISTANCE_EXPONENT)
    first = between(walk.rng, 0, num_jobs - distance)
    last = first + distance
    if chance(walk.rng, SWAP):
        walk.order[TRIAL, first] = walk.order[CURRENT, last]
        walk.order[TRIAL, last] = walk.order[CURRENT, first]
    else:
        # Rotate the range by one place, which takes its first job to the end or its last job to the front.
        shift = 1 if chance(walk.rng, 0.5) else distance
        for offset in range(distance + 1):
            walk.order[TRIAL, first + offset] = walk.order[CURRENT, first + (offset + shift) % (distance + 1)]
    return first, last


@entry_point
def anneal_order(arrays: ScheduleArrays, walk: OrderWalk, temperature: float, penalty: float, layers: int) -> None:
    """Make moves until about this many layers have been appended.

    It leaves the schedule of the best order in `placement`.
    """
    num_jobs = arrays.num_jobs
    for place in range(num_jobs):
        walk.order[TRIAL, place] = walk.order[CURRENT, place]
        _append(arrays, walk, place, penalty)
    _copy_row(arrays, walk, 0)
    while layers > 0:
        if walk.cost[CURRENT, num_jobs] < walk.best_cost[0]:
            walk.best_cost[0] = walk.cost[CURRENT, num_jobs]
            for place in range(num_jobs):
                walk.best_order[place] = walk.order[CURRENT, place]
        first, last = _change_order(walk, num_jobs)
        allowed_rise = -temperature * math.log(1 - uniform(walk.rng))  # the Metropolis criterion
        reached = _try_order(arrays, walk, first, last, allowed_rise, penalty)
        if reached == num_jobs:
            _copy_row(arrays, walk, first)
        for place in range(first, last + 1):
            walk.order[TRIAL, place] = walk.order[CURRENT, place]
        layers -= (reached - first + 1) * arrays.num_layers // num_jobs
    for place in range(num_jobs):
        walk.order[TRIAL, place] = walk.best_order[place]
        _append(arrays, walk, place, penalty)


class JobOrderSearch:
    """Several annealing runs on the order of the jobs. There must be two jobs or more, and none `after` another."""

    def __init__(self, arrays: ScheduleArrays, budget: Budget, pool: ThreadPool) -> None:
        self.best: Placement | None = None
        """The best valid schedule so far."""
        self._arrays = arrays
        self._pool = pool
        self._best_cost = math.inf
        weight = float(arrays.weight.mean()) or 1.0
        self._penalty = LATENESS_WEIGHT * weight
        self._unit = weight * float(arrays.shortest.sum(dtype=float)) / arrays.num_layers
        due = due_in_frame(arrays)
        walkers = budget.parallel_runs(LEAST_WALKERS)
        self._walks = [self._new_walk(due, new_rng(budget.seed, number)) for number in range(walkers)]

    def _new_walk(self, due: Ints, rng: Rng) -> OrderWalk:
        """Start from the order of release, and among equals from Smith's rule (short and heavy jobs first)."""
        arrays = self._arrays
        order = np.lexsort((-arrays.weight / (arrays.shortest + 1), arrays.release))
        return OrderWalk(
            order=np.array([order, order]),
            free=np.zeros((2, arrays.num_jobs + 1, arrays.num_devices), np.int64),
            cost=np.zeros((2, arrays.num_jobs + 1)),
            best_order=order,
            best_cost=np.full(1, np.inf),
            placement=Placement(arrays.first_option[:-1].copy(), np.zeros(arrays.num_layers, np.int64)),
            due=due,
            rng=rng,
        )

    def advance(self, workers: int, progress: float) -> None:
        """Run one round. `progress` is the share of the budget that is spent."""
        cooled = progress * CYCLES % 1
        temperature = self._unit * INITIAL_TEMPERATURE ** (1 - cooled) * FINAL_TEMPERATURE**cooled
        self._pool.share(
            lambda walk: anneal_order(self._arrays, walk, temperature, self._penalty, LAYERS_PER_ROUND),
            self._walks,
            workers,
        )
        for walk in self._walks:
            if walk.best_cost[0] < self._best_cost and (ends_of(self._arrays, walk.placement) <= walk.due).all():
                self._best_cost = walk.best_cost[0]
                self.best = walk.placement.copy()
