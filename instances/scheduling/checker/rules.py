"""Rules 2 to 4, the order between jobs, and segments."""

import itertools
from collections.abc import Iterator

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.checker.jobs import Job, Jobs, Run, between_jobs
from layerplan.instances.scheduling.problem import Workload


def timing_faults(jobs: Jobs, tolerance: float) -> Iterator[str]:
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


def _input_faults(job: Job, tolerance: float) -> Iterator[str]:
    """Rule 3. A segment needs all its inputs when it starts, and its outputs leave when it ends."""
    for source, delay, layer in job.inputs():
        producer, consumer = job.launches[source], job.launches[layer]
        arrival = producer.start + producer.time + delay
        if producer is consumer or consumer.start >= arrival - tolerance:
            continue
        late = f"its input from {quoted(job.runs[source].layer)} arrives at {arrival:.10g}"
        fault = f"{consumer.label} starts at {consumer.start:.10g}, but {late}"
        if job.runs[layer].start < job.runs[source].end + delay - tolerance:
            yield f"precedence: {fault}"
        elif producer.last and consumer.start >= job.runs[source].end + delay - tolerance:
            yield f"segment: {fault}, since outputs leave {producer.label} only when it ends"
        else:
            yield f"segment: {fault}, and a segment needs all its inputs when it starts"


def segments_on(device: str, jobs: Jobs) -> Iterator[list[Run]]:
    for job in itertools.chain(*jobs.values()):
        yield from (list(runs) for name, runs in itertools.groupby(job.runs, lambda run: run.device) if name == device)


def segment_faults(workload: Workload, jobs: Jobs, tolerance: float) -> Iterator[str]:
    for job in itertools.chain(*jobs.values()):
        for above, run in job.within_segments():
            if run.start < above.end - tolerance:
                where = f"the layer above it in its segment on {quoted(run.device)} ends at {above.end:.10g}"
                yield f"segment: {run.label} starts at {run.start:.10g}, but {where}"
    for device in workload.segmented_devices():
        engines = {(runs[0].task, runs[0].layer, runs[-1].layer) for runs in segments_on(device.name, jobs)}
        if device.max_segments is not None and len(engines) > device.max_segments:
            yield f"segment: {quoted(device.name)} holds {len(engines)} segments; its limit is {device.max_segments}"
