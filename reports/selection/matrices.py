"""The scores of all variants, and the metrics behind them, as grids with the choice outlined."""

from typing import Any, NamedTuple

from layerplan.instances.selection.problem import METRICS, Scoring
from layerplan.instances.selection.scoring import dominated_by, scaled_metrics
from layerplan.reports.parts import Figure, plain, shown
from layerplan.reports.selection.picks import Pick

MOST_ROWS = 40
"""The most rows in a grid: tasks in the grid of scores, and variants in that of metrics."""
MOST_COLUMNS = 40
"""The most variants of a task that a grid shows."""
MOST_LABELLED_COLUMNS = 12
"""A grid with more columns than this shows its labels only on hover."""
LONGEST_LABEL = 20
"""The number of characters to which a variant's name is shortened."""
SHADES = [[0, "#f4f8fb"], [1, "#8cc3e6"]]
OUTLINE = {"color": "#d55e00", "width": 3}


class _GridCell(NamedTuple):
    """One cell of a heat map, with its label and the text that hovering shows."""

    shade: float | None
    """How dark the cell is, from 0 to 1. None leaves it empty."""
    label: str = ""
    hover: str = ""


def score_grid(picks: list[Pick], scoring: Scoring) -> Figure:
    """Draw a row for each task and a cell for each of its variants' scores."""
    drawn = picks[:MOST_ROWS]
    # A long list of variants is cut down to the stretch that ends with the chosen one.
    starts = [max(0, pick.rank + 1 - MOST_COLUMNS) for pick in drawn]
    rows = [
        [_score_cell(pick, rank, scoring) for rank in range(start, min(len(pick.scores), start + MOST_COLUMNS))]
        for pick, start in zip(drawn, starts, strict=True)
    ]
    outlines = [(row, pick.rank - starts[row], pick.rank - starts[row]) for row, pick in enumerate(drawn)]
    caption = "The chosen variant is outlined. Darker is better within a task, and ✕ marks a variant that is ruled out."
    if len(picks) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} tasks."
    return _grid("Scores", caption, [pick.task.name for pick in drawn], [], rows, outlines, row_height=46)


def _score_cell(pick: Pick, rank: int, scoring: Scoring) -> _GridCell:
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
    name = variant.name if len(variant.name) <= LONGEST_LABEL else variant.name[: LONGEST_LABEL - 1] + "…"
    mark = "✕ " if objection else ""
    return _GridCell(
        (score - low) / (high - low) if high > low else 1.0,
        f"{plain(name)}<br>{mark}{score:.5g}",
        "<br>".join(plain(line) for line in [*lines[:12], objection] if line),
    )


def metric_grids(picks: list[Pick], scoring: Scoring) -> list[Figure]:
    """Draw the score matrix, with a row of metrics for each variant. Return that figure, or none without metrics."""
    measured = [pick for pick in picks if pick.variant.metrics]
    metrics = [metric for metric in METRICS if any(metric in pick.variant.metrics for pick in measured)]
    names: list[str] = []
    rows: list[list[_GridCell]] = []
    outlines = []
    for pick in measured:
        for rank, (variant, scaled) in enumerate(zip(pick.task.variants, scaled_metrics(pick.task), strict=True)):
            if len(names) >= MOST_ROWS:
                break
            cells = {
                metric: _GridCell(share, f"{share:.3f} ({shown(value)})")
                for (metric, value), share in zip(variant.metrics.items(), scaled, strict=True)
            }
            score = _GridCell(pick.scores[rank] / (max(pick.scores) or 1.0), f"{pick.scores[rank]:.4g}")
            if rank == pick.rank:
                outlines.append((len(rows), 0, len(metrics)))
            rows.append([*(cells.get(metric, _GridCell(None)) for metric in metrics), score])
            names.append(f"{pick.task.name}: {variant.name}")
    caption = (
        f"Each metric as a share of its largest value in the task, then as given. The scoring is {scoring.method}."
    )
    if sum(len(pick.scores) for pick in measured) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} variants."
    return [_grid("Score matrix", caption, names, [*metrics, "score"], rows, outlines, row_height=28)] if rows else []


def _grid(
    title: str,
    caption: str,
    names: list[str],
    headings: list[str],
    rows: list[list[_GridCell]],
    outlines: list[tuple[int, int, int]],
    row_height: int,
) -> Figure:
    """Draw the cells as a heat map. Each of the `outlines` is a row, and its first and last column."""
    width = max(map(len, rows))
    rows = [row + [_GridCell(None)] * (width - len(row)) for row in rows]
    heatmap: dict[str, Any] = {
        "type": "heatmap",
        "z": [[cell.shade for cell in row] for row in rows],
        "text": [[cell.label for cell in row] for row in rows],
        "hovertext": [[cell.hover or cell.label for cell in row] for row in rows],
        "texttemplate": "%{text}" if width <= MOST_LABELLED_COLUMNS else "",
        "textfont": {"size": 12, "color": "#1c2430"},
        **{"hoverinfo": "text", "hoverongaps": False, "xgap": 3, "ygap": 3},
        **{"colorscale": SHADES, "zmin": 0, "zmax": 1, "showscale": False},
    }
    fixed = {"fixedrange": True, "showgrid": False, "ticks": ""}
    labels = [plain(name) + " " for name in names]
    layout = {
        "height": 50 + row_height * len(rows),
        "xaxis": fixed | {"tickvals": list(range(len(headings))), "ticktext": headings, "side": "top"},
        "yaxis": fixed | {"tickvals": list(range(len(rows))), "ticktext": labels, "autorange": "reversed"},
        "shapes": [
            {"type": "rect", "x0": first - 0.49, "x1": last + 0.49, "y0": row - 0.46, "y1": row + 0.46, "line": OUTLINE}
            for row, first, last in outlines
        ],
    }
    return Figure(title, [heatmap], layout, caption)
