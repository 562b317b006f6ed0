"""Timing blocks as a run executes them: on a pinned worker, model after model, while the other devices are busy.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.errors import InputError
from layerplan.runtime.devices import RuntimeDevice, pin
from layerplan.runtime.engines import Engine, Engines
from layerplan.runtime.models.blocks import BlockedModel
from layerplan.runtime.models.file import Tensors

Timings = NDArray[np.float64]
"""Measured seconds by run and block, with NaN where the device cannot run the block."""
PAUSE_SECONDS = 0.015
"""The idle time before some runs, as between frames. A core that has idled has lost its caches, and starts slowly."""
ROUNDS_PER_PAUSE = 5
"""One in this many rounds through the models has pauses. A smaller value times more cold starts, and takes longer."""
SAME_SPEED_RATIO = 1.15
"""Devices of one kind whose medians are within this factor are taken to be the same."""


class EngineChain(NamedTuple):
    """A model's blocks on one device, with None for those that it cannot run."""

    model: BlockedModel
    engines: list[Engine | None]

    def run(self) -> list[float]:
        """Run one job, and return each block's seconds on its slowest inputs.

        The first block's time includes copying the job's inputs, as in a real run.
        """
        network = self.model.network
        times = []
        start = perf_counter()
        inputs = network.checked_inputs(network.inputs)
        copying = perf_counter() - start
        tensors = network.values | inputs
        for index, engine in enumerate(self.engines):
            slowest = self.model.slowest_inputs.get(index)
            times.append(seconds_of(engine, dict(slowest) if slowest else tensors))
            if engine and slowest:
                engine.run(tensors)  # not timed: the later blocks need this job's own outputs
        times[0] += copying
        return times


def seconds_of(engine: Engine | None, tensors: Tensors) -> float:
    """Run an engine, and return how long it took. NaN for none."""
    if not engine:
        return math.nan
    start = perf_counter()
    engine.run(tensors)
    return perf_counter() - start


Chains = dict[RuntimeDevice, list[EngineChain]]
"""Each device's engines for every model. All devices have the same models in the same order."""


def load_chain(engines: Engines, model: BlockedModel, device: RuntimeDevice, refusals: list[str]) -> EngineChain:
    """Load a model's blocks on a device.

    A block with an operator that an accelerator lacks is left out, and never passed to the CPU. The reason is added to
    `refusals`.
    """
    loaded: list[Engine | None] = []
    for block in model.blocks:
        try:
            loaded.append(engines.load(model.network, block, device))
        except InputError as error:
            if device.is_cpu:
                raise
            loaded.append(None)
            refusals.append(str(error))
    return EngineChain(model, loaded)


def time_under_load(
    chains: Chains, runs: int, least_runs: int, seconds: float, on_progress: Callable[[float], None]
) -> dict[RuntimeDevice, list[Timings]]:
    """Time every model `runs` times on all devices at once, or `least_runs` times if `seconds` run out.

    A device that has finished keeps working, so that the others still meet its contention.
    """
    # rounds[device][round][model][block] is a time in seconds. The result has it as [device][model][round, block].
    rounds: dict[RuntimeDevice, list[list[list[float]]]] = {device: [] for device in chains}
    stop = threading.Event()
    began = perf_counter()

    def work(device_number: int, device: RuntimeDevice) -> None:
        pin(device.cores)
        own = chains[device]
        # Out of step with the other devices, so that none finds its weights in a shared cache.
        order = [(index + device_number * len(own) // len(chains)) % len(own) for index in range(len(own))]
        while not stop.is_set():
            done = len(rounds[device])
            pause = PAUSE_SECONDS if done % ROUNDS_PER_PAUSE == 1 and done < runs else 0.0
            times = {index: own[index].run() for index in order if not stop.wait(pause)}
            if len(rounds[device]) < runs and len(times) == len(own):
                rounds[device].append([times[index] for index in range(len(own))])

    def progress() -> float:
        done = min(map(len, rounds.values()))
        return max(done / runs, min(done / least_runs, (perf_counter() - began) / seconds))

    with ThreadPoolExecutor(len(chains)) as pool:
        workers = [pool.submit(work, number, device) for number, device in enumerate(chains)]
        try:
            while progress() < 1 and not wait(workers, 0.25, FIRST_EXCEPTION).done:
                on_progress(min(1.0, progress()))
        finally:
            stop.set()
    for worker in workers:
        worker.result()
    return {device: [np.array(model) for model in zip(*own, strict=True)] for device, own in rounds.items()}


def side_by_side(devices: list[RuntimeDevice]) -> list[RuntimeDevice]:
    """Return the first device, and each further one that can run at the same time as all those chosen before it."""
    chosen: list[RuntimeDevice] = []
    for device in devices:
        if not any(map(device.conflicts_with, chosen)):
            chosen.append(device)
    return chosen


def alike(samples: dict[RuntimeDevice, list[Timings]]) -> list[list[RuntimeDevice]]:
    """Group the devices that only noise tells apart, given each device's timings of every model.

    The devices of a group are later given equal times, so that no schedule hops between them.
    """
    medians = {device: np.concatenate([np.median(runs, axis=0) for runs in own]) for device, own in samples.items()}
    kinds = {
        device: (device.kind, device.device_type, device.options, device.threads, list(np.isnan(own)))
        for device, own in medians.items()
    }
    totals = {device: np.nansum(own) for device, own in medians.items()}
    groups: list[list[RuntimeDevice]] = []
    for device, total in totals.items():
        for group in groups:
            if (
                kinds[device] == kinds[group[0]]
                and total / SAME_SPEED_RATIO < totals[group[0]] < total * SAME_SPEED_RATIO
            ):
                group.append(device)
                break
        else:
            groups.append([device])
    return groups
