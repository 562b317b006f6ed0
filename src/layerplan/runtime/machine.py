"""Describes this machine's hardware and libraries, and compares them with those that a workload was profiled on."""

import platform
import re
from importlib import metadata
from pathlib import Path

import psutil

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.provenance import Machine
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.onnx_runtime import ort

NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")
DESCRIPTIONS = (Path("/proc/device-tree/model"), r"([^\0]+)"), (Path("/proc/cpuinfo"), r"model name\s*: (.+)")
"""The files that may name the processor, each with the pattern that finds the name in it."""
MEMORY_TOLERANCE = 0.1
"""The relative difference in memory that is not reported, since what the kernel reserves varies between boots."""


def describe_machine(
    devices: list[RuntimeDevice], quantile: float | None = None, margin: float | None = None
) -> Machine:
    """Return the description of this machine that a profiled workload stores.

    Each time in the workload is the `quantile` of the measured times, multiplied by the safety factor `margin`.
    """
    processors = (_find(path, pattern) for path, pattern in DESCRIPTIONS if path.exists())
    return Machine(
        devices={device.name: device.spelling for device in devices},
        processor=next(filter(None, processors), platform.machine()),
        cores=psutil.cpu_count(),
        memory_gb=round(psutil.virtual_memory().total / 2**30, 1),
        accelerators=[_find(path, r"Model:\s*(.+)") for path in sorted(NVIDIA_GPUS.glob("*/information"))],
        libraries={"onnxruntime": ort.__version__, "onnx": metadata.version("onnx")},
        quantile=quantile,
        margin=margin,
    )


def differences(profiled: Machine, here: Machine) -> list[str]:
    """Return a phrase for each way in which this machine differs from the profiled one.

    A fact that the profile's record leaves out is no difference.
    """
    facts: list[tuple[str, object, object]] = [
        ("the processor", profiled.processor, here.processor),
        ("the number of cores", profiled.cores, here.cores),
        ("the accelerator", ", ".join(profiled.accelerators), ", ".join(here.accelerators)),
        *((name, profiled.libraries.get(name), version) for name, version in here.libraries.items()),
        *((f"device {quoted(name)}", profiled.devices.get(name), what) for name, what in here.devices.items()),
    ]
    if profiled.memory_gb and here.memory_gb and abs(profiled.memory_gb / here.memory_gb - 1) > MEMORY_TOLERANCE:
        facts.append(("the memory in GB", profiled.memory_gb, here.memory_gb))
    return [f"{what} was {quoted(was)} and is {quoted(now)}" for what, was, now in facts if was and was != now]


def _find(path: Path, pattern: str) -> str:
    """Return the first group of the first match of `pattern` in the file, or an empty string."""
    found = re.search(pattern, path.read_text())
    return found[1].strip() if found else ""
