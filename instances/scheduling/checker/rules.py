"""The checker's rules on releases, precedence, deadlines, the order between jobs, and segments.

A segment is a run of consecutive layers that a device launches as one engine. A layer's *launch* is its whole segment,
or else its own run. A segment's `last` is its last layer's run, and a lone run has none. Two times that differ by less
than `resolution` count as equal.
"""

import itertools
from collections import Counter
from collections.abc import Iterator

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.checker.jobs import Jobs, ScheduledJob, between_jobs
from layerplan.instances.scheduling.problem import Workload


def timing_faults(jobs: Jobs, resolution: float) -> Iterator[str]:
    """Describe each start before a release or an input, and each missed deadline."""
    for job in itertools.chain(*jobs.values()):
        for run in job.runs:
            if run.start < job.release - resolution:
                yield f"release: {run.label} starts at {run.start:.10g}, before {job.release:.10g}"
        yield from _input_faults(job, resolution)
        if job.end > job.due + resolution:
            past = f"past its deadline of {float(job.timing.deadline):.10g}"
            yield f"deadline: {quoted(job.task.name)} responds in {job.response:.10g}, {past}"
    for rule, earlier, shift, run in between_jobs(jobs):  # `shift` moves `earlier` into the cycle of `run`
        if run.start < earlier.end + shift - resolution:
            yield f"{rule}: {run.label} starts at {run.start:.10g}, before {earlier.label} has ended"


def _input_faults(job: ScheduledJob, resolution: float) -> Iterator[str]:
    """Describe each start before an input is there.

    A segment needs all its inputs at its start, and gives its outputs only at its end.
    """
    for predecessor, delay, layer in job.inputs():
        producer = job.launches[predecessor]
        consumer = job.launches[layer]
        arrival = producer.start + producer.time + delay
        if producer is consumer or consumer.start >= arrival - resolution:
            continue
        late = f"its input from {quoted(job.runs[predecessor].layer)} arrives at {arrival:.10g}"
        fault = f"{consumer.label} starts at {consumer.start:.10g}, but {late}"
        if job.runs[layer].start < job.runs[predecessor].end + delay - resolution:
            yield f"precedence: {fault}"
        elif producer.last is not None and consumer.start >= job.runs[predecessor].end + delay - resolution:
            yield f"segment: {fault}, since outputs leave {producer.label} only when it ends"
        else:
            yield f"segment: {fault}, and a segment needs all its inputs when it starts"


def count_segments(workload: Workload, jobs: Jobs) -> dict[str, int]:
    """How many segments each device with segments holds.

    A segment also counts against every device that its own device `occupies`. A segment that several jobs of a task
    share counts once.
    """
    devices = {device.name: device for device in workload.segmented_devices()}
    if not devices:
        return {}
    engines = set()
    for job in itertools.chain(*jobs.values()):
        for launch in job.distinct_launches():
            if launch.device in devices:
                engines.add((launch.device, launch.task, launch.layer, (launch.last or launch).layer))
    counts = Counter(holder for name, *_ in engines for holder in (name, *devices[name].occupies))
    return {name: counts[name] for name in devices}


def segment_faults(workload: Workload, jobs: Jobs, resolution: float) -> Iterator[str]:
    """Describe layers out of order within a segment, and devices with more segments than their cap."""
    for job in itertools.chain(*jobs.values()):
        for above, run in job.within_segments():
            if run.start < above.end - resolution:
                where = f"the layer above it in its segment on {quoted(run.device)} ends at {above.end:.10g}"
                yield f"segment: {run.label} starts at {run.start:.10g}, but {where}"
    counts = count_segments(workload, jobs)
    for device in workload.segmented_devices():
        count = counts[device.name]
        if device.max_segments is not None and count > device.max_segments:
            yield f"segment: {quoted(device.name)} holds {count} segments; its limit is {device.max_segments}"
