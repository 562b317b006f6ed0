"""Reduced-cost fixing: ruling out the starts that no schedule under a given objective can have.

A schedule's objective is at least the Lagrangian bound plus what each job pays over its cheapest schedule. The least
such extra cost of a start is its reduced cost. A start is ruled out if that exceeds the gap between the bound and the
given objective.

An option is one layer on one device that can run it. Its *grid* holds the starts that the Lagrangian subproblem tries
for it, each called a *point*. Grids and the gap are measured in cells, of `pricing.cell` ticks each.
"""

import math

import numpy as np

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.formulations.scheduling.lagrangian_subproblem import (
    NONE,
    Forest,
    Pricing,
    fill_arrivals,
    fill_costs,
    fill_job,
    steps_between,
)
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import options_of


@entry_point
def narrow_windows(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    gap: float,
    reduced_costs: Floats,
    rest: Floats,
    head: Ints,
    latest: Ints,
) -> None:
    """Narrow each option's first start `head` and last start `latest`, on the grids of the last pricing.

    An option with no start left gets a `latest` of NONE. `reduced_costs` and `rest` are scratch space.
    """
    for job in forest.jobs:
        step = fill_job(arrays, pricing, forest, job)
        longest = forest.longest[job]
        # If the grids end before the deadline, a slower schedule that they miss may be within the gap too.
        is_cut_short = longest < arrays.deadline[job] / pricing.cell
        if is_cut_short and arrays.weight[job] * longest < forest.least[job] + gap:
            continue
        for layer in range(arrays.first_layer[job + 1] - 1, arrays.first_layer[job] - 1, -1):
            for option in options_of(arrays, layer):
                grid = forest.grid[option]
                costs = reduced_costs[grid["first"] : grid["first"] + grid["points"]]
                fill_costs(arrays, pricing, forest, layer, option, step, costs)
                _fill_rest(arrays, pricing, forest, layer, option, step, reduced_costs, rest)
                first = NEVER
                last = NONE
                for point in range(len(costs)):
                    costs[point] += rest[point]
                    if costs[point] <= gap:
                        first = min(first, point)
                        last = point
                if last == NONE:
                    latest[option] = NONE
                else:
                    # A point stands for the starts up to the next point. The factors allow for rounding.
                    head[option] = max(
                        head[option], math.floor((grid["origin"] + first * step) * pricing.cell * (1 - 1e-9))
                    )
                    latest[option] = min(
                        latest[option], math.ceil((grid["origin"] + (last + 1) * step) * pricing.cell * (1 + 1e-9))
                    )


@kernel
def _fill_rest(
    arrays: ScheduleArrays,
    pricing: Pricing,
    forest: Forest,
    layer: int,
    option: int,
    step: float,
    reduced_costs: Floats,
    rest: Floats,
) -> None:
    """For each grid point, find the least that later layers add to the option's cost, less the cheapest total.

    This is the backward pass of the dynamic program: `reduced_costs` must be filled for the layer's successor.
    """
    successor = forest.successor[layer]
    points = forest.grid[option]["points"]
    least = np.inf
    if successor == NONE:
        for other in options_of(arrays, layer):
            if forest.grid[other]["points"]:
                least = min(least, forest.cheapest[forest.grid[other]["first"] + forest.grid[other]["points"] - 1])
    for point in range(points):
        rest[point] = -least if least < np.inf else np.inf
    if successor == NONE:
        return
    for onward in options_of(arrays, successor):
        grid = forest.grid[onward]
        arrival = forest.arrival
        shift = steps_between(arrays, pricing, forest, layer, option, successor, onward, step)
        if shift >= grid["points"] or grid["points"] == 0:
            continue
        fill_arrivals(arrays, pricing, forest, layer, successor, onward, step)
        least = np.inf
        # Overwrite `arrival` with the successor's least reduced cost from each point on, less what this layer and
        # those before it contribute.
        for point in range(grid["points"] - 1, -1, -1):
            if arrival[point] < np.inf:
                least = min(least, reduced_costs[grid["first"] + point] - arrival[point])
            arrival[point] = least
        for point in range(min(points, grid["points"] - shift)):
            rest[point] = min(rest[point], arrival[max(0, point + shift)])
