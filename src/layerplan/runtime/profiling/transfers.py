"""What a block loses when the one before it ran on another device: waking its worker, and fetching its inputs.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
"""

from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from layerplan.runtime.devices import RuntimeDevice, pin
from layerplan.runtime.engines import Engine
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.profiling.timing import EngineChain

PASSES = 9
"""The most timed comparisons for one transfer time, which is their median. More are steadier, and take longer."""
LEAST_PASSES = 3
"""The fewest comparisons that are made, however long they take."""
SECONDS = 1.0
"""The time after which comparing ends early, once there are `LEAST_PASSES`."""


def time_transfers(
    source: tuple[RuntimeDevice, EngineChain], target: tuple[RuntimeDevice, EngineChain], quantile: float
) -> NDArray[np.float64]:
    """Return the seconds that each block loses on the target when the block before it ran on the source.

    Blocks alternate between the two devices, and are compared with a run on the target alone. A block's loss is the
    `quantile` of the times to wake the target's worker, plus the median of what the block itself takes longer.
    """
    source_device, source_chain = source
    target_device, target_chain = target
    count = len(target_chain.engines)
    began = perf_counter()
    wakes = list[float]()
    excesses = list[NDArray[np.float64]]()
    with (
        ThreadPoolExecutor(1, initializer=pin, initargs=(source_device.cores,)) as on_source,
        ThreadPoolExecutor(1, initializer=pin, initargs=(target_device.cores,)) as on_target,
    ):
        while len(excesses) < LEAST_PASSES or (len(excesses) < PASSES and perf_counter() - began < SECONDS):
            # By block: minus its time on the target alone, to which its time after the source is added below.
            excess = -np.nan_to_num(on_target.submit(target_chain.run).result())
            for parity in 0, 1:  # the target runs the even blocks, and then the odd ones
                tensors = dict(target_chain.model.network.values)
                for block in range(count):
                    pool, chain = (on_target, target_chain) if block % 2 == parity else (on_source, source_chain)
                    asked = perf_counter()
                    start, end = pool.submit(_run, chain.engines[block], tensors).result()
                    if pool is on_target:
                        wakes.append(start - asked)
                        excess[block] += end - start
            excesses.append(excess)
    return np.asarray(np.quantile(wakes, quantile) + np.maximum(0, np.median(excesses, axis=0)))


def _run(engine: Engine | None, tensors: Tensors) -> tuple[float, float]:
    start = perf_counter()
    if engine:
        engine.run(tensors)
    return start, perf_counter()
