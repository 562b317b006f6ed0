"""A schedule's tolerance: the largest factor on all times at which its order meets all deadlines and chain limits.

The *wait graph* says what waits for what in one hyperperiod. Each path in it from a release to a due time must fit
between the two, and each cycle must fit into the hyperperiods that it spans, or else a backlog grows for ever. The
tolerance is the least ratio of time to work over all of these. Dinkelbach's method finds it: take the longest paths at
the present factor, lower the factor to their least ratio, and repeat until nothing changes.

A longest path to a node begins at a release, its `origin`, and holds some `work`. So the node ends no earlier than
origin + factor × work. A *chain* is a path of tasks, with limits on how long data takes along it.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from layerplan.core.errors import InputError
from layerplan.core.vectors import Floats, Ints, ints
from layerplan.instances.scheduling.checker.jobs import Jobs
from layerplan.instances.scheduling.longest_paths import NO_WAIT, Paths, extend_paths, tightest_cycle
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import FirstFailure
from layerplan.instances.scheduling.wait_graph import WaitGraph, count_unrolled, wait_graph

UNBOUNDED = 1e30
"""The factor at which the search begins. A schedule that tolerates it takes no time."""
MOST_INTERPRETED_NODES = 50_000
"""The largest graph for which plain Python is quicker than importing numba."""
DIGITS = 12
"""The significant digits of a tolerance. Further ones are the noise of floating-point sums."""
SECONDS_PER_LAYER = 2e-6
"""The time that working out a tolerance takes for each layer of the workload, as an estimate.

A solve sets that time aside, so a larger value leaves less for its search.
"""
SECONDS_PER_RUN = 0.3e-6
"""The same for each run of a layer in the hyperperiod. A job counts as two more."""
SECONDS_PER_READ = 40e-6
"""The same for each name in a task's `reads`."""


class Tolerance(NamedTuple):
    """The largest factor on all times that a schedule's order allows, and what fails just above it."""

    factor: float
    fails_first: FirstFailure


class _Loops(NamedTuple):
    """The loops of `longest_paths`, either compiled or in plain Python."""

    extend_paths: Callable[[Paths, float], bool]
    tightest_cycle: Callable[[Paths, float], tuple[float, int]]


@functools.cache
def load_kernels() -> _Loops:
    """Compile or load the loops. Every later tolerance in this process uses them, however small its graph."""
    from layerplan.core.jit.decorators import announcing_compilation, entry_point

    loops = _Loops(entry_point(extend_paths), entry_point(tightest_cycle))
    whole = ints([])
    real = np.zeros(0)
    with announcing_compilation():
        for loop in loops:
            loop(Paths(real, real, whole, whole, real, real, real, real, whole, whole), 1.0)
    return loops


def expected_seconds(workload: Workload) -> float:
    """Estimate how long the tolerance of a schedule for this workload will take, once the kernels are loaded."""
    try:
        counts = count_unrolled(workload)
    except InputError:
        return 0.0
    runs = sum(counts[task.name] * (len(task.layers) + 2) for task in workload.tasks)
    layers = sum(len(task.layers) for task in workload.tasks)
    reads = sum(len(task.reads) for task in workload.tasks)
    return SECONDS_PER_LAYER * layers + SECONDS_PER_RUN * runs + SECONDS_PER_READ * reads


def schedule_tolerance(workload: Workload, jobs: Jobs) -> Tolerance | None:
    """Work out a schedule's tolerance. It is None if it is unbounded, or if the hyperperiod is too long to unroll."""
    try:
        graph = wait_graph(workload, jobs)
    except InputError:
        return None
    return graph_tolerance(workload, jobs, graph)


def graph_tolerance(workload: Workload, jobs: Jobs, graph: WaitGraph) -> Tolerance | None:
    """Work out the tolerance of the schedule that `jobs` and `graph` describe. It is None if it is unbounded."""
    allowed, owner = _allowed_responses(workload, jobs, graph)
    due = graph.release[graph.end_node] + allowed
    paths, loops = _new_paths(graph, graph.release)
    factor = UNBOUNDED
    # What last lowered the factor: a cycle through `node_on_cycle` or, if that is -1, the due time of `job`.
    job = -1
    node_on_cycle = -1
    for passes in itertools.count():
        is_changing = loops.extend_paths(paths, factor)
        work = paths.work[graph.end_node]
        available = due - paths.origin[graph.end_node]
        is_bounded = work * UNBOUNDED > abs(available)  # false for a path without work, which has no ratio
        ratios = np.divide(available, work, out=np.full(len(due), UNBOUNDED), where=is_bounded)
        if ratios.min() < factor:
            job = int(ratios.argmin())
            factor = float(ratios[job])
            node_on_cycle = -1
        elif not is_changing:
            break
        # A cycle with too much work changes the paths in every pass, so the search for one can skip the first pass.
        if passes and is_changing:
            factor, node = loops.tightest_cycle(paths, factor)
            if node >= 0:
                node_on_cycle = node
    if factor == UNBOUNDED:
        return None
    if node_on_cycle >= 0:
        job = _first_late_behind(node_on_cycle, graph, due, factor)
    return Tolerance(float(f"{max(0.0, factor):.{DIGITS}g}"), possible_failures(workload)[owner[job]])


def possible_failures(workload: Workload) -> list[FirstFailure]:
    """All that can be late: the tasks, and then the chains."""
    tasks = [FirstFailure(kind="task", name=task.name) for task in workload.tasks]
    return tasks + [FirstFailure(kind="chain", name=chain.name) for chain in workload.chains]


def _new_paths(graph: WaitGraph, release: Floats) -> tuple[Paths, _Loops]:
    """Give each node the path that begins at its own release, and choose the quicker form of the loops."""
    nodes = len(graph.time)
    paths = Paths(
        release=release,
        time=graph.time,
        first_wait=graph.first_wait,
        source=graph.waits.source,
        delay=graph.waits.delay,
        lag=graph.waits.back * graph.hyperperiod,
        origin=release.copy(),
        work=graph.time.copy(),
        last_wait=np.full(nodes, NO_WAIT),
        visitor=np.zeros(nodes, dtype=np.int64),
    )
    if nodes > MOST_INTERPRETED_NODES or load_kernels.cache_info().currsize:
        return paths, load_kernels()
    views = Paths(*(array.data for array in paths))  # memoryviews of the same arrays, which are quicker to index
    return paths, _Loops(lambda _, factor: extend_paths(views, factor), lambda _, factor: tightest_cycle(views, factor))


def _first_late_behind(node: int, graph: WaitGraph, due: Floats, factor: float) -> int:
    """Find the job that is late first while a backlog builds up at `node`: the one with the least slack after it."""
    # With no other node ever released, the longest paths all begin at `node`.
    only_release = np.where(np.arange(len(graph.time)) == node, 0.0, -np.inf)
    paths, loops = _new_paths(graph, only_release)
    while loops.extend_paths(paths, factor):
        pass
    ends = paths.origin + factor * paths.work
    return int(np.argmin(due - ends[graph.end_node]))


def _allowed_responses(workload: Workload, jobs: Jobs, graph: WaitGraph) -> tuple[Floats, Ints]:
    """For each job, the longest time allowed from its release to its end, and the task or chain that demands it.

    Every job reads the same jobs as in the schedule, so the release that its data stems from is fixed. A chain's limits
    are therefore deadlines for its last task's jobs. Tasks and chains are numbered as in `possible_failures`.
    """
    counts = dict(zip(jobs, np.diff(graph.first_job).tolist(), strict=True))
    first_job = dict(zip(jobs, graph.first_job.tolist(), strict=False))
    owner = np.repeat(np.arange(len(jobs)), list(counts.values()))
    allowed = np.array([float(own[0].timing.deadline - own[0].timing.wait) for own in jobs.values()])[owner]

    def releases(task: str, numbers: Ints) -> Floats:
        return jobs[task][0].release + numbers * float(jobs[task][0].timing.period)

    for index, chain in enumerate(workload.chains, start=len(jobs)):
        last = chain.path[-1]
        outputs = np.arange(counts[last])
        for key, limit in chain.limits().items():
            # An age counts from the origin of an output's own data, and a reaction from that of the output before.
            # Going back along the path turns `numbers` into jobs of the first task.
            numbers = outputs if key == "max_age" else outputs - 1
            for reader, producer in itertools.pairwise(reversed(chain.path)):
                hyperperiods, position = np.divmod(numbers, counts[reader])
                numbers = graph.producers[reader, producer][position] + hyperperiods * counts[producer]
            within_limit = releases(chain.path[0], numbers) + float(limit) - releases(last, outputs)
            tighter = np.flatnonzero(within_limit < allowed[first_job[last] + outputs])
            allowed[first_job[last] + tighter] = within_limit[tighter]
            owner[first_job[last] + tighter] = index
    return allowed, owner
