"""A selection together with its array form, and the way back from a choice to the user's names."""

import itertools
from dataclasses import dataclass

import numpy as np

from layerplan.core.errors import InputError, quoted
from layerplan.core.vectors import Floats, Ints, firsts
from layerplan.instances.selection.arrays import Knapsack, Mask, leeway, most
from layerplan.instances.selection.problem import Selection, Variant
from layerplan.instances.selection.scoring import scores_of

ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class CompiledSelection:
    selection: Selection
    knapsack: Knapsack
    """With every variant and resource of the file."""
    # By variant.
    variants: list[Variant]
    score: Floats
    allowed: Mask
    """Whether it meets its task's floor and is not outclassed."""

    def named(self, choice: Ints) -> dict[str, str]:
        pairs = zip(self.selection.tasks, choice.tolist(), strict=True)
        return {task.name: self.variants[number].name for task, number in pairs}

    def shares(self) -> Floats:
        """By variant: its score as a share of its task's best."""
        best = most(self.knapsack, self.score)
        for task in np.flatnonzero(best <= 0)[:1]:
            raise InputError(
                f"tasks[{task}] {quoted(self.selection.tasks[task].name)}: its best score is {best[task]:g}, and the "
                "fair objective takes shares of it; make it positive, or use the default objective"
            )
        return self.score / best[self.knapsack.task]


def compile_selection(selection: Selection) -> CompiledSelection:
    tasks, scoring, resources = selection.tasks, selection.scoring, selection.capacity
    variants = [variant for task in tasks for variant in task.variants]
    counts = [len(task.variants) for task in tasks]
    owner = np.repeat(np.arange(len(tasks)), counts)
    score = np.array([score for task in tasks for score in scores_of(task, scoring)])
    allowed = score >= np.array([-np.inf if task.min_score is None else task.min_score for task in tasks])[owner]
    # Uses and capacities are both in the order of their names.
    nothing = dict.fromkeys(resources, 0.0)
    rows = ((x.uses if len(x.uses) == len(nothing) else nothing | x.uses).values() for x in variants)
    use = np.fromiter(itertools.chain.from_iterable(rows), float, len(variants) * len(resources))
    knapsack = Knapsack(
        first=firsts(counts),
        task=owner,
        origin=np.arange(len(variants)),
        value=score * np.array([task.weight for task in tasks])[owner],
        use=use.reshape(len(variants), len(resources)),
        capacity=np.array(list(resources.values())) * leeway(len(tasks)),
    )
    for number, task in enumerate(tasks if scoring.method == "two-stream" else ()):
        if task.variants[0].metrics:
            own = slice(knapsack.first[number], knapsack.first[number + 1])
            metrics = np.array([list(variant.metrics.values()) for variant in task.variants])
            allowed[own] &= _unbeaten(np.hstack([metrics, -knapsack.use[own]]))
    return CompiledSelection(selection, knapsack, variants, score, allowed)


def _unbeaten(merits: Floats) -> Mask:
    """By row: whether no other is as good in every column and better in one."""
    distinct, position = np.unique(merits, axis=0, return_inverse=True)
    unbeaten = np.ones(len(distinct), bool)
    # In sorted order only a later row can beat one, and if any does, so does one that is itself unbeaten.
    for end in range(len(distinct), 0, -ROWS_AT_ONCE):
        start = max(0, end - ROWS_AT_ONCE)
        rivals = distinct[start:][unbeaten[start:]].T.copy()
        as_good = np.ones((end - start, rivals.shape[1]), bool)
        for theirs, own in zip(rivals, distinct[start:end].T, strict=True):
            as_good &= theirs >= own[:, None]
        unbeaten[start:end] = as_good.sum(axis=1) == 1  # itself
    return unbeaten[position]
