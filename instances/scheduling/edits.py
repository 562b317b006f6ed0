"""Applying a suggested fix to a workload or plan: new periods, deadlines, limits or capacities, or a faster board."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from layerplan.core.errors import InputError, unknown
from layerplan.core.validation import validated
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Fix

if TYPE_CHECKING:
    from layerplan.instances.planning.problem import Plan

EXCLUDES = {"period": "rate", "rate": "period"}
"""The key that has to go when another is set, since a task gives only one of the two."""
Fixable = TypeVar("Fixable", Workload, "Plan")
Scale = Callable[[float], float]


def apply_fix(workload: Fixable, fix: Fix) -> Fixable:
    """The workload or plan as `fix` would have it. A fix with `per_job` also needs that option when solving."""
    document = dict(workload) | {"tasks": [dict(task) for task in workload.tasks]}
    tasks = {task["name"]: task for task in document["tasks"]}
    for edit in fix.edits:
        if edit.task not in tasks:
            raise InputError(f"the fix is for another workload: {unknown('task', edit.task, tasks)}")
        tasks[edit.task].pop(EXCLUDES.get(edit.key, ""), None)
        tasks[edit.task][edit.key] = edit.value
    chains = {chain.name: dict(chain) for chain in workload.chains}
    for chain_edit in fix.chain_edits:
        if chain_edit.chain not in chains:
            raise InputError(f"the fix is for another workload: {unknown('chain', chain_edit.chain, chains)}")
        chains[chain_edit.chain][chain_edit.key] = chain_edit.value
    document |= {"chains": list(chains.values()), "capacity": workload.capacity | fix.capacity}
    if fix.speed_up != 1:

        def faster(time: float) -> float:
            return float(f"{time / fix.speed_up:.9g}")

        document["devices"] = [
            device
            if isinstance(device, str)
            else dict(device) | _scaled({"segment_overhead": device.segment_overhead}, faster)
            for device in workload.devices
        ]
        document["tasks"] = [_with_scaled_layers(task, faster) for task in tasks.values()]
    return validated(type(workload), document)


def _with_scaled_layers(owner: dict[str, Any], scale: Scale) -> dict[str, Any]:
    """A task or a variant with all its times and transfers scaled, and those of its variants."""
    layers = [
        dict(layer) | _scaled({"time": layer.time, "transfer": layer.transfer}, scale) for layer in owner["layers"]
    ]
    variants = [_with_scaled_layers(dict(variant), scale) for variant in owner.get("variants") or ()]
    return owner | {"layers": layers} | ({"variants": variants} if variants else {})


def _scaled(times: dict[str, Any], scale: Scale) -> dict[str, Any]:
    """Scale every time in a nested table. Zero and None stay as they are."""
    return {
        key: _scaled(time, scale) if isinstance(time, dict) else time and scale(time) for key, time in times.items()
    }
