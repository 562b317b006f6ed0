"""The view of a selection's result: its summary sentence, tables and figures."""

from layerplan.instances.selection.problem import Selection
from layerplan.instances.selection.result import SelectionResult
from layerplan.reports.parts import Figure, Table, percent, shown
from layerplan.reports.selection.budgets import fullest, margin_figures, use_figure
from layerplan.reports.selection.matrices import metric_grids, score_grid
from layerplan.reports.selection.picks import choice_table, picks_of, usage_tables, usages_of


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


def figures(selection: Selection, result: SelectionResult) -> list[Figure]:
    """Return the figures of the scores, of the resources' use, and of what more capacity would buy."""
    picks = picks_of(selection, result.choice or {})
    drawn = [score_grid(picks, selection.scoring), *metric_grids(picks, selection.scoring)]
    if usages := fullest(usages_of(selection.capacity, picks)):
        by_task = {pick.task.name: pick.variant.uses for pick in picks}
        drawn += [use_figure(by_task, usages), *margin_figures(selection, fair=result.objective_name == "fair")]
    return drawn
