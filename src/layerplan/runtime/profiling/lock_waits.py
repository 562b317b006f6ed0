"""How long a model's blocks may wait for the interpreter lock while another task's function holds it.

A block is a part of a model that runs as one layer. A function is a task's Python step, such as pre-processing. A trial
runs the tasks' jobs one after the other on real inputs, in rounds of one job for each task.

A block computes without the lock, but its worker needs it for a moment to start the block, and again when that ends.
Python code hands the lock over within the switch interval. One long call of compiled code may keep it throughout.
"""

import bisect
import math
import select
import statistics
import threading
from functools import partial
from time import perf_counter
from typing import NamedTuple

from layerplan.runtime.devices import RuntimeDevice, pin
from layerplan.runtime.interpreter import SWITCH_INTERVAL
from layerplan.runtime.profiling.function_times import FunctionTimes, by_step, in_background
from layerplan.runtime.profiling.trial import CallRun, Trial, TrialStep

ROUNDS = 15
"""The most rounds of a trial in which the waits are measured. More give a steadier median, and take longer."""
LEAST_WAIT_SECONDS = SWITCH_INTERVAL / 4
"""Shorter waits are not recorded, since the measuring thread takes about as long by itself."""
LONG_HOLD_SECONDS = 0.002
"""A function that keeps the lock for this long at a time gets a note, since it slows every other task."""


class LockUse(NamedTuple):
    """How one function uses the interpreter lock. Times are in seconds."""

    task: str
    function: str
    period: float
    """The time between two jobs of its task."""
    time: float
    """The time that it runs for, on its slowest sample."""
    hold: float
    """The longest time for which it keeps the lock from another thread."""


def measure_lock_use(
    trial: Trial, times: FunctionTimes, host: RuntimeDevice, other: RuntimeDevice, runs: int | None
) -> list[LockUse]:
    """Run the trial on `host`, while a thread on the cores of `other` asks for the lock again and again."""
    waits: list[tuple[float, float]] = []
    # The first wait counts from here, since a function that keeps the lock may delay the very start of that thread.
    with in_background([partial(_ask_for_the_lock, other, perf_counter(), waits)]):
        rounds = min(ROUNDS, runs or ROUNDS)
        calls = by_step(host.call(lambda: [call for _ in range(rounds) for call in trial.run_round(host)]))

    def hold(step: TrialStep) -> float:
        """Return how long a function may hold the lock at once.

        That is the median share of a call spent in its longest hold, times `undisturbed`, the time of the slowest
        sample. A function that no job reached here is taken to keep the lock throughout.
        """
        shares = [_longest_share(call, waits) for call in calls.get(step, ())]
        return times[step].undisturbed * statistics.median(shares or [1.0])

    return [
        LockUse(task.name, step.label, task.period, times[step].undisturbed, hold(step))
        for task in trial.tasks
        for step in task.steps
        if step.function
    ]


def allowance(task: str, period: float, requests: int, uses: list[LockUse]) -> float:
    """Return the seconds that one job may wait in all, if its workers ask for the lock `requests` times.

    Each request may meet the longest hold of another task's function. But a job cannot wait for longer than those
    functions run within its period.
    """
    others = [use for use in uses if use.task != task]
    longest_hold = max((use.hold for use in others), default=0.0)
    # The ratio is rounded first, so that a float such as 3.0000000001 counts as 3 calls.
    time_in_functions = sum(use.time * math.ceil(round(period / use.period, 6)) for use in others)
    return min(requests * longest_hold, time_in_functions)


def long_holds(uses: list[LockUse]) -> list[str]:
    """Return a note for each function that keeps the lock for long."""
    return [
        f"{use.function} keeps Python's interpreter lock for up to {1000 * use.hold:.1f} ms at a time, and the times "
        "of other tasks' blocks allow for that. Splitting its long calls of compiled code would shorten those times."
        for use in uses
        if use.hold > LONG_HOLD_SECONDS
    ]


def _ask_for_the_lock(
    device: RuntimeDevice, start: float, waits: list[tuple[float, float]], stop: threading.Event
) -> None:
    """Give up the lock and take it back from `start` until `stop`, and add each wait's start and end to `waits`."""
    pin(device.cores)
    is_last = False
    while not is_last:
        is_last = stop.is_set()  # one more pass after the stop records the final wait
        select.select([], [], [], 0)  # gives up the lock, and asks for it again at once
        end = perf_counter()
        if end - start > LEAST_WAIT_SECONDS:
            waits.append((start, end))
        start = end


def _longest_share(call: CallRun, waits: list[tuple[float, float]]) -> float:
    """Return the longest wait during a call, as a fraction of the call's time."""
    # The waits are in order, and waits[first:last] are those that overlap the call.
    first = bisect.bisect(waits, call.start, key=lambda wait: wait[1])
    last = bisect.bisect(waits, call.end, key=lambda wait: wait[0])
    longest = max((min(end, call.end) - max(start, call.start) for start, end in waits[first:last]), default=0.0)
    return longest / call.seconds
