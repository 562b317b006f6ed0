"""A simulation's figures. A policy has the same colour in each.

A policy's tolerance is the largest factor on all times at which it misses nothing.
"""

from collections.abc import Sequence
from typing import get_args

from layerplan.reports.figures.bars import BarPiece, BarRow, Bars
from layerplan.reports.figures.figure import LegendKey, area_key
from layerplan.reports.figures.spreads import SPREAD_CAPTION, spread_row
from layerplan.reports.simulation.summary import factor
from layerplan.simulation.result import PolicyName, SimulatedPolicy, Spread, WorkloadSimulation

MOST_GROUPS = 12
"""The most tasks or chains in a figure, which then shows those that come nearest to their limits."""


def tolerance_figure(simulation: WorkloadSimulation) -> Bars:
    """A bar for each policy's tolerance."""

    def row(policy: SimulatedPolicy) -> BarRow:
        misses = policy.tolerance is not None and policy.tolerance < 1
        text = factor(policy) + (", misses" if misses else "") + (", over a cap" if policy.exceeds else "")
        piece = BarPiece(0, policy.tolerance or 0.0, key=_key_of(policy.name))
        return BarRow(policy.name, text, [piece], limit=1, is_late=misses)

    return Bars(
        title="Tolerance",
        caption="A bar that ends left of the line misses at the stated times.",
        rows=list(map(row, simulation.policies)),
        axis_title="largest factor on all times without a miss",
        least_end=1,
    )


def spread_figures(simulation: WorkloadSimulation) -> list[Bars]:
    """The responses, and the ages if there are chains."""
    policies = simulation.policies
    deadlines = [task.deadline for task in policies[0].tasks]
    drawn = [_spreads(simulation, "Responses", "response", [each.tasks for each in policies], deadlines)]
    if policies[0].chains:
        limits = [chain.max_age for chain in policies[0].chains]
        drawn.append(_spreads(simulation, "Chain ages", "age", [each.chains for each in policies], limits))
    return drawn


def _key_of(name: PolicyName) -> LegendKey:
    return area_key(get_args(PolicyName).index(name), name)


def _spreads(
    simulation: WorkloadSimulation,
    title: str,
    measure: str,
    by_policy: Sequence[Sequence[Spread]],
    limits: Sequence[float | None],
) -> Bars:
    """A group of bars for each task or chain, one for each policy, with the limit as a line across the group."""

    def share_of_limit(index: int) -> float:
        limit = limits[index]
        return max(own[index].worst or 0.0 for own in by_policy) / limit if limit else 0.0

    rows = []
    for index in sorted(sorted(range(len(limits)), key=share_of_limit, reverse=True)[:MOST_GROUPS]):
        for place, (policy, own) in enumerate(zip(simulation.policies, by_policy, strict=True)):
            heading = "" if place else own[index].name
            rows.append(spread_row(own[index], _key_of(policy.name), limits[index], simulation.unit, heading))
    caption = f"{SPREAD_CAPTION} A line marks the limit, unless that lies far beyond."
    caption += f" These {MOST_GROUPS} come nearest to theirs." if len(limits) > MOST_GROUPS else ""
    return Bars(title=title, caption=caption, rows=rows, axis_title=f"{measure} ({simulation.unit})", is_small=True)
