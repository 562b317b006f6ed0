"""The dispatch table as workers follow it, with a job's neighbouring rows joined into one step."""

from collections import Counter
from dataclasses import dataclass, field

from layerplan.instances.scheduling.dispatch import Dispatch, Row
from layerplan.runtime.devices import Device
from layerplan.runtime.engines import Engines
from layerplan.runtime.execution.duties import Family, Step


@dataclass(eq=False)
class Slot:
    """Times are in seconds."""

    step: Step
    family: Family
    job: int
    """Within the hyperperiod."""
    lap: int
    """How many hyperperiods after the one of its job's release it runs."""
    start: float
    waits_for: list["Slot"] = field(default_factory=list)
    """Within its own job."""


def slots_of(
    dispatch: Dispatch, families: list[Family], devices: dict[str, Device], engines: Engines
) -> dict[Device, list[Slot]]:
    duties = {duty.name: (duty, family) for family in families for duty in family.duties}
    places = {name: {x.name: n for n, x in enumerate(duty.task.layers)} for name, (duty, _) in duties.items()}
    awaited = Counter(source.number for row in dispatch.rows for source in row.waits_for)

    def joins(above: Row, row: Row, laps: int) -> bool:
        # Only where nothing else waits for the end of the first, or holds up the start of the second.
        place = places[row.task]
        return (
            (above.task, above.job, above.lap + laps) == (row.task, row.job, row.lap)
            and [source.number for source in row.waits_for] == [above.number]
            and awaited[above.number] == 1
            and place[above.last_layer] + 1 == place[row.first_layer]
        )

    runs: dict[str, list[list[Row]]] = {}
    for row in dispatch.rows:
        if (own := runs.setdefault(row.device, [])) and joins(own[-1][-1], row, 0):
            own[-1].append(row)
        else:
            own.append([row])
    for own in runs.values():
        if len(own) > 1 and joins(own[-1][-1], own[0][0], 1):  # across the end of the hyperperiod
            first = own.pop(0)
            own[-1] += first

    steps: dict[object, Step] = {}
    slot_of: dict[int, Slot] = {}
    for rows in (rows for own in runs.values() for rows in own):
        (duty, family), head = duties[rows[0].task], rows[0]
        span = places[duty.name][head.first_layer], places[duty.name][rows[-1].last_layer], devices[head.device]
        if (duty, span) not in steps:
            steps[duty, span] = duty.step(engines, *span)
        slot = Slot(steps[duty, span], family, head.job, head.lap, head.start / duty.per_second)
        slot_of |= dict.fromkeys((row.number for row in rows), slot)
    for head in (rows[0] for own in runs.values() for rows in own):
        slot_of[head.number].waits_for += [slot_of[row.number] for row in head.waits_for if row.task == head.task]
    return {devices[name]: [slot_of[rows[0].number] for rows in own] for name, own in runs.items()}
