"""Simulating each policy on one workload, side by side.

The policy `plan` follows the workload's schedule. The others are *run-time* policies, which decide as jobs arrive. Each
of those first gets a search for its best *assignment* of networks to devices: the one with the highest *tolerance*,
which is the factor by which all times may grow without a miss.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from layerplan.core import limits
from layerplan.core.cores import usable_cores
from layerplan.core.errors import InputError
from layerplan.core.jit.decorators import announcing_compilation
from layerplan.core.result import FALSE_CLAIM
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import FirstFailure, ScheduleResult
from layerplan.instances.scheduling.tolerance import DIGITS
from layerplan.simulation.assignment_search import AssignmentSearch
from layerplan.simulation.estimates import Estimates
from layerplan.simulation.horizon import Horizon
from layerplan.simulation.online_policy import Assignment, OnlineSimulator
from layerplan.simulation.plan_policy import PlanSimulator
from layerplan.simulation.result import PolicyName, Settings, SimulatedPolicy


class _Tuned(NamedTuple):
    """The best assignment that was found for a run-time policy."""

    assignment: Assignment
    tolerance: float
    fails_first: FirstFailure | None


class Comparison:
    """A workload and its schedule, if it has one, ready to be simulated under each policy."""

    def __init__(self, workload: Workload, schedule: ScheduleResult | None, horizon: Horizon, settings: Settings):
        self.workload = workload
        self.schedule = schedule
        self.horizon = horizon
        self.settings = settings
        self.notes: list[str] = []
        self._violations: list[str] = []
        if schedule:
            verdict = check_schedule(workload, schedule)
            if verdict.objective is None:
                raise InputError(f"the result is not a schedule for this workload ({verdict.violations[0]})")
            # A wrong claim in the result, such as its objective, does not make the schedule itself invalid.
            self._violations = [each for each in verdict.violations if not each.startswith(FALSE_CLAIM)]

    @functools.cached_property
    def _simulator(self) -> OnlineSimulator:
        """The simulator that each thread copies. It never runs itself, so that no copy is taken mid-simulation."""
        return OnlineSimulator(self.workload, self.horizon)

    def run(self, on_trial: Callable[[int, int], None] | None) -> list[SimulatedPolicy]:
        """Simulate the policies in the settings. `plan` is left out if there is no schedule."""
        names = [name for name in dict.fromkeys(self.settings.policies) if name != "plan" or self.schedule]
        policies: list[SimulatedPolicy] = []
        with announcing_compilation(), self._searches([name for name in names if name != "plan"]) as searches:
            for name in names:
                if on_trial:
                    on_trial(len(policies), len(names))
                policies.append(self._plan() if name == "plan" else self._online(name, searches[name].result()))
        if any(task.min_gap for task in self.workload.tasks):
            self.notes.append(
                "Sporadic tasks arrive as often as they may. Under plan, each arrival has just missed a slot."
            )
        return policies

    def _plan(self) -> SimulatedPolicy:
        """Simulate the schedule, with a note if it breaks a rule of this workload."""
        assert self.schedule
        if self._violations:
            self.notes.append(
                f"The schedule does not pass the check for this workload ({self._violations[0]}). plan keeps its "
                "devices and its order. To see what a new schedule could do, leave out the result."
            )
        simulator = PlanSimulator(self.workload, self.schedule, is_valid=not self._violations)
        return simulator.simulate(self.horizon.laps, self.settings.noise, self.settings.seed)

    @contextlib.contextmanager
    def _searches(self, names: list[PolicyName]) -> Iterator[dict[PolicyName, Future[_Tuned]]]:
        """Run these policies' searches on other threads, as many at once as the cores and the memory allow.

        The simulations stay on the caller's thread, where Ctrl-C can stop them however long they are.
        """
        if not names:
            yield {}
            return
        estimates = Estimates(self._simulator)
        threads = min(len(usable_cores()), limits.SIMULATED_STATE // self._simulator.most_runs_in_flight)
        pool = ThreadPoolExecutor(threads, thread_name_prefix="layerplan")
        try:
            yield {name: pool.submit(self._search, estimates, name) for name in names}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _search(self, estimates: Estimates, name: PolicyName) -> _Tuned:
        """Find a run-time policy's best assignment, starting from the schedule's releases."""
        simulator = estimates.simulator
        chosen = {entry.name: entry.release or 0.0 for entry in self.schedule.tasks} if self.schedule else {}
        phase = np.zeros(len(self.workload.tasks))
        for task in simulator.free_tasks:
            phase[task] = chosen.get(self.workload.tasks[task].name, 0.0) % simulator.gap[task]
        search = AssignmentSearch(estimates, name, phase)
        if name != "fastest":
            search.improve()
        return _Tuned(search.best.assignment, search.best.tolerance, search.fails_first())

    def _online(self, name: PolicyName, tuned: _Tuned) -> SimulatedPolicy:
        """Simulate a run-time policy under its best assignment, and add the tolerance that the search found."""
        simulator = self._simulator.independent_copy()
        summary = simulator.simulate(name, tuned.assignment, self.settings.noise, self.settings.seed)
        stated = float(f"{tuned.tolerance:.{DIGITS}g}") if math.isfinite(tuned.tolerance) else None
        return summary.model_copy(update={"tolerance": stated, "fails_first": tuned.fails_first})
