"""Measure how soon the first schedule comes, how the search uses cores, and what a study's runner adds."""

import statistics
import time

from protocol import command, first_only, generated, run_sections, show, study

import layerplan

SIZES = [(5, 40), (20, 100), (100, 200), (500, 200)]
"""The workloads for the first schedule, as tasks and layers per task."""


def one_workload(**parameters):
    """Generate a single workload."""
    return next(iter(generated(**parameters).values()))


def first(options):
    """Time a solve that stops at its first schedule, and `--help`."""
    rows = []
    for tasks, layers in SIZES:
        problem = one_workload(tasks=tasks, layers=layers, devices=3)
        seconds = statistics.median(layerplan.solve(problem, **first_only()).seconds for _ in range(5))
        rows.append([f"{tasks * layers:,}", f"{1000 * seconds:.1f}"])
    show("The first schedule", ["layers", "ms"], rows)
    print(f"--help: {statistics.median(command('--help')[0] for _ in range(5)):.2f} s\n")


def cores(options):
    """Compare two workers with one at a fixed iteration count, in time and in their answers."""
    rows = []
    for tasks, layers, iterations in (4, 12, 20_000), (12, 60, 2_000):
        problem = one_workload(tasks=tasks, layers=layers, devices=3)
        pairs = [
            [layerplan.solve(problem, "grasp", iterations=iterations, workers=workers) for workers in (1, 2)]
            for _ in range(3)
        ]
        same = all(alone.tasks == both.tasks for alone, both in pairs)
        speed_up = statistics.median(alone.seconds / both.seconds for alone, both in pairs)
        rows.append([tasks * layers, f"{speed_up:.2f}", "yes" if same else "no"])
    show("Two cores against one, at a fixed iteration count", ["layers", "speed-up", "same answer"], rows)


def runner(options):
    """Measure the time that a study adds to each of many tiny runs, and the time of its report."""
    problems = generated(100, layers=[4, 8], load=[0.3, 0.4, 0.5, 0.6, 0.7])
    solvers = "grasp,grasp:preset=published,fastest-device,whole-model,pso:particles=2"
    ticks = []
    found = study(
        "runner", problems, solvers, iterations=1, seeds=2, on_progress=lambda *_: ticks.append(time.perf_counter())
    )
    reported = time.perf_counter() - ticks[-1]
    added = (ticks[-1] - ticks[0] - sum(run.seconds for run in found.runs)) / len(found.runs)
    show(
        "The runner",
        ["runs", "added per run (ms)", "report (s)"],
        [[len(found.runs), f"{1000 * added:.1f}", f"{reported:.1f}"]],
    )


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (first, cores, runner)})
