"""The MIP's constraints for devices that run segments: consecutive layers of a job, launched as one engine.

An option is one layer on one device that can run it. Its *role* is PLAIN on a device without segments. Otherwise it
OPENS a segment, or CONTINUES the segment of the layer *above*, which is the one before it in the file.
"""

from collections import defaultdict
from typing import Any

from pyomo.core import ConstraintList, VarList, quicksum

from layerplan.formulations.scheduling.core import CoreModel
from layerplan.instances.scheduling.arrays import CONTINUES, OPENS, PLAIN, UNLIMITED, layers_of, occupied_by


class Segments:
    """Which layers form segments, and how many segments a device holds."""

    def __init__(self, core: CoreModel) -> None:
        self.core = core
        self.model = core.model
        self._loaded: list[tuple[Any, list[Any]]] = []
        """Each `loaded` variable, with the expressions that it must be at least."""
        self._options: dict[tuple[int, int, int], int] = {
            (layer, int(core.arrays.device[option]), int(core.arrays.role[option])): option
            for layer, options in enumerate(core.windows.options)
            for option in options
            if core.arrays.role[option] != PLAIN
        }
        """The option of each (layer, device, role)."""
        self.succession()
        self.caps()

    def _runs(self, layer: int, device: int, *roles: int) -> Any:
        """The expression that is 1 if the layer runs on the device in one of these roles."""
        found = (self._options.get((layer, device, role)) for role in roles)
        return quicksum(self.model.runs[option] for option in found if option is not None)

    def succession(self) -> None:
        """Make a layer continue a segment, without a gap, exactly when the layer above is on its device."""
        core = self.core
        rows = ConstraintList()
        self.model.segment = rows
        for (layer, device, role), option in self._options.items():
            if layer == core.arrays.first_layer[core.arrays.job[layer]]:
                continue
            runs = self.model.runs[option]
            above = self._runs(layer - 1, device, OPENS, CONTINUES)
            if role == OPENS:
                rows.add(runs + above <= 1)
                continue
            rows.add(runs <= above)
            windows = core.windows
            wait = self.model.start[layer] - core.end(layer - 1)
            # If the layer continues the segment, these two big-M rows make the wait 0.
            rows.add(wait <= max(0, windows.closes[layer] - windows.opens[layer - 1]) * core.tick * (1 - runs))
            rows.add(-wait <= max(0, core.last_end(layer - 1) - windows.opens[layer]) * core.tick * (1 - runs))

    def caps(self) -> None:
        """Keep each device within its `max_segments`. A segment that several jobs of a task share counts once."""
        arrays = self.core.arrays
        self.model.segment_cap = ConstraintList()
        self.model.loaded = VarList(bounds=(0, 1))
        # By device: the terms that count its own segments, and those of the devices that keep it busy.
        held = defaultdict[int, list[Any]](list)
        for device, cap in enumerate(arrays.max_segments.tolist()):
            counts = [term for task in range(arrays.num_tasks) for term in self._count(task, device, cap)]
            for holder in occupied_by(arrays, device).tolist():
                held[holder] += counts
        for device, cap in enumerate(arrays.max_segments.tolist()):
            if held[device] and cap != UNLIMITED:
                self.model.segment_cap.add(quicksum(held[device]) <= cap)

    def _count(self, task: int, device: int, cap: int) -> list[Any]:
        """The terms whose sum is the number of the task's distinct segments on the device.

        With several jobs, each possible range of layers gets a `loaded` variable, which is 1 if any job runs it as a
        segment.
        """
        arrays = self.core.arrays
        uses = defaultdict(list)  # by range of layers: for each job, a term that is 1 if that range is a segment
        jobs = range(arrays.first_job[task], arrays.first_job[task + 1] if cap != UNLIMITED else 0)
        openings = [
            (layer, layers_of(arrays, job))
            for job in jobs
            for layer in layers_of(arrays, job)
            if (layer, device, OPENS) in self._options
        ]
        if len(jobs) == 1:
            return [self._runs(first, device, OPENS) for first, _ in openings]
        for first, layers in openings:
            # `broken` is 0 if a segment opens at `first` and holds every layer before `end`, and otherwise at least 1.
            broken = 1 - self._runs(first, device, OPENS)
            for end in range(first + 1, layers.stop + 1):
                goes_on = self._runs(end, device, CONTINUES)
                uses[first - layers.start, end - layers.start].append(1 - broken - goes_on)
                if (end, device, CONTINUES) not in self._options:
                    break
                broken = broken + 1 - goes_on
        loaded = [self.model.loaded.add() for _ in uses]
        for variable, terms in zip(loaded, uses.values(), strict=True):
            self._loaded.append((variable, terms))
            for term in terms:
                self.model.segment_cap.add(variable >= term)
        return loaded

    def load(self) -> None:
        """Set the `loaded` variables from the values that the core model's variables already have."""
        for variable, terms in self._loaded:
            variable.value = max(0, *(term() for term in terms))
