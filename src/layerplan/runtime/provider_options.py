"""The options of an execution provider, as users write them after a device: `tensorrt:0,fp16` or `qnn,KEY=VALUE`.

`kind` is always the provider's short name, such as `tensorrt`. A DLA is NVIDIA's Deep Learning Accelerator.
"""

import json
import os
import re
from collections.abc import Iterable

from layerplan.core.errors import InputError, quoted

SHORTHANDS = {
    "tensorrt": {name: (f"trt_{name}_enable", "True") for name in ("fp16", "bf16", "int8")},
    "openvino": {name: ("precision", name.upper()) for name in ("fp16", "fp32")},
}
"""By provider, the words that stand for an option and its value."""
NO_DLA = (
    "ONNX Runtime moves a DLA's work to the GPU or to another DLA core without saying so, so its times would be false; "
    "cut the model with `layerplan split`, time it with the time.sh that this writes, and `layerplan import trtexec`"
)
REFUSED = {
    r"trt_dla_\w+": NO_DLA,
    r"device_id|device_type": "write the accelerator after the colon, as in cuda:1 or openvino:NPU",
    r"trt_(engine|timing)_cache_\w+": "layerplan keeps TensorRT's caches itself; set XDG_CACHE_HOME to move them",
    r"enable_cuda_graph|trt_cuda_graph_enable": "a CUDA graph would read the buffers of its first job for every job",
    r"(has_)?user_compute_stream|gpu_external_\w+|context": "its value is an address in another process's memory",
}
"""Patterns for the options that would make times or outputs wrong, each with the reason."""
OPENVINO_ON_ONE_CORE = {"load_config": json.dumps({"CPU": {"INFERENCE_NUM_THREADS": "1", "ENABLE_CPU_PINNING": "NO"}})}
"""The options that keep OpenVINO's CPU device on its caller's core. It would otherwise pin a thread to every core."""
OPENVINO_THREAD_OPTIONS = "load_config", "num_of_threads", "num_streams"
_BETWEEN_OPTIONS = re.compile(r",(?=\s*[A-Za-z_][\w.]*\s*(?:=|,|$))")
"""A comma before an option's name. Other commas belong to a list of cores, or to a value such as JSON."""


def split_options(spelling: str) -> tuple[str, list[str]]:
    """Split a spelling such as `tensorrt:0,fp16` into the hardware and its options."""
    hardware, *options = _BETWEEN_OPTIONS.split(spelling)
    return hardware, [option.strip() for option in options]


def parse_options(kind: str, options: Iterable[str]) -> dict[str, str]:
    """Return the options under ONNX Runtime's names. Unknown names and values are left for ONNX Runtime to refuse."""
    shorthands = SHORTHANDS.get(kind, {})
    parsed: dict[str, str] = {}
    for option in options:
        key, _, value = (part.strip() for part in option.partition("="))
        if option.lower() in shorthands:
            key, value = shorthands[option.lower()]
        if not value:
            forms = ", ".join([*shorthands, "KEY=VALUE with one of ONNX Runtime's provider options"])
            raise InputError(f"{kind} has no option {quoted(option)}; it takes {forms}")
        if key in parsed:
            raise InputError(f"the option {quoted(key)} is set twice; keep one")
        for pattern, reason in REFUSED.items():
            if re.fullmatch(pattern, key):
                raise InputError(f"the option {quoted(key)} cannot be used: {reason}")
        parsed[key] = value
    return parsed


def require_openvino_on_one_core(keys: Iterable[str], version: tuple[int, ...]) -> None:
    """Refuse the options, and the versions of ONNX Runtime, with which OpenVINO would use other devices' cores."""
    for key in keys:
        if key in OPENVINO_THREAD_OPTIONS:
            raise InputError(f"the option {quoted(key)} cannot be used: openvino:CPU must keep to one core")
    if version < (1, 24):
        raise InputError(
            "before onnxruntime-openvino 1.24, openvino:CPU moves its thread to other devices' cores; "
            "upgrade it, which needs Python 3.11, or use a cpu device"
        )


def session_options(kind: str, options: Iterable[str], index: int = 0, device_type: str = "") -> dict[str, str]:
    """Return all that a session's provider gets: the user's options, and those that choose the hardware."""
    parsed = parse_options(kind, options)
    if index:
        parsed["device_id"] = str(index)
    if device_type:
        parsed["device_type"] = device_type
    if device_type == "CPU":
        parsed |= OPENVINO_ON_ONE_CORE
    return parsed


def openvino_device_type(place: str) -> str:
    """Return OpenVINO's name for the hardware that `place`, the lower-case text after `openvino:`, stands for.

    AUTO, HETERO and MULTI are refused, since they would choose among several pieces of hardware.
    """
    if place in ("", "0"):
        return "CPU"
    if not re.fullmatch(r"cpu|npu|gpu(\.[0-9]{1,2})?", place):
        raise InputError(f"{quoted(place.upper())} is not one OpenVINO device; give CPU, GPU, GPU.1 or NPU")
    return place.upper().removesuffix(".0")


def refuse_tensorrt_variables() -> None:
    """Refuse the environment variables that ask for a DLA or a precision. A session with options ignores them."""
    if _is_set("ORT_TENSORRT_DLA_ENABLE"):
        raise InputError(f"ORT_TENSORRT_DLA_ENABLE is set; unset it. {NO_DLA}")
    for precision in SHORTHANDS["tensorrt"]:
        variable = f"ORT_TENSORRT_{precision.upper()}_ENABLE"
        if _is_set(variable):
            raise InputError(f"{variable} would have no effect; unset it, and write tensorrt:0,{precision}")


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")
