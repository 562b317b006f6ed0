"""Compare `auto` at 1 s and 10 s with CP-SAT at 30 s."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from protocol import OUT, generated, layers_in, run_sections, show, study

import layerplan
from layerplan.reports.figures.figure import colour
from layerplan.reports.study.analysis import grouped

PEER_SECONDS = 30
FAMILIES = [
    (3, 6, 2, "harmonic"),
    (5, 12, 3, "camera"),
    (6, 28, 2, "harmonic"),
    (8, 38, 3, "mixed"),
    (12, 60, 3, "camera"),
]
"""The generated workloads, as tasks, layers per task, devices and kind of periods."""


def add_options(parser):
    """Add this benchmark's own command-line options."""
    parser.add_argument("--seeds", type=int, default=3, help="How many times `auto` solves each workload.")
    parser.add_argument("--peer", type=Path, help="A script run as `SCRIPT WORKLOAD SECONDS`, in place of our cpsat.")
    parser.add_argument(
        "--known", type=Path, help='JSON with the "best" objective of each file, and if it is "proven".'
    )


def peer_objectives(problems, script):
    """Return CP-SAT's objective for each workload, from the given script or else from the `cpsat` solver."""
    if script is None:
        return {run.instance: run.objective for run in study("peer", problems, "cpsat", time_limit=PEER_SECONDS).runs}
    objectives = {}
    for name, problem in problems.items():
        command = [sys.executable, "-B", script, problem.sources[-1], str(PEER_SECONDS)]
        objectives[name] = layerplan.check(problem, json.loads(subprocess.check_output(command))).objective
    return objectives


def against_cpsat(options):
    """Print how far each solver is from the best known objective, and draw the chart."""
    problems = options.given or {
        f"{periods}-{tasks}": problem
        for tasks, layers, devices, periods in FAMILIES
        for problem in generated(tasks=tasks, layers=layers, devices=devices, periods=periods).values()
    }
    problems = dict(sorted(problems.items(), key=lambda item: layers_in(item[1])))
    known = json.loads(options.known.read_text()) if options.known else {}
    peer = peer_objectives(problems, options.peer)
    seeds = options.seeds
    quick, long = (
        grouped(
            study(f"auto-{seconds}s", problems, "auto", time_limit=seconds, seeds=seeds).runs,
            lambda run: run.instance,
        )
        for seconds in (1, 10)
    )
    rows = []
    ratios = {}
    for name, problem in problems.items():
        best = known[name]["best"] if name in known else min(run.objective for run in long[name])
        ours, later = ([run.objective / best - 1 for run in runs[name]] for runs in (quick, long))
        theirs = peer[name] and peer[name] / best - 1
        gap = statistics.fmean(1 - run.bound / run.objective for run in long[name])
        rows.append([name, layers_in(problem), theirs, statistics.fmean(ours), max(ours), statistics.fmean(later), gap])
        ratios[name] = theirs, statistics.fmean(ours)
    columns = ["workload", "layers", "CP-SAT, 30 s", "auto, 1 s", "its worst seed", "auto, 10 s", "proven gap, 10 s"]
    cells = [
        [*row[:2], *("none" if share is None else f"{round(100 * share, 2) + 0.0:.2f}" for share in row[2:])]
        for row in rows
    ]
    show("Percent over the best known", columns, cells)
    open_gaps = [row[6] for row in rows if not known.get(row[0], {}).get("proven")]
    quick_mean, long_mean = (statistics.fmean(row[column] for row in rows) for column in (3, 5))
    print(f"Mean at 1 s: {quick_mean:.2%}; at 10 s: {long_mean:.2%}.")
    print(f"Median proven gap where no optimum is known: {statistics.median(open_gaps):.1%}.")
    draw({f"{name} ({layers_in(problems[name]):,})": pair for name, pair in ratios.items()})


def draw(ratios):
    """Write a bar chart of how much worse CP-SAT is. `ratios` has each workload's excess for CP-SAT and for `auto`."""
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "layerplan", "font.size": 9, "text.parse_math": False}
    figure, axes = plt.subplots(figsize=(7.5, 1 + 0.24 * len(ratios)), layout="constrained")
    for row, (theirs, ours) in enumerate(ratios.values()):
        worse = theirs is not None and 100 * ((1 + theirs) / (1 + ours) - 1)
        label = "CP-SAT found no schedule" if theirs is None else "equal" if abs(worse) < 0.005 else f"{worse:+.1f}%"
        axes.barh(row, worse, color=colour(1))
        axes.annotate(
            label,
            (max(worse, 0), row),
            (4, 0),
            textcoords="offset points",
            va="center",
            color=colour(5) if theirs is None else "black",
        )
    axes.set_yticks(range(len(ratios)), ratios)
    axes.set(ylim=(len(ratios) - 0.4, -0.6), ylabel="workload (layers)", xlabel="extra weighted response (%)")
    axes.set_title("How much worse CP-SAT is after 30 s than layerplan after 1 s")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(OUT / "cpsat.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    run_sections(__doc__, {"against_cpsat": against_cpsat}, add_options)
