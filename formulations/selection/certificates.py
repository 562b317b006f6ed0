"""Why no choice fits, in the user's own names."""

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.instances.selection.arrays import keeping, least, most
from layerplan.instances.selection.compiled import CompiledSelection

MOST_BLAMED = 3


def infeasibility_certificate(compiled: CompiledSelection) -> str | None:
    """A floor that no variant meets, or a resource that even the lightest variants overdraw."""
    if (knapsack := keeping(compiled.knapsack, compiled.allowed)) is None:
        return _unmet_floor(compiled)
    lightest = least(knapsack, knapsack.use)
    for resource in np.flatnonzero(lightest.sum(axis=0) > knapsack.capacity)[:1]:
        name, capacity = list(compiled.selection.capacity.items())[resource]
        need, unfloored = lightest[:, resource], least(compiled.knapsack, compiled.knapsack.use[:, resource])
        shortage = f"need at least {need.sum():.15g} of {quoted(name)}, which has {capacity:.15g}"
        if unfloored.sum() <= knapsack.capacity[resource]:
            floored = [compiled.selection.tasks[task].name for task in np.flatnonzero(need > unfloored)]
            return (
                f"The min_score of {listed(floored)} cannot be met: with it, the tasks {shortage}. "
                "Lower a min_score, or raise the capacity."
            )
        hungriest = [task for task in np.argsort(-need, kind="stable")[:MOST_BLAMED] if need[task]]
        blame = ", ".join(f"{quoted(compiled.selection.tasks[task].name)} takes {need[task]:.6g}" for task in hungriest)
        return f"Even the lightest variants {shortage} ({blame}). Raise the capacity, or add a lighter variant."
    return None


def joint_certificate(compiled: CompiledSelection) -> str:
    """What to say when it is proven that nothing fits, though each resource alone would do."""
    knapsack, selection = compiled.knapsack, compiled.selection
    scarce = most(knapsack, knapsack.use).sum(axis=0) > knapsack.capacity
    names = [name for name, is_scarce in zip(selection.capacity, scarce, strict=True) if is_scarce]
    floored = [selection.tasks[task] for task in np.unique(knapsack.task[~compiled.allowed])]
    floors = listed(task.name for task in floored if task.min_score is not None)
    advice = (
        f"Raise a capacity, or lower the min_score of {floors}." if floors else "Raise one, or add lighter variants."
    )
    return f"Each resource alone suffices, but no choice stays within {listed(names)} together. {advice}"


def _unmet_floor(compiled: CompiledSelection) -> str:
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
