"""A selection together with its array form, and the way back from a choice to the user's names.

A *choice* is an array that holds, for each task, the number of one of its variants. Variants are numbered task by task.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from layerplan.core.errors import InputError, quoted
from layerplan.core.vectors import Floats, Ints, csr_offsets
from layerplan.instances.selection.arrays import Knapsack, Mask, capacity_tolerance, task_maxima
from layerplan.instances.selection.problem import Selection, Variant
from layerplan.instances.selection.scoring import scores_of

ROWS_AT_ONCE = 256
"""How many variants are tested for dominance in one array operation. Larger values take more memory."""


@dataclass(frozen=True)
class CompiledSelection:
    """A selection with its knapsack, and what is needed to state a choice in the user's terms."""

    selection: Selection
    knapsack: Knapsack
    """The array form, with every variant and resource of the file."""
    variants: list[Variant]
    """All variants, in the order in which the knapsack numbers them."""
    score: Floats
    """Each variant's score, before its task's weight."""
    allowed: Mask
    """Whether each variant meets its task's `min_score` and, under two-stream scoring, is not dominated.

    A variant is dominated if another of its task is no worse on any metric or resource, and better on one.
    """

    def named(self, choice: Ints) -> dict[str, str]:
        """Turn an array of variant numbers into the name of each task's variant."""
        pairs = zip(self.selection.tasks, choice.tolist(), strict=True)
        return {task.name: self.variants[number].name for task, number in pairs}

    def shares(self) -> Floats:
        """Return each variant's score as a fraction of its task's best, which the fair objective compares."""
        best = task_maxima(self.knapsack, self.score)
        if (best <= 0).any():
            task = int(np.argmax(best <= 0))
            raise InputError(
                f"tasks[{task}] {quoted(self.selection.tasks[task].name)}: its best score is {best[task]:g}, and the "
                "fair objective takes shares of it; make it positive, or use the default objective"
            )
        return self.score / best[self.knapsack.task]


def compile_selection(selection: Selection) -> CompiledSelection:
    """Score the variants and lay the selection out as a knapsack."""
    tasks = selection.tasks
    scoring = selection.scoring
    resources = selection.capacity
    variants = [variant for task in tasks for variant in task.variants]
    counts = [len(task.variants) for task in tasks]
    owner = np.repeat(np.arange(len(tasks)), counts)
    score = np.array([score for task in tasks for score in scores_of(task, scoring)])
    allowed = score >= np.array([-np.inf if task.min_score is None else task.min_score for task in tasks])[owner]
    # Uses and capacities are both sorted by name, so a variant that names every resource already has its row in order.
    nothing = dict.fromkeys(resources, 0.0)
    rows = ((each.uses if len(each.uses) == len(nothing) else nothing | each.uses).values() for each in variants)
    use = np.fromiter(itertools.chain.from_iterable(rows), float, len(variants) * len(resources))
    knapsack = Knapsack(
        first=csr_offsets(counts),
        task=owner,
        origin=np.arange(len(variants)),
        value=score * np.array([task.weight for task in tasks])[owner],
        use=use.reshape(len(variants), len(resources)),
        capacity=np.array(list(resources.values())) * capacity_tolerance(len(tasks)),
    )
    for number, task in enumerate(tasks):
        if scoring.method == "two-stream" and task.variants[0].metrics:
            own = slice(knapsack.first[number], knapsack.first[number + 1])
            metrics = np.array([list(variant.metrics.values()) for variant in task.variants])
            allowed[own] &= _undominated(np.hstack([metrics, -knapsack.use[own]]))
    return CompiledSelection(selection, knapsack, variants, score, allowed)


def _undominated(criteria: Floats) -> Mask:
    """Say for each row whether it is Pareto-optimal: no other is as high in every column and higher in one."""
    distinct, position = np.unique(criteria, axis=0, return_inverse=True)
    undominated = np.ones(len(distinct), bool)
    # In sorted order only a later row can dominate one, and if any does, so does one that is itself undominated.
    for end in range(len(distinct), 0, -ROWS_AT_ONCE):
        start = max(0, end - ROWS_AT_ONCE)
        others = distinct[start:][undominated[start:]].T.copy()  # [criterion, rival]
        as_good = np.ones((end - start, others.shape[1]), bool)  # [row, rival]: whether the rival is nowhere lower
        for theirs, own in zip(others, distinct[start:end].T, strict=True):
            as_good &= theirs >= own[:, None]
        undominated[start:end] = as_good.sum(axis=1) == 1  # only the row itself is as good
    return undominated[position]
