"""The kernel that simulates the `plan` policy.

That policy follows a schedule's order on each device, so the events need no queue. The *wait graph* says what waits for
what in one hyperperiod, and one pass over it gives the times of one repetition, a *lap*. Its nodes are each job's start
and end, and its *rows*: layers of one job that run back to back on one device. Times count from the start of the lap,
so that they keep their digits in a long simulation.

Each task has a ring of *slots* for its jobs in flight. A *link* is one task's place on one chain from a sensor to an
output, and a job's *origin* on a link is the release of the sensor data that it works on.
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
    """A wait graph with what a simulation adds to it. An array `first_x` says where each item's entries begin."""

    hyperperiod: float
    # By node.
    kind: Ints
    task: Ints
    position: Ints
    """The number of each node's job among its task's jobs in the hyperperiod."""
    lap: Ints
    """How many laps after the lap of its job's hyperperiod the node runs."""
    release: Floats
    """The release of the node's job, counted from the start of the lap in which the node runs."""
    time: Floats
    first_layer: Ints
    layer_count: Ints
    layer_time: Floats
    """By layer, where a node has `layer_count` layers from `first_layer` on."""
    first_wait: Ints
    """By node: where its waits begin."""
    # By wait. The node starts no earlier than `delay` after the end of the node `source`, `back` laps earlier.
    source: Ints
    delay: Floats
    back: Ints
    # By task.
    jobs_per_lap: Ints
    ring: Ints
    """How many slots it has."""
    first_slot: Ints
    slot_wait: Floats
    """How long a sporadic task's arrival has waited for its planned release. This is not a slot of the ring."""
    stale_after: Floats
    """How long after its release a job that has not started may be dropped."""
    first_leader: Ints
    # Others.
    leader: Ints
    """For each task in turn, the tasks that it runs `after`."""
    producer: Ints
    """For each link of a chain, the task before it."""
    first_read: Ints
    read: Ints
    """For each link and each job in the hyperperiod, the number of the producer's job that it uses."""
    end: NDArray[np.float64]
    """[lap, node]: when the node ended. The number of laps kept is a power of two, and lap n is at n modulo it."""
    state: Ints
    """The state of the job in each slot, at index `first_slot[task] + slot`."""
    last_served: Floats
    """For each task, the release of its last job that was not dropped."""


@kernel
def _start_job(table: Table, records: Records, node: int, job_lap: int, slot: int, release: float) -> None:
    """Give a job the data of the jobs that the schedule has it read. Drop it if a job that it is `after` was."""
    task = table.task[node]
    state = WAITING
    for place in range(table.first_leader[task], table.first_leader[task + 1]):
        if table.state[table.first_slot[table.leader[place]] + slot] == DROPPED:
            state = DROPPED
    table.state[table.first_slot[task] + slot] = state
    for link_number in range(records.series[task].first_link, records.series[task].end_link):
        link = records.links[link_number]
        origin = release
        if link.previous != NONE:
            producer = table.producer[link_number]
            read = table.read[table.first_read[link_number] + table.position[node]]
            read += job_lap * table.jobs_per_lap[producer]
            origin = origin_of(records, records.links[link.previous], read % table.ring[producer])
        set_origin(records, link, slot, origin)
    if state == DROPPED:
        withdraw_origins(records, task, slot)


@kernel
def _serve_or_drop(table: Table, records: Records, task: int, slot: int, release: float, lag: float) -> None:
    """Run or drop a job whose first row could start `lag` after its release, by the executor's rule for overload.

    A stale job is dropped, unless its task has gone without a job for at least `lag`.
    """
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
    mask = table.end.shape[0] - 1  # `lap & mask` is the lap's row of `end`
    for lap in range(first, last):
        began = lap * table.hyperperiod
        for node in range(len(table.kind)):
            task = table.task[node]
            job_lap = lap - table.lap[node]
            slot = (job_lap & mask) * table.jobs_per_lap[task] + table.position[node]
            state_index = table.first_slot[task] + slot
            release = table.release[node]
            if table.kind[node] == JOB_START:
                _start_job(table, records, node, job_lap, slot, began + release)

            # An absent or dropped job takes no time, but its nodes still pass on their waits, to keep the devices'
            # order.
            has_data = table.state[state_index] == WAITING or table.state[state_index] == RUNNING
            now = release if has_data else -math.inf
            for wait in range(table.first_wait[node], table.first_wait[node + 1]):
                back = table.back[wait]
                ended = table.end[(lap - back) & mask, table.source[wait]] - back * table.hyperperiod
                now = max(now, ended + (factor * table.delay[wait] if has_data else 0.0))

            if table.state[state_index] == WAITING and table.time[node]:
                _serve_or_drop(table, records, task, slot, began + release, now - release)
            if table.state[state_index] == DROPPED:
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
