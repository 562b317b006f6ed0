"""How far the machine is from the temperature at which it slows its clocks, from Linux's thermal zones."""

import re
from pathlib import Path

from layerplan.runtime.governor.machine.files import integer, text

# Temperatures are in millidegrees Celsius, as in sysfs.
ROOM_TEMPERATURE = 25_000
"""The temperature at which the whole thermal budget is free."""
LOWEST_LIMIT = 35_000
"""Trip points up to this are ignored, since drivers set those that they do not use so low."""
BELOW_SHUTDOWN = 15_000
"""Where nothing says when a board throttles, it is kept this far below its critical trip point."""
HIGHEST_GUESS = 85_000
"""The highest limit that is guessed in that way."""
RASPBERRY_PI_LIMIT = 80_000
"""The temperature from which a Raspberry Pi's firmware throttles. No trip point shows it."""
RASPBERRY_PI_ZONES = ("cpu-thermal", "bcm2835_thermal")
BOARD_NAMES = (
    "proc/device-tree/model",
    "proc/device-tree/compatible",
    "sys/firmware/devicetree/base/model",
    "sys/firmware/devicetree/base/compatible",
    "proc/cpuinfo",  # containers hide the device tree
)
"""The files in which the board's model may be named."""
THROTTLING_DEVICE = re.compile(r"cpufreq|devfreq|^Processor$|^(cpu|gpu)-balanced$")
"""The types of cooling device that lower a clock. ACPI calls its cpufreq device Processor, and JetPack 4 "balanced"."""


class ThermalZones:
    """The zones that can throttle the machine, each with the temperature at which it starts to."""

    def __init__(self, root: Path) -> None:
        zones = sorted(root.glob("sys/class/thermal/thermal_zone*"))
        on_raspberry_pi = any(re.search("Raspberry Pi|raspberrypi,", text(root / name)) for name in BOARD_NAMES)
        limits = {zone: _throttling_trips(zone) for zone in zones}
        for zone in zones:
            if on_raspberry_pi and text(zone / "type") in RASPBERRY_PI_ZONES:
                limits[zone].append(RASPBERRY_PI_LIMIT)
        self.limits = _lowest(limits) or _lowest({zone: _guessed_limits(zone) for zone in zones})

    def free_share(self) -> float | None:
        """The least free fraction of any zone: 1 at room temperature, and 0 at the zone's limit."""
        shares = [
            min(1.0, (limit - now) / (limit - ROOM_TEMPERATURE))
            for zone, limit in self.limits.items()
            if (now := integer(zone / "temp")) is not None
        ]
        return min(shares, default=None)


def _throttling_trips(zone: Path) -> list[int]:
    """The temperatures of the trip points that are bound to a cooling device which lowers a clock.

    Other trip points, even those of type "passive", only run a fan or raise an alert.
    """
    temperatures = []
    for binding in zone.glob("cdev*_trip_point"):
        device = zone / binding.name.removesuffix("_trip_point")
        if THROTTLING_DEVICE.search(text(device / "type")):
            temperatures.append(integer(zone / f"trip_point_{text(binding)}_temp") or 0)
    return temperatures


def _guessed_limits(zone: Path) -> list[int]:
    critical = [file for file in zone.glob("trip_point_*_type") if text(file) == "critical"]
    shutdowns = [integer(file.with_name(file.name.replace("_type", "_temp"))) or 0 for file in critical]
    return [min(HIGHEST_GUESS, shutdown - BELOW_SHUTDOWN) for shutdown in shutdowns]


def _lowest(limits: dict[Path, list[int]]) -> dict[Path, int]:
    in_use = {zone: [limit for limit in found if limit > LOWEST_LIMIT] for zone, found in limits.items()}
    return {zone: min(found) for zone, found in in_use.items() if found}
