"""Measures models on each device: block times, transfer times, and the speed-ups of batching and concurrent streams.

A block is a consecutive part of a model that is timed as a unit. It becomes one layer of the workload.
A chain is a model's blocks, loaded on one device: `chains[device][m]` is that of model m. Likewise,
`timings[device][m]` holds its measured seconds by run and block, with NaN for a block that the device cannot run.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from layerplan.core.errors import InputError, listed, quoted
from layerplan.core.fields import Data
from layerplan.core.files.documents import Document
from layerplan.runtime.devices import RuntimeDevice
from layerplan.runtime.engines import Engines
from layerplan.runtime.models.blocks import BlockedModel, block_name
from layerplan.runtime.profiling.cutting import MOST_BLOCKS
from layerplan.runtime.profiling.overhead import executor_overhead
from layerplan.runtime.profiling.packing import batch_gains, stream_gain
from layerplan.runtime.profiling.timing import Chains, Timings, alike, load_chain, side_by_side, time_under_load
from layerplan.runtime.profiling.transfers import time_transfers

USUAL_RUNS = 300
"""The default number of timed runs of each model. A larger value steadies the quantile, and takes longer."""
LEAST_RUNS = 20
"""The number of runs that are made even if they take longer than `USUAL_SECONDS`."""
USUAL_SECONDS = 30.0
"""The time after which timing ends early, if the user asked for no number of runs."""
DISTURBED_RATIO = 1.75
"""The ratio of the quantile to the median above which the user is warned of interference from other programs.

A smaller value warns more often.
"""


class ProfileSettings(Data):
    """The validated options that say how models are cut and timed. `profile` explains each of them."""

    blocks: Annotated[int, Field(ge=1, le=MOST_BLOCKS)] | None = None
    runs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    quantile: Annotated[float, Field(ge=0.5, le=1)] = 0.99
    margin: Annotated[float, Field(ge=1, le=1000)] = 1.5

    def stated(self, seconds: float) -> float:
        """Return a time as the workload states it: in milliseconds, times `margin`, rounded up to a microsecond."""
        return max(1, math.ceil(seconds * self.margin * 1e6)) / 1e3


def measure(
    models: list[BlockedModel],
    devices: list[RuntimeDevice],
    settings: ProfileSettings,
    notes: list[str],
    on_progress: Callable[[float], None],
) -> list[Document]:
    """Time the models on all devices, and return each one's `profile` and `layers` as a workload holds them.

    Remarks for the user are added to `notes`.
    """
    # Loading counts as 10% of the progress, timing as 65%, and the remaining measurements as 25%.
    chains = _load(models, devices, notes, lambda share: on_progress(0.1 * share))
    most_runs = settings.runs or USUAL_RUNS
    least_runs = settings.runs or LEAST_RUNS
    timings = _time_in_turns(chains, (most_runs, least_runs), lambda share: on_progress(0.1 + 0.65 * share))
    notes += _disturbances(timings, settings)
    groups = alike(timings)  # devices that only noise tells apart, whose runs are pooled
    found = list[Document]()
    overheads = [executor_overhead(group[0], most_runs, settings.quantile) for group in groups]
    for index, model in enumerate(models):
        layers: list[Document] = [
            {"name": block_name(n), "time": {}, "transfer": {}, "cut": list(block.outputs)}
            for n, block in enumerate(model.blocks)
        ]
        profile = {"sha256": model.network.file.sha256, "shapes": model.network.free_shapes}
        gains: dict[str, Document] = {"stream_gain": {}, "batch_gain": {}}
        for group, overhead in zip(groups, overheads, strict=True):
            names = [device.name for device in group]
            chain = chains[group[0]][index]
            pooled = np.concatenate([timings[device][index] for device in group])
            times = block_times(pooled, settings.quantile)
            times[0] += overhead.per_job
            times[1:] += overhead.per_block
            for layer, time in zip(layers, times, strict=True):
                if not math.isnan(time):
                    layer["time"] |= dict.fromkeys(names, settings.stated(time))
            for key, gain in zip(gains, (stream_gain(chain, group[0]), batch_gains(chain, group[0])), strict=True):
                gains[key] |= dict.fromkeys(names, gain) if gain else {}
        _add_transfers(layers, groups, chains, index, settings)
        found.append({"profile": profile | gains, "layers": layers})
        on_progress(0.75 + 0.25 * len(found) / len(models))
    return found


def block_times(runs: Timings, quantile: float) -> Timings:
    """Return each block's median time, scaled so that the blocks add up to the `quantile` of whole runs.

    Summing each block's own quantile would be too pessimistic, as it assumes that all blocks are slow in the same run.
    """
    medians = np.median(runs, axis=0)
    whole = np.quantile(np.nansum(runs, axis=1), quantile)
    times: Timings = medians * max(1.0, whole / (np.nansum(medians) or 1.0))
    return times


def _load(
    models: list[BlockedModel], devices: list[RuntimeDevice], notes: list[str], on_progress: Callable[[float], None]
) -> Chains:
    """Load every model on every device. Note the blocks that a device cannot run, and refuse one that none can."""
    engines = Engines()
    chains = Chains({device: [] for device in devices})
    for done, model in enumerate(models):
        refusals: list[str] = []
        for device in devices:
            chain = load_chain(engines, model, device, refusals)
            chains[device].append(chain)
            if left_out := [block_name(n) for n, engine in enumerate(chain.engines) if engine is None]:
                notes.append(f"Device {quoted(device.name)} cannot run {listed(left_out)}. {refusals[-1]}")
        # A block that no device can run is among those that the first device refused, whose reasons come first.
        engines_by_block = zip(*(own[-1].engines for own in chains.values()), strict=True)
        refused_by_first = [on_devices for on_devices in engines_by_block if on_devices[0] is None]
        for on_devices, refusal in zip(refused_by_first, refusals, strict=False):
            if not any(on_devices):
                raise InputError(f"{refusal}. No device can run that block; add a CPU device")
        on_progress((done + 1) / len(models))
    return chains


def _time_in_turns(
    chains: Chains, runs: tuple[int, int], on_progress: Callable[[float], None]
) -> dict[RuntimeDevice, list[Timings]]:
    """Time the models on all devices at once, or in several turns where devices share hardware.

    `runs` is the most and the least runs of each model. A turn is filled up with devices that were timed before, which
    only add load, and keep their earlier times.
    """
    turns: list[list[RuntimeDevice]] = []
    while waiting := [device for device in chains if not any(device in turn for turn in turns)]:
        turns.append(side_by_side([*waiting, *chains]))
    timings: dict[RuntimeDevice, list[Timings]] = {}

    def report(done: int, share: float) -> None:
        on_progress((done + share) / len(turns))

    for done, turn in enumerate(turns):
        own = {device: chains[device] for device in turn}
        timings = time_under_load(own, *runs, USUAL_SECONDS, partial(report, done)) | timings
    return {device: timings[device] for device in chains}


def _disturbances(timings: dict[RuntimeDevice, list[Timings]], settings: ProfileSettings) -> Iterator[str]:
    """Yield a note for each device on which slow runs took far longer than usual."""
    for device, own in timings.items():
        whole_runs = [np.nansum(runs, axis=1) for runs in own]
        usual = sum(np.median(times) for times in whole_runs)
        high = sum(np.quantile(times, settings.quantile) for times in whole_runs)
        if high > DISTURBED_RATIO * usual:
            yield (
                f"On {quoted(device.name)}, slow runs took {high / usual:.1f} times the usual, and the times allow for "
                "that. If other programs were running that will not be later, stop them and profile again."
            )


def _add_transfers(
    layers: list[Document], groups: list[list[RuntimeDevice]], chains: Chains, index: int, settings: ProfileSettings
) -> None:
    """Add the transfer times of model `index` to its layers.

    `groups` holds the devices that are alike, so one pair of devices stands for all pairs from the same two groups.
    """
    for sources, targets in itertools.product(groups, repeat=2):
        pairs = [(start, end) for start in sources for end in targets if start != end]
        if len(layers) == 1 or not pairs:
            continue
        source, target = ((device, chains[device][index]) for device in pairs[0])
        for layer, seconds in zip(layers[1:], time_transfers(source, target, settings.quantile)[1:], strict=True):
            for start, end in pairs:
                if end.name in layer["time"]:
                    layer["transfer"].setdefault(end.name, {})[start.name] = settings.stated(seconds)
    # A transfer time that is the same from every source is written as one number.
    for layer in layers:
        by_target = layer["transfer"].items()
        layer["transfer"] = {
            name: max(by_source.values()) if len({*by_source.values()}) == 1 else by_source
            for name, by_source in by_target
        }
