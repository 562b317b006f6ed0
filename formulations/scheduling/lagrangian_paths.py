"""Each task's cheapest schedule when device time has a price, and nothing else stands in its way.

Time is measured in price cells. Each option has its own grid of starts, laid so that running on without a wait on the
same device lands exactly on the next layer's grid: rounding costs time only at a change of device. Any real schedule,
with each start rounded down by less than one cell, is among those searched.

A branching network keeps one successor per layer, which makes it a forest that the same recursion solves.
"""

import math
from typing import NamedTuple

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import layers_of, least_wait, options_of, predecessors_of

NONE = -1
ROUNDING = 1e-9
SUMS_PER_POINT = 16
FINEST_STEP = 2.0**-12
GRID = np.dtype([("origin", float), ("first", np.int64), ("points", np.int64)])


class Pricing(NamedTuple):
    cell: float
    """Ticks per price cell."""
    price: Floats
    usage: Floats
    """Both [rhythm, device, cell]. A rhythm's prices are summed over its jobs, and fill one period of the last axis."""
    cells: Ints
    """By rhythm: the cells in a period."""
    points: int
    """The most grid points for an option."""


class Forest(NamedTuple):
    tasks: Ints
    last: Ints
    """By task: the layer whose end counts as the task's."""
    # By layer.
    successor: Ints
    option: Ints
    start: Floats
    """The cheapest schedule at the prices before."""
    # By task.
    longest: Floats
    """The slowest response that its grids cover."""
    least: Floats
    # Scratch.
    grid: np.ndarray
    point: Ints
    cheapest: Floats
    """By grid point: the least cost of the option and all before it, starting there or earlier."""
    running: Floats
    """[device, step]: the price summed up to each step of the task's grid."""
    arrival: Floats


@entry_point
def price_tasks(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, room: float) -> float:
    """The least total of weighted responses and prices paid. What those schedules occupy is added to `usage`.

    The grids cover every schedule that costs up to `room` more than a task's former one.
    """
    total = 0.0
    for task in forest.tasks:
        weight, deadline = arrays.weight[task], arrays.deadline[task] / pricing.cell
        forest.longest[task] = deadline
        if forest.option[forest.last[task]] != NONE and weight > 0:
            affordable = (_visit_schedule(arrays, pricing, forest, task, False) + room) / weight + 1
            forest.longest[task] = min(deadline, max(arrays.shortest[task] / pricing.cell, affordable))
        least = _trace_back(arrays, pricing, forest, task, fill_task(arrays, pricing, forest, task))
        if least < np.inf:
            _visit_schedule(arrays, pricing, forest, task, True)
        forest.least[task] = least
        # Any slower response, which was left out, costs at least that response.
        total += (
            min(least, weight * forest.longest[task]) if forest.longest[task] < deadline or least == np.inf else least
        )
    return total


@kernel
def fill_task(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, task: int) -> float:
    """Lay the task's grids, fill `cheapest` on them, and return their step."""
    longest, used = forest.longest[task], 0
    step = _finest_step(arrays, pricing, forest, task, longest)
    _sum_prices(arrays, pricing, forest, task, _first_cell(arrays, pricing, task), step, int((longest + 3) / step) + 2)
    for layer in layers_of(arrays, task):
        for option in options_of(arrays, layer):
            first, least = used, np.inf
            used = _lay_grid(
                arrays, pricing, forest, layer, option, arrays.release[task] / pricing.cell + longest, step, used
            )
            cheapest = forest.cheapest[first:used]
            fill_costs(arrays, pricing, forest, layer, option, step, cheapest)
            for point in range(len(cheapest)):
                least = cheapest[point] if cheapest[point] < least else least
                cheapest[point] = least
    return step


@inlined
def _first_cell(arrays: ScheduleArrays, pricing: Pricing, task: int) -> int:
    cell: int = math.floor(arrays.release[task] / pricing.cell) - 1
    return cell


@inlined
def _finest_step(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, task: int, longest: float) -> float:
    """A power of two, at which the widest window of any option still fits its grid. A side branch's is the widest."""
    least = NEVER
    for option in range(
        arrays.first_option[arrays.first_layer[task]], arrays.first_option[arrays.first_layer[task + 1]]
    ):
        least = min(least, arrays.head[option] + arrays.duration[option] + arrays.tail[option])
    widest, step = longest - (least - arrays.release[task]) / pricing.cell, 1.0
    while step > FINEST_STEP and 2 * max(widest, (longest + 4) / SUMS_PER_POINT) / step < pricing.points - 4:
        step /= 2
    return step


@inlined
def _visit_schedule(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, task: int, occupy: bool) -> float:
    """The cost of the task's schedule at today's prices."""
    period_class, last = arrays.period_class[task], forest.last[task]
    cost = arrays.weight[task] * (
        forest.start[last] + (arrays.duration[forest.option[last]] - arrays.release[task]) / pricing.cell
    )
    for layer in layers_of(arrays, task):
        device, start = arrays.device[forest.option[layer]], forest.start[layer]
        end = start + arrays.duration[forest.option[layer]] / pricing.cell
        for cell in range(math.floor(start), math.ceil(end)):
            share, column = min(end, cell + 1) - max(start, cell), cell % pricing.cells[period_class]
            cost += share * pricing.price[period_class, device, column]
            pricing.usage[period_class, device, column] += share * occupy
    return float(cost)


@inlined
def _sum_prices(
    arrays: ScheduleArrays, pricing: Pricing, forest: Forest, task: int, first_cell: int, step: float, steps: int
) -> None:
    period_class, per_cell = arrays.period_class[task], int(1 / step)
    for device in range(arrays.num_devices):
        running, total = forest.running[device], 0.0
        for cell in range(steps // per_cell + 1):
            rise = pricing.price[period_class, device, (first_cell + cell) % pricing.cells[period_class]] * step
            for part in range(min(per_cell, steps + 1 - cell * per_cell)):
                running[cell * per_cell + part] = total + part * rise
            total += per_cell * rise


@inlined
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
    grid, head = forest.grid[option], arrays.head[option] / pricing.cell
    grid["origin"], grid["first"], grid["points"] = head, used, 0
    if arrays.head[option] >= NEVER or arrays.tail[option] >= NEVER:
        return used
    for before in predecessors_of(arrays, layer):
        for source in options_of(arrays, before):
            if (
                forest.successor[before] == layer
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


@inlined
def steps_between(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    before: int,
    source: int,
    layer: int,
    option: int,
    step: float,
) -> int:
    """How many grid points later than `source` the option must be at least, or NEVER."""
    wait = least_wait(arrays, before, source, layer, option)
    if wait >= NEVER or forest.grid[source]["points"] == 0:
        return NEVER
    ready = forest.grid[source]["origin"] + (arrays.duration[source] + wait) / pricing.cell
    steps: int = math.floor((ready - forest.grid[option]["origin"]) / step + ROUNDING)
    return steps


@inlined
def fill_costs(
    arrays: ScheduleArrays, pricing: Pricing, forest: Forest, layer: int, option: int, step: float, costs: Floats
) -> None:
    """By grid point: the least cost of the option and all before it, if it starts exactly there."""
    task, origin = arrays.job[layer], forest.grid[option]["origin"]
    if len(costs) == 0:
        return
    start = max(0.0, (origin - _first_cell(arrays, pricing, task)) / step)
    end = start + arrays.duration[option] / pricing.cell / step
    running = forest.running[arrays.device[option]]
    before_start, before_end = running[int(start) :], running[int(end) :]
    start, end = start - int(start), end - int(end)
    for point in range(len(costs)):
        paid_by_end = before_end[point] * (1 - end) + before_end[point + 1] * end
        costs[point] = paid_by_end - before_start[point] * (1 - start) - before_start[point + 1] * start
    for before in predecessors_of(arrays, layer):
        if forest.successor[before] == layer:
            fill_arrivals(arrays, pricing, forest, before, layer, option, step)
            for point in range(len(costs)):
                costs[point] += forest.arrival[point]
    if layer == forest.last[task]:
        response = origin + (arrays.duration[option] - arrays.release[task]) / pricing.cell
        for point in range(len(costs)):
            costs[point] += arrays.weight[task] * (response + point * step)


@inlined
def fill_arrivals(
    arrays: ScheduleArrays, pricing: Pricing, forest: Forest, before: int, layer: int, option: int, step: float
) -> None:
    """By the option's grid point: the least cost of having the predecessor's output there in time."""
    arrival = forest.arrival[: forest.grid[option]["points"]]
    for point in range(len(arrival)):
        arrival[point] = np.inf
    for source in options_of(arrays, before):
        shift = steps_between(arrays, pricing, forest, before, source, layer, option, step)
        if shift < len(arrival):
            _take_least(arrival, forest.cheapest[forest.grid[source]["first"] :], forest.grid[source]["points"], shift)


@inlined
def _take_least(arrival: Floats, source: Floats, source_points: int, shift: int) -> None:
    first = max(0, shift)
    end = min(len(arrival), max(first, source_points + shift))
    into, come, beyond, last = arrival[first:end], source[first - shift :], arrival[end:], source[source_points - 1]
    for point in range(len(into)):
        into[point] = come[point] if come[point] < into[point] else into[point]
    for point in range(len(beyond)):
        beyond[point] = last if last < beyond[point] else beyond[point]


@inlined
def _trace_back(arrays: ScheduleArrays, pricing: Pricing, forest: Forest, task: int, step: float) -> float:
    total = 0.0
    for layer in range(arrays.first_layer[task + 1] - 1, arrays.first_layer[task] - 1, -1):
        successor, least = forest.successor[layer], np.inf
        for option in options_of(arrays, layer):
            grid = forest.grid[option]
            point = grid["points"] - 1
            if successor != NONE:
                shift = steps_between(arrays, pricing, forest, layer, option, successor, forest.option[successor], step)
                point = min(point, forest.point[successor] - shift)
            if point >= 0 and forest.cheapest[grid["first"] + point] < least:
                least = forest.cheapest[grid["first"] + point]
                forest.option[layer], forest.point[layer] = option, point
        if least == np.inf:
            forest.option[forest.last[task]] = NONE
            return least
        grid, low, high = forest.grid[forest.option[layer]], 0, forest.point[layer]
        while low < high:  # the first point that is as cheap
            middle = (low + high) >> 1
            low, high = (low, middle) if forest.cheapest[grid["first"] + middle] <= least else (middle + 1, high)
        forest.point[layer], forest.start[layer] = low, grid["origin"] + low * step
        total += least * (successor == NONE)
    return total
