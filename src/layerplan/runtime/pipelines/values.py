"""The values that enter a pipeline, and that pass from each of its steps (a function or a model) to the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from layerplan.core.errors import InputError
from layerplan.runtime.engines import on_host
from layerplan.runtime.models.file import ModelFile, Tensors
from layerplan.runtime.models.samples import LONE_INPUT


def copied_inputs(given: Any) -> Tensors:
    """Return a job's inputs as the dict that its first function gets.

    Arrays are copied, since a camera reuses its buffer and a function may write into them.
    """
    if given is None:
        raise InputError("got None; give an array or a dict")
    values = given if isinstance(given, Mapping) else {LONE_INPUT: given}
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in values.items()}


def returned_values(returned: object) -> Tensors:
    """Return a copy of the dict that a function returned, and refuse anything else."""
    if not isinstance(returned, Mapping):
        what = "None" if returned is None else f"a value of type {type(returned).__name__}"
        raise InputError(f"returned {what}; return a dict, or layerplan.SKIP")
    return dict(returned)


def outputs_of(file: ModelFile, tensors: Tensors) -> Tensors:
    """Return a model's outputs among all the tensors that its blocks have computed, as NumPy arrays."""
    return {name: on_host(tensors[name]) for name in file.outputs}


def inputs_among(outputs: Tensors, file: ModelFile) -> Tensors:
    """Return those of one model's `outputs` that the next model, `file`, takes as inputs.

    They are matched by name, except that a lone output always feeds a lone input.
    """
    names = [each.name for each in file.inputs]
    if len(outputs) == len(names) == 1:
        return dict(zip(names, outputs.values(), strict=True))
    return {name: value for name, value in outputs.items() if name in names}
