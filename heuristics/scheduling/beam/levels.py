"""The beam search's kernel: extend every node by one layer in each way, and keep the best.

Layers are placed in the order of their starts. So a device that is idle when another starts a layer has lost that time.

A *node* is a partial schedule, and its *level* is the number of layers that it has placed. A *step* is a place in the
sequence of a task's layers over one period, and a *part* is a job, or one side of a job that the period's end splits.
An *option* is one layer on one device. `occupied_by` lists a device and the others that it keeps busy. A *leader* is a
task that another runs `after`.
"""

from layerplan.core.jit.decorators import entry_point, kernel
from layerplan.core.vectors import Floats, Ints
from layerplan.heuristics.scheduling.beam.scoring import score
from layerplan.heuristics.scheduling.beam.sequences import TaskSequences
from layerplan.heuristics.scheduling.beam.state import NO_OPTION, Beam, Nodes, Weights
from layerplan.instances.scheduling.arrays import NEVER, Placement, ScheduleArrays
from layerplan.instances.scheduling.windows import occupied_by, options_of, transfer_delay


@entry_point
def extend_levels(
    arrays: ScheduleArrays, sequences: TaskSequences, weights: Weights, beam: Beam, first: int, end: int, size: int
) -> int:
    """Go from the `size` nodes of level `first` to level `end`, and return how many nodes level `end` has.

    The best node of each level is its node 0.
    """
    for level in range(first, end):
        parents = beam.odd if level % 2 else beam.even
        nodes = beam.even if level % 2 else beam.odd
        count = 0
        for parent in range(size):
            count = _add_children(arrays, sequences, weights, beam, parents, parent, nodes, count)
        size = _keep_best(arrays, sequences, beam, parents, nodes, level, count)
    return size


@kernel
def _earliest_start(
    arrays: ScheduleArrays, sequences: TaskSequences, nodes: Nodes, node: int, task: int, option: int
) -> int:
    """Return when the task's next step can start with this option, or NEVER."""
    step = nodes.step[node, task]
    start = nodes.ready[node, task]
    if nodes.source[node, task] != NO_OPTION:
        start += transfer_delay(arrays, nodes.source[node, task], option)
    for device in occupied_by(arrays, arrays.device[option]):
        start = max(start, nodes.free[node, device])
    for index in range(sequences.first_leader[step], sequences.first_leader[step + 1]):
        leader = sequences.leader_task[index]
        is_placed = nodes.step[node, leader] > sequences.leader_step[index]
        start = max(start, nodes.ready[node, leader] if is_placed else NEVER)
    return int(max(start, sequences.release[step])) if sequences.usable[option] else NEVER


@kernel
def _add_children(
    arrays: ScheduleArrays,
    sequences: TaskSequences,
    weights: Weights,
    beam: Beam,
    parents: Nodes,
    parent: int,
    spare: Nodes,
    count: int,
) -> int:
    """Score a parent's children, and add them to the `count` so far. Return the new count.

    Node 0 of `spare` is scratch space. A child is left out if its layer starts only after another could have ended.
    """
    first_end = NEVER - 1  # below NEVER, so that an option which cannot start is left out
    for task in range(arrays.num_tasks):
        if parents.step[parent, task] < sequences.first_step[task + 1]:
            for option in options_of(arrays, sequences.layer[parents.step[parent, task]]):
                start = _earliest_start(arrays, sequences, parents, parent, task, option)
                first_end = min(first_end, start + arrays.duration[option])
    for task in range(arrays.num_tasks):
        if parents.step[parent, task] < sequences.first_step[task + 1]:
            for option in options_of(arrays, sequences.layer[parents.step[parent, task]]):
                start = _earliest_start(arrays, sequences, parents, parent, task, option)
                if start <= first_end:
                    _place(arrays, sequences, beam, parents, parent, task, option, start, spare, 0)
                    value = score(sequences, weights, spare, 0)
                    count = _add_child(beam, count, value, spare.key[0], parent, task, option, start)
    return count


@kernel
def _add_child(beam: Beam, count: int, value: float, key: int, parent: int, task: int, option: int, start: int) -> int:
    """Add a child, or let it replace a worse one with the same key (hash). Return the new count."""
    children = beam.children
    slot = key & (len(beam.child_of_key) - 1)
    child = beam.child_of_key[slot]
    if child >= count or children.key[child] != key:  # the table's entry is stale, or is another key's
        child = beam.child_of_key[slot] = count
        count += 1
    elif children.score[child] <= value:
        return count
    children.score[child] = value
    children.key[child] = key
    children.parent[child] = parent
    children.task[child] = task
    children.option[child] = option
    children.start[child] = start
    return count


@kernel
def _place(
    arrays: ScheduleArrays,
    sequences: TaskSequences,
    beam: Beam,
    parents: Nodes,
    parent: int,
    task: int,
    option: int,
    start: int,
    nodes: Nodes,
    node: int,
) -> None:
    """Make `node` the parent with the task's next step placed."""
    for other in range(arrays.num_tasks):
        nodes.step[node, other] = parents.step[parent, other]
        nodes.ready[node, other] = parents.ready[parent, other]
        nodes.source[node, other] = parents.source[parent, other]
    step = parents.step[parent, task]
    end = start + arrays.duration[option]
    for device in range(arrays.num_devices):
        nodes.free[node, device] = max(start, parents.free[parent, device])
    for device in occupied_by(arrays, arrays.device[option]):
        nodes.free[node, device] = end
    nodes.step[node, task] = step + 1
    nodes.ready[node, task] = end
    nodes.work_done[node] = parents.work_done[parent] + sequences.work[step]
    nodes.lateness[node] = parents.lateness[parent]
    # The key is an XOR of random numbers: one for each unfinished part's last option, and one for each finished part. A
    # finished part takes the number of its last layer's first option, since its device no longer matters.
    nodes.key[node] = parents.key[parent]
    if parents.source[parent, task] != NO_OPTION:
        nodes.key[node] ^= beam.key_of_option[parents.source[parent, task]]
    if sequences.ends_part[step]:
        nodes.source[node, task] = NO_OPTION
        nodes.lateness[node] += max(0, end - sequences.due[step])
        nodes.key[node] ^= beam.key_of_option[arrays.first_option[sequences.layer[step]]]
    else:
        nodes.source[node, task] = option
        nodes.key[node] ^= beam.key_of_option[option]


@kernel
def _keep_best(
    arrays: ScheduleArrays,
    sequences: TaskSequences,
    beam: Beam,
    parents: Nodes,
    nodes: Nodes,
    level: int,
    count: int,
) -> int:
    """Make nodes of the best of the `count` children, and return how many."""
    children = beam.children
    size = min(count, beam.width)
    for child in range(count):
        beam.ranking[child] = child
    _move_least_to_front(beam.ranking, children.score, count, size)
    _move_least_to_front(beam.ranking, children.score, size, 1)
    for node in range(size):
        child = beam.ranking[node]
        parent = beam.parent[level, node] = children.parent[child]
        option = beam.option[level, node] = children.option[child]
        start = beam.start[level, node] = children.start[child]
        _place(arrays, sequences, beam, parents, parent, children.task[child], option, start, nodes, node)
    return size


@kernel
def _move_least_to_front(items: Ints, value: Floats, count: int, wanted: int) -> None:
    """Reorder the first `count` items so that the `wanted` of least value come first, by Hoare's selection."""
    low = 0
    high = count - 1
    while low < high:
        pivot = value[items[wanted - 1]]
        left = low
        right = high
        while left <= right:
            while value[items[left]] < pivot:
                left += 1
            while value[items[right]] > pivot:
                right -= 1
            if left <= right:
                items[left], items[right] = items[right], items[left]
                left += 1
                right -= 1
        if right < wanted - 1:
            low = left
        if left > wanted - 1:
            high = right


@entry_point
def trace_back(beam: Beam, found: Placement) -> None:
    """Write the options and the starts that led to the last level's best node, by level."""
    node = 0
    for level in range(len(beam.parent) - 1, -1, -1):
        found.option[level] = beam.option[level, node]
        found.start[level] = beam.start[level, node]
        node = beam.parent[level, node]
