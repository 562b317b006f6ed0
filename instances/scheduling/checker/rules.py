"""The checker's rules on releases, precedence, deadlines, the order between jobs, and segments.

A segment is a run of consecutive layers that a device launches as one engine.
"""

import itertools
from collections.abc import Iterator

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.checker.jobs import Jobs, LayerRun, ScheduledJob, between_jobs
from layerplan.instances.scheduling.problem import Workload


def timing_faults(jobs: Jobs, tolerance: float) -> Iterator[str]:
    """Describe each start before a release or an input, and each missed deadline."""
    for job in itertools.chain(*jobs.values()):
        for run in job.runs:
            if run.start < job.release - tolerance:
                yield f"release: {run.label} starts at {run.start:.10g}, before {job.release:.10g}"
        yield from _input_faults(job, tolerance)
        if job.end > job.due + tolerance:
            past = f"past its deadline of {float(job.timing.deadline):.10g}"
            yield f"deadline: {quoted(job.task.name)} responds in {job.response:.10g}, {past}"
    for rule, earlier, shift, run in between_jobs(jobs):
        if run.start < earlier.end + shift - tolerance:
            yield f"{rule}: {run.label} starts at {run.start:.10g}, before {earlier.label} has ended"


def _input_faults(job: ScheduledJob, tolerance: float) -> Iterator[str]:
    """Describe each start before an input is there.

    A segment needs all its inputs at its start, and outputs at its end.
    """
    for predecessor, delay, layer in job.inputs():
        producer = job.launches[predecessor]
        consumer = job.launches[layer]
        arrival = producer.start + producer.time + delay
        if producer is consumer or consumer.start >= arrival - tolerance:
            continue
        late = f"its input from {quoted(job.runs[predecessor].layer)} arrives at {arrival:.10g}"
        fault = f"{consumer.label} starts at {consumer.start:.10g}, but {late}"
        if job.runs[layer].start < job.runs[predecessor].end + delay - tolerance:
            yield f"precedence: {fault}"
        elif producer.last and consumer.start >= job.runs[predecessor].end + delay - tolerance:
            yield f"segment: {fault}, since outputs leave {producer.label} only when it ends"
        else:
            yield f"segment: {fault}, and a segment needs all its inputs when it starts"


def segments_on(device: str, jobs: Jobs) -> Iterator[list[LayerRun]]:
    """Yield the runs of each segment on a device, job by job."""
    for job in itertools.chain(*jobs.values()):
        yield from (list(runs) for name, runs in itertools.groupby(job.runs, lambda run: run.device) if name == device)


def segment_faults(workload: Workload, jobs: Jobs, tolerance: float) -> Iterator[str]:
    """Describe layers out of order within a segment, and devices with more segments than their cap."""
    for job in itertools.chain(*jobs.values()):
        for above, run in job.within_segments():
            if run.start < above.end - tolerance:
                where = f"the layer above it in its segment on {quoted(run.device)} ends at {above.end:.10g}"
                yield f"segment: {run.label} starts at {run.start:.10g}, but {where}"
    for device in workload.segmented_devices():
        engines = {(runs[0].task, runs[0].layer, runs[-1].layer) for runs in segments_on(device.name, jobs)}
        if device.max_segments is not None and len(engines) > device.max_segments:
            yield f"segment: {quoted(device.name)} holds {len(engines)} segments; its limit is {device.max_segments}"
