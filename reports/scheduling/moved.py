"""What re-planning has changed: the tasks that have moved, and how.

A slot is one layer's device and start. A change is the pair of a layer's slots before and after.
"""

from collections import Counter

from layerplan.instances.scheduling.former import FormerSchedule
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleResult, Slot
from layerplan.reports.parts import Cell, Table, counted


def moved_sentence(result: ScheduleResult) -> str | None:
    """Say how many tasks have moved, if the result is one of re-planning."""
    if result.moved is None:
        return None
    return f"{counted(len(result.moved), 'task')} moved." if result.moved else "No task moved."


def moved_tables(workload: Workload, result: ScheduleResult) -> list[Table]:
    """The table of the moved tasks, or no table if none has moved."""
    if not result.moved_from:
        return []
    former = FormerSchedule(workload, ScheduleResult(tasks=result.moved_from))
    rows: list[list[Cell]] = []
    for entry in result.tasks or ():
        if changes := list(former.changes(entry)):
            shift = max((slot.start - before.start for before, slot in changes), key=abs)
            responses = former.entries[entry.name].response, entry.response
            rows.append([entry.name, len(changes), shift, *responses, _device_changes(changes)])
    times = [f"{name} ({workload.unit})" for name in ("largest shift", "response before", "now")]
    return [Table("Moved tasks", ["moved task", "layers changed", *times, "new devices"], rows, ends_in_text=True)]


def _device_changes(changes: list[tuple[Slot, Slot]]) -> str:
    """Spell how many layers went from each device to each other one, as in "3 from gpu to dla"."""
    pairs = Counter((before.device, slot.device) for before, slot in changes if before.device != slot.device)
    return ", ".join(f"{count} from {before} to {now}" for (before, now), count in pairs.most_common()) or "none"
