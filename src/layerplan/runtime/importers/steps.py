"""Assigns a profile's rows to the devices that ran them, with the margin added and conversions folded in.

A row is one timed entry of a profile, and a step is a row's work on the device that ran it. A conversion is a row that
only copies or reformats a tensor. The margin is a safety factor on the mean times. An accelerator's host is the device
that runs the rows which the accelerator cannot.
"""

from dataclasses import dataclass

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.runtime.importers.profile import DeviceProfile, ProfileRow


@dataclass(slots=True)
class DeviceStep:
    """One row's work on the device that ran it, with its planned times in ms."""

    row: ProfileRow
    device: str
    time: float
    transfer_in: float = 0.0
    """The time to bring its inputs from another device."""
    transfer_out: float = 0.0
    """The time to pass its outputs on to another device."""


def steps_of(profile: DeviceProfile, device: str, host: str, margin: float) -> list[DeviceStep]:
    """Make a step of each row that is no conversion. Rows that an accelerator did not run are its `host`'s.

    A conversion between an accelerator and its host is a transfer. Any other recurs in every run, and so is work.
    """
    limits.require_at_most(len(profile.rows), limits.LAYERS, "rows")
    host = host if profile.on_accelerator else device
    steps: list[DeviceStep] = []
    conversions = 0.0  # the time of the conversions since the last step
    for row in profile.rows:
        time = max(margin * row.mean, row.peak)
        if row.converts:
            conversions += time
            continue
        step = DeviceStep(row, device if row.offloaded else host, time)
        previous_device = steps[-1].device if steps else host
        if previous_device == step.device:
            step.time += conversions
        elif previous_device == host:
            step.transfer_in = conversions
        else:
            steps[-1].transfer_out = conversions
        steps.append(step)
        conversions = 0.0
    if not steps:  # such as a block that only reshapes
        if not profile.rows:
            raise InputError("times no layer")
        return [DeviceStep(profile.rows[0], host, conversions)]
    if steps[-1].device == host:
        steps[-1].time += conversions
    else:
        steps[-1].transfer_out = conversions
    return steps
