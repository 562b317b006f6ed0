"""Rules 2 to 4, the order between jobs, and segments."""

import itertools
from collections.abc import Iterator

from layerplan.instances.errors import quoted
from layerplan.instances.scheduling.checker.jobs import Jobs, Run, between_jobs
from layerplan.instances.scheduling.workload import Workload


def timing_faults(jobs: Jobs, tolerance: float) -> Iterator[str]:
    for job in itertools.chain(*jobs.values()):
        for run in job.runs:
            if run.start < job.release - tolerance:
                yield f"release: {run.label} starts at {run.start:.10g}, before {job.release:.10g}"
        for source, delay, run in job.inputs():
            if run.start < (arrival := source.start + source.time + delay) - tolerance:
                late = f"its input from {quoted(source.layer)} arrives at {arrival:.10g}"
                yield f"precedence: {run.label} starts at {run.start:.10g}, but {late}"
        if job.end > job.due + tolerance:
            past = f"past its deadline of {float(job.timing.deadline):.10g}"
            yield f"deadline: {quoted(job.task.name)} responds in {job.response:.10g}, {past}"
    for rule, earlier, shift, run in between_jobs(jobs):
        if run.start < earlier.end + shift - tolerance:
            yield f"{rule}: {run.label} starts at {run.start:.10g}, before {earlier.label} has ended"


def segments_on(device: str, jobs: Jobs) -> Iterator[list[Run]]:
    for job in itertools.chain(*jobs.values()):
        yield from (list(runs) for name, runs in itertools.groupby(job.runs, lambda run: run.device) if name == device)


def segment_faults(workload: Workload, jobs: Jobs, tolerance: float) -> Iterator[str]:
    for device in workload.segmented_devices():
        engines = set()
        for runs in segments_on(device.name, jobs):
            engines.add((runs[0].task, runs[0].layer, runs[-1].layer))
            for above, run in itertools.pairwise(runs):
                if abs(run.start - above.end) > tolerance:
                    where = f"as the layer above ends on {quoted(device.name)}"
                    yield f"segment: {run.label} must start at {above.end:.10g}, {where}"
        if device.max_segments is not None and len(engines) > device.max_segments:
            yield f"segment: {quoted(device.name)} holds {len(engines)} segments; its limit is {device.max_segments}"
