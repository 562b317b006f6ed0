"""ONNX Runtime, with its unsafe defaults turned off. Nothing else in layerplan imports it."""

import functools
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError
from layerplan.core.extras import require_extra
from layerplan.runtime.builds import require_one_build

require_one_build()
require_extra("runtime", "onnxruntime", "working with a model")
for _module in "onnx", "psutil":
    require_extra("board", _module, "working with a model")  # `runtime` would overwrite a vendor's build
import onnxruntime as ort  # noqa: E402

__all__ = ["CPU", "FINDS_EXTERNAL_WEIGHTS", "VERSION", "Provider", "open_session", "ort", "refusing"]

VERSION = tuple(int(number) for number in ort.__version__.split(".")[:2])
if VERSION < (1, 20):
    raise InputError(f"ONNX Runtime {ort.__version__} is too old; install a build of version 1.20 or later")
FINDS_EXTERNAL_WEIGHTS = VERSION >= (1, 21)
"""Whether a session that is given a model's bytes can be told which folder holds its external weights."""
CPU = "CPUExecutionProvider"
NEED_CUDA = "CUDAExecutionProvider", "TensorrtExecutionProvider"
FATAL_ONLY = 4
"""The severity at which ONNX Runtime logs only fatal errors."""
SLOWER_ON_THE_CPU = ["SkipLayerNormFusion"]
"""The graph optimisations that are turned off on the CPU.

Fixing a transformer's input shape brings this fusion on, which made MiniLM take 1.15 to 1.4 times as long.
"""
STATUS_AND_SOURCE = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |/\S*onnxruntime\S*:\d+ .*?\)(?: const)? ")
"""The parts of an error's text that give its status code, and the file and function that raised it."""
Provider = tuple[str, dict[str, str]]
"""An execution provider's name and its options."""

# With one memory arena for all sessions, each session works in memory that the one before it left in the CPU's cache.
_HOST = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
ort.create_and_register_allocator(_HOST, ort.OrtArenaCfg({}))


def open_session(
    model: bytes,
    folder: Path,
    provider: Provider = (CPU, {}),
    threads: int = 1,
    optimise: bool = True,
    cpu_may_help: bool = False,
    optimised_copy: Path | None = None,
) -> Any:
    """Load a serialised model into an inference session. Its threads keep to the cores of the calling thread.

    `folder` holds the external weights. `cpu_may_help` lets the CPU run operators that the provider lacks.
    `optimised_copy` is a file to save the optimised graph in, which shows the kernels that the session runs.
    """
    if provider[0] in NEED_CUDA:
        _load_cuda_libraries()
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY  # errors are raised, and need not be printed too
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would take others' cores
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder.resolve()))
    if provider[0] != CPU and not cpu_may_help:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if optimise:
        options.add_session_config_entry("session.use_env_allocators", "1")
        # The shared arena never shrinks, so the weights are kept out of it.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    else:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if optimised_copy:
        options.optimized_model_filepath = str(optimised_copy)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    with refusing("load it"):
        slower = SLOWER_ON_THE_CPU if provider[0] == CPU else []
        session = ort.InferenceSession(model, options, [provider], enable_fallback=False, disabled_optimizers=slower)
    if provider[0] not in session.get_providers():
        raise InputError(f"{provider[0]} did not start; check its hardware, driver, libraries and options")
    session.disable_fallback()  # 1.20 ignores `enable_fallback`, and would move to the CPU after a failed run
    session._model_bytes = None  # a second copy of the weights, kept only for falling back
    return session


@functools.cache
def _load_cuda_libraries() -> None:
    """Load the CUDA and cuDNN libraries that pip installed, which are on no search path. This needs version 1.21."""
    if VERSION >= (1, 21):
        with redirect_stdout(sys.stderr):  # it prints what it misses, and standard output may carry a workload
            ort.preload_dlls()


@contextmanager
def refusing(doing: str) -> Iterator[None]:
    """Turn ONNX Runtime's exceptions, which share no base class, into an `InputError` of one line.

    `doing` completes the message "ONNX Runtime cannot ...". The error's status code and source file are left out.
    """
    try:
        yield
    except Exception as error:
        text = STATUS_AND_SOURCE.sub("", str(error))
        cause = " ".join("".join(char if char.isprintable() else " " for char in text).split())
        raise InputError(f"ONNX Runtime cannot {doing}: {cause[:500]}") from None
