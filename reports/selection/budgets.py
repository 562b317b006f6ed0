"""The figures of a selection's resources: which tasks use each, and what a little more of it would buy.

A selection chooses one variant for each task within the resources' capacities. An upgrade is a variant that scores more
than the chosen one, and a resource blocks it by being too small for it.
"""

from collections import Counter

from layerplan.instances.scheduling.problem import POWER
from layerplan.instances.selection.problem import Selection
from layerplan.reports.figures.bars import BarPiece, BarRow, Bars, stacked
from layerplan.reports.figures.figure import IDLE, LegendKey, area_key, area_keys
from layerplan.reports.parts import counted, percent, shown
from layerplan.reports.selection.picks import Usage

MOST_RESOURCES = 12
"""The most resources that a figure shows."""
MOST_TASKS = 60
"""With more tasks, a resource's bar is not split by task."""
MOST_CHANGES = 4
"""The most changed tasks that a label names. Beyond that it counts them."""


def use_figures(
    by_task: dict[str, dict[str, float]],
    usages: list[Usage],
    blocked: Counter[str] | None = None,
    idle_power: float = 0.0,
) -> list[Bars]:
    """Draw a bar for each resource that has a capacity, split by what each task uses. Return one figure or none.

    `blocked` says how many better variants each resource is too small for.
    """
    blocks = blocked or Counter[str]()
    ordered = sorted((usage for usage in usages if usage.capacity), key=lambda x: (-blocks[x.resource], -x.share))
    groups = {task: [uses] for task, uses in by_task.items()}
    if len(groups) > MOST_TASKS:
        groups = {"all tasks": list(by_task.values())}
    legend = area_keys(list(groups)) + ([LegendKey("idle board", IDLE)] if idle_power else [])

    def row(usage: Usage) -> BarRow:
        amounts = [sum(uses.get(usage.resource, 0.0) for uses in group) for group in groups.values()]
        amounts += [idle_power] if idle_power and usage.resource == POWER else []
        pieces = stacked(
            [
                (series, 100 * amount / usage.capacity, f"{legend[series].name}: {shown(amount)}")
                for series, amount in enumerate(amounts)
            ]
        )
        text = f"{shown(usage.used)} of {shown(usage.capacity)} ({percent(usage.share)})"
        text += f", blocks {counted(blocks[usage.resource], 'upgrade')}" if blocks[usage.resource] else ""
        return BarRow(usage.resource, text, pieces, limit=100, is_late=usage.is_exceeded)

    caption = "The budget that blocks most better variants comes first." if blocks else "Fullest first."
    caption += f" These are {MOST_RESOURCES} of {len(ordered):,}." if len(ordered) > MOST_RESOURCES else ""
    figure = Bars(
        title="Use of each resource",
        caption=caption,
        legend=legend,
        rows=list(map(row, ordered[:MOST_RESOURCES])),
        axis_title="share of the capacity",
        suffix="%",
        least_end=100,
    )
    return [figure] if ordered else []


def improvement_figures(
    selection: Selection, choice: dict[str, str], blocked: Counter[str], *, fair: bool
) -> list[Bars]:
    """Draw what more of each resource would add to a choice, which takes short solves. Return one figure or none.

    The resources that have `blocked` most upgrades come first. With `fair`, the gain is in the smallest share of its
    best score that any task gets, and otherwise in the total score.
    """
    # Here, so that the terminal's tables never wait for the solver's kernels.
    from layerplan.api.kernels import compile_kernels
    from layerplan.strategies.selection.sensitivity import INCREASES, Improvement, improvements

    compile_kernels("selection", "auto")
    # `free` needs no more capacity. In `by_resource`, the key None stands for more of all resources at once.
    free, by_resource = improvements(selection, choice, fair=fair)

    def row(name: str, improvement: Improvement, heading: str) -> BarRow:
        piece = BarPiece(0, improvement.gain, key=area_key(0, name))
        return BarRow(name, _describe_gain(improvement.gain, improvement.changes), [piece], heading=heading)

    rows = [row("no more", free, "a better choice")] if free.changes else []
    for resource, found in sorted(by_resource.items(), key=lambda item: -blocked[item[0] or ""]):
        headings = ["all together" if resource is None else resource, *[""] * len(INCREASES)]
        rows += map(row, (f"{increase:.0%} more" for increase in INCREASES), found, headings)
    proven = all(improvement.proven for found in by_resource.values() for improvement in found)
    caption = "Gains and changes are against the choice shown, and were found by choosing again. " + (
        "Each new choice is proven best." if proven else "The searches were short, so the gains may be larger."
    )
    axis_title = f"gain in the {'smallest share of a best score' if fair else 'total score'}"
    figure = Bars(title="What more of each resource would buy", caption=caption, rows=rows, axis_title=axis_title)
    return [figure] if rows else []


def _describe_gain(gain: float, changes: dict[str, str]) -> str:
    if not changes:
        return "nothing"
    moves = ", ".join(f"{task} → {variant}" for task, variant in changes.items())
    return f"+{gain:.4g}: {moves if len(changes) <= MOST_CHANGES else f'{len(changes)} tasks change'}"
