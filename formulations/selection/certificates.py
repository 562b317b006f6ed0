"""Infeasibility certificates for a selection: sentences that say why no choice fits, in the user's own names.

A choice is one variant for each task. `compiled.allowed` marks the variants that may be chosen, which those under their
task's `min_score` may not.
"""

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.instances.selection.arrays import restricted_to, task_maxima, task_minima
from layerplan.instances.selection.compiled import CompiledSelection

MAX_NAMED_TASKS = 3
"""How many of a resource's largest users a certificate names."""


def infeasibility_certificate(compiled: CompiledSelection) -> str | None:
    """Name a `min_score` that no variant meets, or a resource that even the lightest variants exceed, if any."""
    knapsack = restricted_to(compiled.knapsack, compiled.allowed)
    if knapsack is None:
        return _unmet_min_score(compiled)
    lightest = task_minima(knapsack, knapsack.use)  # [task, resource]: the least use
    exceeded = np.flatnonzero(lightest.sum(axis=0) > knapsack.capacity)
    if not len(exceeded):
        return None
    resource = exceeded[0]
    tasks = compiled.selection.tasks
    name, capacity = list(compiled.selection.capacity.items())[resource]
    need = lightest[:, resource]
    shortage = f"need at least {need.sum():.15g} of {quoted(name)}, which has {capacity:.15g}"
    need_without_min_scores = task_minima(compiled.knapsack, compiled.knapsack.use[:, resource])
    if need_without_min_scores.sum() <= knapsack.capacity[resource]:
        restricted = [tasks[task].name for task in np.flatnonzero(need > need_without_min_scores)]
        return (
            f"The min_score of {listed(restricted)} cannot be met: with it, the tasks {shortage}. "
            "Lower a min_score, or raise the capacity."
        )
    largest_users = [task for task in np.argsort(-need, kind="stable")[:MAX_NAMED_TASKS] if need[task]]
    uses = ", ".join(f"{quoted(tasks[task].name)} takes {need[task]:.6g}" for task in largest_users)
    return f"Even the lightest variants {shortage} ({uses}). Raise the capacity, or add a lighter variant."


def joint_certificate(compiled: CompiledSelection) -> str:
    """Explain a selection that is proven infeasible, though each resource alone would suffice."""
    knapsack = compiled.knapsack
    selection = compiled.selection
    scarce = task_maxima(knapsack, knapsack.use).sum(axis=0) > knapsack.capacity
    names = [name for name, is_scarce in zip(selection.capacity, scarce, strict=True) if is_scarce]
    restricted = [selection.tasks[task] for task in np.unique(knapsack.task[~compiled.allowed])]
    limited = listed(task.name for task in restricted if task.min_score is not None)
    advice = (
        f"Raise a capacity, or lower the min_score of {limited}." if limited else "Raise one, or add lighter variants."
    )
    return f"Each resource alone suffices, but no choice stays within {listed(names)} together. {advice}"


def _unmet_min_score(compiled: CompiledSelection) -> str:
    """Explain the first task that has no allowed variant."""
    knapsack = compiled.knapsack
    index = int(np.bincount(knapsack.task, weights=compiled.allowed).argmin())
    task = compiled.selection.tasks[index]
    best = knapsack.first[index] + compiled.score[knapsack.task == index].argmax()
    cause = "which is too low" if compiled.score[best] < (task.min_score or 0) else "but another beats it in every way"
    return (
        f"No variant of {quoted(task.name)} can meet its min_score of {task.min_score:.10g}: the best, "
        f"{quoted(compiled.variants[best].name)}, scores {compiled.score[best]:.10g}, {cause}. "
        "Lower the min_score, or add a better variant."
    )
