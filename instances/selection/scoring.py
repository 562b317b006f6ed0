"""What a task's metrics mean as scores. This is part of the problem's statement, not of any solver."""

import math
import operator
from collections.abc import Sequence

from layerplan.instances.selection.problem import Scoring, SelectionTask, Variant


def scaled_metrics(task: SelectionTask) -> list[list[float]]:
    """[variant, metric], each metric as a share of its largest value in the task, or FPS would drown the rest."""
    rows = [list(variant.metrics.values()) for variant in task.variants]
    largest = [max(column) or 1.0 for column in zip(*rows, strict=True)]
    return [list(map(operator.truediv, row, largest)) for row in rows]


def scores_of(task: SelectionTask, scoring: Scoring) -> list[float]:
    """By variant, before the task's weight."""
    if not (metrics := task.variants[0].metrics):
        return [variant.score or 0.0 for variant in task.variants]
    matrix = scaled_metrics(task)
    if scoring.method == "two-stream":
        across_variants = zip(*map(_softmax, zip(*matrix, strict=True)), strict=True)
        matrix = [list(map(operator.mul, _softmax(a), b)) for a, b in zip(matrix, across_variants, strict=True)]
    weights = [scoring.weights.get(metric, 0.0) if scoring.weights else 1.0 for metric in metrics]
    # Rounded, so that a score of 0.8 on paper meets a floor of 0.8.
    return [float(f"{math.fsum(map(operator.mul, weights, row)):.14g}") for row in matrix]


def outclassed_by(variant: Variant, task: SelectionTask, scoring: Scoring) -> Variant | None:
    """Two-stream scores are not monotone, so they may favour a variant that another beats in every way."""
    if scoring.method != "two-stream" or not variant.metrics:
        return None
    for other in task.variants:
        if all(map(operator.ge, other.metrics.values(), variant.metrics.values())):
            savings = [variant.uses.get(name, 0.0) - other.uses.get(name, 0.0) for name in variant.uses | other.uses]
            if min(savings, default=0.0) >= 0 and (any(savings) or other.metrics != variant.metrics):
                return other
    return None


def _softmax(values: Sequence[float]) -> list[float]:
    powers = [math.exp(value) for value in values]
    total = math.fsum(powers)
    return [power / total for power in powers]
