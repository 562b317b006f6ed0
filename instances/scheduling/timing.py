"""When each task's jobs arrive and are due, once defaults, `after` and `min_gap` are worked out.

A task's *leaders* are the tasks that it is `after`. A task with `min_gap` is *sporadic*: it may arrive at any time. The
schedule reserves a periodic *slot* for it, and each arrival waits for the next slot.
"""

import graphlib
import math
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from layerplan.core.errors import listed, quoted, unknown
from layerplan.core.fields import spelled

if TYPE_CHECKING:
    from layerplan.instances.scheduling.problem import Task


class Timing(NamedTuple):
    """A task's period, deadline and release, exactly and in the workload's unit."""

    period: Fraction
    """The time between two jobs. For a sporadic task, it is the period of its reserved slot."""
    deadline: Fraction
    release: Fraction
    phase_of: str | None
    """If the solver chooses the release, the task for which it does so: this one, or one that it follows."""
    wait: Fraction
    """How long an arrival can wait for its slot, or 0 if the task is periodic. It counts towards the response."""


def stated_period(task: "Task", second: int) -> Fraction | None:
    """The period that the task's `rate` or `period` gives, if any. `second` is one second in the workload's unit."""
    return second / task.rate if task.rate else task.period


def work_out_timings(tasks: list["Task"], second: int) -> dict[str, Timing]:
    """Each task's timing by name, ordered so that leaders come before the tasks that are after them.

    Raises ValueError for a contradiction.
    """
    number = {task.name: index for index, task in enumerate(tasks)}
    periods = [period for task in tasks if (period := stated_period(task, second))]
    shortest = min(periods or [_longest_slot(task) for task in tasks])
    timings: dict[str, Timing] = {}
    for name in _leaders_first(tasks, number):
        task = tasks[number[name]]
        try:
            leaders = [(tasks[number[other]], timings[other]) for other in task.after]
            timings[name] = _timing(task, stated_period(task, second), shortest, leaders)
        except ValueError as error:
            raise ValueError(f"tasks[{number[name]}] {quoted(name)}: {error}") from None
    return timings


def _leaders_first(tasks: list["Task"], number: dict[str, int]) -> list[str]:
    if not any(task.after for task in tasks):
        return list(number)
    for task in tasks:
        for name in task.after:
            if name not in number:
                raise ValueError(
                    f"tasks[{number[task.name]}] {quoted(task.name)}, after: {unknown('task', name, number)}"
                )
    try:
        return list(graphlib.TopologicalSorter({task.name: task.after for task in tasks}).static_order())
    except graphlib.CycleError as error:
        raise ValueError(f"the tasks {listed(error.args[1][1:])} wait in a cycle; remove one `after`") from None


def _longest_slot(task: "Task") -> Fraction:
    """The longest period that a sporadic task's slot may have: an arrival can wait one period, and then has to run."""
    assert task.min_gap
    return min(task.min_gap, (task.deadline or task.min_gap) / 2)


def _timing(task: "Task", period: Fraction | None, shortest: Fraction, leaders: list[tuple["Task", Timing]]) -> Timing:
    """Work out one task's timing. `shortest` is the workload's shortest period, with which a slot is kept in step."""
    if period is None and leaders:
        period = leaders[0][1].period
    elif period is None:
        longest = _longest_slot(task)
        # The largest multiple of `shortest` up to `longest` or, if there is none, the largest `shortest / n`.
        period = shortest * (longest // shortest) or shortest / math.ceil(shortest / longest)
    for leader, timing in leaders:
        if leader.min_gap != task.min_gap:
            raise ValueError(f"it is after {quoted(leader.name)}, so give both the same `min_gap`, or neither")
        if timing.period != period:
            both = f"{spelled(period)} and {spelled(timing.period)}"
            raise ValueError(f"it is after {quoted(leader.name)}, but their periods are {both}; make them equal")
    if task.min_gap and period > task.min_gap:
        raise ValueError("its period is longer than its `min_gap`, so arrivals would pile up; shorten the period")

    release = Fraction(0)
    phase_of = None
    if isinstance(task.release, Fraction):
        release = task.release
    elif leaders and (task.release is None or task.min_gap):
        phases = {timing.phase_of for _, timing in leaders}
        if len(phases) > 1:
            raise ValueError("the tasks that it is after have no release in common; fix theirs, or give it its own")
        release = min(timing.release for _, timing in leaders)
        phase_of = phases.pop()
    elif task.release == "auto" or task.min_gap:
        phase_of = task.name
    deadline = (task.min_gap or period) if task.deadline is None else task.deadline
    return Timing(period, deadline, release, phase_of, period if task.min_gap else Fraction(0))
