"""Checks that a profile was measured on the kind of hardware (CPU, GPU or NPU) that its device's name implies."""

import re
from typing import Literal

from layerplan.core.errors import InputError, quoted

Hardware = Literal["CPU", "GPU", "NPU"]
"""A kind of processor. An NPU is any accelerator that is not a GPU, such as a DLA, a DSP or an Edge TPU."""

NAMES: dict[Hardware, re.Pattern[str]] = {
    "CPU": re.compile(r"cpu"),
    "GPU": re.compile(r"gpu|cuda|(?<![a-z])(mali|adreno|rocm)(?![a-z])"),
    "NPU": re.compile(r"(dla|npu|tpu|vpu|dsp|htp|hexagon|ethosu?)(core)?(?![a-z])"),
}
"""The words in a lower-case device name that imply each kind of hardware."""
ANY_ACCELERATOR = re.compile(r"nnapi|qnn|tensorrt|trt|accel")
"""The words, mostly names of runtimes, that imply an accelerator without saying which kind."""


def hardware_named(device: str) -> Hardware | None:
    """Return the hardware that a name such as `dla0` implies, or None if that is unclear, as in `big` or `gpu_dla`."""
    kinds = [kind for kind, pattern in NAMES.items() if pattern.search(device.casefold())]
    return kinds[0] if len(kinds) == 1 else None


def require_hardware(device: str, shown: Hardware | None) -> None:
    """Raise `InputError` if `shown`, the hardware that a profile was measured on, contradicts the device's name."""
    named = hardware_named(device)
    if shown is None or named == shown:
        return
    if named is None and not (shown == "CPU" and ANY_ACCELERATOR.search(device.casefold())):
        return
    if shown == "CPU":
        raise InputError(
            f"every row ran on the CPU, so this is no profile of {quoted(device)}; the runtime takes the CPU when it "
            "cannot use an accelerator, so look for the cause in its messages, and profile again"
        )
    hardware = "a GPU" if shown == "GPU" else "a DLA or an NPU"
    raise InputError(f"was made on {hardware}, so it is no profile of {quoted(device)}; give it as that device's file")
