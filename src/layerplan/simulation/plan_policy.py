"""The simulation of a schedule as the executor's `plan` policy runs it.

That policy keeps the schedule's devices and its order on each device, and lets start times slip. The schedule becomes a
*wait graph* of what waits for what. Its nodes are each job's start and end, and its *rows*: layers of one job that run
back to back on one device. A *lap* is one hyperperiod. A *stretch* is a factor on all times, and the schedule's
*margin* is the largest stretch that it allows while its starts stay fixed.
"""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np

from layerplan.core import limits
from layerplan.core.errors import InputError
from layerplan.core.vectors import Ints, csr_offsets, ints
from layerplan.instances.scheduling.checker.capacities import mean_power
from layerplan.instances.scheduling.checker.jobs import Jobs, lay_out, resolution_of
from layerplan.instances.scheduling.checker.margin import margin_of
from layerplan.instances.scheduling.checker.rules import count_segments, timing_faults
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.instances.scheduling.tolerance import graph_tolerance
from layerplan.instances.scheduling.wait_graph import wait_graph
from layerplan.simulation.caps import Caps
from layerplan.simulation.noise import Noise
from layerplan.simulation.plan_kernel import ABSENT, JOB_END, JOB_START, ROW, Table, run_laps
from layerplan.simulation.recorder import Recorder
from layerplan.simulation.recording import NONE
from layerplan.simulation.result import SimulatedPolicy

LEAST_STRETCH = 1e-6
"""The smallest stretch, for a schedule that leaves its layers no room. Only its starts then decide the order."""
NO_DEADLINE = Fraction(10**18)
"""A deadline that no job misses, since a `Fraction` cannot be infinite."""


class PlanSimulator:
    """A schedule's order, ready to be simulated. The schedule must name each layer once, on a device that runs it."""

    def __init__(self, workload: Workload, result: ScheduleResult, *, is_valid: bool) -> None:
        self.workload = workload
        self.stated = lay_out(workload, result.tasks)
        planned = lay_out(workload, result.tasks, self._planned_stretch(result, is_valid))
        self.graph = wait_graph(workload, planned)
        self.tolerance = graph_tolerance(workload, planned, self.graph)

    def _planned_stretch(self, result: ScheduleResult, is_valid: bool) -> float:
        """The stretch at which the schedule's starts show its order, and which job's output each job reads.

        A schedule that was made for shorter times overlaps at the present ones, so they are shrunk until it does not.
        """
        is_margin = result.objective_name == "margin"
        if is_valid:
            return max(1.0, margin_of(self.workload, self.stated)) if is_margin else 1.0
        room = margin_of(self.workload.model_copy(update={"chains": []}), _without_deadlines(self.stated))
        stretch = max(LEAST_STRETCH, room if is_margin else min(1.0, room))
        shrunk = _without_deadlines(lay_out(self.workload, result.tasks, stretch))
        for fault in timing_faults(shrunk, resolution_of(self.workload)):
            if not fault.startswith("release"):  # a row simply waits for a later release
                raise InputError(f"the schedule's order cannot be run; solve the workload afresh ({fault})")
        return stretch

    def simulate(self, laps: int, noise: float = 0.0, seed: int = 0, factor: float = 1.0) -> SimulatedPolicy:
        """Simulate so many hyperperiods, with all times multiplied by `factor`."""
        laps_kept = self._laps_remembered()
        ring = laps_kept * np.diff(self.graph.first_job)  # by task: its slots for jobs in flight
        recorder = Recorder(self.workload, ring, with_histograms=True)
        table = self._table(recorder, laps_kept, ring)
        runs_per_lap = int(table.layer_count.sum())
        noise_source = Noise(noise, seed, runs_per_lap)
        laps_per_batch = noise_source.runs // runs_per_lap
        for first in range(0, laps, laps_per_batch):
            run_laps(table, recorder.records, first, min(laps, first + laps_per_batch), factor, noise_source.batch())

        devices = [[run.device for job in own for run in job.runs] for own in self.stated.values()]
        summary = recorder.summary("plan", devices, [own[0].release for own in self.stated.values()])
        power = mean_power(self.workload, self.stated)
        findings = Caps(self.workload).findings(power, count_segments(self.workload, self.stated))
        if self.tolerance:
            findings |= {"tolerance": self.tolerance.factor, "fails_first": self.tolerance.fails_first}
        return summary.model_copy(update=findings)

    def _laps_remembered(self) -> int:
        """A power of two that is more than the laps for which any job is in flight or may still be read."""
        graph = self.graph
        in_flight = graph.lap[graph.end_node] - graph.lap[graph.start_node]
        depth = 1 << int(in_flight.max() + graph.waits.back.max() + 1).bit_length()
        limits.require_at_most(depth * len(graph.time), limits.SIMULATED_STATE, "rows in flight at once")
        return depth

    def _table(self, recorder: Recorder, laps_kept: int, ring: Ints) -> Table:
        """Build the kernel's table, in the state before the first lap."""
        graph = self.graph
        tasks = self.workload.tasks
        number = {task.name: index for index, task in enumerate(tasks)}
        timings = [own[0].timing for own in self.stated.values()]
        kind = np.full(len(graph.time), ROW)
        kind[graph.start_node] = JOB_START
        kind[graph.end_node] = JOB_END
        task = np.searchsorted(graph.first_job, graph.job, side="right") - 1
        # A place is one task's place on one chain, and its producer is the task before it there.
        producers = [place.producer for place in recorder.places]
        reads = [
            graph.producers[tasks[place.task].name, place.producer] if place.producer else ints([])
            for place in recorder.places
        ]
        return Table(
            hyperperiod=graph.hyperperiod,
            kind=kind,
            task=task,
            position=graph.job - graph.first_job[task],
            lap=graph.lap,
            release=graph.release,
            time=graph.time,
            first_layer=graph.first_layer,
            layer_count=graph.layer_count,
            layer_time=graph.layer_time,
            first_wait=graph.first_wait,
            source=graph.waits.source,
            delay=graph.waits.delay,
            back=graph.waits.back,
            jobs_per_lap=np.diff(graph.first_job),
            ring=ring,
            first_slot=csr_offsets(ring),
            slot_wait=np.array([float(timing.wait) for timing in timings]),
            stale_after=np.array([float(max(timing.deadline, timing.period)) for timing in timings]),
            first_leader=csr_offsets([len(each.after) for each in tasks]),
            leader=ints([number[name] for name in itertools.chain(*(each.after for each in tasks))]),
            producer=ints([number[name] if name else NONE for name in producers]),
            first_read=csr_offsets(list(map(len, reads))),
            read=np.concatenate([ints([]), *reads]),
            end=np.full((laps_kept, len(kind)), -np.inf),
            state=np.full(ring.sum(), ABSENT),
            last_served=np.full(len(tasks), -np.inf),
        )


def _without_deadlines(jobs: Jobs) -> Jobs:
    return {
        name: [replace(job, timing=job.timing._replace(deadline=NO_DEADLINE)) for job in own]
        for name, own in jobs.items()
    }
