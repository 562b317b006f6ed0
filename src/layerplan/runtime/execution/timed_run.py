"""`run`: a run of a fixed length, with made-up arrivals for the sporadic tasks."""

import contextlib
import random
import time
from collections.abc import Callable
from typing import Any

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import Problem
from layerplan.runtime.execution.executor import Executor
from layerplan.runtime.execution.measurements import Measurements
from layerplan.runtime.levels import AnyResult

PROGRESS_SECONDS = 0.5
"""Seldom, since drawing takes a core from a worker."""


def run(
    problem: Problem, result: AnyResult | None = None, duration: float = 10.0, *, seed: int = 0, **options: Any
) -> Measurements:
    """Execute a schedule for `duration` seconds, or until Ctrl-C. `options` are those of `Executor`.

    A sporadic task arrives at random, one to two times its `min_gap` after the last. A task that `inputs` leaves out
    runs on the samples that it was profiled on, or else on made-up inputs, unless its time depends on them.
    """
    require_duration(duration)
    return run_for(Executor(problem, result, **options), duration, seed)


def require_duration(duration: float) -> None:
    if not duration > 0:
        raise InputError(f"the duration {quoted(duration)} is not positive; give the seconds to run for")


def run_for(
    executor: Executor, duration: float, seed: int, on_progress: Callable[[float], None] = lambda share: None
) -> Measurements:
    chance, gaps, interrupted = random.Random(seed), executor.sporadic, False
    arrivals = {task: chance.uniform(0, gap) for task, gap in gaps.items()}
    shown = 0.0
    try:
        executor.start(duration)
        while (now := executor.seconds) < duration:
            for task in (task for task, at in arrivals.items() if at <= now):
                executor._arrive(task)
                arrivals[task] = executor.seconds + gaps[task] * chance.uniform(1, 2)
            if now >= shown + PROGRESS_SECONDS:
                on_progress((shown := now) / duration)
            time.sleep(max(0.0, min(shown + PROGRESS_SECONDS, duration, *arrivals.values()) - now))
    except KeyboardInterrupt:
        interrupted = True
    finally:
        with contextlib.suppress(KeyboardInterrupt):  # a second one gives up on the jobs in flight
            executor.stop()
    return executor.measurements().model_copy(update={"interrupted": interrupted})
