"""Whether jobs are faster together than in turn: side by side on one device, or as a batch.

Running jobs together is called packing. A chain is a model's blocks, loaded on one device.
"""

import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np

from layerplan.core.errors import InputError
from layerplan.runtime.devices import RuntimeDevice, pin
from layerplan.runtime.engines import Engines, on_host
from layerplan.runtime.models.batches import stacked, unstacked
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.profiling.timing import EngineChain, load_chain

BATCH_SIZES = 2, 4
"""The batch sizes whose speed-up over single jobs is measured."""
LEAST_GAIN = 1.1
"""The speed-up from which packing is offered. A smaller one may be noise, and not make up for the first job's wait."""
TRIALS = 9
"""The most timed comparisons for one speed-up, which is their median. More give a steadier value, and take longer."""
LEAST_TRIALS = 3
"""The fewest comparisons that are made, however long they take."""
SECONDS = 0.5
"""The time after which comparing ends early, once there are `LEAST_TRIALS`."""


def stream_gain(chain: EngineChain, device: RuntimeDevice) -> float | None:
    """Return the speed-up of two jobs side by side on a device, or None if it is too small to use."""
    if device.is_cpu and device.threads == 1:
        return None
    with ThreadPoolExecutor(2, initializer=pin, initargs=(device.cores,)) as pool:
        return _gain(lambda: pool.submit(chain.run).result(), lambda: list(pool.map(EngineChain.run, [chain] * 2)), 2)


def batch_gains(chain: EngineChain, device: RuntimeDevice) -> dict[int, float]:
    """Return the speed-up for each batch size at which there is one.

    Only a model whose inputs all have a free first axis, and whose batches give the same outputs, has any.
    """
    inputs = chain.model.network.file.inputs
    if chain.model.network.flow.data_dependent:  # a batch is timed on made-up inputs
        return {}
    if None in chain.engines or not all(each.dims and isinstance(each.dims[0], str) for each in inputs):
        return {}
    gains = {size: _batch_gain(chain, device, size) for size in BATCH_SIZES}
    return {size: gain for size, gain in gains.items() if gain}


def _batch_gain(chain: EngineChain, device: RuntimeDevice, size: int) -> float | None:
    try:
        batch = load_chain(Engines(), chain.model.batched(size), device, [])
    except InputError:  # the file declares a free first axis, but the model fails at another size
        return None
    if None in batch.engines or not _gives_the_same(chain, batch, size):
        return None
    return device.call(lambda: _gain(chain.run, batch.run, size))


def _gives_the_same(chain: EngineChain, batch: EngineChain, size: int) -> bool:
    """Whether a batch of `size` different made-up jobs gives each the outputs that it gets alone, but for rounding."""
    network = chain.model.network
    # Seed 0 is skipped, since it makes every signed integer 1.
    jobs = [network.file.sample(network.shapes, seed + 1) for seed in range(size)]
    try:
        together = unstacked(_outputs(batch, stacked(jobs)), size)
        pairs = [
            (alone, own[name])
            for job, own in zip(jobs, together, strict=True)
            for name, alone in _outputs(chain, job).items()
        ]
        return all(
            alone.shape == batched.shape
            and np.allclose(alone, batched, rtol=1e-3, atol=1e-4 * abs(alone * 1.0).max(initial=0))
            for alone, batched in pairs
        )
    except Exception:  # outputs that are not batches of numbers, or an operator that refuses the made-up inputs
        return False


def _outputs(chain: EngineChain, inputs: Tensors) -> Tensors:
    tensors = dict(inputs)
    for engine in filter(None, chain.engines):
        engine.run(tensors)
    return {name: on_host(tensors[name]) for name in chain.model.network.file.outputs}


def _gain(one: Callable[[], object], together: Callable[[], object], jobs: int) -> float | None:
    """Return how many times faster `together` runs `jobs` jobs than `one` does in turn, or None if too little."""
    gains = list[float]()
    began = perf_counter()
    while len(gains) < LEAST_TRIALS or (len(gains) < TRIALS and perf_counter() - began < SECONDS):
        start = perf_counter()
        one()
        middle = perf_counter()
        together()
        end = perf_counter()
        gains.append(jobs * (middle - start) / (end - middle))
    gain = statistics.median(gains)
    return round(gain, 2) if gain >= LEAST_GAIN else None
