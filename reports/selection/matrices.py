"""The scores of all variants, and the metrics behind them, as grids with the choice outlined.

A pick is one task with the scores of all its variants. A rank is a variant's index in its task's list, and `pick.rank`
is that of the chosen one.
"""

from layerplan.instances.selection.problem import METRICS, Scoring
from layerplan.instances.selection.scoring import dominated_by, scaled_metrics
from layerplan.reports.figures.grid import Grid, GridCell, GridRow
from layerplan.reports.parts import shown
from layerplan.reports.selection.picks import Pick

MOST_ROWS = 60
"""The most rows in a grid: tasks in the grid of scores, and variants in that of metrics."""
MOST_COLUMNS = 40
"""The most variants of a task that a grid shows."""


def score_grid(picks: list[Pick], scoring: Scoring) -> Grid:
    """Draw a row for each task and a cell for each of its variants' scores."""
    rows = []
    for pick in picks[:MOST_ROWS]:
        # A long list of variants is cut down to the first `MOST_COLUMNS`, or to those that end with the chosen one.
        start = max(0, pick.rank + 1 - MOST_COLUMNS)
        ranks = range(start, min(len(pick.scores), start + MOST_COLUMNS))
        rows.append(GridRow(pick.task.name, [_score_cell(pick, rank, scoring) for rank in ranks]))
    caption = "The chosen variant is outlined. A deeper colour is better within a task, and ✕ marks what is ruled out."
    if len(picks) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} tasks."
    return Grid(title="Scores", caption=caption, rows=rows)


def _score_cell(pick: Pick, rank: int, scoring: Scoring) -> GridCell:
    variant = pick.task.variants[rank]
    score = pick.scores[rank]
    min_score = pick.task.min_score
    low = min(pick.scores)
    high = max(pick.scores)
    lines = [
        f"{variant.name}: score {shown(score)}",
        *(f"{name} {shown(amount)}" for name, amount in variant.uses.items()),
    ]
    objection = f"below the floor of {shown(min_score)}" if min_score is not None and score < min_score else None
    if better := dominated_by(variant, pick.task, scoring):
        objection = f"beaten in every way by {better.name}"
    return GridCell(
        shade=(score - low) / (high - low) if high > low else 1.0,
        lines=[variant.name, f"{'✕ ' if objection else ''}{score:.5g}"],
        tip="\n".join(line for line in [*lines[:12], objection] if line),
        is_chosen=rank == pick.rank,
    )


def metric_grids(picks: list[Pick], scoring: Scoring) -> list[Grid]:
    """Draw the score matrix, with a row of metrics for each variant. Return that figure, or none without metrics."""
    measured = [pick for pick in picks if pick.variant.metrics]
    metrics = [metric for metric in METRICS if any(metric in pick.variant.metrics for pick in measured)]
    rows: list[GridRow] = []
    for pick in measured[:MOST_ROWS]:
        for rank, (variant, scaled) in enumerate(zip(pick.task.variants, scaled_metrics(pick.task), strict=True)):
            cells = {
                metric: GridCell(share, [f"{share:.3f} ({shown(value)})"])
                for (metric, value), share in zip(variant.metrics.items(), scaled, strict=True)
            }
            shade = pick.scores[rank] / (max(pick.scores) or 1.0)
            score = GridCell(shade, [f"{pick.scores[rank]:.4g}"], is_chosen=rank == pick.rank)
            rows.append(GridRow(f"{pick.task.name}: {variant.name}", [*map(cells.get, metrics), score]))
    caption = (
        f"Each metric as a share of its largest value in the task, then as given. The scoring is {scoring.method}, "
        "and the chosen variant's score is outlined."
    )
    if sum(len(pick.scores) for pick in measured) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} variants."
    grid = Grid(title="Score matrix", caption=caption, rows=rows[:MOST_ROWS], headings=[*metrics, "score"])
    return [grid] if rows else []
