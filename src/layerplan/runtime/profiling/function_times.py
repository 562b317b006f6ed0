"""Timing the user's Python functions on each CPU device, while the other CPU devices run models.

A trial runs the pipelines' jobs one after the other on real inputs. In each of its rounds, every task has one job.
A step is one function or model of a task. A host is a CPU device on which functions may run.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from time import perf_counter, sleep
from typing import NamedTuple

import numpy as np

from layerplan.runtime.devices import RuntimeDevice, pin
from layerplan.runtime.engines import Engine
from layerplan.runtime.models.file import Tensors
from layerplan.runtime.profiling.measuring import LEAST_RUNS, USUAL_RUNS, USUAL_SECONDS, ProfileSettings
from layerplan.runtime.profiling.overhead import executor_overhead
from layerplan.runtime.profiling.timing import PAUSE_SECONDS, ROUNDS_PER_PAUSE, alike, side_by_side
from layerplan.runtime.profiling.trial import CallRun, Trial, TrialStep

RUNS_PER_SAMPLE = 2
"""The fewest times that each sample is timed. The faster run counts, since noise only ever adds time."""


class FunctionTime(NamedTuple):
    """What was measured of one function, in seconds and without the safety factor."""

    by_device: dict[RuntimeDevice, float]
    """Its time on each device, with the time to wake that device's worker."""
    undisturbed: float
    """Its time on its slowest sample when nothing interrupts it."""


FunctionTimes = dict[TrialStep, FunctionTime]


def time_functions(
    trial: Trial,
    first_calls: list[CallRun],
    hosts: list[RuntimeDevice],
    settings: ProfileSettings,
    on_progress: Callable[[float], None],
) -> FunctionTimes:
    """Time every function on each of `hosts`. `first_calls` stand in for a function that no timed job reaches."""
    calls: dict[RuntimeDevice, dict[TrialStep, list[CallRun]]] = {}
    for done, host in enumerate(hosts):
        # The other hosts that can run beside this one are kept busy with models, as they would be in a run.
        load = [partial(_run_models, other, trial.whole_models(other)) for other in side_by_side([host, *hosts])[1:]]
        trial.whole_models(host)  # loaded before the timing starts
        timed: list[CallRun] = []
        with in_background(load), ThreadPoolExecutor(1, initializer=pin, initargs=(host.cores,)) as worker:
            for share in _rounds(trial, settings, USUAL_SECONDS / len(hosts)):
                timed += worker.submit(trial.run_round, host).result()
                on_progress((done + share) / len(hosts))
        calls[host] = by_step(first_calls) | by_step(timed)
    times = {
        step: FunctionTime({}, max(on_slowest_sample(own[step]) for own in calls.values()))
        for step in by_step(first_calls)
    }
    for group in _alike_hosts(calls):
        waking = executor_overhead(group[0], settings.runs or USUAL_RUNS, settings.quantile).per_job
        for step, time in times.items():
            runs = [run for host in group for run in calls[host][step]]
            time.by_device.update(dict.fromkeys(group, waking + function_time(runs, settings.quantile)))
    return times


def _alike_hosts(calls: dict[RuntimeDevice, dict[TrialStep, list[CallRun]]]) -> list[list[RuntimeDevice]]:
    """Group the devices on which the functions' median times differ only by noise."""
    timings = {}
    for host, own in calls.items():
        medians = [np.median([run.seconds for run in runs]) for runs in own.values()]
        timings[host] = [np.array([medians])]  # as one run of one model, whose blocks are the functions
    return alike(timings)


def function_time(runs: list[CallRun], quantile: float) -> float:
    """Return the `quantile` of a function's times, or its time on its slowest sample if that is longer."""
    return max(float(np.quantile([run.seconds for run in runs], quantile)), on_slowest_sample(runs))


def on_slowest_sample(runs: list[CallRun]) -> float:
    """Return a function's time on the sample whose fastest run is the longest."""
    fastest: dict[int, float] = {}
    for run in runs:
        fastest[run.sample] = min(run.seconds, fastest.get(run.sample, np.inf))
    return max(fastest.values())


def by_step(calls: Iterable[CallRun]) -> dict[TrialStep, list[CallRun]]:
    """Group calls by their step."""
    grouped: dict[TrialStep, list[CallRun]] = {}
    for call in calls:
        grouped.setdefault(call.step, []).append(call)
    return grouped


@contextmanager
def in_background(works: Sequence[Callable[[threading.Event], None]]) -> Iterator[None]:
    """Run each `work(stop)` on a thread of its own, and set `stop` when the block ends."""
    stop = threading.Event()
    with ThreadPoolExecutor(max(1, len(works))) as pool:
        futures = [pool.submit(work, stop) for work in works]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def _rounds(trial: Trial, settings: ProfileSettings, seconds: float) -> Iterator[float]:
    """Yield once before each round, with the share of the work that is done. Pause before some, as between frames.

    The rounds end after `most` of them, or once `seconds` have passed and there have been `least`.
    """
    least = max(settings.runs or LEAST_RUNS, RUNS_PER_SAMPLE * trial.sample_count)
    most = max(settings.runs or USUAL_RUNS, least)
    began = perf_counter()
    for done in range(most):
        share = max(done / most, min(done / least, (perf_counter() - began) / seconds))
        if share >= 1:
            return
        if done % ROUNDS_PER_PAUSE == 1:
            sleep(PAUSE_SECONDS)
        yield share


def _run_models(device: RuntimeDevice, models: list[tuple[Engine, Tensors]], stop: threading.Event) -> None:
    """Keep a device busy with whole models until `stop` is set."""
    pin(device.cores)
    while models and not stop.is_set():
        for engine, inputs in models:
            engine.run(dict(inputs))
