"""The two loops of the Bellman-Ford algorithm for longest paths in a wait graph whose times grow by a factor.

The graph's nodes take time, its edges are *waits*, and it repeats for ever. One repetition is a *lap*.

A path to a node begins at a release, its `origin`, and holds some `work`, so the node ends no earlier than
origin + factor × work. The loops run as plain Python or as kernels, so they use only what numba can compile.
"""

from typing import Any, NamedTuple

NO_WAIT = -1
"""The `last_wait` of a path that begins at its own node."""
LEAST_GAIN = 1e-10
"""The fraction of its work by which a path must be longer to replace another. Less may be mere rounding."""
Vector = Any
"""A numpy array in a kernel. In plain Python it is a `memoryview` of one, which is quicker to index."""


class Paths(NamedTuple):
    """A wait graph, and the longest path to each node that is known so far."""

    release: Vector
    """For each node, its earliest start."""
    time: Vector
    """For each node, how long it takes before the factor is applied."""
    first_wait: Vector
    """Where each node's waits begin in `source`, `delay` and `lag`."""
    source: Vector
    """For each wait, the node that must have ended."""
    delay: Vector
    """For each wait, the transfer that follows that end."""
    lag: Vector
    """For each wait, the time by which the source's lap begins before the waiting node's. It is 0 within one lap."""
    origin: Vector
    """For each node, the release at which its path begins."""
    work: Vector
    """For each node, the sum of the times and delays on its path."""
    last_wait: Vector
    """For each node, the wait by which its path reaches it, or NO_WAIT."""
    visitor: Vector
    """Working memory: the node from which `tightest_cycle` first reached each node."""


def extend_paths(paths: Paths, factor: float) -> bool:
    """Pass once over the nodes, and give each the longest path that it can have. Return whether any changed."""
    release = paths.release
    time = paths.time
    first_wait = paths.first_wait
    source = paths.source
    delay = paths.delay
    lag = paths.lag
    origin = paths.origin
    work = paths.work
    last_wait = paths.last_wait
    changed = False
    for node in range(len(time)):
        to_beat = origin[node] + factor * work[node] * (1 + LEAST_GAIN)
        # The path that begins at this node can become the longest again, since the caller lowers the factor.
        if release[node] + factor * time[node] > to_beat:
            to_beat = release[node] + factor * time[node]
            origin[node] = release[node]
            work[node] = time[node]
            last_wait[node] = NO_WAIT
            changed = True
        for wait in range(first_wait[node], first_wait[node + 1]):
            new_origin = origin[source[wait]] - lag[wait]
            new_work = work[source[wait]] + delay[wait] + time[node]
            end = new_origin + factor * new_work
            if end > to_beat:
                to_beat = end
                origin[node] = new_origin
                work[node] = new_work
                last_wait[node] = wait
                changed = True
    return changed


def tightest_cycle(paths: Paths, factor: float) -> tuple[float, int]:
    """Among the cycles that the paths' last waits form, find the one whose work fills its laps at the least factor.

    Returns that factor and a node on the cycle, or `factor` and -1 if no cycle has a lower one.
    """
    source = paths.source
    last_wait = paths.last_wait
    visitor = paths.visitor
    tightest = -1
    for first in range(len(visitor)):
        visitor[first] = -1
    for first in range(len(visitor)):
        node = first
        while visitor[node] < 0 and last_wait[node] != NO_WAIT:
            visitor[node] = first
            node = source[last_wait[node]]
        if visitor[node] != first:  # the walk ended at a release or joined an earlier walk, so it closed no cycle
            continue
        available = 0.0
        work = 0.0
        member = node
        while member != node or available == 0:  # every cycle goes back at least one lap
            wait = last_wait[member]
            available += paths.lag[wait]
            work += paths.delay[wait] + paths.time[member]
            member = source[wait]
        if available < factor * work:
            factor = available / work
            tightest = node
    return factor, tightest
