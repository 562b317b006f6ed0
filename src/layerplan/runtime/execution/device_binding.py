"""Finding the hardware for each of a workload's devices, with defaults for pools and for devices with `occupies`.

A spelling says what hardware a device is, such as `cpu:0-3`. A pool is several equal devices under one name. A device's
`occupies` lists the other devices that it keeps busy while it runs.
"""

from collections.abc import Iterable, Mapping, Set

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.runtime.devices import RuntimeDevice, parse_device, parse_devices
from layerplan.runtime.interpreter import INTERPRETER


def bind_devices(hardware: Hardware, given: Mapping[str, str], needed: Set[str]) -> list[RuntimeDevice]:
    """Return the devices that have hardware, and refuse one in `needed` that has none.

    A spelling in `given`, such as `cpu:0-3`, takes the place of the one that the workload records. A device without
    one gets the hardware of the devices that it occupies, if that is one device or only cores.
    """
    names = hardware.device_names()
    pools = hardware.pools()
    for name in given:
        if name not in names and name not in pools:
            raise InputError(unknown("device", name, [*pools, *names]))
    spellings = _stated_spellings(hardware, given)
    occupies = {name: others for name, others in hardware.occupied().items() if others != [name]}
    missing = [name for name in names if name in needed and name not in spellings]
    # Devices without `occupies` go first, so that an error names a missing part and not the device that occupies it.
    for name in sorted(missing, key=occupies.__contains__):
        parts = [parse_device(other, spellings[other]) for other in occupies.get(name, ()) if other in spellings]
        if len(parts) == 1:
            spellings[name] = parts[0].spelling
        elif parts and all(part.is_cpu for part in parts):
            spellings[name] = _on_cores(core for part in parts for core in part.cores)
        else:
            raise InputError(
                f"the workload does not say what device {quoted(name)} is, so it cannot be run; {_fix(hardware, name)}"
            )
    # `INTERPRETER` stands for Python's lock. That keeps functions apart by itself, so it is no hardware to wait for.
    if INTERPRETER not in spellings:
        occupies = {name: [each for each in others if each != INTERPRETER] for name, others in occupies.items()}
    return parse_devices({name: spellings[name] for name in names if name in spellings}, occupies)


def _stated_spellings(hardware: Hardware, given: Mapping[str, str]) -> dict[str, str]:
    """Return each device's stated spelling. `given` overrides the workload's, and a member's overrides its pool's."""
    recorded = hardware.machine.devices if hardware.machine else {}
    spellings: dict[str, str] = {}
    for source in given, recorded:
        spellings = {name: source[name] for name in hardware.device_names() if name in source} | spellings
        for pool, members in hardware.pools().items():
            if pool in source and any(member not in spellings for member in members):
                spellings = shared_out(pool, members, source[pool]) | spellings
    return spellings


def shared_out(pool: str, members: list[str], spelling: str) -> dict[str, str]:
    """Return a spelling for each member of a pool, which gives each the same number of the pool's cores."""
    if len(members) == 1:
        return {members[0]: spelling}
    device = parse_device(pool, spelling)
    share, rest = divmod(len(device.cores), len(members))
    if rest or not share:
        example = f"{members[0]}={'cpu:0' if device.is_cpu else device.spelling}"
        raise InputError(
            f"the pool {quoted(pool)} has {len(members)} members, which cannot share {quoted(spelling)} equally; "
            f"say what each member is, as in --device {example}"
        )
    return {name: _on_cores(device.cores[index * share : (index + 1) * share]) for index, name in enumerate(members)}


def _on_cores(cores: Iterable[int]) -> str:
    return f"cpu:{','.join(map(str, cores))}"


def _fix(hardware: Hardware, name: str) -> str:
    """Say how to give a device its hardware."""
    if not hardware.machine:
        return "make it from the models with `layerplan profile`"
    for pool, members in hardware.pools().items():
        if name in members and len(members) > 1:
            return f"add --device {name}=cpu:0 for each member, or --device {pool}=cpu:0-{len(members) - 1} for all"
    return f"add --device {name}=KIND, where KIND is such as cpu:0-1 or cuda:0"
