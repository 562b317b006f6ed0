"""Finding the samples on which a model, and each of its blocks, is slowest.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
A sample is one real input of the model, which the user gave.
"""

import numpy as np
from numpy.typing import NDArray

from layerplan.core.files.documents import naming
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engine, Engines, on_host
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.onnx_runtime import refusing
from layerplan.runtime.profiling.timing import seconds_of

CONFIRMING_RUNS = 3
"""How often a sample must run before it counts as the slowest. Its fastest run counts, since noise only adds time."""
CLEARLY_SLOWER = 1.05
"""A block is timed on another sample than the model's slowest only if it takes this many times as long on it."""


def slowest_sample(whole: BlockedModel, device: RuntimeDevice) -> Tensors:
    """Return the sample on which a model of one block takes longest."""
    times = _least_times(whole, _engines(whole, device), device)
    return list(whole.network.samples.values())[times[:, 0].argmax()]


def slowest_block_inputs(model: BlockedModel, device: RuntimeDevice, usual: Tensors) -> dict[int, Tensors]:
    """Return each block's inputs on its own slowest sample, by the block's index.

    A block is left out unless it is clearly slower on that sample than on `usual`, the whole model's slowest sample.
    """
    engines = _engines(model, device)
    samples = list(model.network.samples.values())
    usual_row = next(row for row, sample in enumerate(samples) if sample is usual)
    times = _least_times(model, engines, device, usual_row)
    found = {}
    for index, block in enumerate(model.blocks):
        row = times[:, index].argmax()
        if times[row, index] > CLEARLY_SLOWER * times[usual_row, index]:
            tensors = dict(samples[row])
            for engine in engines[:index]:
                engine.run(tensors)
            found[index] = {name: on_host(tensors[name]).copy() for name in block.inputs}
    return found


def _engines(model: BlockedModel, device: RuntimeDevice) -> list[Engine]:
    engines = Engines()
    return [engines.load(model.network, block, device, cpu_may_help=True) for block in model.blocks]


def _least_times(
    model: BlockedModel, engines: list[Engine], device: RuntimeDevice, *confirmed: int
) -> NDArray[np.float64]:
    """Return the least seconds by sample and block.

    Every sample runs once. Each block's slowest sample so far, and the samples whose indices are in `confirmed`, run
    again until they have had `CONFIRMING_RUNS`.
    """
    samples = list(model.network.samples.items())
    times = np.full((len(samples), len(engines)), np.inf)
    runs = np.zeros(len(samples), int)

    def screen() -> None:
        rows = list(range(len(samples)))
        while rows:
            for row in rows:
                path, inputs = samples[row]
                tensors = dict(inputs)
                with naming(path), refusing("run the model on it"):
                    times[row] = np.minimum(times[row], [seconds_of(engine, tensors) for engine in engines])
            runs[rows] += 1
            rows = [row for row in {*times.argmax(axis=0), *confirmed} if runs[row] < CONFIRMING_RUNS]

    device.call(screen)
    return times
