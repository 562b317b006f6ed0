"""Rules 1 to 4 and the objective, which both formulations share.

`runs[o]` is 1 if option o is chosen. `start[l]` is counted from the release of the layer's task, in a unit that keeps
all numbers near 1: HiGHS works in floating point, with absolute tolerances.
"""

import math
from fractions import Fraction
from typing import Any

from pyomo.core import Binary, ConcreteModel, ConstraintList, Objective, Var, quicksum

from layerplan.core.vectors import Ints
from layerplan.formulations.scheduling.conflicts import Conflict
from layerplan.formulations.scheduling.retiming import job_orders
from layerplan.formulations.scheduling.start_windows import start_windows
from layerplan.instances.scheduling.arrays import (
    FIXED,
    Placement,
    ScheduleArrays,
    cost_of,
    layers_of,
    phases_of,
    predecessors_of,
    responses_of,
    transfer_delay,
)

# Powers of ten, in the model's unit.
USUAL_MAGNITUDE = 2
"""That of the longest window."""
SMALLEST_MAGNITUDE = -3
"""The unit shrinks until the shortest layer is this long, a thousand times HiGHS's tolerance..."""
LARGEST_MAGNITUDE = 4
"""...but only until the longest window is this long."""


class CoreModel:
    """The variables, rules 1 to 4 and the objective, as a Pyomo model."""

    def __init__(self, arrays: ScheduleArrays, latest: Ints, tick_seconds: Fraction) -> None:
        self.arrays, self.windows = arrays, start_windows(arrays, latest)
        self.duration: list[int] = arrays.duration.tolist()
        self.release: list[int] = arrays.release[arrays.job].tolist()
        """By layer."""
        self.unit_seconds = self._choose_unit(tick_seconds)
        self.tick = float(tick_seconds / self.unit_seconds)
        """One tick in the model's unit."""

        model = self.model = ConcreteModel("layerplan")
        model.runs = Var([option for options in self.windows.options for option in options], within=Binary)
        model.start = Var(range(arrays.num_layers), bounds=lambda _, layer: self._start_bounds(layer))
        model.response = Var(range(arrays.num_jobs), bounds=lambda _, task: self._response_bounds(task))
        free = sorted(set(arrays.phase.tolist()) - {FIXED})
        model.phase = Var(free, bounds=lambda _, source: (0, self.windows.latest_phase[source] * self.tick))
        self.assignment()
        self.release_times()
        self.precedence()
        self.job_order()
        self.deadlines()
        self.objective()

    def _choose_unit(self, tick_seconds: Fraction) -> Fraction:
        """A power of ten of seconds, so that the model is the same whatever the file's unit."""
        viable = [option for options in self.windows.options for option in options]
        longest = max(self.last_end(layer) - release for layer, release in enumerate(self.release))
        shortest = min(filter(None, map(self.duration.__getitem__, viable)), default=max(longest, 1))
        top, bottom = (math.floor(math.log10(max(ticks, 1) * tick_seconds)) for ticks in (longest, shortest))
        usual, finest = top - USUAL_MAGNITUDE, top - LARGEST_MAGNITUDE
        return Fraction(10) ** max(finest, min(usual, bottom - SMALLEST_MAGNITUDE))

    def last_end(self, layer: int) -> int:
        """The latest that the layer can end, in ticks."""
        return max(self.windows.latest[option] + self.duration[option] for option in self.windows.options[layer])

    def _start_bounds(self, layer: int) -> tuple[float, float]:
        release = self.release[layer]
        return (self.windows.opens[layer] - release) * self.tick, (self.windows.closes[layer] - release) * self.tick

    def _response_bounds(self, task: int) -> tuple[float, float | None]:
        # A deadline that the windows already hold stays out of the model, since it may be distant.
        layers, deadline = layers_of(self.arrays, task), int(self.arrays.deadline[task])
        is_held = max(map(self.last_end, layers)) - self.release[layers.start] <= deadline
        return int(self.arrays.shortest[task]) * self.tick, None if is_held else deadline * self.tick

    def phase(self, task: int) -> Any:
        return 0 if self.arrays.phase[task] == FIXED else self.model.phase[int(self.arrays.phase[task])]

    def chosen(self, layer: int, ticks: list[int] | dict[int, int], less: int = 0) -> Any:
        """The value that `ticks` gives the layer's chosen option."""
        return quicksum((ticks[o] - less) * self.tick * self.model.runs[o] for o in self.windows.options[layer])

    def end(self, layer: int) -> Any:
        return self.model.start[layer] + self.chosen(layer, self.duration)

    def assignment(self) -> None:
        """Σ runs[o] = 1 over the options of each layer."""
        rows = self.model.assignment = ConstraintList()
        for options in self.windows.options:
            rows.add(quicksum(self.model.runs[option] for option in options) == 1)

    def release_times(self) -> None:
        """start ≥ the shortest path from the release to the chosen option, and start ≥ the phase."""
        rows = self.model.release = ConstraintList()
        for layer, release in enumerate(self.release):
            rows.add(self.model.start[layer] >= self.chosen(layer, self.windows.head, less=release))
            if self.arrays.phase[task := int(self.arrays.job[layer])] != FIXED:
                rows.add(self.model.start[layer] >= self.phase(task))

    def precedence(self) -> None:
        """start ≥ end' + Σ transfer(o', o) runs[o'] − M (1 − runs[o]), for each predecessor and each option o."""
        rows = self.model.precedence = ConstraintList()
        for layer in range(len(self.release)):
            for before in predecessors_of(self.arrays, layer).tolist():
                self.cover_transfer(rows, self.wait(before, layer), before, layer)

    def cover_transfer(self, rows: ConstraintList, wait: Any, before: int, layer: int) -> None:
        """Add the rows that make `wait` at least the transfer between the two layers' chosen options."""
        rows.add(wait >= 0)
        for option in self.windows.options[layer]:
            delays = {x: int(transfer_delay(self.arrays, x, option)) for x in self.windows.options[before]}
            if longest := max(delays.values()) * self.tick:
                rows.add(wait >= self.chosen(before, delays) - longest * (1 - self.model.runs[option]))

    def job_order(self) -> None:
        """start ≥ end' of the same layer in the job before, where a deadline beyond the period leaves that open."""
        rows = self.model.job_order = ConstraintList()
        for earlier, later, laps in job_orders(self.arrays):
            rows.add(self.wait(earlier, later) >= laps * int(self.arrays.period[0]) * self.tick)

    def deadlines(self) -> None:
        """end + the shortest path onwards ≤ phase + response, and start ≤ the last start that can meet the deadline."""
        rows = self.model.deadline = ConstraintList()
        tail = self.arrays.tail.tolist()
        for layer, task in enumerate(self.arrays.job.tolist()):
            rows.add(self.end(layer) + self.chosen(layer, tail) <= self.phase(task) + self.model.response[task])
            rows.add(self.model.start[layer] <= self.chosen(layer, self.windows.latest, less=self.release[layer]))

    def exclusions(self, conflicts: list[Conflict]) -> None:
        """runs[o1] + runs[o2] ≤ 1, where the two would overlap whatever their starts."""
        rows = self.model.exclusion = ConstraintList()
        for first, second in (options for pair in conflicts for options in pair.exclusive):
            rows.add(self.model.runs[first] + self.model.runs[second] <= 1)

    def objective(self) -> None:
        """Minimise Σ weight × response, or a makespan ≥ release + phase + response."""
        if self.arrays.makespan:
            self.model.makespan, self.model.ends = Var(), ConstraintList()
            for task, release in enumerate(self.arrays.release.tolist()):
                self.model.ends.add(
                    self.model.makespan >= release * self.tick + self.phase(task) + self.model.response[task]
                )
            self.model.cost = Objective(expr=self.model.makespan)
            return
        weights = self.arrays.weight.tolist()
        self.model.cost = Objective(expr=quicksum(w * self.model.response[task] for task, w in enumerate(weights)))

    def offset(self, first: int, second: int, less: int) -> Any:
        """The second layer's start less the first's, on one clock, less some ticks."""
        constant = (self.release[second] - self.release[first] - less) * self.tick
        return self.model.start[second] - self.model.start[first] + constant

    def wait(self, first: int, second: int) -> Any:
        """From the first layer's end to the second's start."""
        return self.offset(first, second, 0) - self.chosen(first, self.duration)

    def load(self, placement: Placement) -> None:
        """Give the variables the values of a schedule."""
        chosen = set(placement.option.tolist())
        for option, variable in self.model.runs.items():
            variable.value = int(option in chosen)
        for layer, start in enumerate(placement.start.tolist()):
            self.model.start[layer].set_value((start - self.release[layer]) * self.tick, skip_validation=True)
        phases, responses = phases_of(self.arrays, placement).tolist(), responses_of(self.arrays, placement).tolist()
        for task, (phase, response) in enumerate(zip(phases, responses, strict=True)):
            self.model.response[task].set_value(response * self.tick, skip_validation=True)
            if self.arrays.phase[task] != FIXED:
                self.phase(task).set_value(phase * self.tick, skip_validation=True)
        if self.arrays.makespan:
            self.model.makespan.value = cost_of(self.arrays, placement) * self.tick

    def chosen_options(self) -> list[int]:
        return [max(options, key=lambda option: self.model.runs[option].value) for options in self.windows.options]
