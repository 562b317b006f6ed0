"""A simulation's figures. A policy has the same colour in each."""

from collections.abc import Sequence
from typing import Any, get_args

from layerplan.reports.parts import LATE, Figure, colour, plain, shortened, shown
from layerplan.reports.simulation.summary import factor
from layerplan.simulation.result import PolicyName, Spread, WorkloadSimulation

MOST_GROUPS = 20
"""The most tasks or chains in a figure, which then shows those that come nearest to their limits."""
LONGEST_LABEL = 30
BAR_PIXELS = 15
LIMIT_LINE = {"color": LATE, "width": 2, "dash": "dot"}


def figures(simulation: WorkloadSimulation) -> list[Figure]:
    """The tolerances, the responses, and the ages if there are chains."""
    policies = simulation.policies
    deadlines = [task.deadline for task in policies[0].tasks]
    drawn = [_tolerances(simulation), _spreads(simulation, "Responses", [each.tasks for each in policies], deadlines)]
    if policies[0].chains:
        limits = [chain.max_age for chain in policies[0].chains]
        drawn.append(_spreads(simulation, "Chain ages", [each.chains for each in policies], limits))
    return drawn


def _colour_of(name: PolicyName) -> str:
    return colour(get_args(PolicyName).index(name))


def _tolerances(simulation: WorkloadSimulation) -> Figure:
    policies = simulation.policies
    factors = [policy.tolerance or 0.0 for policy in policies]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": factors,
        "y": [f"{policy.name} " for policy in policies],
        "marker": {"color": [_colour_of(policy.name) for policy in policies]},
        "text": [factor(policy) + (", over a cap" if policy.exceeds else "") for policy in policies],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    layout = {
        "height": 90 + 30 * len(policies),
        "xaxis": {"title": {"text": "factor on all times"}, "range": [0, 1.2 * max(1.0, *factors)]},
        "yaxis": {"autorange": "reversed", "fixedrange": True},
        "shapes": [{"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "line": LIMIT_LINE}],
    }
    return Figure("Tolerance", [bars], layout, "A bar that ends left of the dotted line misses at the stated times.")


def _spreads(
    simulation: WorkloadSimulation, title: str, by_policy: Sequence[Sequence[Spread]], limits: Sequence[float | None]
) -> Figure:
    """A group of bars for each task or chain, one for each policy, with the limit as a line across the group."""

    def share_of_limit(index: int) -> float:
        limit = limits[index]
        return max(own[index].worst or 0.0 for own in by_policy) / limit if limit else 0.0

    groups = sorted(sorted(range(len(limits)), key=share_of_limit, reverse=True)[:MOST_GROUPS])
    height = 1 / (len(by_policy) + 1)
    data: list[dict[str, Any]] = []
    for place, (policy, own) in enumerate(zip(simulation.policies, by_policy, strict=True)):
        rows = [row + (place + 1) * height - 0.5 for row in range(len(groups))]
        data += _bars(policy.name, [own[index] for index in groups], rows, height, simulation.unit)
    lines = [
        {
            "type": "line",
            "x0": limits[index],
            "x1": limits[index],
            "y0": row - 0.45,
            "y1": row + 0.45,
            "line": LIMIT_LINE,
        }
        for row, index in enumerate(groups)
        if limits[index] is not None
    ]
    names = [plain(shortened(by_policy[0][index].name, LONGEST_LABEL)) + " " for index in groups]
    layout = {
        "height": 110 + BAR_PIXELS * (len(by_policy) + 1) * len(groups),
        "barmode": "overlay",
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": simulation.unit}, "rangemode": "tozero"},
        "yaxis": {
            "tickvals": list(range(len(groups))),
            "ticktext": names,
            "range": [len(groups) - 0.5, -0.5],
            "showgrid": False,
            "fixedrange": True,
        },
        "shapes": lines,
    }
    caption = "A bar is the median, its pale part reaches the 99th percentile, and the whisker the worst. "
    caption += "The dotted line is the limit."
    caption += f" These {MOST_GROUPS} come nearest to theirs." if len(limits) > MOST_GROUPS else ""
    return Figure(title, data, layout, caption)


def _bars(name: PolicyName, spreads: list[Spread], rows: list[float], height: float, unit: str) -> list[dict[str, Any]]:
    """One policy's two traces: the 99th percentiles with whiskers to the worst, and over them the medians."""
    labels = [
        f"{name}: median {shown(each.median)}, 99th percentile {shown(each.p99)}, worst {shown(each.worst)} {unit}"
        for each in spreads
    ]
    shared = {"type": "bar", "orientation": "h", "y": rows, "width": 0.85 * height, "name": name, "legendgroup": name}
    shared |= {"hovertext": labels, "hoverinfo": "text"}
    beyond = [(each.worst or 0.0) - (each.p99 or 0.0) for each in spreads]
    whiskers = {
        "array": beyond,
        "arrayminus": [0] * len(rows),
        "symmetric": False,
        "width": 0,
        "color": _colour_of(name),
    }
    tails = {"x": [each.p99 for each in spreads], "marker": {"color": _colour_of(name), "opacity": 0.4}}
    medians = {"x": [each.median for each in spreads], "marker": {"color": _colour_of(name)}}
    return [shared | tails | {"error_x": whiskers, "showlegend": False}, shared | medians]
