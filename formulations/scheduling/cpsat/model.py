"""The whole CP-SAT model: its parts put together, with the cap on power and the objective."""

import math
from typing import Any

from layerplan.formulations.scheduling.cpsat.chains import ChainAges
from layerplan.formulations.scheduling.cpsat.core import CoreVariables
from layerplan.formulations.scheduling.cpsat.overlap import add_no_overlap
from layerplan.formulations.scheduling.cpsat.segments import add_segments
from layerplan.instances.scheduling.arrays import MAKESPAN, MEAN_POWER, ScheduleArrays
from layerplan.instances.scheduling.checker.capacities import POWER_TOLERANCE

CAP_STEPS_PER_LAYER = math.ceil(4 / POWER_TOLERANCE)
"""CP-SAT needs integers, so the cap on power is divided into steps: this many times the number of layers.

Watts are rounded down, so that proofs hold. A schedule then exceeds the cap by less than a step for each layer, which
the checker's tolerance covers.
"""
OBJECTIVE_STEPS = 10**12
"""For the power objective, the most that the layers can draw is divided into this many steps.

Watts are rounded down to whole steps, so that bounds hold.
"""


class CpSatModel:
    """The strictly periodic problem in CP-SAT."""

    def __init__(self, arrays: ScheduleArrays, jobs: list[int]) -> None:
        """`jobs` gives the jobs per hyperperiod of each period class (each distinct period)."""
        self.arrays = arrays
        self.core = CoreVariables(arrays)
        self.model = self.core.model
        self.cost_unit = 1.0
        """The ticks, or for the power the watts, that 1 of the model's objective stands for."""
        add_no_overlap(self.core, jobs)
        add_segments(self.core)
        self._ages = ChainAges(self.core).ages
        if math.isfinite(arrays.power_limit):
            self._cap_power()
        self.model.minimize(self._objective())

    def _cap_power(self) -> None:
        """Keep the mean power within its capacity, counted in whole steps of that capacity."""
        limit = self.arrays.power_limit
        steps = CAP_STEPS_PER_LAYER * self.arrays.num_layers
        terms = []
        for option, runs in self.core.runs.items():
            watts = float(self.arrays.power[option])
            if watts > limit:
                self.model.add_bool_or([~runs])
            elif watts:
                terms.append(math.floor(watts / limit * steps) * runs)
        self.model.add(sum(terms) <= steps)

    def _objective(self) -> Any:
        """Return the expression to minimise. For the power, this also sets `cost_unit`."""
        arrays = self.arrays
        core = self.core
        if arrays.objective == MAKESPAN:
            makespan = self.model.new_int_var(0, int(arrays.due.max()), "")
            self.model.add_max_equality(makespan, core.job_end)
            return makespan
        if arrays.objective == MEAN_POWER:
            most = sum(float(arrays.power[options].max(initial=0)) for options in core.options)
            self.cost_unit = (most or 1.0) / OBJECTIVE_STEPS
            return sum(math.floor(arrays.power[option] / self.cost_unit) * runs for option, runs in core.runs.items())
        responses = [end - release for end, release in zip(core.job_end, core.release, strict=True)]
        terms = zip([*arrays.weight.tolist(), *arrays.chains.weight.tolist()], [*responses, *self._ages], strict=True)
        return sum((int(weight) if weight.is_integer() else weight) * time for weight, time in terms)
