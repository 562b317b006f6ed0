"""How a task's metrics become scores. This is part of the problem's statement, not of any solver.

The `weighted` method sums a variant's scaled metrics. `two-stream` sums the products of two softmaxes of them instead.
"""

import math
import operator
from collections.abc import Sequence

from layerplan.instances.selection.problem import Scoring, SelectionTask, Variant


def scaled_metrics(task: SelectionTask) -> list[list[float]]:
    """Return the metrics as [variant, metric], each as a fraction of its largest value among the task's variants.

    Unscaled, frames per second would outweigh the metrics that lie between 0 and 1.
    """
    rows = [list(variant.metrics.values()) for variant in task.variants]
    largest = [max(column) or 1.0 for column in zip(*rows, strict=True)]
    return [list(map(operator.truediv, row, largest)) for row in rows]


def scores_of(task: SelectionTask, scoring: Scoring) -> list[float]:
    """Return the score of each of the task's variants, before the task's weight."""
    metrics = task.variants[0].metrics
    if not metrics:
        return [variant.score or 0.0 for variant in task.variants]
    matrix = scaled_metrics(task)
    if scoring.method == "two-stream":
        # One softmax runs across a variant's metrics, and the other across the task's variants.
        columns = map(_softmax, zip(*matrix, strict=True))
        across_variants = zip(*columns, strict=True)
        matrix = [
            list(map(operator.mul, _softmax(row), other)) for row, other in zip(matrix, across_variants, strict=True)
        ]
    weights = [scoring.weights.get(metric, 0.0) if scoring.weights else 1.0 for metric in metrics]
    # Rounded, so that a score of 0.8 on paper meets a `min_score` of 0.8.
    return [float(f"{math.fsum(map(operator.mul, weights, row)):.14g}") for row in matrix]


def dominated_by(variant: Variant, task: SelectionTask, scoring: Scoring) -> Variant | None:
    """Return a variant that is no worse on any metric or resource and better on one, under two-stream scoring only.

    A two-stream score can fall when a metric rises, so it could otherwise favour a variant that is beaten in every way.
    """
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
