"""Where the timeline puts each device. A pool's members get thin rows, together on one shaded band."""

from dataclasses import dataclass, field
from typing import Any

from layerplan.instances.scheduling.hardware import Hardware

SMALL_POOL = 8
"""The most members of a pool that are all listed. Those of a larger pool are summed up in part."""
MEMBER_HEIGHT = 0.5
LARGE_POOL_MEMBER_HEIGHT = 0.34
"""The heights of a member's row, where another device's is 1. The smaller one still holds a line of text."""
POOL_PADDING = 0.1
"""The space above and below a pool's band."""


@dataclass
class DeviceRows:
    """The devices' rows from the top down, in units of an ordinary row's height. The first such row lies at 0."""

    middle: dict[str, float] = field(default_factory=dict)
    height: dict[str, float] = field(default_factory=dict)
    labels: dict[float, str] = field(default_factory=dict)
    """The text beside each row, by its middle."""
    bands: list[dict[str, Any]] = field(default_factory=list)
    """The shape that shades each pool."""
    bottom: float = -0.5

    def add(self, label: str, height: float) -> float:
        """Add a row below the others, and return its middle."""
        middle = self.bottom + height / 2
        self.labels[middle] = label
        self.bottom += height
        return middle

    def add_device(self, device: str, height: float) -> None:
        """Add a device's row below the others."""
        self.middle[device] = self.add(device, height)
        self.height[device] = height

    def add_pool(self, members: list[str], busy: set[str]) -> None:
        """Add the rows of a pool. In a large one, the members that are not `busy` share a single row."""
        is_small = len(members) <= SMALL_POOL
        height = MEMBER_HEIGHT if is_small else LARGE_POOL_MEMBER_HEIGHT
        drawn = [member for member in members if is_small or member in busy]
        self.bottom += POOL_PADDING
        top = self.bottom
        for member in drawn:
            self.add_device(member, height)
        if len(drawn) < len(members):
            self.add(f"{len(members) - len(drawn)} idle", height)
        place = {"xref": "paper", "x0": 0, "x1": 1, "y0": top, "y1": self.bottom}
        self.bands.append({"type": "rect", **place, "fillcolor": "#1c24300d", "line": {"width": 0}, "layer": "below"})
        self.bottom += POOL_PADDING


def device_rows(hardware: Hardware, running: set[str]) -> DeviceRows:
    """Lay out the devices in file order. `running` names those that run a layer."""
    occupied = hardware.occupied()
    busy = running.union(*(occupied[device] for device in running))
    rows = DeviceRows()
    for device in hardware.devices:
        if isinstance(device, str):
            rows.add_device(device, 1.0)
        elif device.count:
            rows.add_pool(device.member_names(), busy)
        else:
            rows.add_device(device.name, 1.0)
    return rows
