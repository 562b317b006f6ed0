"""The figures of a selection's resources: which tasks use each, and what a little more of it would buy."""

from layerplan.instances.selection.problem import Selection
from layerplan.reports.parts import PALETTE, Figure, colour, plain, shown
from layerplan.reports.selection.picks import Usage

MOST_RESOURCES = 12
"""The most resources that a figure shows."""
MOST_CHANGES = 4
"""The most changed tasks that a label names. Beyond that it counts them."""
INCREASE_SHADES = ("#9ccbe9", "#3f97cc", "#0a4f7a")
IDLE = "#c3c9d1"
LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"}


def fullest(usages: list[Usage]) -> list[Usage]:
    """Return the resources that are worth drawing, fullest first. Those with no capacity are left out."""
    return sorted((usage for usage in usages if usage.capacity), key=lambda usage: -usage.share)[:MOST_RESOURCES]


def _resource_axis(resources: list[str]) -> dict[str, object]:
    names = [plain(resource) + " " for resource in resources]
    return {"tickvals": list(range(len(names))), "ticktext": names, "autorange": "reversed", "showgrid": False}


def use_figure(by_task: dict[str, dict[str, float]], usages: list[Usage], idle_power: float = 0.0) -> Figure:
    """Draw a bar for each resource, split by what each task uses if there are enough colours for that."""
    groups = [(plain(task), [uses]) for task, uses in by_task.items()]
    if len(groups) > len(PALETTE):
        groups = [("all tasks", list(by_task.values()))]
    colours = [colour(index) for index in range(len(groups))]
    if idle_power:
        groups.append(("idle board", [{"power": idle_power}]))
        colours.append(IDLE)
    data = []
    for (name, group), hue in zip(groups, colours, strict=True):
        amounts = [sum(uses.get(usage.resource, 0.0) for uses in group) for usage in usages]
        data.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "y": list(range(len(usages))),
                "x": [100 * amount / usage.capacity for amount, usage in zip(amounts, usages, strict=True)],
                "marker": {"color": hue},
                "hovertext": [f"{name}: {shown(amount)}" for amount in amounts],
                "hoverinfo": "text",
            }
        )
    layout = {
        "height": 120 + 32 * len(usages),
        "barmode": "stack",
        "legend": LEGEND,
        "xaxis": {
            "title": {"text": "share of the capacity"},
            "ticksuffix": "%",
            "range": [0, max(103, 103 * usages[0].share)],
        },
        "yaxis": _resource_axis([usage.resource for usage in usages]),
        "shapes": [{"type": "line", "x0": 100, "x1": 100, "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot"}}],
    }
    return Figure("Use of each resource", data, layout, f"Fullest first, up to {MOST_RESOURCES}.")


def margin_figures(selection: Selection, *, fair: bool) -> list[Figure]:
    """Draw what more of each resource would buy, which takes several short solves. Return one figure or none."""
    # Here, so that the terminal's tables never wait for the solver's kernels.
    from layerplan.api.solving import compile_kernels
    from layerplan.strategies.selection.sensitivity import INCREASES, margins

    compile_kernels("selection", "auto")
    by_resource = margins(selection, fair=fair)
    found = list(by_resource.values())
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"{increase:.0%} more",
            "y": list(range(len(found))),
            "x": [row[index].gain for row in found],
            "text": [f"{increase:.0%} buys {_describe_gain(row[index].gain, row[index].changes)}" for row in found],
            "marker": {"color": INCREASE_SHADES[index]},
            **{"textposition": "outside", "cliponaxis": False, "constraintext": "none", "hoverinfo": "text+name"},
        }
        for index, increase in enumerate(INCREASES)
    ]
    widest = max((margin.gain for row in found for margin in row), default=0.0) or 1.0
    layout = {
        "height": 120 + 70 * len(found),
        "legend": LEGEND,
        "xaxis": {
            "title": {"text": f"gain in the {'smallest share' if fair else 'total'}"},
            "range": [0, 2.2 * widest],
        },
        "yaxis": _resource_axis([resource or "all together" for resource in by_resource]),
    }
    proven = all(margin.proven for row in found for margin in row)
    caption = "Found by choosing again with a larger capacity. " + (
        "Each choice is proven best." if proven else "The searches were short, so the gains are estimates."
    )
    return [Figure("What more of each resource would buy", data, layout, caption)] if found else []


def _describe_gain(gain: float, changes: dict[str, str]) -> str:
    if not changes:
        return "nothing"
    moves = ", ".join(plain(f"{task} → {variant}") for task, variant in changes.items())
    return f"+{gain:.4g}: {moves if len(changes) <= MOST_CHANGES else f'{len(changes)} tasks change'}"
