"""The CP-SAT model's variables, and its constraints on releases, precedence and deadlines.

An option is one layer on one device that can run it. Times are in ticks. A phase is the part of a release that the
solver chooses.
"""

from collections import defaultdict
from typing import Any

from ortools.sat.python import cp_model

from layerplan.core.vectors import ints
from layerplan.formulations.scheduling.start_windows import start_windows
from layerplan.instances.scheduling.arrays import (
    FIXED,
    Placement,
    ScheduleArrays,
    latest_starts,
    layers_of,
    predecessors_of,
    transfer_delay,
)


class CoreVariables:
    """Each layer's option and times, each job's start, end and release, and the transfer on each edge."""

    def __init__(self, arrays: ScheduleArrays) -> None:
        self.arrays = arrays
        model = self.model = cp_model.CpModel()
        windows = self.windows = start_windows(arrays, latest_starts(arrays))
        self.duration: list[int] = arrays.duration.tolist()
        self.device: list[int] = arrays.device.tolist()
        self.options = windows.options
        """By layer: the options that can meet the deadline."""
        self.runs = {option: model.new_bool_var("") for options in self.options for option in options}
        """By option: the literal that is true if it is chosen."""
        self.start = [model.new_int_var(*window, "") for window in zip(windows.opens, windows.closes, strict=True)]
        self.end = [model.new_int_var(0, int(due), "") for due in arrays.due[arrays.job]]
        self.length: list[Any] = []
        self.delay: dict[tuple[int, int], Any] = {}
        """By predecessor and layer, a time that is at least the transfer between their devices."""
        for layer, options in enumerate(self.options):
            model.add_exactly_one(self.runs[option] for option in options)
            self._add_length(layer)
            for predecessor in predecessors_of(arrays, layer).tolist():
                self._add_precedence(predecessor, layer)
        self.job_start: list[Any] = []
        self.job_end: list[Any] = []
        for job in range(arrays.num_jobs):
            self._add_job(job)
        self.release: list[Any] = arrays.release.tolist()
        """Each job's release, as a number or an expression."""
        for task in sorted(set(arrays.phase.tolist()) - {FIXED}):
            self._add_phase(task)

    def _add_length(self, layer: int) -> None:
        """Make the layer last as long as its option. A variable for that lets the shortest option bound its end."""
        options = self.options[layer]
        durations = cp_model.Domain.from_values([self.duration[option] for option in options] or [0])
        length = self.model.new_int_var_from_domain(durations, "")
        self.model.add(length == sum(self.duration[option] * self.runs[option] for option in options))
        self.model.add(self.end[layer] == self.start[layer] + length)
        self.length.append(length)

    def _add_precedence(self, predecessor: int, layer: int) -> None:
        """Make the layer wait for its predecessor's end, and for the transfer between their devices."""
        sources = self.options[predecessor]
        delays = {
            option: [int(transfer_delay(self.arrays, source, option)) for source in sources]
            for option in self.options[layer]
        }
        values = [delay for by_source in delays.values() for delay in by_source] or [0]
        delay = self.delay[predecessor, layer] = self.model.new_int_var(min(values), max(values), "")
        for option, by_source in delays.items():
            if longest := max(by_source, default=0):
                # The delay is the longest, less what the predecessor's option saves. Written so, it has only one such
                # term in the usual case, where just staying on the same device avoids the transfer.
                saved = [
                    (longest - each) * self.runs[source]
                    for source, each in zip(sources, by_source, strict=True)
                    if each < longest
                ]
                self.model.add(delay >= longest * self.runs[option] - sum(saved))
        self.model.add(self.start[layer] >= self.end[predecessor] + delay)

    def _add_job(self, job: int) -> None:
        """Add the job's start and end, from the layers that can be its first and its last."""
        arrays = self.arrays
        layers = layers_of(arrays, job)
        edges = ((other, layer) for layer in layers for other in predecessors_of(arrays, layer).tolist())
        inner = [(other, layer) for other, layer in edges if other >= layers.start]  # not from an earlier task
        firsts = sorted(set(layers) - {layer for _, layer in inner})
        lasts = sorted(set(layers) - {other for other, _ in inner})
        release = int(arrays.release[job])
        due = int(arrays.due[job])
        start = self.model.new_int_var(release, due, "")
        end = self.model.new_int_var(release + int(arrays.shortest[job]), due, "")
        self.model.add_min_equality(start, [self.start[layer] for layer in firsts])
        self.model.add_max_equality(end, [self.end[layer] for layer in lasts])
        self.job_start.append(start)
        self.job_end.append(end)

    def _add_phase(self, task: int) -> None:
        """Add a task's phase. It is the latest that the starts of its jobs allow, since no earlier one is better."""
        arrays = self.arrays
        jobs = [job for job, owner in enumerate(arrays.phase.tolist()) if owner == task]
        latest = self.windows.latest_phase[task]
        phase = self.model.new_int_var(0, latest, "")
        self.model.add_min_equality(phase, [latest, *(self.job_start[job] - self.release[job] for job in jobs)])
        for job in jobs:
            self.release[job] += phase
            response = self.job_end[job] - self.release[job]
            self.model.add_linear_constraint(response, int(arrays.shortest[job]), int(arrays.deadline[job]))

    def runs_by_device(self, layer: int) -> dict[int, list[Any]]:
        """The layer's literals in `runs`, grouped by their device."""
        by_device = defaultdict(list)
        for option in self.options[layer]:
            by_device[self.device[option]].append(self.runs[option])
        return dict(by_device)

    def placement(self, solver: Any) -> Placement:
        """Read the solution that a solver, or its callback, holds."""
        chosen = [next(option for option in options if solver.value(self.runs[option])) for options in self.options]
        return Placement(ints(chosen), ints([solver.value(start) for start in self.start]))
