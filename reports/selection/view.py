"""The view of a selection's result: its summary sentence, tables and figures.

A selection chooses one variant for each task, within each resource's budget. An upgrade is a variant that scores more
than the chosen one.
"""

from layerplan.instances.selection.problem import Selection
from layerplan.instances.selection.result import SelectionResult
from layerplan.reports.figures.figure import Figure
from layerplan.reports.parts import Table, percent, shown
from layerplan.reports.selection.budgets import improvement_figures, use_figures
from layerplan.reports.selection.matrices import metric_grids, score_grid
from layerplan.reports.selection.picks import choice_table, picks_of, usage_tables, usages_of
from layerplan.reports.selection.upgrades import binding_sentence, blocked_by, upgrade_tables, upgrades_of


def promise(selection: Selection, result: SelectionResult) -> str:
    """Say in a sentence or two what a valid choice achieves."""
    if result.objective_name == "sum":
        return f"The choice fits. Its total score is {shown(result.objective)}"
    total = sum(pick.task.weight * pick.score for pick in picks_of(selection, result.choice or {}))
    return (
        f"The choice fits, with a total of {shown(total)}. "
        f"Every task gets at least {percent(result.objective or 0.0)} of its best score"
    )


def tables(selection: Selection, result: SelectionResult) -> list[Table]:
    """Return the tables of the choice and of the resources that it uses."""
    picks = picks_of(selection, result.choice or {})
    return [choice_table(picks), *usage_tables(usages_of(selection.capacity, picks))]


def finding(selection: Selection, result: SelectionResult) -> str:
    """Name the budget that keeps the choice from being better."""
    picks = picks_of(selection, result.choice or {})
    return binding_sentence(upgrades_of(picks, usages_of(selection.capacity, picks), selection.scoring))


def parts(selection: Selection, result: SelectionResult) -> list[Figure | Table]:
    """Return the scores, the resources' use, the tables, why better variants lost, and what more capacity would buy."""
    choice = result.choice or {}
    picks = picks_of(selection, choice)
    usages = usages_of(selection.capacity, picks)
    upgrades = upgrades_of(picks, usages, selection.scoring)
    blocked = blocked_by(upgrades)
    uses = use_figures({pick.task.name: pick.variant.uses for pick in picks}, usages, blocked)
    fits = not any(usage.is_exceeded for usage in usages)
    return [
        *uses,
        score_grid(picks, selection.scoring),
        *tables(selection, result),
        *upgrade_tables(upgrades, lambda _: "It fits within every budget."),
        *(
            improvement_figures(selection, choice, blocked, fair=result.objective_name == "fair")
            if uses and fits
            else []
        ),
        *metric_grids(picks, selection.scoring),
    ]
