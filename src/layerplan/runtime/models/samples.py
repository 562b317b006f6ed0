"""Real inputs for a model, read from a folder that the user gives."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, listed, unknown
from layerplan.core.files.documents import naming
from layerplan.runtime.models.file import ModelFile, Shape, Tensors, spelled_shape

SampleFolders = FilePath | Mapping[str, FilePath]
"""One folder for all tasks, or a folder by task. The key `TASK/VARIANT` names one variant."""

ARRAY_SUFFIXES = ".npy", ".npz"
NO_SAMPLES = "holds no sample inputs; save each as the model takes it, in a .npy or .npz file or a folder of input_N.pb"
LONE_INPUT = "input"
"""The key under which a task's first function finds an array that has no name, such as that of a .npy file."""
MOST_SAMPLE_BYTES = 2**31
"""The limit on a model's samples together, since all of them are held in memory."""


class Samples(NamedTuple):
    """The samples in a folder, in the order of their names."""

    folder: Path
    inputs: dict[Path, Tensors]

    @property
    def shapes(self) -> dict[str, Shape]:
        """The shape of each input in the first sample."""
        return {name: value.shape for name, value in next(iter(self.inputs.values())).items()}


def folder_for(folders: SampleFolders | None, task: str, variant: str | None = None) -> Path | None:
    """Return the folder with the samples of a task or of its variant, or None if `folders` has none for it.

    One folder for all tasks is narrowed to FOLDER/TASK and then to its subfolder VARIANT, where those exist. A folder
    that is given for one task is narrowed only to VARIANT.
    """
    if isinstance(folders, Mapping):
        given = folders.get(f"{task}/{variant}", folders.get(task))
        subfolders = [variant]
    else:
        given = folders
        subfolders = [task, variant]
    if given is None:
        return None
    folder = Path(given).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; give one that holds sample inputs")
    for name in subfolders:
        folder = next((each for each in folder.iterdir() if each.name == name and each.is_dir()), folder)
    return folder if isinstance(folders, Mapping) or holds_samples(folder) else None


def holds_samples(folder: Path) -> bool:
    """Whether this is a folder with at least one sample."""
    return folder.is_dir() and bool(_sample_paths(folder))


def require_known(folders: SampleFolders | None, model_entries: Collection[tuple[str, str | None]]) -> None:
    """Refuse a key of `folders` that is unknown, or a single folder that has samples for no task.

    `model_entries` has the known names as (task, variant), with None for no variant.
    """
    if isinstance(folders, Mapping):
        keys = [task for task, _ in model_entries] + [f"{task}/{variant}" for task, variant in model_entries if variant]
        for key in folders:
            if key not in keys:
                raise InputError(f"inputs: {unknown('task', key, dict.fromkeys(keys))}")
    elif folders is not None and not any(folder_for(folders, *entry) for entry in model_entries):
        raise InputError(f"{folders}: {NO_SAMPLES}, here or in a subfolder named after a task")


def read_samples(folder: Path, file: ModelFile | None, most: int | None = None) -> Samples:
    """Read the samples in `folder`, or the first `most`, and check that they fit the inputs of `file`.

    Without a `file` they are for a function, which takes any arrays.
    """
    paths = _sample_paths(folder)
    if not paths:
        raise InputError(f"{folder}: {NO_SAMPLES}")
    inputs: dict[Path, Tensors] = {}
    size = 0
    for path in paths[:most]:
        with naming(path):
            inputs[path] = _for_model(path, file) if file else _for_function(path)
        size += sum(value.nbytes for value in inputs[path].values())
        if size > MOST_SAMPLE_BYTES:
            raise InputError(f"{folder}: holds over 2 GB of samples, which is the limit; keep the busiest ones")
    return Samples(folder, inputs)


def _for_model(path: Path, file: ModelFile) -> Tensors:
    inputs = file.by_name(_read(path, [each.name for each in file.inputs]))
    for each in file.inputs:
        shape = inputs[each.name].shape
        if not each.accepts(shape):
            raise InputError(f"has the shape {spelled_shape(shape)} for {each}; save one job to a file, with all axes")
    return inputs


def _for_function(path: Path) -> Tensors:
    arrays = _read(path, [])
    return arrays if isinstance(arrays, dict) else {LONE_INPUT: arrays}


def needs_samples(causes: Iterable[str]) -> InputError:
    """Return the error that refuses a model whose time depends on its data at operators of these types."""
    return InputError(
        f"its time depends on the values of its input (at {listed(causes)}), so made-up inputs would give false times; "
        "give --inputs DIR, a folder of real inputs that includes the busiest, with one .npy or .npz file for each"
    )


def _sample_paths(folder: Path) -> list[Path]:
    """List a folder's samples: array files, and folders of tensors as in ONNX's test data. Hidden files are none."""
    if _tensor_paths(folder):
        return [folder]
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return [
        item for item in visible if (_tensor_paths(item) if item.is_dir() else item.suffix.lower() in ARRAY_SUFFIXES)
    ]


def _tensor_paths(folder: Path) -> list[Path]:
    numbered = (path for path in folder.glob("input_*.pb") if re.fullmatch(r"input_[0-9]+", path.stem))
    return sorted(numbered, key=lambda path: int(path.stem.removeprefix("input_")))


def _read(path: Path, names: list[str]) -> Any:
    """Read one sample as an array, or as arrays by name. Unnamed arrays get these `names`. Nothing is unpickled."""
    import onnx

    try:
        if path.is_dir():
            tensors = [onnx.load_tensor(each) for each in _tensor_paths(path)]
            arrays = {
                item.name or f"arr_{n}": onnx.numpy_helper.to_array(item, str(path)) for n, item in enumerate(tensors)
            }
            is_positional = not arrays.keys() & set(names)
        else:
            with path.open("rb") as stream:
                loaded = np.load(stream, allow_pickle=False)
                if isinstance(loaded, np.ndarray):
                    return loaded
                arrays = dict(loaded)
            is_positional = list(arrays) == [f"arr_{n}" for n in range(len(arrays))]  # saved without names
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from None
    except Exception:  # NumPy, zipfile and protobuf each raise their own
        raise InputError("is damaged, or holds Python objects; save plain arrays of numbers") from None
    if is_positional and len(arrays) == len(names):
        return dict(zip(names, arrays.values(), strict=True))
    return arrays
