"""A workload with some of its numbers changed."""

from collections.abc import Callable
from typing import Any

from layerplan.instances.errors import InputError, unknown
from layerplan.instances.scheduling.schedule import Fix
from layerplan.instances.scheduling.workload import Workload
from layerplan.instances.validation import validated

EXCLUDES = {"period": "rate", "rate": "period"}


def apply_fix(workload: Workload, fix: Fix) -> Workload:
    """The workload as `fix` would have it. A fix with `per_job` also needs that option when solving."""
    document = dict(workload) | {"tasks": [dict(task) for task in workload.tasks]}
    tasks = {task["name"]: task for task in document["tasks"]}
    for edit in fix.edits:
        if edit.task not in tasks:
            raise InputError(f"the fix is for another workload: {unknown('task', edit.task, tasks)}")
        tasks[edit.task].pop(EXCLUDES.get(edit.key, ""), None)
        tasks[edit.task][edit.key] = edit.value
    if fix.speed_up != 1:

        def faster(time: float) -> float:
            return float(f"{time / fix.speed_up:.9g}")

        document["devices"] = [
            device
            if isinstance(device, str)
            else dict(device) | _scaled({"segment_overhead": device.segment_overhead}, faster)
            for device in workload.devices
        ]
        for task in tasks.values():
            task["layers"] = [
                dict(x) | _scaled({"time": x.time, "transfer": x.transfer}, faster) for x in task["layers"]
            ]
    return validated(Workload, document)


def _scaled(times: dict[str, Any], scale: Callable[[float], float]) -> dict[str, Any]:
    return {key: _scaled(x, scale) if isinstance(x, dict) else x and scale(x) for key, x in times.items()}
