"""The kind of hardware that a device's name promises, checked against the kind that its profile shows."""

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
# Runtimes that serve only to reach an accelerator, whichever kind it is.
ANY_ACCELERATOR = re.compile(r"nnapi|qnn|tensorrt|trt|accel")


def hardware_named(device: str) -> Hardware | None:
    """The kind of hardware in a name such as `gpu` or `dla0`. A name such as `big` or `gpu_dla` gives none."""
    kinds = [kind for kind, pattern in NAMES.items() if pattern.search(device.casefold())]
    return kinds[0] if len(kinds) == 1 else None


def require_hardware(device: str, shown: Hardware | None) -> None:
    """Refuse a profile that was made on other hardware than its device's name says."""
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
