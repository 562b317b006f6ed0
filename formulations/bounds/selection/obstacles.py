"""Why no choice fits, in the user's own names."""

import numpy as np

from layerplan.instances.errors import listed, quoted
from layerplan.instances.selection.arrays import keeping, least, most
from layerplan.instances.selection.menu import Menu

MOST_BLAMED = 3


def obstacle(menu: Menu) -> str | None:
    """A floor that no variant meets, or a resource that even the lightest variants overdraw."""
    if (knapsack := keeping(menu.knapsack, menu.allowed)) is None:
        return _unmet_floor(menu)
    lightest = least(knapsack, knapsack.use)
    for resource in np.flatnonzero(lightest.sum(axis=0) > knapsack.room)[:1]:
        name, capacity = list(menu.selection.capacity.items())[resource]
        need, unfloored = lightest[:, resource], least(menu.knapsack, menu.knapsack.use[:, resource])
        shortage = f"need at least {need.sum():.15g} of {quoted(name)}, which has {capacity:.15g}"
        if unfloored.sum() <= knapsack.room[resource]:
            floored = [menu.selection.tasks[task].name for task in np.flatnonzero(need > unfloored)]
            return (
                f"The min_score of {listed(floored)} cannot be met: with it, the tasks {shortage}. "
                "Lower a min_score, or raise the capacity."
            )
        hungriest = [task for task in np.argsort(-need, kind="stable")[:MOST_BLAMED] if need[task]]
        blame = ", ".join(f"{quoted(menu.selection.tasks[task].name)} takes {need[task]:.6g}" for task in hungriest)
        return f"Even the lightest variants {shortage} ({blame}). Raise the capacity, or add a lighter variant."
    return None


def joint_obstacle(menu: Menu) -> str:
    """What to say when it is proven that nothing fits, though each resource alone would do."""
    knapsack, selection = menu.knapsack, menu.selection
    scarce = most(knapsack, knapsack.use).sum(axis=0) > knapsack.room
    names = [name for name, is_scarce in zip(selection.capacity, scarce, strict=True) if is_scarce]
    floored = [selection.tasks[task] for task in np.unique(knapsack.task[~menu.allowed])]
    floors = listed(task.name for task in floored if task.min_score is not None)
    advice = (
        f"Raise a capacity, or lower the min_score of {floors}." if floors else "Raise one, or add lighter variants."
    )
    return f"Each resource alone suffices, but no choice stays within {listed(names)} together. {advice}"


def _unmet_floor(menu: Menu) -> str:
    knapsack = menu.knapsack
    index = int(np.bincount(knapsack.task, weights=menu.allowed).argmin())
    task = menu.selection.tasks[index]
    best = knapsack.first[index] + menu.score[knapsack.task == index].argmax()
    cause = "which is too low" if menu.score[best] < (task.min_score or 0) else "but another beats it in every way"
    return (
        f"No variant of {quoted(task.name)} can meet its min_score of {task.min_score:.10g}: the best, "
        f"{quoted(menu.variants[best].name)}, scores {menu.score[best]:.10g}, {cause}. "
        "Lower the min_score, or add a better variant."
    )
