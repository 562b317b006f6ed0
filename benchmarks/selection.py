"""Measure every figure in docs/measurements-selection.md, and print them as Markdown tables.

python benchmarks/selection.py [--only SECTION,...] [--best ANSWERS.json] [FILE...]

A FILE is one of Khan's MMKP instances. ANSWERS.json maps each file's name to {"best": value}.
"""

import functools
import json
import math
import random
import statistics
import tempfile
import time
from pathlib import Path

import highspy
import numpy as np
from protocol import command, run_sections, show, timed

import layerplan
from layerplan.formulations.highs_job import warm_up_highs
from layerplan.instances.importers import mmkp
from layerplan.instances.selection.compiled import compile_selection
from layerplan.instances.selection.problem import Selection

SHAPES = ("networks", "correlated", "uncorrelated")
FAMILIES = {
    "networks 100×10×5": {"tasks": 100, "variants": 10, "resources": 5},
    "correlated 30×10×10": {"tasks": 30, "variants": 10, "resources": 10, "shape": "correlated"},
    "correlated 300×10×10": {"tasks": 300, "variants": 10, "resources": 10, "shape": "correlated"},
    "uncorrelated 50×10×20": {"tasks": 50, "variants": 10, "resources": 20, "shape": "uncorrelated", "room": 0.15},
}
SOLVERS = (
    *("auto", "highs", "grasp", "ga", "pso", "grasp:start=random"),
    *("grasp:preset=published", "ga:preset=published", "pso:preset=published", "grasp:preset=published:start=random"),
)
PLANS = {
    "8 tasks, 2 devices": {"tasks": 8},
    "8 tasks, 3 devices, mixed periods, branches": {"tasks": 8, "devices": 3, "periods": "mixed", "branching": 0.3},
    "8 tasks, 2 devices, deadlines at half the period": {"tasks": 8, "deadline": 0.5},
    "80 tasks, 2 devices": {"tasks": 80},
}
LARGE_TASKS = 100
"""Only instances with this many tasks race against HiGHS."""
NEAR = 0.005
"""The race ends within this share of the best known value."""


def generated(kind="selection", **options):
    return list(layerplan.generate(kind, **options).values())


def gap(result, best):
    """Return by how many percent the result falls short of `best`."""
    return math.inf if result.objective is None else 100 * (1 - result.objective / best)


def solve(problem, solver, seconds):
    if solver == "highs":
        warm_up_highs()
    return layerplan.solve(problem, solver, time_limit=seconds)


def command_seconds(problem, name, *options):
    """Time a whole command on the problem, from start to exit."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.json")
        path.write_text(problem.to_json())
        return command(name, path, *options).seconds


def speed(_):
    """Time `auto` on selections of growing size."""

    def row(shape, count, tasks, variants, resources):
        problems = generated(count=count, tasks=tasks, variants=variants, resources=resources, shape=shape)
        runs = [timed(layerplan.solve, problem, time_limit=1.5) for problem in problems]
        times = [1000 * seconds for _, seconds in runs]
        return [
            f"{shape} {tasks}×{variants}×{resources}",
            f"{sum(result.status == 'optimal' for result, _ in runs)} of {count}",
            f"{statistics.median(times):.1f}",
            f"{max(times):.1f}",
            f"{max(100 * result.gap for result, _ in runs):.3f}",
            f"{command_seconds(problems[0], 'select', '--time-limit', '1.5'):.2f}",
        ]

    layerplan.solve(generated()[0])
    sizes = [(shape, 100, 10, 8, 3) for shape in SHAPES] + [("networks", 5, 100, 8, 3)]
    sizes += [("networks", 3, 1000, 20, 3), ("correlated", 2, 1000, 20, 10)]
    columns = ["tasks×variants×resources", "proven", "median ms", "slowest ms", "worst gap %", "command s"]
    show("auto, with a limit of 1.5 s", columns, (row(*size) for size in sizes))


def solvers(_):
    """Compare all solvers at the same time limit."""
    gaps = {solver: [] for solver in SOLVERS}
    for options in FAMILIES.values():
        runs = [
            {solver: solve(problem, solver, 0.5) for solver in SOLVERS} for problem in generated(count=3, **options)
        ]
        bests = [max(result.objective or 0 for result in results.values()) for results in runs]
        for solver in SOLVERS:
            own = [gap(results[solver], best) for results, best in zip(runs, bests, strict=True)]
            gaps[solver].append(statistics.mean(own))
    rows = [[solver, *(f"{mean:.3f}" if mean < math.inf else "no answer" for mean in gaps[solver])] for solver in gaps]
    show("Mean gap (%) to the best that any found, at 0.5 s", ["solver", *FAMILIES], rows)


def khan(path, *, shuffled=False):
    """Read one of Khan's instances, perhaps with its tasks and variants shuffled."""
    document = mmkp.read([path])
    if shuffled:
        rng = random.Random(0)
        for members in [document["tasks"], *(task["variants"] for task in document["tasks"])]:
            rng.shuffle(members)
    return Selection.model_validate(document)


@functools.cache
def best_known(path, answers):
    """Return the file's best known value from `answers`, or else from 5 s of `auto`."""
    known = json.loads(answers.read_text()) if answers else {}
    return known[path.name]["best"] if path.name in known else solve(khan(path), "auto", 5).objective


def files(options):
    """Measure each solver's gap on Khan's instances."""
    known = {path: best_known(path, options.best) for path in options.files}

    def row(solver):
        gaps = [
            [gap(solve(khan(path, shuffled=shuffled), solver, 1), best) for path, best in known.items()]
            for shuffled in (False, True)
        ]
        return [solver, *(f"{summary(column):.3f}" for column in gaps for summary in (statistics.mean, max))]

    if known:
        columns = ["solver", "mean", "worst", "mean, shuffled", "worst, shuffled"]
        show("Gap (%) to the best known, at 1 s", columns, map(row, ("auto", "grasp", "ga", "pso")))


def highspy_seconds(problem, target):
    """Time HiGHS, with its defaults, to reach `target`. The clock starts once it holds the model."""
    knapsack = compile_selection(problem).knapsack
    highs = highspy.Highs()
    reached = []
    highs.silent()
    count = len(knapsack.value)
    columns = np.arange(count, dtype=np.int32)
    highs.addVars(count, np.zeros(count), np.ones(count))
    highs.changeColsIntegrality(count, columns, np.ones(count, np.uint8))
    highs.changeColsCost(count, columns, knapsack.value)
    highs.setMaximize()
    for own in np.split(columns, knapsack.first[1:-1]):
        highs.addRow(1, 1, len(own), own, np.ones(len(own)))
    for use, capacity in zip(knapsack.use.T, problem.capacity.values(), strict=True):
        highs.addRow(-math.inf, capacity, count, columns, use.copy())
    highs.setOptionValue("time_limit", 20)
    highs.cbMipImprovingSolution.subscribe(
        lambda event: event.data_out.objective_function_value >= target and reached.append(time.perf_counter())
    )
    highs.cbMipInterrupt.subscribe(lambda event: reached and event.interrupt())
    began = time.perf_counter()
    highs.run()
    return reached[0] - began if reached else math.inf


def race(options):
    """Time `auto` and plain HiGHS to come near the best known value."""

    def row(name, problem, best):
        target = best * (1 - NEAR)
        traces = [layerplan.solve(problem, time_limit=0.2, seed=seed).trace for seed in range(3)]
        ours = statistics.median(
            min((at for at, score in trace if score >= target), default=math.inf) for trace in traces
        )
        theirs = statistics.median(highspy_seconds(problem, target) for _ in traces)
        return [name, len(problem.tasks), f"{1000 * ours:.1f}", f"{1000 * theirs:.0f}", f"{theirs / ours:.0f}"]

    entries = [(path.name, khan(path), best_known(path, options.best)) for path in options.files]
    for name in "networks 100×10×5", "correlated 300×10×10":
        problem = generated(**FAMILIES[name])[0]
        entries.append((name, problem, solve(problem, "auto", 1).objective))
    rows = (row(*entry) for entry in entries if len(entry[1].tasks) >= LARGE_TASKS)
    columns = ["instance", "tasks", "auto ms", "highspy ms", "ratio"]
    show("Time to come within 0.5% of the best known (median of 3)", columns, rows)


def plans(_):
    """Measure how soon `plan --ladder` finds its answers, and how good they are."""

    def row(name, options):
        problem = generated("plan", layers=30, variants=5, **options)[0]
        result, seconds = timed(layerplan.solve, problem, ladder=True, time_limit=9)
        near = min(at for at, score in result.trace if score >= 0.99 * result.objective)
        assert layerplan.check(problem, result).valid
        load = f"{result.levels[-1].footprint[0]:.0%}"
        return [
            name,
            f"{result.trace[0][0]:.2f}",
            f"{near:.2f}",
            f"{seconds:.1f}",
            f"{100 * result.gap:.1f}",
            load,
            len(result.levels),
        ]

    problem = generated("plan", tasks=8, layers=30, variants=5)[0]
    layerplan.solve(problem, iterations=1)
    columns = [
        "5 variants of 30 layers",
        "first plan s",
        "within 1% of its last s",
        "end s",
        "gap %",
        "busiest device",
        "levels",
    ]
    show("plan --ladder, with a limit of 9 s", columns, (row(*entry) for entry in PLANS.items()))
    seconds = command_seconds(problem, "plan", "--ladder")
    print(f"\n`layerplan plan --ladder` on the first, with its default limit: {seconds:.1f} s")


def add_options(parser):
    parser.add_argument("--best", type=Path, metavar="ANSWERS.json", help="Without it, gaps are to 5 s of auto.")


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (speed, solvers, files, race, plans)}, add_options)
