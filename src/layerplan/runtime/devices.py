"""Devices: an ONNX Runtime execution provider, and the cores that its worker is pinned to.

A *spelling* is a device as users write it, such as `cpu:0-3` or `tensorrt:0,fp16`. An accelerator's *host core* is the
core whose thread drives it. A device *occupies* the other devices that it keeps busy, as a device of two cores occupies
the devices for each single core. Devices that keep a common device busy take turns.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from layerplan.core.cores import usable_cores
from layerplan.core.errors import InputError, listed, quoted, unknown
from layerplan.core.fields import clean_name
from layerplan.core.files.documents import naming
from layerplan.runtime.builds import CPU_BUILD
from layerplan.runtime.onnx_runtime import CPU, VERSION, Provider, ort
from layerplan.runtime.provider_options import (
    NO_DLA,
    openvino_device_type,
    parse_options,
    refuse_tensorrt_variables,
    require_openvino_on_one_core,
    session_options,
    split_options,
)

Value = TypeVar("Value")
PROVIDERS = {name.removesuffix("ExecutionProvider").lower(): name for name in ort.get_all_providers()}
"""The full name of each execution provider, by the short name that users write, such as `cuda`."""
del PROVIDERS["azure"]  # calls a web service
NVIDIA = "cuda", "tensorrt"
NUMBERED = frozenset({*NVIDIA, "nvtensorrtrtx", "rocm", "migraphx", "dml", "cann"})
"""The providers that take a `device_id`. The others would run every number on the same hardware."""
SAME_HARDWARE = {"tensorrt": "cuda", "nvtensorrtrtx": "cuda", "migraphx": "rocm"}
"""Providers that use another provider's accelerators and numbering: `tensorrt:1` is the same GPU as `cuda:1`."""
ON_THE_HOST = frozenset({"xnnpack", "dnnl", "acl", "armnn"})
"""The providers, besides the default one, that always compute on the CPU."""
CPU_FACTS = Path("/sys/devices/system/cpu")
SAME_CLUSTER_SHARE = 0.9
"""A core belongs to a cluster if it has at least this share of the speed of the cluster's fastest core.

A larger value would set a desktop's favoured cores apart.
"""


@dataclass(frozen=True)
class RuntimeDevice:
    """A device of the workload as hardware on this machine: an execution provider and its cores."""

    name: str
    kind: str
    """The execution provider's short name, which is a key of `PROVIDERS`."""
    cores: tuple[int, ...]
    """The cores that a CPU device computes on, or that an accelerator is driven from."""
    index: int = 0
    """The accelerator's number."""
    threads: int = 1
    occupies: tuple[str, ...] = ()
    """The workload's devices that it keeps busy in place of itself."""
    device_type: str = ""
    """OpenVINO's name for the hardware, such as `CPU`, `GPU.1` or `NPU`. It is empty for other providers."""
    options: tuple[str, ...] = ()
    """The provider's options as users write them, such as `fp16` or `KEY=VALUE`."""

    def conflicts_with(self, other: "RuntimeDevice") -> bool:
        """Whether the workload says that the two devices cannot run at the same time."""
        return not set(self.occupies or [self.name]).isdisjoint(other.occupies or [other.name])

    @property
    def is_cpu(self) -> bool:
        """Whether it runs on ONNX Runtime's default CPU provider."""
        return self.kind == "cpu"

    @property
    def computes_on_host(self) -> bool:
        """Whether its work is done by its cores, under whichever provider."""
        return self.is_cpu or self.kind in ON_THE_HOST or self.device_type == "CPU"

    @property
    def spelling(self) -> str:
        """The device as users write it, such as `cpu:0,1`, `cuda:0` or `tensorrt:0,fp16`."""
        if self.is_cpu:
            return f"cpu:{','.join(map(str, self.cores))}"
        return ",".join([f"{self.kind}:{self.device_type or self.index}", *self.options])

    @property
    def provider(self) -> Provider:
        """The execution provider's name and options, as a session takes them."""
        return PROVIDERS[self.kind], session_options(self.kind, self.options, self.index, self.device_type)

    @property
    def memory(self) -> tuple[str, int] | None:
        """The accelerator memory in which its tensors stay between parts of a model, or None for the host's."""
        return ("cuda", self.index) if self.kind in NVIDIA else None

    def call(self, work: Callable[[], Value]) -> Value:
        """Do `work` on this device's cores, which any thread that it starts inherits."""
        with ThreadPoolExecutor(1, initializer=pin, initargs=(self.cores,)) as pool:
            return pool.submit(work).result()


def pin(cores: Iterable[int], thread_id: int = 0) -> None:
    """Keep a thread, by default the calling one, to these cores. This does nothing on macOS, which has no such call."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(thread_id, cores)


def parse_devices(spellings: Mapping[str, str], occupies: Mapping[str, list[str]] | None = None) -> list[RuntimeDevice]:
    """Turn names and spellings such as `cpu:0-3` into devices, and refuse two that could run on one hardware at once.

    `occupies` lists, by name, the devices that each one keeps busy. Devices that take turns through it may share
    hardware. Each accelerator gets a host core to itself while any is left, and otherwise shares the last core.
    """
    occupies = occupies or {}
    devices = [
        replace(parse_device(name, spelling), occupies=tuple(occupies.get(name, ())))
        for name, spelling in spellings.items()
    ]
    _refuse_shared_hardware(devices, "give each its own" + (", or correct their `occupies`" if occupies else ""))
    return _with_host_cores(devices)


def _refuse_shared_hardware(devices: list[RuntimeDevice], fix: str) -> None:
    """Raise `InputError` if two devices that may run at the same time have a core or an accelerator in common."""
    owners: dict[object, list[RuntimeDevice]] = {}
    for device in devices:
        for part in device.cores if device.is_cpu else [_accelerator(device)]:
            for owner in owners.setdefault(part, []):
                if not owner.conflicts_with(device):
                    shared = f"core {part}" if device.is_cpu else "one accelerator"
                    raise InputError(f"the devices {listed([owner.name, device.name])} share {shared}; {fix}")
            owners[part].append(device)


def _with_host_cores(devices: list[RuntimeDevice]) -> list[RuntimeDevice]:
    """Return the devices, with the core from which each accelerator is driven."""
    usable = usable_cores()
    taken = {core for device in devices for core in device.cores}
    spare = [core for core in usable if core not in taken]
    hosted = {_accelerator(each): each for each in devices if not each.is_cpu}
    for device in hosted.values():
        if device.computes_on_host and len(hosted) > len(spare):
            raise InputError(
                f"device {quoted(device.name)}: {device.kind} computes on the CPU, and no core is left for it alone; "
                "give the cpu devices fewer cores"
            )
    hosts = {accelerator: spare.pop() if spare else usable[-1] for accelerator in hosted}
    return [each if each.is_cpu else replace(each, cores=(hosts[_accelerator(each)],)) for each in devices]


def parse_device(name: str, spelling: str) -> RuntimeDevice:
    """Turn one name and spelling into a device. An accelerator has no host core yet."""
    with naming(f"device {quoted(name)}"):
        return _parse(name, spelling, usable_cores())


def _accelerator(device: RuntimeDevice) -> str:
    """Return a name for a device's accelerator that is the same under each of its providers and options."""
    return replace(device, kind=SAME_HARDWARE.get(device.kind, device.kind), options=()).spelling


def detect_devices() -> list[RuntimeDevice]:
    """Return a device for each cluster of like cores, and one for the first GPU if ONNX Runtime has CUDA."""
    cores = usable_cores()
    has_gpu = PROVIDERS["cuda"] in ort.get_available_providers()
    clusters: dict[int, list[int]] = {}  # each cluster's cores, by the speed of its fastest
    # The last core is kept free to drive the GPU, unless it is the only one.
    for core in sorted(cores[:-1] if has_gpu and len(cores) > 1 else cores, key=_capacity, reverse=True):
        fastest = next((speed for speed in clusters if _capacity(core) >= SAME_CLUSTER_SHARE * speed), _capacity(core))
        clusters.setdefault(fastest, []).append(core)
    names = {1: ["cpu"], 2: ["big", "little"]}.get(len(clusters), [f"cpu{n}" for n in range(len(clusters))])
    spellings = {name: f"cpu:{','.join(map(str, own))}" for name, own in zip(names, clusters.values(), strict=True)}
    return parse_devices(spellings | ({"gpu": "cuda:0"} if has_gpu else {}))


def _capacity(core: int) -> int:
    """Return the operating system's measure of a core's speed, or 0 if it gives none."""
    facts = (CPU_FACTS / f"cpu{core}" / name for name in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"))
    return next((int(fact.read_text()) for fact in facts if fact.exists()), 0)


def _parse(name: str, spelling: str, usable: list[int]) -> RuntimeDevice:
    try:
        name = clean_name(name)
    except ValueError as error:
        raise InputError(str(error)) from None
    hardware, options = split_options(spelling)
    kind, _, place = (part.strip() for part in hardware.lower().partition(":"))
    if kind == "dla":
        raise InputError(NO_DLA)
    if kind == "tensorrt":
        refuse_tensorrt_variables()
    if kind not in PROVIDERS:
        raise InputError(unknown("provider", kind, ["cpu", *NVIDIA, *sorted(PROVIDERS.keys() - {"cpu", *NVIDIA})]))
    if PROVIDERS[kind] == CPU:
        if options:
            raise InputError(f"cpu takes no option, such as {quoted(options[0])}; write cpu:0, cpu:0-3 or cpu:0,2")
        cores = _cores(place, usable) if place else tuple(usable)
        return RuntimeDevice(name, kind, cores, threads=len(cores))
    if PROVIDERS[kind] not in ort.get_available_providers():
        build = "onnxruntime-gpu (on a Jetson, NVIDIA's build of it)" if kind in NVIDIA else "a build that has it"
        raise InputError(
            f"this ONNX Runtime has no {PROVIDERS[kind]}; "
            f"first run `pip uninstall {ort.package_name or CPU_BUILD}`, and only then install {build}"
        )
    keys = parse_options(kind, options).keys()
    if kind == "openvino":
        device_type = openvino_device_type(place)
        if device_type == "CPU":
            require_openvino_on_one_core(keys, VERSION)
        return RuntimeDevice(name, kind, (), device_type=device_type, options=tuple(options))
    if not re.fullmatch(r"[0-9]{0,3}", place):
        raise InputError(f"{quoted(place)} is not an accelerator's number; write {kind}:0")
    if int(place or 0) and kind not in NUMBERED:
        raise InputError(f"{PROVIDERS[kind]} cannot be told which accelerator to use; write {kind} with no number")
    return RuntimeDevice(name, kind, (), int(place or 0), options=tuple(options))


def _cores(text: str, usable: list[int]) -> tuple[int, ...]:
    cores: set[int] = set()
    for part in text.split(","):
        span = re.fullmatch(r"\s*([0-9]{1,4})(?:-([0-9]{1,4}))?\s*", part)
        own = range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0)
        if not own:
            raise InputError(f"{quoted(text)} is not a list of cores; write cpu:0, cpu:0-3 or cpu:0,2")
        cores.update(own)
    if missing := cores - set(usable):
        raise InputError(f"core {min(missing)} is not available; this process has {','.join(map(str, usable))}")
    return tuple(sorted(cores))
