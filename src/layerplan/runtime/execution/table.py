"""The dispatch table as workers follow it, with a job's neighbouring rows joined into one step.

The dispatch table is one hyperperiod of a schedule, as rows that each run some consecutive layers of one job on one
device. Workers repeat it, and each pass is a lap. A step is a span of layers, loaded on a device.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from layerplan.instances.scheduling.dispatch import Dispatch
from layerplan.instances.scheduling.dispatch_rows import DispatchRow, RowWait
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.loaded_tasks import ExecutionStep, PrecedenceGroup


class SlotWait(NamedTuple):
    """A wait for a slot's turn, `back` hyperperiods before the one in which the waiting slot runs."""

    slot: "TableSlot"
    back: int


@dataclass(eq=False)
class TableSlot:
    """A place in a device's cyclic order: one step of one job."""

    step: ExecutionStep
    group: PrecedenceGroup
    job: int
    """The job's number within the hyperperiod."""
    lap: int
    """0 if it runs in the hyperperiod in which its job is released, 1 if in the next, and so on."""
    start: float
    """The planned start, in seconds from the start of the hyperperiod."""
    waits_for: list["TableSlot"] = field(default_factory=list)
    """The slots of the same job whose outputs it needs."""
    reads_from: list[SlotWait] = field(default_factory=list)
    """The last slots of the jobs whose outputs the schedule gives it through `reads`."""
    freed_by: list[SlotWait] = field(default_factory=list)
    """The slots of other devices that hold its hardware just before it."""
    lock_freed_by: list[SlotWait] = field(default_factory=list)
    """The slots on other hardware that hold the interpreter lock just before it."""


def slots_of(
    dispatch: Dispatch, groups: list[PrecedenceGroup], devices: dict[str, RuntimeDevice], engines: Engines
) -> dict[RuntimeDevice, list[TableSlot]]:
    """Load the steps of a dispatch table, and return each worker's slots in the order in which they run.

    Devices that are the very same hardware, such as `a` and `a+python`, share a worker. That saves waking a thread.
    """
    tasks = {task.name: (task, group) for group in groups for task in group.tasks}
    places = {
        name: {layer.name: index for index, layer in enumerate(task.spec.layers)} for name, (task, _) in tasks.items()
    }
    runs = _joined_rows(dispatch, places)
    all_runs = [rows for own in runs.values() for rows in own]
    steps: dict[object, ExecutionStep] = {}
    slot_of: dict[int, TableSlot] = {}  # by the number of each row in it
    for rows in all_runs:
        head = rows[0]
        task, group = tasks[head.task]
        span = places[task.name][head.first_layer], places[task.name][rows[-1].last_layer], devices[head.device]
        if (task, span) not in steps:
            steps[task, span] = task.step(engines, *span)
        slot = TableSlot(steps[task, span], group, head.job, head.lap, head.start / task.per_second)
        slot_of |= dict.fromkeys((row.number for row in rows), slot)
    for head, *_ in all_runs:
        slot = slot_of[head.number]
        slot.waits_for = [slot_of[row.number] for row in head.waits_for if row.task == head.task]
        slot.reads_from = _slot_waits(head.reads_from, slot_of)
        for wait in _slot_waits(head.freed_by, slot_of):
            shares_hardware = slot.step.device.conflicts_with(wait.slot.step.device)
            (slot.freed_by if shares_hardware else slot.lock_freed_by).append(wait)
    by_hardware: dict[RuntimeDevice, list[str]] = {}
    for name in runs:
        by_hardware.setdefault(replace(devices[name], name="", occupies=()), []).append(name)
    return {
        devices[names[0]]: sorted(
            (slot_of[rows[0].number] for name in names for rows in runs[name]), key=lambda slot: slot.start
        )
        for names in by_hardware.values()
    }


def _joined_rows(dispatch: Dispatch, places: dict[str, dict[str, int]]) -> dict[str, list[list[DispatchRow]]]:
    """Return each device's rows in order, in runs that become one slot each. `places` numbers each task's layers."""
    awaited = Counter(source.number for row in dispatch.rows for source in row.waits_for)

    def joins(above: DispatchRow, row: DispatchRow, laps: int) -> bool:
        """Whether two rows can run as one: nothing else waits for the first, or holds up the second.

        `laps` is 1 if the end of the hyperperiod lies between them, and otherwise 0.
        """
        place = places[row.task]
        return (
            (above.task, above.job, above.lap + laps) == (row.task, row.job, row.lap)
            and [source.number for source in row.waits_for] == [above.number]
            and awaited[above.number] == 1
            and not row.freed_by
            and place[above.last_layer] + 1 == place[row.first_layer]
        )

    runs: dict[str, list[list[DispatchRow]]] = {}
    for row in dispatch.rows:
        own = runs.setdefault(row.device, [])
        if own and joins(own[-1][-1], row, 0):
            own[-1].append(row)
        else:
            own.append([row])
    for own in runs.values():
        if len(own) > 1 and joins(own[-1][-1], own[0][0], 1):  # across the end of the hyperperiod
            first = own.pop(0)
            own[-1] += first
    return runs


def _slot_waits(waits: Sequence[RowWait], slot_of: dict[int, TableSlot]) -> list[SlotWait]:
    """Turn waits for rows into waits for their slots.

    A slot that was joined across the end of the hyperperiod starts a lap before its later rows. A wait for one of those
    rows therefore looks one lap further back.
    """
    return [SlotWait(slot_of[row.number], back + row.lap - slot_of[row.number].lap) for row, back in waits]
