"""The load of NVIDIA GPUs: from the driver's load file on a Jetson up to Orin, and from NVML on the others."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.runtime.governor.machine.files import integer

JETSON_LOAD_FILES = (
    "sys/devices/gpu.0/load",
    "sys/devices/platform/gpu.0/load",
    "sys/devices/platform/17000000.g*/load",
    "sys/devices/platform/bus@0/17000000.gpu/load",
)
"""The files that hold a Jetson's GPU load in thousandths. The place differs between JetPack releases."""
FULL_LOAD = 0.98
"""The load that counts as full. A GPU with more work than it can do reports from here to 1, and never more."""

LoadReader = Callable[[], float | None]


class Gpu:
    """One GPU, by its CUDA number. A driver's figure covers a short time, so the samples of a reading are averaged."""

    def __init__(self, root: Path, index: int) -> None:
        files = [file for file in _jetson_load_files(root) if integer(file) is not None]
        self._read_load = partial(_jetson_load, files[0]) if files and index == 0 else _nvml_reader(index)
        self._total = 0.0
        self._samples = 0

    def sample(self) -> None:
        """Add the load at this moment to the next reading."""
        load = self._read_load()
        if load is not None:
            self._total += load
            self._samples += 1

    def free_share(self) -> float | None:
        """The idle fraction since the last call, or None if the driver gave no figure."""
        self.sample()
        if not self._samples:
            return None
        load = self._total / self._samples
        self._total = 0.0
        self._samples = 0
        return 0.0 if load >= FULL_LOAD else 1 - load


def default_gpus(root: Path) -> list[Gpu]:
    """The GPU that CUDA uses unless it is told otherwise, if this process has one."""
    present = bool(_jetson_load_files(root)) or (root / "dev/nvidiactl").exists()
    if not present or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    try:
        return [Gpu(root, 0)]
    except InputError as error:
        raise InputError(f"{error}. If your models do not use the GPU, pass gpus=[]") from None


def _jetson_load_files(root: Path) -> list[Path]:
    return [file for pattern in JETSON_LOAD_FILES for file in root.glob(pattern)]


def _jetson_load(file: Path) -> float | None:
    thousandths = integer(file)
    return None if thousandths is None else thousandths / 1000


def _nvml_reader(index: int) -> LoadReader:
    """Make a reader of a GPU's load through NVML, or refuse a GPU whose load it does not give."""
    problem = f"the load of GPU {index} cannot be read"
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        raise InputError(
            f"{problem}; run `pip install nvidia-ml-py`, or on a Jetson up to Orin make its load file in /sys readable"
        ) from None
    try:
        nvml.nvmlInit()
        handle = _nvml_handle(nvml, index)
        nvml.nvmlDeviceGetUtilizationRates(handle)
    except nvml.NVMLError as error:
        raise InputError(
            f'{problem}, since NVML says "{error}"; check that nvidia-smi shows its utilisation, '
            "or on a Jetson up to Orin make its load file in /sys readable"
        ) from None

    def read_load() -> float | None:
        try:
            return float(nvml.nvmlDeviceGetUtilizationRates(handle).gpu) / 100
        except nvml.NVMLError:
            return None

    return read_load


def _nvml_handle(nvml: Any, index: int) -> Any:
    """Find NVML's handle of the GPU with a CUDA number.

    NVML numbers all GPUs by their bus. CUDA numbers only the visible ones, and by default the fastest first.
    """
    handles = [nvml.nvmlDeviceGetHandleByIndex(number) for number in range(nvml.nvmlDeviceGetCount())]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(len(handles))))).split(",")
    name = visible[index].strip() if 0 <= index < len(visible) else ""
    if name.isdecimal():
        alike = len({nvml.nvmlDeviceGetName(handle) for handle in handles}) <= 1
        if not alike and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
            raise InputError(
                f"the GPUs differ, so it is unclear which is GPU {index}; set CUDA_DEVICE_ORDER=PCI_BUS_ID"
            )
        matches = handles[int(name) : int(name) + 1]
    else:
        matches = [handle for handle in handles if name and nvml.nvmlDeviceGetUUID(handle).startswith(name)]
    if not matches:
        raise InputError(f"NVML has no whole GPU that is CUDA's GPU {index}; check its number and CUDA_VISIBLE_DEVICES")
    return matches[0]
