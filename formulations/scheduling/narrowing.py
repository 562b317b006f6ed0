"""The starts that a good schedule can have at all.

A schedule's objective is at least the Lagrangian bound plus what each task pays over its cheapest schedule. So with a
limit on the objective, any start that forces a task to pay more than the room under that limit is out.
"""

import math

import numpy as np

from layerplan.core.jit.decorators import entry_point, inlined
from layerplan.core.vectors import Floats, Ints
from layerplan.formulations.scheduling.lagrangian_paths import (
    NONE,
    Forest,
    Pricing,
    fill_arrivals,
    fill_costs,
    fill_task,
    steps_between,
)
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import options_of


@entry_point
def narrow_windows(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    room: float,
    excess: Floats,
    rest: Floats,
    head: Ints,
    latest: Ints,
) -> None:
    """Narrow `head` and `latest`, by option, on the grids of the last pricing. `excess` and `rest` are scratch."""
    for task in forest.tasks:
        step, longest = fill_task(arrays, pricing, forest, task), forest.longest[task]
        is_cut_short = longest < arrays.deadline[task] / pricing.cell
        if is_cut_short and arrays.weight[task] * longest < forest.least[task] + room:
            continue
        for layer in range(arrays.first_layer[task + 1] - 1, arrays.first_layer[task] - 1, -1):
            for option in options_of(arrays, layer):
                grid = forest.grid[option]
                own = excess[grid["first"] : grid["first"] + grid["points"]]
                fill_costs(arrays, pricing, forest, layer, option, step, own)
                _fill_rest(arrays, pricing, forest, layer, option, step, excess, rest)
                first, last = NEVER, NONE
                for point in range(len(own)):
                    own[point] += rest[point]
                    if own[point] <= room:
                        first, last = min(first, point), point
                if last == NONE:
                    latest[option] = NONE
                else:
                    head[option] = max(
                        head[option], math.floor((grid["origin"] + first * step) * pricing.cell * (1 - 1e-9))
                    )
                    latest[option] = min(
                        latest[option], math.ceil((grid["origin"] + (last + 1) * step) * pricing.cell * (1 + 1e-9))
                    )


@inlined
def _fill_rest(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    layer: int,
    option: int,
    step: float,
    excess: Floats,
    rest: Floats,
) -> None:
    """By grid point: the least that all else adds to the option's own cost, less the cheapest schedule's total."""
    successor, points, least = forest.successor[layer], forest.grid[option]["points"], np.inf
    if successor == NONE:
        for other in options_of(arrays, layer):
            if forest.grid[other]["points"]:
                least = min(least, forest.cheapest[forest.grid[other]["first"] + forest.grid[other]["points"] - 1])
    for point in range(points):
        rest[point] = -least if least < np.inf else np.inf
    if successor == NONE:
        return
    for onward in options_of(arrays, successor):
        grid, arrival = forest.grid[onward], forest.arrival
        shift = steps_between(arrays, pricing, forest, layer, option, successor, onward, step)
        if shift >= grid["points"] or grid["points"] == 0:
            continue
        fill_arrivals(arrays, pricing, forest, layer, successor, onward, step)
        least = np.inf
        for point in range(grid["points"] - 1, -1, -1):  # in place: the least from each point on, without this branch
            if arrival[point] < np.inf:
                least = min(least, excess[grid["first"] + point] - arrival[point])
            arrival[point] = least
        for point in range(min(points, grid["points"] - shift)):
            rest[point] = min(rest[point], arrival[max(0, point + shift)])
