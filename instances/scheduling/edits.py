"""Applying a suggested fix to a workload or plan: new periods, deadlines, limits or capacities, or a faster board."""

from collections.abc import Callable
from decimal import ROUND_DOWN, Context, Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

from layerplan.core.errors import InputError, unknown
from layerplan.core.files.documents import Document
from layerplan.core.validation import validated
from layerplan.instances.scheduling.problem import Layer, Workload
from layerplan.instances.scheduling.result import Fix

if TYPE_CHECKING:
    from layerplan.instances.planning.problem import Plan

EXCLUDES = {"period": "rate", "rate": "period"}
"""The key that has to go when another is set, since a task gives only one of the two."""
Editable = TypeVar("Editable", Workload, "Plan")
QUOTIENTS = Context(prec=9, rounding=ROUND_DOWN)
"""How a time on a device of another speed is rounded: down, so that what fits exactly still does.

Solvers count time in whole multiples of one tick, and more digits would make that tick too short for 64 bits.
"""


def apply_fix(workload: Editable, fix: Fix) -> Editable:
    """The workload or plan as `fix` would have it. A fix with `per_job` also needs that option when solving."""
    document = dict(workload) | {"tasks": [dict(task) for task in workload.tasks]}
    tasks = {task["name"]: task for task in document["tasks"]}
    for edit in fix.edits:
        if edit.task not in tasks:
            raise InputError(f"the fix is for another workload: {unknown('task', edit.task, tasks)}")
        set_task_key(tasks[edit.task], edit.key, edit.value)
    chains = {chain.name: dict(chain) for chain in workload.chains}
    for chain_edit in fix.chain_edits:
        if chain_edit.chain not in chains:
            raise InputError(f"the fix is for another workload: {unknown('chain', chain_edit.chain, chains)}")
        chains[chain_edit.chain][chain_edit.key] = chain_edit.value
    document |= {"chains": list(chains.values()), "capacity": workload.capacity | fix.capacity}
    if fix.speed_up != 1:
        speed = Fraction(repr(fix.speed_up))

        def faster(layer: Layer) -> Document:
            return dict(layer) | _all_divided({"time": layer.time, "transfer": layer.transfer}, speed)

        document["devices"] = [
            dict(device) | _all_divided({"segment_overhead": device.segment_overhead}, speed)
            for device in workload.listed_devices()
        ]
        document["tasks"] = [with_edited_layers(task, faster) for task in tasks.values()]
    return validated(type(workload), document)


def set_task_key(task: Document, key: str, value: object) -> None:
    """Give a task's key a new value. A period replaces a rate, and a rate replaces a period."""
    task.pop(EXCLUDES.get(key, ""), None)
    task[key] = value


def with_edited_layers(owner: Document, edit: Callable[[Layer], Document]) -> Document:
    """A task or a variant with `edit` applied to each of its layers, and to those of its variants."""
    layers = [edit(layer) for layer in owner["layers"]]
    variants = [with_edited_layers(dict(variant), edit) for variant in owner.get("variants") or ()]
    return owner | {"layers": layers} | ({"variants": variants} if variants else {})


def divided(time: float, speed: Fraction) -> float:
    """The time that is left on a device `speed` times as fast."""
    if speed == 1:
        return time
    return float(QUOTIENTS.divide(Decimal(repr(time)) * speed.denominator, speed.numerator))


def _all_divided(times: dict[str, Any], speed: Fraction) -> dict[str, Any]:
    """Divide every time in a nested table. Zero and None stay as they are."""
    return {
        key: _all_divided(time, speed) if isinstance(time, dict) else time and divided(time, speed)
        for key, time in times.items()
    }
