"""The search for the assignment of networks to devices under which a run-time policy has the highest tolerance.

The *tolerance* is the factor by which all times may grow before the policy misses a deadline, and a *trial* simulates
one such factor. An assignment has a *placement* (a choice of devices) for each task, and a *phase* (a first release)
for each `release: auto`. Its *ceiling* is an upper bound on its tolerance, and its *excess* is how far it is over the
caps on power and segments.

The assignments with the highest ceilings are simulated first. Unless that settles it, a local search then changes a few
tasks at a time. The work is counted in layer runs, so the answer is the same on any machine.
"""

import math
import random
from typing import NamedTuple

from layerplan.core.vectors import Floats
from layerplan.instances.scheduling.result import FirstFailure
from layerplan.simulation.estimates import Estimates
from layerplan.simulation.online_policy import Assignment
from layerplan.simulation.result import PolicyName

PRECISION = 0.001
"""The relative width at which the bisection for a tolerance stops."""
LEAST_TOLERANCE = 1e-3
"""The share of its ceiling below which an assignment's tolerance is given as 0."""
MEASURED_FIRST = 64
"""How many of the first assignments get a whole bisection. The others must pass at the best factor so far."""
SEARCH_RUNS = 12_000_000
"""The layer runs that one policy's search may simulate, about a second's worth. More may find a better assignment."""
RUNS_PER_TRIAL = 600
"""What the search charges for setting up a trial or an estimate, which takes about as long as so many runs."""
FIFO_SHARE = 0.1
"""The share of `fifo`'s search for assignments that keep long networks away from short deadlines."""
LISTED_SHARE = 0.4
"""The share of the search for the assignments with the highest ceilings. The rest is for the local search."""
LISTED_SHARE_WITH_PHASES = 0.2
"""Replaces LISTED_SHARE if there are releases to choose, which only the local search changes."""
THRESHOLD = 0.15
"""The share of the best tolerance that the local search may give up at first. More escapes deeper local optima."""
MOST_MOVES = 3
"""The most placements or releases that the local search changes at once."""
PHASES = 32
"""The local search moves a `release: auto` to one of so many equally spaced points in the period."""


class Incumbent(NamedTuple):
    """The best assignment so far. Keeping the caps counts most, then the tolerance, then quick responses."""

    assignment: Assignment
    excess: float
    tolerance: float
    response: float


class AssignmentSearch:
    """The search for one policy. It begins with the networks on their fastest devices, where `fastest` stays."""

    def __init__(self, estimates: Estimates, policy: PolicyName, phase: Floats) -> None:
        self.estimates = estimates
        self.simulator = estimates.simulator.independent_copy()
        self.policy = policy
        self._trials = 0
        start = Assignment(estimates.fastest(), phase)
        self.best = Incumbent(start, math.inf, 0.0, math.inf)
        self._measure(start)

    def improve(self) -> None:
        """Search for a better assignment, until the work is spent or none is left."""
        estimates = self.estimates
        phase = self.best.assignment.phase
        if self.policy == "fifo":
            for placement in estimates.listed_for_fifo[:MEASURED_FIRST]:
                if self._spent() < FIFO_SHARE:
                    self._measure(Assignment(placement, phase))
        is_complete = estimates.lists_all
        for position, placement in enumerate(estimates.listed):
            # The list is sorted by excess and then by ceiling, so once one cannot match the best, no later one can.
            if (estimates.excess(placement), -estimates.ceiling(placement)) > (self.best.excess, -self.best.tolerance):
                break
            if self._spent() > (LISTED_SHARE_WITH_PHASES if self.simulator.free_tasks else LISTED_SHARE):
                is_complete = False
                break
            if position < MEASURED_FIRST:
                self._measure(Assignment(placement, phase))
            else:
                self._screen(Assignment(placement, phase), 1.0)
        if self.simulator.free_tasks or not is_complete:
            self._search_locally()

    def fails_first(self) -> FirstFailure | None:
        """What has the first miss just above the best tolerance. None if a backlog would take longer to show."""
        above = max(LEAST_TOLERANCE, self.best.tolerance * (1 + 2 * PRECISION))
        return self.simulator.first_miss(self.policy, self.best.assignment, above) if math.isfinite(above) else None

    def _spent(self) -> float:
        """The share of the search's work that is done."""
        return (self.simulator.runs + RUNS_PER_TRIAL * self._trials) / SEARCH_RUNS

    def _search_locally(self) -> None:
        """Threshold accepting: move to any neighbour that is nearly as tolerant as the best, and ask more over time."""
        rng = random.Random(0)
        tasks = range(len(self.simulator.gap))
        # A move is a task, and whether it changes the task's phase instead of its placement.
        moves = [(task, False) for task in tasks if len(self.estimates.options(task)) > 1]
        moves += [(task, True) for task in self.simulator.free_tasks]
        current = self.best.assignment
        while moves and self._spent() < 1:
            neighbour = Assignment(current.placement.copy(), current.phase.copy())
            for task, moves_phase in rng.choices(moves, k=rng.randint(1, MOST_MOVES)):
                if moves_phase:
                    neighbour.phase[task] = rng.randrange(PHASES) / PHASES * self.simulator.gap[task]
                else:
                    neighbour.placement[task] = rng.choice(self.estimates.options(task))
            if self._screen(neighbour, 1 - THRESHOLD * (1 - self._spent())):
                current = neighbour

    def _screen(self, assignment: Assignment, share: float) -> bool:
        """Return whether an assignment passes at this share of the best tolerance. Measure it if it may be the best."""
        self._trials += 1
        best = self.best
        excess = self.estimates.excess(assignment.placement)
        ceiling = self.estimates.ceiling(assignment.placement)
        if excess < best.excess or (excess == best.excess and not best.tolerance):
            self._measure(assignment)
            return True
        if excess > best.excess or ceiling < share * best.tolerance:
            return False
        if not self._passes(assignment, share * best.tolerance):
            return False
        is_quicker = self.estimates.response(assignment.placement) < best.response
        # A tie is enough if the responses are quicker. Otherwise it must win by more than the bisection's error.
        needed = best.tolerance * (1 if is_quicker else 1 + 2 * PRECISION)
        if needed <= ceiling and self._passes(assignment, needed):
            self._measure(assignment)
        return True

    def _measure(self, assignment: Assignment) -> None:
        """Work out an assignment's tolerance, and keep it if it is the best so far."""
        best = self.best
        excess = self.estimates.excess(assignment.placement)
        ceiling = self.estimates.ceiling(assignment.placement)
        to_match = best.tolerance if excess == best.excess else 0.0
        tolerance = self._bisect(assignment, 0.0, ceiling, to_match)
        # A policy can miss at one factor and not at a higher one. The tolerance must agree with the stated times.
        if tolerance >= max(1.0, to_match) and not self._passes(assignment, 1.0):
            tolerance = self._bisect(assignment, 0.0, 1.0, to_match)
        elif max(tolerance, to_match) < 1 <= ceiling and self._passes(assignment, 1.0):
            tolerance = self._bisect(assignment, 1.0, ceiling, to_match)
        response = self.estimates.response(assignment.placement)
        if (excess, -tolerance, response) < (best.excess, -best.tolerance, best.response):
            self.best = Incumbent(assignment, excess, tolerance, response)

    def _bisect(self, assignment: Assignment, low: float, high: float, to_match: float) -> float:
        """Find a factor that passes while a slightly higher one fails, or else `high`. Give up below `to_match`."""
        if self._passes(assignment, high):
            return high
        if math.isinf(high):  # nothing takes time, and yet a chain is too slow
            return 0.0
        least = max(to_match, LEAST_TOLERANCE * high)
        while high > max(least, low * (1 + PRECISION)):
            middle = (low + high) / 2
            if self._passes(assignment, middle):
                low = middle
            else:
                high = middle
        return low

    def _passes(self, assignment: Assignment, factor: float) -> bool:
        """Run a trial. An infinite factor is the ceiling of an assignment that takes no time, so any factor will do."""
        self._trials += 1
        return self.simulator.meets_all(self.policy, assignment, factor if math.isfinite(factor) else 1.0)
