"""The score of a partial schedule: the priced time that it has wasted, and how far its tasks are from an even pace.

A device wastes time while it is idle, or while it runs a layer that would be cheaper elsewhere. Less is better.

A *node* is a partial schedule. The devices' prices sum to 1, and *work* is time on a device multiplied by its price. A
*step* is a place in the sequence of a task's layers. At an even pace, a job does `rate` work in each tick, and so just
fills the time from its release until it is due.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.scheduling.beam.sequences import TaskSequences
from layerplan.heuristics.scheduling.beam.state import Nodes, Weights
from layerplan.instances.scheduling.arrays import NEVER


@kernel
def score(sequences: TaskSequences, weights: Weights, nodes: Nodes, node: int) -> float:
    """Return a node's score.

    The waste is the work that the board would have done by now at its mean load, less the work really done. So nodes
    that have reached different times can be compared.
    """
    now = 0.0  # the mean of the times at which the devices are free, weighted by price
    first_free = NEVER
    for device in range(len(sequences.price)):
        now += sequences.price[device] * nodes.free[node, device]
        first_free = min(first_free, nodes.free[node, device])
    total: float = sequences.load * now - nodes.work_done[node] + weights.late * nodes.lateness[node]
    for task in range(len(sequences.first_step) - 1):
        step = nodes.step[node, task]
        if step == sequences.first_step[task + 1]:  # the task is done, and is ahead until it is due
            total += weights.ahead * sequences.rate[step - 1] ** 2 * max(0.0, sequences.due[step - 1] - now)
            continue
        start = max(nodes.ready[node, task], first_free, sequences.release[step])
        total += weights.late * max(0.0, start + sequences.time_left[step] - sequences.due[step])
        total += _pace_cost(sequences, weights, step, now)
    return total


@kernel
def _pace_cost(sequences: TaskSequences, weights: Weights, step: int, now: float) -> float:
    """Return what a task pays for being at this step now. Before a release, it is ahead by all the time until then."""
    rate = sequences.rate[step]
    if now < sequences.release[step]:
        return float(weights.ahead * rate**2 * (sequences.release[step] - now))
    until_due = max(0.0, sequences.due[step] - now)
    behind = sequences.work_left[step] - rate * until_due
    weight = weights.behind if behind > 0 else weights.ahead
    return float(weight * behind**2 / max(until_due, sequences.time_left[step]))
