"""Keep a real input for a model in the middle of a pipeline, if that model fails on made-up ones.

`run` and `split` try each model once as they load it. They have no real input for a model that follows another step,
since only the user's functions can make one.
"""

import hashlib
from pathlib import Path

import numpy as np

from layerplan.core.errors import InputError
from layerplan.core.files.cache_folder import cache_folder
from layerplan.core.files.output import replacing
from layerplan.runtime.models.network import OnnxNetwork


def needs_real_input(network: OnnxNetwork) -> bool:
    """Return whether a model fails on made-up inputs of this network's shapes."""
    made_up = OnnxNetwork(network.file, network.free_shapes)
    try:
        made_up.trace([made_up.part(made_up.flow.steps)])
    except InputError:
        return True
    return False


def save_real_input(network: OnnxNetwork, workload_file: Path | None) -> Path:
    """Save the input that a network was profiled on, and return its folder.

    The folder is beside the workload's file, or in the cache if there is no such file.
    """
    parent = workload_file.with_name(f"{workload_file.stem}-inputs") if workload_file else cache_folder() / "inputs"
    digest = hashlib.sha256(f"{network.file.sha256} {network.shapes}".encode()).hexdigest()
    folder = parent / f"{network.file.path.stem}-{digest[:8]}"
    with replacing(folder / "0.npz") as scratch, scratch.open("wb") as file:
        np.savez(file, *(network.inputs[each.name] for each in network.file.inputs))
    return folder
