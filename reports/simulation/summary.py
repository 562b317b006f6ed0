"""What a simulation found, in a few sentences.

The policy `plan` follows the schedule, and the others decide at run time. A policy's tolerance is the largest factor by
which all layers' times can grow before it misses a deadline. Its `exceeds` lists the caps that it breaks, on power or
on the engines that an accelerator can hold, in words such as "7 W, where the capacity is 5 W".
"""

import math

from layerplan.reports.parts import joined, shown
from layerplan.simulation.result import SimulatedPolicy, WorkloadSimulation

AS_GOOD = 0.99
"""The share of the plan's tolerance from which a policy counts as doing as well. A finer gap would be noise."""
NO_PROOF = "A simulation proves nothing: other arrivals or other times may give misses that it did not see."


def factor(policy: SimulatedPolicy) -> str:
    """A policy's tolerance to three decimals, rounded down so that one under 1 never reads as 1."""
    return "no limit" if policy.tolerance is None else f"{math.floor(1000 * policy.tolerance + 1e-6) / 1000:.3f}"


def setting(simulation: WorkloadSimulation) -> str:
    """Say what was simulated."""
    times = f"with noise {shown(simulation.noise)} from seed {simulation.seed}"
    return f"Simulated {shown(simulation.duration)} s {times if simulation.noise else 'at the stated times'}."


def finding(simulation: WorkloadSimulation) -> str:
    """Say how the schedule compares with the run-time policies that keep the workload's caps."""
    plan = next((policy for policy in simulation.policies if policy.name == "plan"), None)
    others = [policy for policy in simulation.policies if policy is not plan]
    # If the schedule itself breaks a cap, it is compared with all policies.
    comparable = [policy for policy in others if not policy.exceeds or (plan and plan.exceeds)]
    best = max(comparable, key=_tolerance, default=None)
    if plan is None:
        if best is None:
            return "Every run-time policy breaks a cap on power or segments."
        return f"The best run-time policy is {best.name}, with a tolerance of {factor(best)}. {_misses(best)}"
    own = f"The schedule has a tolerance of {factor(plan)}"
    if best is None:
        broken = " Every run-time policy breaks a cap on power or segments." if others else ""
        return f"{own}. {_misses(plan)}{broken}"
    line = f"{own}, and the best run-time policy, {best.name}, has {factor(best)}."
    as_tolerant = [policy for policy in comparable if _tolerance(policy) >= AS_GOOD * _tolerance(plan)]
    as_good: list[str] = [policy.name for policy in as_tolerant if _miss_share(policy) <= _miss_share(plan)]
    if as_good:
        line += f" In tolerance and misses, {joined(as_good)} did as well as the schedule, or better."
    if as_tolerant and simulation.objective_name != "margin":
        line += " The schedule was not solved for tolerance; `schedule --objective margin` may raise it."
    return f"{line} {_misses(plan)}"


def remarks(simulation: WorkloadSimulation) -> list[str]:
    """The simulation's notes, and one for each policy that breaks a cap."""
    broken = [f"{each.name} needs {joined(each.exceeds)}." for each in simulation.policies if each.exceeds]
    return simulation.notes + broken


def _tolerance(policy: SimulatedPolicy) -> float:
    return math.inf if policy.tolerance is None else policy.tolerance


def _miss_share(policy: SimulatedPolicy) -> float:
    return policy.misses / max(1, policy.jobs)


def _misses(policy: SimulatedPolicy) -> str:
    return f"Under {policy.name}, {f'{policy.misses:,}' if policy.misses else 'none'} of {policy.jobs:,} jobs missed."
