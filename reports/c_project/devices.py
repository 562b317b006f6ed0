"""What a workload records about each device's hardware, in the form that the C project takes.

Nothing is compared with this machine, since the project may be built on another.
"""

import re
from dataclasses import dataclass, field

from layerplan.instances.scheduling.hardware import Hardware
from layerplan.runtime.provider_options import openvino_device_type, session_options, split_options

CORE_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


@dataclass(frozen=True)
class RecordedDevice:
    """A device's execution provider, and a CPU device's cores."""

    provider: str | None = None
    """The provider's short name, such as `cuda`, or None if the workload does not say."""
    cores: list[int] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    """The provider's options, as ONNX Runtime takes them."""


def recorded_devices(hardware: Hardware) -> dict[str, RecordedDevice]:
    """Return each device's record, by the same rules as `layerplan run`.

    A pool, which is several equal devices under one name, shares out its cores among its members. A device without a
    provider takes that of the devices that it `occupies`, if only one of them has a provider or all are CPUs.
    """
    spellings = hardware.machine.devices if hardware.machine else {}
    devices = dict.fromkeys(hardware.device_names(), RecordedDevice())
    for pool, members in hardware.pools().items():
        if pool in spellings:
            whole = _parse(spellings[pool])
            share = len(whole.cores) // len(members)
            for index, name in enumerate(members):
                cores = whole.cores[index * share : (index + 1) * share]
                devices[name] = RecordedDevice(whole.provider, cores, whole.options)
    devices |= {name: _parse(spellings[name]) for name in devices if name in spellings}
    for name, occupied in hardware.occupied().items():
        parts = [devices[other] for other in occupied if devices[other].provider]
        if not devices[name].provider and (len(parts) == 1 or {part.provider for part in parts} == {"cpu"}):
            devices[name] = RecordedDevice(parts[0].provider, options=parts[0].options)  # cores.c finds its cores
    return devices


def _parse(spelling: str) -> RecordedDevice:
    """Read a spelling such as `cpu:0-3` or `tensorrt:1,fp16`."""
    hardware, options = split_options(spelling)
    provider, _, place = (part.strip() for part in hardware.lower().partition(":"))
    if provider == "cpu":
        ranges = [range(int(first), int(last or first) + 1) for first, last in CORE_RANGE.findall(place)]
        return RecordedDevice(provider, sorted(set().union(*ranges)))
    device_type = openvino_device_type(place) if provider == "openvino" else ""
    index = int(place) if place.isdecimal() else 0
    return RecordedDevice(provider, options=session_options(provider, options, index, device_type))
