"""A schedule as a graph of what waits for what, once its start times are forgotten and only its order is kept.

The graph holds one hyperperiod, and repeats for ever. One repetition is a *lap*. The nodes are the dispatch table's
*rows*, each of which is some layers of one job that run back to back on one device. Each job has two more nodes, which
take no time: one before its first rows, and one after its last. A node starts once its job is released and all its
waits are over. This is how the executor's `plan` policy runs a table.

A per-job schedule *lists* every job of the hyperperiod. A strictly periodic one lists one job for each task, which the
task's other jobs repeat. A task's *producers* are the tasks that it `reads` or is `after`.
"""

import contextlib
import graphlib
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from layerplan.core import limits
from layerplan.core.vectors import Floats, Ints, csr_members, csr_offsets, ints
from layerplan.instances.scheduling.checker.chains import job_times, jobs_read
from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob, cycle_of, resolution_of
from layerplan.instances.scheduling.dispatch import count_jobs
from layerplan.instances.scheduling.dispatch_pieces import last_pieces, pieces_of
from layerplan.instances.scheduling.problem import Workload

NO_DEVICE = -1
"""The device of a node that takes no time, and so has no place in any device's order."""


class Waits(NamedTuple):
    """The graph's edges. In each, `target` starts no earlier than `delay` after `source` has ended."""

    source: Ints
    target: Ints
    delay: Floats
    back: Ints
    """How many laps earlier the source runs than the target: 0 for the same lap, 1 for the lap before."""


@dataclass(frozen=True)
class WaitGraph:
    """The nodes of one lap, numbered so that each comes after all that it waits for in the same lap.

    Jobs are numbered task by task, in the workload's order. Times are the stated ones, in the workload's unit.
    """

    hyperperiod: float
    first_job: Ints
    """Where each task's jobs begin. A last entry gives the number of jobs."""
    start_node: Ints
    """For each job, the node that its first rows wait for."""
    end_node: Ints
    """For each job, the node that waits for its last rows."""
    producers: dict[tuple[str, str], Ints]
    """`producers[reader, producer][k]` is the producer's job whose output the reader's job k uses.

    The keys are tasks' names. Here jobs are counted within their task, and -1 is its last job of the lap before.
    """
    job: Ints
    """Each node's job."""
    lap: Ints
    """For each node, how many laps after its job's own lap it runs. A job may run on past its hyperperiod's end."""
    release: Floats
    """The release of each node's job, counted from the start of the lap in which the node runs."""
    time: Floats
    """How long each node takes."""
    first_layer: Ints
    """Where each node's layers begin in `layer_time`."""
    layer_count: Ints
    layer_time: Floats
    """The time of each layer of the jobs that the schedule lists."""
    waits: Waits
    """The edges, sorted by target."""
    first_wait: Ints
    """Where each node's waits begin. A last entry gives the number of waits."""


def count_unrolled(workload: Workload) -> dict[str, int]:
    """How many jobs each task has in the graph. Raises `InputError` if the hyperperiod is too long to unroll."""
    counts = count_jobs(workload)
    limits.require_at_most(sum(counts.values()), limits.UNROLLED_JOBS, "jobs in its hyperperiod")
    return counts


class _Node(NamedTuple):
    """A node of a listed job. The defaults are for the job's start and end."""

    middle: float
    """The time halfway between its planned start and end."""
    time: float = 0.0
    device: int = NO_DEVICE
    first_layer: int = 0
    layer_count: int = 0


@dataclass
class _ListedJobs:
    """The nodes and waits of the jobs that a schedule lists."""

    device_numbers: dict[str, int]
    resolution: float
    """The difference below which two times count as equal."""
    nodes: list[_Node] = field(default_factory=list)
    waits: list[tuple[int, int, float]] = field(default_factory=list)
    """Each wait's source, target and delay. Nodes are counted within their job: 0 is its start, and 1 its first row."""
    layer_times: list[float] = field(default_factory=list)
    node_counts: list[int] = field(default_factory=list)
    wait_counts: list[int] = field(default_factory=list)

    def add(self, job: ScheduledJob) -> None:
        """Add a job's start node, its rows and its end node, and the waits between them."""
        pieces = pieces_of(job, self.resolution)
        # Where a schedule reserves a margin, `job` holds times and transfers that were multiplied by `job.stretch`.
        # The graph holds the stated ones, so that its users can apply a factor of their own.
        times = [run.time / job.stretch for run in job.runs]
        rows = []
        waits = []
        for node, (first, last, inputs) in enumerate(pieces, start=1):
            first_run = job.runs[first]
            time = sum(times[first : last + 1])
            device = self.device_numbers[first_run.device] if time else NO_DEVICE
            middle = (first_run.start + job.runs[last].end) / 2
            rows.append(_Node(middle, time, device, len(self.layer_times) + first, last - first + 1))
            for source, delay in inputs.items():
                waits.append((source + 1, node, delay / job.stretch))
            if not inputs:
                waits.append((0, node, 0.0))
        waits += [(source + 1, len(rows) + 1, 0.0) for source in last_pieces(pieces)]
        start = min(job.runs[piece.first].start for piece in pieces)
        last_middle = max(row.middle for row in rows)
        self.nodes += [_Node(start), *rows, _Node(last_middle)]
        self.waits += waits
        self.layer_times += times
        self.node_counts.append(len(rows) + 2)
        self.wait_counts.append(len(waits))


def wait_graph(workload: Workload, jobs: Jobs) -> WaitGraph:
    """Unroll a schedule into its graph. The order and the producers are those at the times that `jobs` has.

    Raises `InputError` if the hyperperiod is too long to unroll.
    """
    counts = count_unrolled(workload)
    resolution = resolution_of(workload)
    hyperperiod = float(cycle_of({name: own[0].timing for name, own in jobs.items()}))
    listed = _ListedJobs({name: number for number, name in enumerate(workload.device_names())}, resolution)
    for each in itertools.chain(*jobs.values()):
        listed.add(each)
    original, shift = _repetitions(jobs, counts)

    # Nodes are numbered in three ways:
    # - *listed*: by position in `listed.nodes`. This indexes `middle`, `time`, `device` and the two layer columns.
    # - *unrolled*: job by job through the hyperperiod. This indexes `job`, `planned` and `lap`, and `first_node` holds
    #   each job's first such number.
    # - *final*: in the order in which they run within a lap, as the graph has them.
    sizes = ints(listed.node_counts)[original]
    first_node = csr_offsets(sizes)
    job = np.repeat(np.arange(len(original)), sizes)
    listed_of_unrolled = csr_members(csr_offsets(listed.node_counts), original)
    middle, time, device, first_layer, layer_count = (np.array(column) for column in zip(*listed.nodes, strict=True))
    # Rows are ordered by their middles. Rounding may swap one row's end with the next one's start, but not two middles.
    planned = middle[listed_of_unrolled] + shift[job]
    lap = np.floor((planned + resolution) / hyperperiod).astype(np.int64)

    first_job = csr_offsets([counts[name] for name in jobs])
    producers = _producers(jobs, counts, resolution)
    between = _waits_between_jobs(producers, list(jobs), first_job, first_node)
    source, target, delay, laps_between_jobs = _joined([_waits_within_jobs(listed, original, first_node), *between])
    # A node may run in a later lap than its job's, so the laps between two nodes differ from those between their jobs.
    back = laps_between_jobs + lap[target] - lap[source]

    unrolled_of_final = _order(planned - lap * hyperperiod, Waits(source, target, delay, back), resolution)
    final_of_unrolled = np.empty_like(unrolled_of_final)
    final_of_unrolled[unrolled_of_final] = np.arange(len(unrolled_of_final))
    listed_of_final = listed_of_unrolled[unrolled_of_final]
    data_waits = Waits(final_of_unrolled[source], final_of_unrolled[target], delay, back)
    del source, target, laps_between_jobs  # 80 MB each at the limit on waits, and the next step needs the most memory
    waits = _by_target(_joined([data_waits, *_waits_for_hardware(workload, device[listed_of_final])]))
    releases = np.array([each.release for each in itertools.chain(*jobs.values())])[original] + shift
    return WaitGraph(
        hyperperiod=hyperperiod,
        first_job=first_job,
        start_node=final_of_unrolled[first_node[:-1]],
        end_node=final_of_unrolled[first_node[1:] - 1],
        producers=producers,
        job=job[unrolled_of_final],
        lap=lap[unrolled_of_final],
        release=(releases[job] - lap * hyperperiod)[unrolled_of_final],
        time=time[listed_of_final],
        first_layer=first_layer[listed_of_final],
        layer_count=layer_count[listed_of_final],
        layer_time=np.array(listed.layer_times),
        waits=waits,
        first_wait=csr_offsets(np.bincount(waits.target, minlength=len(unrolled_of_final))),
    )


def _repetitions(jobs: Jobs, counts: dict[str, int]) -> tuple[Ints, Floats]:
    """For each job of the hyperperiod, the listed job that it repeats, and the time by which it is later."""
    originals = []
    shifts = []
    listed = 0
    for name, own in jobs.items():
        repetition, position = np.divmod(np.arange(counts[name]), len(own))
        originals.append(listed + position)
        shifts.append(repetition * float(own[0].repeats))
        listed += len(own)
    return np.concatenate(originals), np.concatenate(shifts)


def _producers(jobs: Jobs, counts: dict[str, int], resolution: float) -> dict[tuple[str, str], Ints]:
    """Find which job of each of its producers every job uses, in the form of `WaitGraph.producers`."""
    tasks = [own[0].task for own in jobs.values()]
    links = sum(counts[task.name] * (len(task.after) + len(task.reads)) for task in tasks)
    limits.require_at_most(links, limits.WAITS, "pairs of jobs that wait for each other")
    involved = {name for task in tasks if task.reads for name in (task.name, *task.reads)}
    times = {name: job_times(jobs[name]) for name in involved}
    producers = {}
    for task in tasks:
        numbers = np.arange(counts[task.name])
        for name in task.reads:
            producers[task.name, name], _ = jobs_read(times[task.name], times[name], numbers, resolution)
        for name in task.after:
            producers[task.name, name] = numbers
    return producers


def _waits_within_jobs(listed: _ListedJobs, original: Ints, first_node: Ints) -> Waits:
    """Copy the listed jobs' waits to each job of the hyperperiod. `back` is 0, as if no node ran in a later lap."""
    sizes = ints(listed.wait_counts)[original]
    limits.require_at_most(int(sizes.sum()), limits.WAITS, "pairs of rows that wait for each other")
    copied = csr_members(csr_offsets(listed.wait_counts), original)
    offset = np.repeat(first_node[:-1], sizes)
    source, target, delay = (np.array(column)[copied] for column in zip(*listed.waits, strict=True))
    return Waits(source + offset, target + offset, delay, np.zeros_like(source))


def _waits_between_jobs(
    producers: dict[tuple[str, str], Ints], tasks: list[str], first_job: Ints, first_node: Ints
) -> list[Waits]:
    """Make each job's start wait for the ends of the producers' jobs that it uses.

    `back` is the laps between the two jobs, as if no node ran in a later lap than its job.
    """
    jobs_of = {name: np.arange(first_job[index], first_job[index + 1]) for index, name in enumerate(tasks)}
    waits = []
    for (reader, producer), numbers in producers.items():
        hyperperiods, position = np.divmod(numbers, len(jobs_of[producer]))
        ends = first_node[jobs_of[producer][position] + 1] - 1
        waits.append(Waits(ends, first_node[jobs_of[reader]], np.zeros(len(ends)), -hyperperiods))
    return waits


def _waits_for_hardware(workload: Workload, device: Ints) -> list[Waits]:
    """Make each row wait for the row before it on each device that it keeps busy: its own, or those it `occupies`.

    `device` gives each node's device, with the nodes in their final order.
    """
    by_device = np.argsort(device, kind="stable")
    bounds = np.searchsorted(device[by_device], np.arange(len(workload.device_names()) + 1))
    users: dict[str, list[Ints]] = defaultdict(list)
    for number, occupied in enumerate(workload.occupied().values()):
        for hardware in occupied:
            users[hardware].append(by_device[bounds[number] : bounds[number + 1]])
    total = sum(len(rows) for own in users.values() for rows in own)
    limits.require_at_most(total, limits.WAITS, "pairs of rows that share hardware")
    waits = []
    for own in users.values():
        rows = np.sort(np.concatenate(own))
        previous = np.roll(rows, 1)
        # The first row waits for the last row of the lap before. If there is only one row, that is itself.
        wraps_round = previous >= rows
        waits.append(Waits(previous, rows, np.zeros(len(rows)), ints(wraps_round)))
    return waits


def _order(middle: Floats, waits: Waits, resolution: float) -> Ints:
    """Sort the nodes by their middles. Where those are equal but for rounding, a node follows what it waits for."""
    source = waits.source[waits.back == 0]
    target = waits.target[waits.back == 0]
    lead = middle[target] - middle[source]
    if ((lead < 0) | ((lead == 0) & (source > target))).any():
        # Some node would sort before one that it waits for. Move each tied node's middle just past its sources'.
        is_tied = lead <= 2 * resolution
        sources: dict[int, list[int]] = defaultdict(list)
        for before, after in zip(source[is_tied].tolist(), target[is_tied].tolist(), strict=True):
            sources[after].append(before)
        sorter = graphlib.TopologicalSorter(sources)
        with contextlib.suppress(graphlib.CycleError):  # `_by_target` breaks a cycle
            sorter.prepare()
        while ready := sorter.get_ready():
            for node in ready:
                for before in sources.get(node, ()):
                    middle[node] = max(middle[node], np.nextafter(middle[before], np.inf))
            sorter.done(*ready)
    return np.argsort(middle, kind="stable")


def _joined(parts: list[Waits]) -> Waits:
    """All the waits of the parts, in their order."""
    return Waits(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _by_target(waits: Waits) -> Waits:
    """Sort the waits by target, and leave out any whose source does not run before its target.

    Only a job that is shorter than a nanosecond has such a wait. It counts as ended when it starts, so it may read
    its own output.
    """
    kept = np.flatnonzero((waits.back > 0) | ((waits.back == 0) & (waits.source < waits.target)))
    kept = kept[np.argsort(waits.target[kept], kind="stable")]
    return Waits(waits.source[kept], waits.target[kept], waits.delay[kept], waits.back[kept])
