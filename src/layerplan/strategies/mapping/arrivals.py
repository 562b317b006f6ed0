"""A discrete-event simulation of urgent tasks that arrive while others run, under each policy and load.

The *background* is the tasks that were running before. The load is the mean number of arrivals in one task's run time.
"""

import random
import time
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
import simpy

from layerplan.core.errors import InputError
from layerplan.core.memory import gc_paused
from layerplan.core.validation import validated_options
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.scenario import Policy, Scenario, Simulation, Trial
from layerplan.strategies.mapping.live import LiveAccelerator
from layerplan.strategies.mapping.policies import POLICIES

Process = Generator[simpy.Event, Any, None]
ATTEMPTS_IN_A_ROW = 4
"""How many seeds an undecided search is tried with, before the task waits for a departure."""


def simulate(problem: Mapping, on_trial: Callable[[int, int], None] | None = None, **options: Any) -> Simulation:
    """Simulate copies of the problem's task arriving at random (a Poisson process), and compare the policies.

    `options` are the fields of `Scenario`. `on_trial` is told how many trials are done, and of how many.
    """
    scenario = validated_options(Scenario, options)
    if not isinstance(problem, Mapping):
        raise InputError(f"expected a mapping problem, and got a {type(problem).__name__}")
    alone = LiveAccelerator(problem, running=()).admit(problem.task, time_limit=1.0)
    if alone.status == "infeasible":
        raise InputError(f"the task does not fit even with nothing running. {alone.reason}")
    trials: list[Trial] = []
    for load in scenario.loads:
        for policy in scenario.policies:
            if on_trial:
                on_trial(len(trials), len(scenario.loads) * len(scenario.policies))
            with gc_paused():  # a pause to collect would be counted as solve time
                trials.append(_Run(problem, scenario, policy, load).trial())
    return Simulation(problem_hash=problem.content_hash(), scenario=scenario, trials=trials)


class _Run:
    """The simulation of one policy at one load.

    One controller decides for one task at a time, in order of arrival. A task that can no longer be on time is dropped.
    """

    def __init__(self, problem: Mapping, scenario: Scenario, policy: Policy, load: float) -> None:
        self.scenario = scenario
        self.name = policy
        self.load = load
        self.policy = POLICIES[policy](problem, scenario.seed)
        self.clock = simpy.Environment()
        self.controller = simpy.Resource(self.clock)
        self.departure = self.clock.event()
        """The event that the next urgent task to end will trigger."""
        self.responses: list[float] = []
        self.solves: list[float] = []
        """The milliseconds that each attempt to place a task took."""
        self.frames_lost = 0.0
        """The integral of `slowdown` over time, up to `since`."""
        self.slowdown = 0.0
        """The fraction of its frames that the background has been losing from `since` on."""
        self.since = 0.0

    def trial(self) -> Trial:
        """Run the simulation to its end, and summarise it."""
        self.clock.process(self._arrivals())
        self.clock.run()
        return Trial(
            policy=self.name,
            load=self.load,
            met=sum(response <= self.scenario.due + 1e-9 for response in self.responses) / self.scenario.arrivals,
            frame_loss=self.frames_lost / self.clock.now,
            median_response=_percentile(self.responses, 50),
            p99_response=_percentile(self.responses, 99),
            median_solve=_percentile(self.solves, 50),
        )

    def _arrivals(self) -> Process:
        rng = random.Random(self.scenario.seed)  # the same arrivals for every policy
        for number in range(self.scenario.arrivals):
            yield self.clock.timeout(rng.expovariate(self.load / self.scenario.run_time))
            self.clock.process(self._urgent_task(f"\0{number}"))  # no user's name holds that character

    def _urgent_task(self, name: str) -> Process:
        """Follow one task: queue for the controller, try until admitted or too late, run, and depart."""
        clock = self.clock
        arrived = self.clock.now
        admitted = False
        attempts = 0
        last_start = arrived + self.scenario.due - self.scenario.run_time
        with self.controller.request() as turn:
            yield turn
            while not admitted and clock.now <= last_start:
                departure = self.departure
                began = time.perf_counter()
                admission = self.policy.admit(name)
                measured = 1e3 * (time.perf_counter() - began)
                self.solves.append(measured if self.scenario.solve_time is None else self.scenario.solve_time)
                self._account()
                yield clock.timeout(self.solves[-1])
                admitted = bool(admission)
                attempts = attempts + 1
                if not admitted and (admission.status == "infeasible" or attempts % ATTEMPTS_IN_A_ROW == 0):
                    yield departure | clock.timeout(max(0.0, last_start - clock.now))
                    if not departure.triggered:
                        break
        if admitted:
            yield clock.timeout(self.scenario.run_time)
            self.responses.append(clock.now - arrived)
            self.policy.release(name)
            self._account()
            self.departure.succeed()
            self.departure = clock.event()

    def _account(self) -> None:
        """Add up the frames that the background has lost since the last change, and note its new slowdown."""
        self.frames_lost += self.slowdown * (self.clock.now - self.since)
        self.slowdown = self.policy.slowdown()
        self.since = self.clock.now


def _percentile(values: list[float], rank: float) -> float | None:
    return float(np.percentile(values, rank)) if values else None
