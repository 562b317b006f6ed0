"""A workload as a precedence graph within one frame, with a source before all layers and a sink after them.

The *frame* is the gcd of all periods. If all the work fits into one frame, layers of different periods never meet. An
*option* is one layer on one device that can run it.
"""

from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Ints, csr_offsets, ints
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import ScheduleArrays, layer_of_edge, shares_hardware


class Frame(NamedTuple):
    """The edges of the graph. The number `num_layers` stands for both the source and the sink.

    An edge from the source carries a job's release, and one to the sink its deadline. So every layer has at least one
    edge each way. A layer of a plain chain has exactly one, so the loops over edges branch predictably.
    """

    tail: Ints
    """By edge: the layer that must end first. The edges are sorted by `head`."""
    head: Ints
    """By edge: the layer that waits."""
    first_in: Ints
    """By layer, and then for the sink: where the edges into it begin."""
    first_out: Ints
    """By layer: where its entries in `out` begin."""
    out: Ints
    """The edges out of each layer."""
    due: Ints
    """By job: the latest end that keeps its deadline, and keeps it inside the frame."""
    usable: np.ndarray
    """By option: whether the job could be on time with it."""


def suits_sequencing(arrays: ScheduleArrays, structure: WorkloadStructure) -> bool:
    """Return whether precedence and one layer at a time on each device are the only rules, and a frame may suffice."""
    has_other_rules = structure.segmented or structure.counts_power or structure.ordered.any()
    if has_other_rules or arrays.chains.num_chains or shares_hardware(arrays):
        return False
    least_work = np.minimum.reduceat(arrays.duration, arrays.first_option[:-1]).sum(dtype=float)
    fits_on_average = least_work <= float(arrays.gcd.min()) * arrays.num_devices
    return bool(fits_on_average and (arrays.release + arrays.shortest <= due_in_frame(arrays)).all())


def due_in_frame(arrays: ScheduleArrays) -> Ints:
    """Return each job's latest end that keeps its deadline, and keeps it inside the frame."""
    due: Ints = np.minimum(arrays.release + arrays.deadline, arrays.release.min() + arrays.gcd.min())
    return due


def frame_of(arrays: ScheduleArrays) -> Frame:
    """Build the graph of a workload that `suits_sequencing`. Free releases stay at their earliest."""
    outside = arrays.num_layers  # the source or the sink
    tail = arrays.predecessor
    head = layer_of_edge(arrays)
    within_job = arrays.job[tail] == arrays.job[head]
    firsts_of_jobs = np.setdiff1d(np.arange(outside), head[within_job])
    lasts_of_jobs = np.setdiff1d(np.arange(outside), tail[within_job])
    tail = np.concatenate([tail, np.full_like(firsts_of_jobs, outside), lasts_of_jobs])
    head = np.concatenate([head, firsts_of_jobs, np.full_like(lasts_of_jobs, outside)])
    by_head = np.argsort(head, kind="stable")
    tail = ints(tail[by_head])
    head = ints(head[by_head])
    due = due_in_frame(arrays)
    job_of_option = np.repeat(arrays.job, np.diff(arrays.first_option))
    # `arrays.head` and `arrays.tail` are not ends of edges. They are an option's earliest start, and the least time
    # from its end to its job's end.
    return Frame(
        tail=tail,
        head=head,
        first_in=csr_offsets(np.bincount(head)),
        first_out=csr_offsets(np.bincount(tail)),
        out=ints(np.argsort(tail, kind="stable")),
        due=due,
        usable=arrays.head + arrays.duration + arrays.tail <= due[job_of_option],
    )
