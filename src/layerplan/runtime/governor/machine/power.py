"""The free fraction of the power budget, from a power monitor, from RAPL, or else from the temperature."""

from collections.abc import Callable
from pathlib import Path

from layerplan.core.errors import InputError
from layerplan.runtime.governor.machine.files import integer, text
from layerplan.runtime.governor.machine.thermal import ThermalZones
from layerplan.runtime.governor.rails import whole_board

Reader = Callable[[float], float | None]
"""A function from the seconds since it was last called to the free fraction of power, or None for no reading."""


def power_reader(root: Path, budget: float | None) -> Reader | None:
    """Choose the best source of the free fraction of power, or return None if there is none. `budget` is in watts."""
    packages = RaplPackages(root)
    if budget is None:
        return packages.reader(packages.limit) if packages.limit else _thermal_reader(root)
    rails = _rails(root)
    if rails:
        return lambda _: _free(_watts(rails), budget)
    if packages.zones:
        return packages.reader(budget)
    raise InputError("this machine has no power sensor that can be read; leave out the power budget")


def _free(watts: float | None, budget: float) -> float | None:
    return None if watts is None else 1 - watts / budget


Rail = tuple[list[Path], float]
"""Files whose values, multiplied together and by the factor, give watts."""


def _rails(root: Path) -> list[Rail]:
    """Find the readable rails of the board's power monitors that add up to the whole board."""
    found: list[tuple[str, Rail]] = []
    for monitor in sorted(root.glob("sys/class/hwmon/*")):
        name = text(monitor / "name")
        if name == "ina3221":  # millivolts and milliamperes; later channels are sums
            for channel in 1, 2, 3:
                files = [monitor / f"in{channel}_input", monitor / f"curr{channel}_input"]
                found.append((text(monitor / f"in{channel}_label"), (files, 1e-6)))
        elif name.startswith(("ina2", "power_meter")):  # microwatts
            files = [monitor / ("power1_average" if name == "power_meter" else "power1_input")]
            found.append((text(monitor / "label"), (files, 1e-6)))
    for file in sorted(root.glob("sys/bus/i2c/drivers/ina3221x/*/iio*device*/in_power?_input")):  # older Jetsons: mW
        channel_digit = file.name[len("in_power")]
        found.append((text(file.with_name(f"rail_name_{channel_digit}")), ([file], 1e-3)))
    readable = [(label, rail) for label, rail in found if _watts([rail]) is not None]
    return whole_board(readable)


def _watts(rails: list[Rail]) -> float | None:
    total = 0.0
    for files, factor in rails:
        watts = factor
        for value in map(integer, files):
            if value is None:
                return None
            watts *= value
        total += watts
    return total


class RaplPackages:
    """The energy counters of Intel's RAPL interface, one for each processor package. They wrap around."""

    def __init__(self, root: Path) -> None:
        self.zones = [
            zone
            for zone in sorted(root.glob("sys/class/powercap/intel-rapl:*"))
            if text(zone / "name").startswith("package") and integer(zone / "energy_uj") is not None
        ]
        self.limit = sum(integer(zone / "constraint_0_power_limit_uw") or 0 for zone in self.zones) / 1e6
        """The sum of the packages' own power limits in watts, or 0 if they state none."""
        self._counts = [integer(zone / "energy_uj") for zone in self.zones]

    def reader(self, budget: float) -> Reader:
        """Make a reader of the fraction of `budget` watts that the packages leave free."""
        return lambda seconds: _free(self._watts(seconds), budget)

    def _watts(self, seconds: float) -> float | None:
        before = self._counts
        self._counts = [integer(zone / "energy_uj") for zone in self.zones]
        microjoules = 0
        for zone, old, new in zip(self.zones, before, self._counts, strict=True):
            if old is None or new is None:
                return None
            microjoules += new - old if new >= old else new - old + (integer(zone / "max_energy_range_uj") or old)
        return microjoules / 1e6 / seconds


def _thermal_reader(root: Path) -> Reader | None:
    zones = ThermalZones(root)
    return (lambda _: zones.free_share()) if zones.limits else None
