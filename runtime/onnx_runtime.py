"""ONNX Runtime, with its unsafe defaults turned off. Nothing else in layerplan imports it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from layerplan.instances.errors import InputError
from layerplan.instances.extras import require_extra

require_extra("runtime", "onnxruntime", "running a model")
import onnxruntime as ort  # noqa: E402

__all__ = ["CPU", "Provider", "open_session", "ort", "refusing"]

CPU = "CPUExecutionProvider"
FATAL_ONLY = 4
Provider = tuple[str, dict[str, str]]


def open_session(
    model: bytes,
    folder: Path,
    provider: Provider = (CPU, {}),
    threads: int = 1,
    optimise: bool = True,
    cpu_may_help: bool = False,
) -> Any:
    """`folder` holds the external weights. The session's threads keep to the cores of the one that calls this."""
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY  # errors are raised, and need not be printed too
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would take others' cores
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder.resolve()))
    if provider[0] != CPU and not cpu_may_help:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    with refusing("load it"):
        session = ort.InferenceSession(model, options, providers=[provider], enable_fallback=False)
    if provider[0] not in session.get_providers():
        raise InputError(f"{provider[0]} did not start; check that its driver and libraries are installed")
    session._model_bytes = None  # a second copy of the weights, kept only for falling back
    return session


@contextmanager
def refusing(doing: str) -> Iterator[None]:
    """Turn ONNX Runtime's exceptions, which share no base class, into one line without its status and source file."""
    try:
        yield
    except Exception as error:
        text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |/onnxruntime_src/\S+ .*?\)(?: const)? ", "", str(error))
        cause = " ".join("".join(char if char.isprintable() else " " for char in text).split())
        raise InputError(f"ONNX Runtime cannot {doing}: {cause[:500]}") from None
