"""The entry point of `layerplan import`, which passes the files to the importer of their format."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from layerplan.api.kinds import kind_of_document
from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Problem
from layerplan.core.files.documents import naming
from layerplan.core.memory import gc_paused
from layerplan.core.validation import validated_options
from layerplan.instances.importers import lad, mmkp, shops
from layerplan.runtime.importers import onnxruntime, openvino, tflite, trtexec
from layerplan.runtime.importers.from_files import Profiler, table_from_files
from layerplan.runtime.importers.from_folder import table_from_folder
from layerplan.runtime.importers.options import ImportOptions, device_name
from layerplan.runtime.importers.table import LayerTable

PROFILERS: dict[str, Profiler] = {
    "trtexec": trtexec,
    "onnxruntime": onnxruntime,
    "tflite": tflite,
    "openvino": openvino,
}
BENCHMARKS = {
    "mmkp": mmkp.read,
    "lad": lad.read,
    "fjsp": shops.read_flexible,
    "jobshop": shops.read_job_shop,
    "flowshop": shops.read_flow_shop,
}


def import_files(form: str, files: FilePath | Sequence[FilePath] | Mapping[str, FilePath], **options: Any) -> Any:
    """Read another tool's files, as `layerplan import` does.

    For `trtexec`, `onnxruntime`, `tflite` and `openvino`, `files` maps each device to its profile, or is a folder of
    timed blocks. The result is a `LayerTable`, and the options are `margin`, `unit`, `fallback` and `assume_dla`.
    For `mmkp`, `lad`, `fjsp`, `jobshop` and `flowshop`, `files` are paths, and the result is a problem.
    """
    if form not in PROFILERS and form not in BENCHMARKS:
        raise InputError(unknown("format", form, [*PROFILERS, *BENCHMARKS]))
    if isinstance(files, Mapping):
        words = [f"{device_name(device)}={os.fspath(path)}" for device, path in files.items()]
    else:
        words = [os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not words:
        example = "DEVICE=FILE" if form in PROFILERS else "FILE"
        raise InputError(f"there is nothing to import; name the files, as in `layerplan import {form} {example}`")
    with gc_paused():
        return _table(form, words, options) if form in PROFILERS else _problem(form, words, options)


def _table(form: str, words: list[str], given: dict[str, Any]) -> LayerTable:
    """Import profiles, given as DEVICE=FILE words or as one folder of timed blocks."""
    options = validated_options(ImportOptions, given)
    if form == "trtexec" and len(words) == 1 and Path(words[0]).is_dir():
        return table_from_folder(Path(words[0]), options)
    files: dict[str, Path] = {}
    for word in words:
        device, _, path = word.partition("=")
        if not path:
            raise InputError(f"{quoted(word)} is not DEVICE=FILE; say where it was measured, as in gpu=profile.json")
        if _column(device_name(device)) in map(_column, files):
            raise InputError(
                f"two profiles are for {quoted(device)}; import one network at a time, with a file per device"
            )
        files[device] = Path(os.path.expanduser(path))  # noqa: PTH111  (not every shell does it after `=`)
    return table_from_files(form, PROFILERS[form], files, options)


def _column(device: str) -> str:
    """A device's name in the form in which a layer table compares its headings."""
    return device.casefold().replace("-", "_")


def _problem(form: str, words: list[str], options: dict[str, Any]) -> Problem:
    """Import a public benchmark's files as a problem."""
    if options:
        raise InputError(f"{form} is a whole problem, and takes no {next(iter(options))}; leave it out")
    paths = [Path(word) for word in words]
    document = BENCHMARKS[form](paths)
    with naming(", ".join(words)):
        problem = kind_of_document(document).parse(document, paths[0].parent)
    problem.read_from(*paths)
    return problem
