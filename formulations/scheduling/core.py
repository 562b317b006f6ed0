"""The part of the scheduling MIP that its compact and hyperperiod forms share.

That is all but the constraints on overlap, segments, chains and symmetry.

An option is one layer on one device, and `runs[o]` is 1 if option o is chosen. `start[l]` is counted from the release
of the layer's job, in a unit that keeps all numbers near 1: HiGHS works in floating point, with absolute tolerances. In
the constraints' docstrings, a prime marks a predecessor.

A tick is the unit in which solvers count time as whole numbers. A phase is the part of a release that the solver
chooses. A window is the range of a layer's or an option's starts, from `head` or `opens` to `latest` or `closes`.
"""

import math
from fractions import Fraction
from typing import Any

from pyomo.core import Binary, ConcreteModel, ConstraintList, Objective, Var, quicksum

from layerplan.core.vectors import Ints
from layerplan.formulations.scheduling.arcs import job_orders
from layerplan.formulations.scheduling.layer_pairs import LayerPair
from layerplan.formulations.scheduling.start_windows import start_windows
from layerplan.instances.scheduling.arrays import (
    FIXED,
    MAKESPAN,
    MEAN_POWER,
    Placement,
    ScheduleArrays,
    ends_of,
    layers_of,
    phases_of,
    predecessors_of,
    responses_of,
    transfer_delay,
)

USUAL_MAGNITUDE = 2
"""The model's unit normally makes the longest window about 10 to this power."""
SMALLEST_MAGNITUDE = -3
"""The unit shrinks until the shortest layer is 10 to this power, a thousand times HiGHS's tolerance."""
LARGEST_MAGNITUDE = 4
"""The unit stops shrinking when the longest window is 10 to this power, since large big-Ms lose precision too."""


class CoreModel:
    """A Pyomo model with the objective, and the constraints on devices, releases, precedence and deadlines."""

    def __init__(self, arrays: ScheduleArrays, latest: Ints, tick_seconds: Fraction) -> None:
        self.arrays = arrays
        self.windows = start_windows(arrays, latest)
        self.duration: list[int] = arrays.duration.tolist()
        self.release: list[int] = arrays.release[arrays.job].tolist()
        """The release of each layer's job, in ticks."""
        self.unit_seconds = self._choose_unit(tick_seconds)
        self.tick = float(tick_seconds / self.unit_seconds)
        """One tick in the model's unit."""

        model = self.model = ConcreteModel("layerplan")
        model.runs = Var([option for options in self.windows.options for option in options], within=Binary)
        model.start = Var(range(arrays.num_layers), bounds=lambda _, layer: self._start_bounds(layer))
        model.response = Var(range(arrays.num_jobs), bounds=lambda _, job: self._response_bounds(job))
        free = sorted(set(arrays.phase.tolist()) - {FIXED})
        model.phase = Var(free, bounds=lambda _, task: (0, self.windows.latest_phase[task] * self.tick))
        self.assignment()
        self.release_times()
        self.precedence()
        self.job_order()
        self.deadlines()
        self.power_cap()
        self.objective()

    def _choose_unit(self, tick_seconds: Fraction) -> Fraction:
        """Choose a power of ten of seconds as the unit, so that the model is the same whatever the file's unit."""
        viable = [option for options in self.windows.options for option in options]
        longest = max(self.last_end(layer) - release for layer, release in enumerate(self.release))
        shortest = min(filter(None, map(self.duration.__getitem__, viable)), default=max(longest, 1))
        longest_power, shortest_power = (
            math.floor(math.log10(max(ticks, 1) * tick_seconds)) for ticks in (longest, shortest)
        )
        usual = longest_power - USUAL_MAGNITUDE
        finest = longest_power - LARGEST_MAGNITUDE
        return Fraction(10) ** max(finest, min(usual, shortest_power - SMALLEST_MAGNITUDE))

    def last_end(self, layer: int) -> int:
        """The latest that the layer can end, in ticks."""
        return max(self.windows.latest[option] + self.duration[option] for option in self.windows.options[layer])

    def _start_bounds(self, layer: int) -> tuple[float, float]:
        release = self.release[layer]
        return (self.windows.opens[layer] - release) * self.tick, (self.windows.closes[layer] - release) * self.tick

    def _response_bounds(self, job: int) -> tuple[float, float | None]:
        # A deadline that the windows already hold stays out of the model, since it may be distant.
        layers = layers_of(self.arrays, job)
        deadline = int(self.arrays.deadline[job])
        is_held = max(map(self.last_end, layers)) - self.release[layers.start] <= deadline
        return int(self.arrays.shortest[job]) * self.tick, None if is_held else deadline * self.tick

    def phase(self, job: int) -> Any:
        """The variable by which the solver delays the job's release, or 0 if the release is fixed."""
        return 0 if self.arrays.phase[job] == FIXED else self.model.phase[int(self.arrays.phase[job])]

    def chosen(self, layer: int, ticks: list[int] | dict[int, int], minus: int = 0) -> Any:
        """The expression for the value that `ticks` gives the layer's chosen option, less `minus` ticks."""
        return quicksum(
            (ticks[option] - minus) * self.tick * self.model.runs[option] for option in self.windows.options[layer]
        )

    def end(self, layer: int) -> Any:
        """The expression for the layer's end, counted from its job's release."""
        return self.model.start[layer] + self.chosen(layer, self.duration)

    def assignment(self) -> None:
        """Give each layer one device: Σ runs[o] = 1 over its options."""
        rows = self.model.assignment = ConstraintList()
        for options in self.windows.options:
            rows.add(quicksum(self.model.runs[option] for option in options) == 1)

    def release_times(self) -> None:
        """Keep each start after the phase, and after the shortest path from the release to the chosen option."""
        rows = self.model.release = ConstraintList()
        for layer, release in enumerate(self.release):
            rows.add(self.model.start[layer] >= self.chosen(layer, self.windows.head, minus=release))
            job = int(self.arrays.job[layer])
            if self.arrays.phase[job] != FIXED:
                rows.add(self.model.start[layer] >= self.phase(job))

    def precedence(self) -> None:
        """Make each layer wait for its predecessors and their transfers.

        For each option o: start ≥ end' + Σ transfer(o', o) runs[o'] − M (1 − runs[o]).
        """
        rows = self.model.precedence = ConstraintList()
        for layer in range(len(self.release)):
            for predecessor in predecessors_of(self.arrays, layer).tolist():
                self.cover_transfer(rows, self.wait(predecessor, layer), predecessor, layer)

    def cover_transfer(self, rows: ConstraintList, wait: Any, predecessor: int, layer: int) -> None:
        """Add the rows that make `wait` at least the transfer between the two layers' chosen options."""
        rows.add(wait >= 0)
        for option in self.windows.options[layer]:
            delays = {
                source: int(transfer_delay(self.arrays, source, option)) for source in self.windows.options[predecessor]
            }
            longest = max(delays.values()) * self.tick
            if longest:
                rows.add(wait >= self.chosen(predecessor, delays) - longest * (1 - self.model.runs[option]))

    def job_order(self) -> None:
        """Keep each layer after the same layer of the job before, where a long deadline leaves that open."""
        rows = self.model.job_order = ConstraintList()
        for earlier, later, laps in job_orders(self.arrays):
            # `laps` is -1 from a task's last job to its first, and else 0. Per job, `period[0]` is the hyperperiod.
            rows.add(self.wait(earlier, later) >= laps * int(self.arrays.period[0]) * self.tick)

    def deadlines(self) -> None:
        """Tie each response to its layers, and keep each start early enough for the deadline.

        For each layer: end + the shortest path onwards ≤ phase + response.
        """
        rows = self.model.deadline = ConstraintList()
        tail = self.arrays.tail.tolist()
        for layer, job in enumerate(self.arrays.job.tolist()):
            rows.add(self.end(layer) + self.chosen(layer, tail) <= self.phase(job) + self.model.response[job])
            rows.add(self.model.start[layer] <= self.chosen(layer, self.windows.latest, minus=self.release[layer]))

    def exclusions(self, pairs: list[LayerPair]) -> None:
        """Forbid two options that would overlap whatever their starts: runs[o1] + runs[o2] ≤ 1."""
        rows = self.model.exclusion = ConstraintList()
        for first, second in (options for pair in pairs for options in pair.exclusive):
            rows.add(self.model.runs[first] + self.model.runs[second] <= 1)

    def power(self) -> Any:
        """The expression for the watts that the chosen options add to the mean power."""
        return quicksum(float(self.arrays.power[option]) * runs for option, runs in self.model.runs.items())

    def power_cap(self) -> None:
        """Keep the mean power within its capacity: Σ power[o] runs[o] ≤ what the constant uses leave."""
        rows = self.model.power_cap = ConstraintList()
        largest = float(self.arrays.power[list(self.model.runs)].max())
        if self.arrays.power_limit < math.inf and largest > 0:
            scale = 10**USUAL_MAGNITUDE / largest  # gives this row numbers of the same size as the others
            rows.add(scale * self.power() <= scale * self.arrays.power_limit)

    def objective(self) -> None:
        """Minimise Σ weight × response, or the power, or a makespan ≥ release + phase + response."""
        if self.arrays.objective == MEAN_POWER:
            self.model.cost = Objective(expr=self.power())
            return
        if self.arrays.objective == MAKESPAN:
            self.model.makespan = Var()
            self.model.ends = ConstraintList()
            for job, release in enumerate(self.arrays.release.tolist()):
                self.model.ends.add(
                    self.model.makespan >= release * self.tick + self.phase(job) + self.model.response[job]
                )
            self.model.cost = Objective(expr=self.model.makespan)
            return
        weights = self.arrays.weight.tolist()
        self.model.cost = Objective(
            expr=quicksum(weight * self.model.response[job] for job, weight in enumerate(weights))
        )

    def offset(self, first: int, second: int, minus: int) -> Any:
        """The expression for the second layer's start minus the first's, in absolute time, less `minus` ticks."""
        constant = (self.release[second] - self.release[first] - minus) * self.tick
        return self.model.start[second] - self.model.start[first] + constant

    def wait(self, first: int, second: int) -> Any:
        """The expression for the time from the first layer's end to the second's start."""
        return self.offset(first, second, 0) - self.chosen(first, self.duration)

    def load(self, placement: Placement) -> None:
        """Give the variables the values of a schedule."""
        chosen = set(placement.option.tolist())
        for option, variable in self.model.runs.items():
            variable.value = int(option in chosen)
        for layer, start in enumerate(placement.start.tolist()):
            self.model.start[layer].set_value((start - self.release[layer]) * self.tick, skip_validation=True)
        phases = phases_of(self.arrays, placement).tolist()
        responses = responses_of(self.arrays, placement).tolist()
        for job, (phase, response) in enumerate(zip(phases, responses, strict=True)):
            self.model.response[job].set_value(response * self.tick, skip_validation=True)
            if self.arrays.phase[job] != FIXED:
                self.phase(job).set_value(phase * self.tick, skip_validation=True)
        if self.arrays.objective == MAKESPAN:
            self.model.makespan.value = int(ends_of(self.arrays, placement).max()) * self.tick

    def chosen_options(self) -> list[int]:
        """The option of each layer in the variables' current values."""
        return [max(options, key=lambda option: self.model.runs[option].value) for options in self.windows.options]
