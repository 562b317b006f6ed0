"""TensorRT's engine and timing caches on disk, so that each engine is built once.

ONNX Runtime names a cached engine after its tensors' names, and would load it for a model with other weights or shapes.
So each engine gets a folder of its own, whose name is a hash of everything that the engine depends on.
"""

import functools
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import psutil

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.cache_folder import cache_folder
from layerplan.runtime.onnx_runtime import Provider, ort

Loaded = TypeVar("Loaded")
CALIBRATION_TABLE = "trt_int8_calibration_table_name"


def load_cached(load: Callable[[Provider], Loaded], provider: Provider, model: bytes, file_hash: str) -> Loaded:
    """Call `load` with the provider and the options that turn on its caches, and return what it returns.

    `model` is the serialised ONNX model, and `file_hash` stands for the weights that it keeps in other files.
    """
    name, options = provider
    table = b""
    if CALIBRATION_TABLE in options:
        path = Path(options[CALIBRATION_TABLE]).resolve()  # a relative one would be looked for in the engine's folder
        if not path.is_file():
            raise InputError(f"the calibration table {quoted(options[CALIBRATION_TABLE])} is not a file")
        options = options | {CALIBRATION_TABLE: str(path)}
        table = path.read_bytes()
    timing_folder = cache_folder() / "tensorrt" / _hash(repr((ort.__version__, _tensorrt_libraries())).encode())
    engine_folder = timing_folder / _hash(model, table, repr((file_hash, sorted(options.items()))).encode())
    is_cached = any(engine_folder.glob("*.engine"))
    if not is_cached and not _make_writable(engine_folder):
        _warn_once(cache_folder())
        return load((name, options))
    caches = {
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(engine_folder),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(timing_folder),
    }
    try:
        return load((name, options | caches))
    except InputError:
        if not is_cached or not os.access(timing_folder, os.W_OK):
            raise
    shutil.rmtree(engine_folder)  # the cached engine loaded once, so it has been damaged, as by a loss of power
    engine_folder.mkdir()
    return load((name, options | caches))


def _hash(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:24]


@functools.cache
def _tensorrt_libraries() -> list[tuple[str, int]]:
    """The name and size of each TensorRT library in this process, which stand for TensorRT's version.

    Neither cache can be read by another version. The libraries were loaded when the device was first tried.
    """
    paths = [Path(mapped.path) for mapped in psutil.Process().memory_maps()]
    return sorted((path.name, path.stat().st_size) for path in paths if path.name.startswith("libnvinfer.so"))


def _make_writable(folder: Path) -> bool:
    """Create the folder, and say whether files can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


@functools.cache
def _warn_once(folder: Path) -> None:
    fix = "set XDG_CACHE_HOME to a writable folder, or every run will build them again"
    print(f"layerplan: cannot keep TensorRT's engines in {folder}; {fix}", file=sys.stderr)
