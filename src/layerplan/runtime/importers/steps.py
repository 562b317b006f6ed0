"""A profile's rows as steps: work on one device, with the margin added and each conversion booked where it is paid."""

from dataclasses import dataclass

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.runtime.importers.profile import Profile, Row


@dataclass(slots=True)
class Step:
    row: Row
    device: str
    time: float
    entering: float = 0.0
    """What it takes to bring its inputs from another device."""
    leaving: float = 0.0


def steps_of(profile: Profile, device: str, host: str, margin: float) -> list[Step]:
    """A conversion between an accelerator and its host is a transfer. Any other recurs in every run, and so is work."""
    limits.require_at_most(len(profile.rows), limits.LAYERS, "rows")
    host = host if profile.on_accelerator else device
    steps: list[Step] = []
    waiting = 0.0
    for row in profile.rows:
        time = max(margin * row.mean, row.peak)
        if row.converts:
            waiting += time
            continue
        step = Step(row, device if row.offloaded else host, time)
        before = steps[-1].device if steps else host
        if before == step.device:
            step.time += waiting
        elif before == host:
            step.entering = waiting
        else:
            steps[-1].leaving = waiting
        steps.append(step)
        waiting = 0.0
    if not steps:  # such as a block that only reshapes
        if not profile.rows:
            raise InputError("times no layer")
        return [Step(profile.rows[0], host, waiting)]
    if steps[-1].device == host:
        steps[-1].time += waiting
    else:
        steps[-1].leaving = waiting
    return steps
