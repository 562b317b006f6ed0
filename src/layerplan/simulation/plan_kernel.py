"""The kernel that simulates the `plan` policy.

The order on each device is fixed, so the events need no queue: one pass over the wait graph gives a lap's times. Times
count from the start of the lap, so that they keep their digits in a long simulation.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.simulation.noise import noisy_time
from layerplan.simulation.recording import (
    NONE,
    Records,
    origin_of,
    record_end,
    record_unfinished,
    set_origin,
    withdraw_origins,
)

ROW, JOB_START, JOB_END = range(3)
"""The kinds of node."""
ABSENT, WAITING, RUNNING, DROPPED = range(4)
"""The states of a job. An absent one began before the simulation did."""


class Table(NamedTuple):
    """A wait graph with what a simulation adds to it. `WaitGraph` explains the fields that the two share."""

    hyperperiod: float
    kind: Ints
    task: Ints
    position: Ints
    """The number of each node's job among its task's jobs in the hyperperiod."""
    lap: Ints
    release: Floats
    time: Floats
    first_layer: Ints
    layer_count: Ints
    layer_time: Floats
    first_wait: Ints
    source: Ints
    delay: Floats
    back: Ints
    jobs_per_lap: Ints
    """By task, like the next five."""
    ring: Ints
    first_slot: Ints
    slot_wait: Floats
    """How long a sporadic task's arrival has waited for its slot."""
    stale_after: Floats
    """How long after its release a job that has not started may be dropped."""
    first_leader: Ints
    leader: Ints
    producer: Ints
    """For each link of a chain, the task before it."""
    first_read: Ints
    read: Ints
    """For each link and each job in the hyperperiod, the number of the producer's job that it uses."""
    end: NDArray[np.float64]
    """When each node ended in the last laps. The number of laps is a power of two, and lap n is at n modulo it."""
    state: Ints
    """The state of the job in each slot."""
    last_served: Floats
    """For each task, the release of its last job that was not dropped."""


@kernel
def _start_job(table: Table, records: Records, node: int, hyperperiod: int, slot: int, release: float) -> None:
    """Give a job its planned producers' data. It is dropped if a job that it is after was."""
    task = table.task[node]
    state = WAITING
    for place in range(table.first_leader[task], table.first_leader[task + 1]):
        if table.state[table.first_slot[table.leader[place]] + slot] == DROPPED:
            state = DROPPED
    table.state[table.first_slot[task] + slot] = state
    for number in range(records.series[task].first_link, records.series[task].end_link):
        link = records.links[number]
        origin = release
        if link.previous != NONE:
            producer = table.producer[number]
            read = table.read[table.first_read[number] + table.position[node]]
            read += hyperperiod * table.jobs_per_lap[producer]
            origin = origin_of(records, records.links[link.previous], read % table.ring[producer])
        set_origin(records, link, slot, origin)
    if state == DROPPED:
        withdraw_origins(records, task, slot)


@kernel
def _serve_or_drop(table: Table, records: Records, task: int, slot: int, release: float, lag: float) -> None:
    """Decide about a job whose first row could start `lag` after its release, by the executor's rule for overload."""
    if lag > table.stale_after[task] + records.resolution and release - table.last_served[task] < lag:
        table.state[table.first_slot[task] + slot] = DROPPED
        withdraw_origins(records, task, slot)
    else:
        table.state[table.first_slot[task] + slot] = RUNNING
        table.last_served[task] = release


@entry_point
def run_laps(table: Table, records: Records, first: int, last: int, factor: float, noise: Floats) -> None:
    """Simulate the laps from `first` up to but not including `last`, with all times multiplied by `factor`.

    `noise` is a batch of factors for single runs.
    """
    mask = table.end.shape[0] - 1
    for lap in range(first, last):
        began = lap * table.hyperperiod
        for node in range(len(table.kind)):
            task = table.task[node]
            hyperperiod = lap - table.lap[node]
            slot = (hyperperiod & mask) * table.jobs_per_lap[task] + table.position[node]
            job = table.first_slot[task] + slot
            release = table.release[node]
            if table.kind[node] == JOB_START:
                _start_job(table, records, node, hyperperiod, slot, began + release)

            has_data = table.state[job] == WAITING or table.state[job] == RUNNING
            now = release if has_data else -math.inf
            for wait in range(table.first_wait[node], table.first_wait[node + 1]):
                back = table.back[wait]
                ended = table.end[(lap - back) & mask, table.source[wait]] - back * table.hyperperiod
                now = max(now, ended + (factor * table.delay[wait] if has_data else 0.0))

            if table.state[job] == WAITING and table.time[node]:
                _serve_or_drop(table, records, task, slot, began + release, now - release)
            if table.state[job] == DROPPED:
                if table.kind[node] == JOB_END:
                    record_unfinished(records, task, True)
            elif has_data and table.kind[node] == JOB_END:
                record_end(records, task, slot, table.slot_wait[task] + now - release, began + now)
            elif has_data:
                layers = table.layer_count[node]
                now += factor * noisy_time(
                    table.layer_time, table.first_layer[node], layers, noise, records.totals[0].runs
                )
                records.totals[0].runs += layers
            table.end[lap & mask, node] = now
