"""The simulation of the run-time policies `edf`, `priority`, `fifo` and `fastest`, for a given assignment.

A *placement* is one way to put a task's layers on devices. A *phase* is the first release of a task with `release:
auto`. A *trial* is a short simulation without noise, which only looks for a miss. A *lap* is one hyperperiod.
"""

import copy
from typing import NamedTuple

import numpy as np

from layerplan.core.vectors import Floats, Ints, csr_offsets, ints
from layerplan.instances.scheduling.checker.capacities import constant_use
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import FirstFailure
from layerplan.simulation.caps import Caps
from layerplan.simulation.horizon import Horizon
from layerplan.simulation.noise import Noise
from layerplan.simulation.online_kernel import EDF, FIFO, PRIORITY, advance, reset
from layerplan.simulation.online_model import Model
from layerplan.simulation.online_setup import new_model
from layerplan.simulation.placements import placements_of
from layerplan.simulation.recorder import Recorder
from layerplan.simulation.recording import Records
from layerplan.simulation.result import PolicyName, SimulatedPolicy

RULES = {"edf": EDF, "priority": PRIORITY, "fifo": FIFO, "fastest": FIFO}
"""Each policy's rule for the most urgent run. `fastest` differs from `fifo` only in its assignment."""


class Request(NamedTuple):
    """The settings of one simulation, as the first fields of the model's `Simulation`."""

    rule: int
    factor: float
    until: float
    stops_at_miss: bool


class Assignment(NamedTuple):
    """What an engineer chooses for a run-time policy: where each network runs, and any `release: auto`."""

    placement: Ints
    """For each task, the number of its placement in `OnlineSimulator.placements`."""
    phase: Floats
    """For each task with `release: auto`, its first release."""


class OnlineSimulator:
    """A workload with all its placements, ready to be simulated under any assignment."""

    def __init__(self, workload: Workload, horizon: Horizon) -> None:
        self.workload = workload
        self.horizon = horizon
        by_task = placements_of(workload)
        self.placements = [placement for own in by_task for placement in own]
        self.first_placement = csr_offsets(list(map(len, by_task)))
        """By task: where its placements begin in `placements`."""
        self._model = new_model(workload, by_task)
        self.most_runs_in_flight = len(self._model.runs)
        tasks = self._model.tasks
        self.gap: Floats = tasks["gap_numerator"] / tasks["gap_denominator"]
        """By task: the time between two releases."""
        self.deadline: Floats = tasks["deadline"]
        self.caps = Caps(workload)
        self.constant_uses = np.array([constant_use(workload, POWER)] + [0.0] * len(self.caps.segments))
        """What the board uses of the caps whatever the assignment: some watts, and no segments on any device."""
        self.free_tasks = [
            number for number, task in enumerate(workload.tasks) if task.release == "auto" and not task.min_gap
        ]
        """The tasks whose phase may be chosen. A sporadic task first arrives at 0, together with most others."""
        self._fixed_release, self._phase_of = self._releases()
        self._trial_recorder = Recorder(workload, self._model.tasks["ring"], with_histograms=False)
        self._no_noise = Noise()
        self.runs = 0
        """How many layer runs all trials have taken."""

    def independent_copy(self) -> "OnlineSimulator":
        """Return a simulator of the same workload with its own working memory, which another thread may use."""
        other = copy.copy(self)
        other._model = Model._make(array.copy() for array in self._model)
        other._trial_recorder = Recorder(self.workload, self._model.tasks["ring"], with_histograms=False)
        other.runs = 0
        return other

    def _releases(self) -> tuple[Floats, Ints]:
        """Each task's fixed release, and the task whose phase is added to it.

        Tasks that `after` ties together form a group. If all of a group's releases are later than its period, it
        begins earlier by whole periods, as in the steady state.
        """
        timings = self.workload.timings()
        number = {task.name: index for index, task in enumerate(self.workload.tasks)}
        release = np.array([float(timings[name].release) for name in number])
        group = self._model.tasks["group"]
        earliest = np.full(len(release), np.inf)
        np.minimum.at(earliest, group, release)
        release -= earliest[group] // self.gap * self.gap
        return release, ints([number[timings[name].phase_of or name] for name in number])

    def meets_all(self, policy: PolicyName, assignment: Assignment, factor: float) -> bool:
        """Whether a short trial without noise, with all times multiplied by `factor`, has no miss."""
        self._trial_recorder.restart()
        records = self._trial_recorder.records
        request = Request(RULES[policy], factor, self.horizon.trial_laps * self.horizon.hyperperiod, True)
        self._run(request, assignment, records, self._no_noise)
        self.runs += int(records.totals[0]["runs"])
        return not records.totals[0]["misses"]

    def first_miss(self, policy: PolicyName, assignment: Assignment, factor: float) -> FirstFailure | None:
        """The task or chain that has the first miss in a trial at this factor, if any has."""
        self.meets_all(policy, assignment, factor)
        return self._trial_recorder.first_miss()

    def simulate(
        self, policy: PolicyName, assignment: Assignment, noise: float = 0.0, seed: int = 0, factor: float = 1.0
    ) -> SimulatedPolicy:
        """Simulate the whole duration, and return the policy's result without its tolerance."""
        recorder = Recorder(self.workload, self._model.tasks["ring"], with_histograms=True)
        request = Request(RULES[policy], factor, self.horizon.laps * self.horizon.hyperperiod, False)
        self._run(request, assignment, recorder.records, Noise(noise, seed))
        chosen = [self.placements[number] for number in assignment.placement]
        summary = recorder.summary(policy, [list(each.devices) for each in chosen], assignment.phase.tolist())
        power, *segments = (self.constant_uses + sum(each.uses for each in chosen)).tolist()
        counts = dict(zip(self.caps.segments, map(round, segments), strict=True))
        return summary.model_copy(update=self.caps.findings(power, counts))

    def _run(self, request: Request, assignment: Assignment, records: Records, noise: Noise) -> None:
        self._model.simulation[0] = *request, 0, 0, 0, 0  # the settings, and then the four counters
        reset(self._model, assignment.placement, self._fixed_release + assignment.phase[self._phase_of])
        while not advance(self._model, records, noise.runs, noise.batch()):
            pass
