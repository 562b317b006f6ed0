"""Compare how much fits on a board under a schedule, under run-time policies and under a framework's default.

The capacity is the largest factor on all times at which no deadline is missed. Each workload is also measured with
periods that do not divide each other.
"""

import itertools
import statistics
from fractions import Fraction

from protocol import generated, run_sections, show

import layerplan

FAMILIES = [(4, 12, 2, "camera"), (6, 28, 2, "harmonic"), (5, 20, 3, "harmonic"), (8, 38, 3, "mixed")]
"""The generated workloads, as tasks, layers per task, devices and kind of periods."""
PERIOD_FACTORS = (1, Fraction(6, 5), Fraction(3, 2), 1)
"""What the periods are multiplied by in turn, shortest first."""
RUN_TIME_POLICIES = ("edf", "priority", "fifo")


def add_options(parser):
    """Add this benchmark's own command-line options."""
    parser.add_argument("--seconds", type=float, default=5, help="The time limit of each solve.")
    parser.add_argument("--seeds", type=int, default=3, help="How many times each workload is solved per job.")


def out_of_step(problem):
    """Return a workload in ms with its periods multiplied by PERIOD_FACTORS, and without releases or deadlines."""
    document = problem.model_dump(exclude_defaults=True)
    periods = [
        1000 / Fraction(str(task["rate"])) if "rate" in task else Fraction(str(task["period"]))
        for task in document["tasks"]
    ]
    shortest_first = sorted(zip(periods, document["tasks"], strict=True), key=lambda pair: pair[0])
    for (period, task), factor in zip(shortest_first, itertools.cycle(PERIOD_FACTORS)):
        for key in ("rate", "period", "release", "deadline"):
            task.pop(key, None)
        longer = period * factor
        is_decimal = Fraction(str(float(longer))) == longer
        task |= {"period": float(longer)} if is_decimal else {"rate": float(1000 / longer)}
    return layerplan.Workload.model_validate(document)


def measure(problem, options):
    """Return the capacity by default, under the best policy, strictly periodic and per job, and the last one's gap."""
    settings = {"objective": "margin", "time_limit": options.seconds}
    periodic = layerplan.solve(problem, **settings)
    per_job = [layerplan.solve(problem, per_job=True, seed=seed, **settings) for seed in range(options.seeds)]
    simulation = layerplan.simulate(problem, per_job[0], policies=["fastest", *RUN_TIME_POLICIES])
    default, *policies = (policy.tolerance for policy in simulation.policies)
    margin = statistics.fmean(result.objective for result in per_job)
    gap = statistics.fmean(1 - result.objective / result.bound for result in per_job)
    return default, max(policies), periodic.objective, margin, gap


def capacities(options):
    """Show each workload's capacities, and how much more fits per job."""
    problems = options.given or {
        f"{periods}-{tasks}": problem
        for tasks, layers, devices, periods in FAMILIES
        for problem in generated(tasks=tasks, layers=layers, devices=devices, periods=periods).values()
    }
    rows = {}
    for name, problem in problems.items():
        rows[name] = measure(problem, options)
        rows[f"{name}, out of step"] = measure(out_of_step(problem), options)
    columns = ["workload", "default", "best policy", "strictly periodic", "per job", "proven gap (%)"]
    cells = [
        [name, *("under 1" if each is None else f"{each:.3f}" for each in factors), f"{100 * gap:.1f}"]
        for name, (*factors, gap) in rows.items()
    ]
    show("The largest factor on all times that meets every deadline", columns, cells)
    for column, peer in enumerate(["the default", "the best policy"]):
        gains = [row[3] / row[column] - 1 for row in rows.values()]
        print(f"More than {peer}: {statistics.fmean(gains):.1%} on average, {min(gains):.1%} to {max(gains):.1%}.")
    print(f"Median proven gap: {statistics.median(row[4] for row in rows.values()):.1%}.")


if __name__ == "__main__":
    run_sections(__doc__, {"capacities": capacities}, add_options)
