"""The Lagrangian subproblem: each job's cheapest schedule when device time has a price, by dynamic programming.

Other jobs do not stand in its way. Time is measured in cells, each of which has one price on each device. Each option
(a layer on a device) has its own grid of starts, laid so that running on without a wait on the same device lands
exactly on the next layer's grid: rounding costs time only at a change of device. Any real schedule, with each start
rounded down by less than one cell, is among those searched.

A branching network keeps one successor per layer, which makes it a forest that the same recursion solves.

An option's *head* is its earliest start, and its *tail* the least time from its end to its job's end. A period class is
one distinct period. The few cells or points that are added to some lengths are spare room for rounding at their ends.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import layers_of, least_wait, options_of, predecessors_of

NONE = -1
"""Stands for no layer, option or grid point."""
ROUNDING = 1e-9
"""The floating-point error, in grid steps, that is forgiven before rounding down."""
SUMS_PER_POINT = 16
"""The length of a row of `Forest.running`, as a multiple of the grid points.

A larger value allows finer grids for long jobs.
"""
FINEST_STEP = 2.0**-12
"""The shortest distance between grid points, in cells."""
GRID = np.dtype([("origin", float), ("first", np.int64), ("points", np.int64)])
"""An option's grid: its first start in cells, its first index in `Forest.cheapest`, and its number of points."""


class Pricing(NamedTuple):
    """The prices of device time, and how much of it the cheapest schedules use."""

    cell: float
    """Ticks per price cell."""
    price: Floats
    """[period class, device, cell]: the price summed over a task's jobs. It fills one period of the last axis."""
    usage: Floats
    """How much of each cell is occupied, indexed as `price` is."""
    cells: Ints
    """The number of cells in the period of each period class."""
    points: int
    """The most grid points for an option."""


class Forest(NamedTuple):
    """The jobs' networks cut down to one successor per layer, with the dynamic program's solution and scratch space."""

    jobs: Ints
    """The jobs that pay prices, which are those with a fixed release."""
    last: Ints
    """For each job, the layer whose end counts as the job's."""
    # By layer.
    successor: Ints
    option: Ints
    start: Floats
    """With `option`, the cheapest schedule at the last prices."""
    # By job.
    longest: Floats
    """The slowest response that its grids cover."""
    least: Floats
    """The cost of its cheapest schedule."""
    # Scratch.
    grid: np.ndarray
    """By option: its GRID record."""
    point: Ints
    """Each layer's grid point in the cheapest schedule."""
    cheapest: Floats
    """For each grid point, the least cost of the option and all before it, starting there or earlier."""
    running: Floats
    """[device, step]: the price summed up to each step of the job's grid."""
    arrival: Floats
    """The output of `fill_arrivals`."""


@entry_point
def price_jobs(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, gap: float) -> float:
    """Return the least total of weighted responses and prices paid, and add what those schedules occupy to `usage`.

    The grids cover every schedule that costs up to `gap` more than the job's schedule from the call before.
    """
    total = 0.0
    for job in forest.jobs:
        weight = arrays.weight[job]
        deadline = arrays.deadline[job] / pricing.cell
        forest.longest[job] = deadline
        if forest.option[forest.last[job]] != NONE and weight > 0:
            # The response that would by itself cost as much as that schedule and the gap, and one cell to spare.
            affordable = (_visit_schedule(arrays, pricing, forest, job, False) + gap) / weight + 1
            forest.longest[job] = min(deadline, max(arrays.shortest[job] / pricing.cell, affordable))
        least = _trace_back(arrays, pricing, forest, job, fill_job(arrays, pricing, forest, job))
        if least < np.inf:
            _visit_schedule(arrays, pricing, forest, job, True)
        forest.least[job] = least
        # Any slower response, which was left out, costs at least that response.
        if forest.longest[job] < deadline or least == np.inf:
            total += min(least, weight * forest.longest[job])
        else:
            total += least
    return total


@kernel
def fill_job(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, job: int) -> float:
    """Lay the job's grids, fill `cheapest` on them in a forward pass, and return their step."""
    longest = forest.longest[job]
    used = 0
    step = _finest_step(arrays, pricing, forest, job, longest)
    _sum_prices(arrays, pricing, forest, job, _first_cell(arrays, pricing, job), step, int((longest + 3) / step) + 2)
    for layer in layers_of(arrays, job):
        for option in options_of(arrays, layer):
            first = used
            least = np.inf
            used = _lay_grid(
                arrays, pricing, forest, layer, option, arrays.release[job] / pricing.cell + longest, step, used
            )
            cheapest = forest.cheapest[first:used]
            fill_costs(arrays, pricing, forest, layer, option, step, cheapest)
            for point in range(len(cheapest)):
                least = cheapest[point] if cheapest[point] < least else least
                cheapest[point] = least
    return step


@kernel
def _first_cell(arrays: ScheduleArrays, pricing: Pricing, job: int) -> int:
    """The cell at which `running` begins: one before the release, since a grid can begin a step before its head."""
    cell: int = math.floor(arrays.release[job] / pricing.cell) - 1
    return cell


@kernel
def _finest_step(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, job: int, longest: float) -> float:
    """The finest grid step, a power of two, at which the widest window of starts still fits in `pricing.points`.

    That window belongs to the option with the shortest path through it, which is usually on a side branch.
    """
    least = NEVER
    for option in range(arrays.first_option[arrays.first_layer[job]], arrays.first_option[arrays.first_layer[job + 1]]):
        least = min(least, arrays.head[option] + arrays.duration[option] + arrays.tail[option])
    widest = longest - (least - arrays.release[job]) / pricing.cell
    step = 1.0
    while step > FINEST_STEP and 2 * max(widest, (longest + 4) / SUMS_PER_POINT) / step < pricing.points - 4:
        step /= 2
    return step


@kernel
def _visit_schedule(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, job: int, add_usage: bool) -> float:
    """Return the cost of the job's schedule at the current prices. With `add_usage`, also add it to `usage`."""
    period_class = arrays.period_class[job]
    last = forest.last[job]
    cost = arrays.weight[job] * (
        forest.start[last] + (arrays.duration[forest.option[last]] - arrays.release[job]) / pricing.cell
    )
    for layer in layers_of(arrays, job):
        device = arrays.device[forest.option[layer]]
        start = forest.start[layer]
        end = start + arrays.duration[forest.option[layer]] / pricing.cell
        for cell in range(math.floor(start), math.ceil(end)):
            share = min(end, cell + 1) - max(start, cell)
            column = cell % pricing.cells[period_class]
            cost += share * pricing.price[period_class, device, column]
            if add_usage:
                pricing.usage[period_class, device, column] += share
    return float(cost)


@kernel
def _sum_prices(
    arrays: ScheduleArrays, pricing: Pricing, forest: Forest, job: int, first_cell: int, step: float, steps: int
) -> None:
    """Fill `running` with prefix sums of the prices, so that the price of any interval is one subtraction."""
    period_class = arrays.period_class[job]
    per_cell = int(1 / step)
    for device in range(arrays.num_devices):
        running = forest.running[device]
        total = 0.0
        for cell in range(steps // per_cell + 1):
            rise = pricing.price[period_class, device, (first_cell + cell) % pricing.cells[period_class]] * step
            for part in range(min(per_cell, steps + 1 - cell * per_cell)):
                running[cell * per_cell + part] = total + part * rise
            total += per_cell * rise


@kernel
def _lay_grid(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    layer: int,
    option: int,
    end_by: float,
    step: float,
    used: int,
) -> int:
    """Lay the option's grid from index `used` of `cheapest`, and return the next free index."""
    grid = forest.grid[option]
    head = arrays.head[option] / pricing.cell
    grid["origin"] = head
    grid["first"] = used
    grid["points"] = 0
    if arrays.head[option] >= NEVER or arrays.tail[option] >= NEVER:
        return used
    # Move the origin back by less than a step, so that the predecessor on the same device ends exactly on a point.
    for predecessor in predecessors_of(arrays, layer):
        for source in options_of(arrays, predecessor):
            if (
                forest.successor[predecessor] == layer
                and arrays.device[source] == arrays.device[option]
                and forest.grid[source]["points"]
            ):
                onwards = forest.grid[source]["origin"] + arrays.duration[source] / pricing.cell
                grid["origin"] = onwards + math.floor((head - onwards) / step + ROUNDING / 10) * step
    latest = end_by - (arrays.duration[option] + arrays.tail[option]) / pricing.cell
    if latest >= head - ROUNDING:
        grid["points"] = math.floor((latest - grid["origin"]) / step + ROUNDING) + 1
    points: int = grid["points"]
    return used + points


@kernel
def steps_between(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    predecessor: int,
    source: int,
    layer: int,
    option: int,
    step: float,
) -> int:
    """The least number of grid points by which `option` must follow the predecessor's option `source`, or NEVER."""
    wait = least_wait(arrays, predecessor, source, layer, option)
    if wait >= NEVER or forest.grid[source]["points"] == 0:
        return NEVER
    ready = forest.grid[source]["origin"] + (arrays.duration[source] + wait) / pricing.cell
    steps: int = math.floor((ready - forest.grid[option]["origin"]) / step + ROUNDING)
    return steps


@kernel
def fill_costs(
    arrays: ScheduleArrays, pricing: Pricing, forest: Forest, layer: int, option: int, step: float, costs: Floats
) -> None:
    """For each grid point, find the least cost of the option and all before it, if it starts exactly there."""
    job = arrays.job[layer]
    origin = forest.grid[option]["origin"]
    if len(costs) == 0:
        return
    # The start and the end at the first grid point, in steps of `running`. Between two steps the price is interpolated.
    start = max(0.0, (origin - _first_cell(arrays, pricing, job)) / step)
    end = start + arrays.duration[option] / pricing.cell / step
    running = forest.running[arrays.device[option]]
    before_start = running[int(start) :]
    before_end = running[int(end) :]
    start_fraction = start - int(start)
    end_fraction = end - int(end)
    for point in range(len(costs)):
        paid_by_end = before_end[point] * (1 - end_fraction) + before_end[point + 1] * end_fraction
        costs[point] = (
            paid_by_end - before_start[point] * (1 - start_fraction) - before_start[point + 1] * start_fraction
        )
    for predecessor in predecessors_of(arrays, layer):
        if forest.successor[predecessor] == layer:
            fill_arrivals(arrays, pricing, forest, predecessor, layer, option, step)
            for point in range(len(costs)):
                costs[point] += forest.arrival[point]
    if layer == forest.last[job]:
        response = origin + (arrays.duration[option] - arrays.release[job]) / pricing.cell
        for point in range(len(costs)):
            costs[point] += arrays.weight[job] * (response + point * step)


@kernel
def fill_arrivals(
    arrays: ScheduleArrays, pricing: Pricing, forest: Forest, predecessor: int, layer: int, option: int, step: float
) -> None:
    """For each of the option's grid points, find the least cost of having the predecessor's output there in time."""
    arrival = forest.arrival[: forest.grid[option]["points"]]
    for point in range(len(arrival)):
        arrival[point] = np.inf
    for source in options_of(arrays, predecessor):
        shift = steps_between(arrays, pricing, forest, predecessor, source, layer, option, step)
        if shift < len(arrival):
            _take_least(arrival, forest.cheapest[forest.grid[source]["first"] :], forest.grid[source]["points"], shift)


@kernel
def _take_least(arrival: Floats, source: Floats, source_points: int, shift: int) -> None:
    """Lower `arrival` to the costs in `source`, moved by `shift` points. Past its end, the source's last cost holds."""
    first = max(0, shift)
    end = min(len(arrival), max(first, source_points + shift))
    overlapping = arrival[first:end]
    shifted = source[first - shift :]
    beyond = arrival[end:]
    last = source[source_points - 1]
    for point in range(len(overlapping)):
        overlapping[point] = shifted[point] if shifted[point] < overlapping[point] else overlapping[point]
    for point in range(len(beyond)):
        beyond[point] = last if last < beyond[point] else beyond[point]


@kernel
def _trace_back(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, job: int, step: float) -> float:
    """Read the job's cheapest schedule from `cheapest`, last layer first, and return its cost."""
    total = 0.0
    for layer in range(arrays.first_layer[job + 1] - 1, arrays.first_layer[job] - 1, -1):
        successor = forest.successor[layer]
        least = np.inf
        for option in options_of(arrays, layer):
            grid = forest.grid[option]
            point = grid["points"] - 1
            if successor != NONE:
                shift = steps_between(arrays, pricing, forest, layer, option, successor, forest.option[successor], step)
                point = min(point, forest.point[successor] - shift)
            if point >= 0 and forest.cheapest[grid["first"] + point] < least:
                least = forest.cheapest[grid["first"] + point]
                forest.option[layer] = option
                forest.point[layer] = point
        if least == np.inf:
            forest.option[forest.last[job]] = NONE
            return least
        grid = forest.grid[forest.option[layer]]
        low = 0
        high = forest.point[layer]
        while low < high:  # the first point that is as cheap
            middle = (low + high) >> 1
            if forest.cheapest[grid["first"] + middle] <= least:
                high = middle
            else:
                low = middle + 1
        forest.point[layer] = low
        forest.start[layer] = grid["origin"] + low * step
        if successor == NONE:
            total += least
    return total
