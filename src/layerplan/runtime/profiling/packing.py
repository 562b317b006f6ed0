"""Whether jobs are faster together than in turn: side by side on one device, or as a batch."""

import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np

from layerplan.core.errors import InputError
from layerplan.runtime.devices import Device, pin
from layerplan.runtime.engines import Engines, on_host
from layerplan.runtime.models.batches import stacked, unstacked
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.profiling.timing import Chain, load_chain

BATCH_SIZES = 2, 4
PAYS = 1.1
"""A smaller gain may be noise, and would not make up for the first job's wait."""
TRIALS = 9
LEAST_TRIALS = 3
SECONDS = 0.5


def stream_gain(chain: Chain, device: Device) -> float | None:
    if device.is_cpu and device.threads == 1:
        return None
    with ThreadPoolExecutor(2, initializer=pin, initargs=(device.cores,)) as pool:
        return _gain(lambda: pool.submit(chain.run).result(), lambda: list(pool.map(Chain.run, [chain] * 2)), 2)


def batch_gains(chain: Chain, device: Device) -> dict[int, float]:
    """Only for a model whose inputs all have a free first axis, and whose batches give the same outputs."""
    inputs = chain.model.network.file.inputs
    if chain.model.network.flow.data_dependent:  # a batch is timed on made-up inputs
        return {}
    if None in chain.engines or not all(each.dims and isinstance(each.dims[0], str) for each in inputs):
        return {}
    gains = {size: _batch_gain(chain, device, size) for size in BATCH_SIZES}
    return {size: gain for size, gain in gains.items() if gain}


def _batch_gain(chain: Chain, device: Device, size: int) -> float | None:
    try:
        batch = load_chain(Engines(), chain.model.batched(size), device, [])
    except InputError:  # its first axis is free in name only
        return None
    if None in batch.engines or not _gives_the_same(chain, batch, size):
        return None
    return device.call(lambda: _gain(chain.run, batch.run, size))


def _gives_the_same(chain: Chain, batch: Chain, size: int) -> bool:
    network = chain.model.network
    jobs = [network.file.sample(network.shapes, seed + 1) for seed in range(size)]
    try:
        together = unstacked(_outputs(batch, stacked(jobs)), size)
        pairs = [
            (x, own[name]) for job, own in zip(jobs, together, strict=True) for name, x in _outputs(chain, job).items()
        ]
        return all(x.shape == y.shape and np.allclose(x, y, 1e-3, 1e-4 * abs(x * 1.0).max(initial=0)) for x, y in pairs)
    except Exception:  # outputs that are not batches of numbers, or an operator that refuses the made-up inputs
        return False


def _outputs(chain: Chain, inputs: Tensors) -> Tensors:
    tensors = dict(inputs)
    for engine in filter(None, chain.engines):
        engine.run(tensors)
    return {name: on_host(tensors[name]) for name in chain.model.network.file.outputs}


def _gain(one: Callable[[], object], together: Callable[[], object], jobs: int) -> float | None:
    gains, began = list[float](), perf_counter()
    while len(gains) < LEAST_TRIALS or (len(gains) < TRIALS and perf_counter() - began < SECONDS):
        start, _, middle, _, end = perf_counter(), one(), perf_counter(), together(), perf_counter()
        gains.append(jobs * (middle - start) / (end - middle))
    return round(gain, 2) if (gain := statistics.median(gains)) >= PAYS else None
