"""`run`: a run of a fixed length, with made-up arrivals for the sporadic tasks."""

import contextlib
import random
import time
from collections.abc import Callable, Mapping
from typing import NoReturn

from layerplan.api.loading import FilePath
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import Problem
from layerplan.runtime.execution.executor import Executor
from layerplan.runtime.execution.jobs import InputCallback, OutputCallback
from layerplan.runtime.execution.measurements import Measurements, PolicyName
from layerplan.runtime.levels import AnyResult

PROGRESS_SECONDS = 0.5
"""The time between two reports of progress. It is long, since drawing takes a core from a worker."""


def run(
    problem: Problem,
    result: AnyResult | None = None,
    duration: float = 10.0,
    *,
    seed: int = 0,
    inputs: Mapping[str, InputCallback | FilePath] | FilePath | None = None,
    outputs: Mapping[str, OutputCallback] | None = None,
    policy: PolicyName = "plan",
    pack: bool = False,
    level: int | None = None,
    ladder: bool = False,
    govern: bool = False,
    power_budget: float | None = None,
    devices: Mapping[str, str] | None = None,
    **misspelt: NoReturn,
) -> Measurements:
    """Execute a schedule for `duration` seconds, or until Ctrl-C, and return the measurements.

    A task that `inputs` leaves out runs on the samples that it was profiled on, or else on made-up inputs, unless its
    time depends on them.

    Args:
        problem: A `Workload` or a `Plan` that `profile` made, so that it names its models.
        result: The problem's schedule, as a result, a dict or the path of a file. The `plan` policy needs one. The
            others take only the devices from it, and without it balance whole models over the devices.
        duration: The seconds for which jobs are released.
        seed: Fixes the random arrivals of sporadic tasks, which come one to two times their `min_gap` apart.
        inputs: For each task, a function `function(job)` that returns a job's inputs as an array or a dict of arrays.
            A folder of samples may stand in place of a function, or of the whole mapping.
        outputs: For each task, a function `function(job, outputs)` that receives a dict of arrays, on its own thread.
        policy: What decides the next block: `plan` follows the schedule's table, `priority` takes the most urgent
            ready block, and `threads` runs each whole model on a free-running thread.
        pack: Run jobs side by side or in batches where the profile shows a gain. It needs the `priority` policy.
        level: The level of the result's ladder to run, in place of the result's own schedule.
        ladder: Load all levels of the ladder, so that `Executor.switch_to` can move between them.
        govern: Load all levels, and let a `Governor` move between them as the machine's load changes.
        power_budget: The watts that the governor keeps the machine within. It needs `govern`.
        devices: What each named device is, as in `{"a": "cpu:0-3"}`, in place of the workload's record.
        misspelt: Never give this. A type checker rejects any other keyword, and the call names the nearest option.

    Raises:
        InputError: An option is unknown or invalid, or the result, models or inputs do not fit the problem.
    """
    require_duration(duration)
    executor = Executor(
        problem,
        result,
        inputs=inputs,
        outputs=outputs,
        policy=policy,
        pack=pack,
        level=level,
        ladder=ladder,
        govern=govern,
        power_budget=power_budget,
        devices=devices,
        **misspelt,
    )
    return run_for(executor, duration, seed)


def require_duration(duration: float) -> None:
    """Refuse a duration that is not positive."""
    if not duration > 0:
        raise InputError(f"the duration {quoted(duration)} is not positive; give the seconds to run for")


def run_for(
    executor: Executor, duration: float, seed: int, on_progress: Callable[[float], None] = lambda share: None
) -> Measurements:
    """Run a loaded executor for `duration` seconds or until Ctrl-C, and return its measurements.

    Sporadic jobs arrive at random times that `seed` fixes. `on_progress` is called with the share of the time that is
    over.
    """
    rng = random.Random(seed)
    gaps = executor.sporadic
    interrupted = False
    arrivals = {task: rng.uniform(0, gap) for task, gap in gaps.items()}
    last_progress = 0.0
    try:
        executor.start(duration)
        while (now := executor.seconds) < duration:
            for task in (task for task, at in arrivals.items() if at <= now):
                executor._arrive(task)
                arrivals[task] = executor.seconds + gaps[task] * rng.uniform(1, 2)
            if now >= last_progress + PROGRESS_SECONDS:
                last_progress = now
                on_progress(now / duration)
            time.sleep(max(0.0, min(last_progress + PROGRESS_SECONDS, duration, *arrivals.values()) - now))
    except KeyboardInterrupt:
        interrupted = True
    finally:
        with contextlib.suppress(KeyboardInterrupt):  # a second one gives up on the jobs in flight
            executor.stop()
    return executor.measurements().model_copy(update={"interrupted": interrupted})
