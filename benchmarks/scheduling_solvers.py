"""The scheduling solvers against each other."""

import math
import statistics

from protocol import first_only, generated, layers_in, run_sections, show, study

import layerplan
from layerplan.core.budget import Budget
from layerplan.formulations.scheduling.size import jobs_per_hyperperiod
from layerplan.heuristics.scheduling.grasp import PRESETS, Search
from layerplan.heuristics.scheduling.population import CAUTIOUS
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.reports.study import tables
from layerplan.reports.study.analysis import grouped

TASKS = 5
HEURISTICS = ["grasp", "grasp:preset=published", "pso", "pso:swarm=false", "pso:preset=published"]
MISFITS = {
    "overload": {"load": 1.4},
    "tight deadlines": {"deadline": 0.2},
    "mixed periods": {"periods": "mixed", "load": 1.0, "layers": 6, "devices": 1},
    "pipelines": {"followers": 0.6, "sporadic": 0.3, "deadline": 0.35, "load": 0.8},
    "near-miss periods": {"periods": "camera", "devices": 1},
}


def size(options):
    """The exact solver against the heuristics, from 10 to 1,000 layers."""
    found = study("size", generated(3, tasks=TASKS, layers=[2, 3, 4, 8, 20, 200]), ["highs", *HEURISTICS], time_limit=2)
    table, rows = tables.sweep(found, "layers"), []
    for (layers, *gaps), runs in zip(table.rows, tables.by_value(found, "layers").values(), strict=True):
        exact = [run for run in runs if run.solver == "highs"]
        rows.append([TASKS * layers, f"{sum(run.status == 'optimal' for run in exact)}/{len(exact)}", *gaps])
    show("Mean gap to the best answer (%) at 2 s", ["layers", "highs proves", *found.solvers], rows)


def ablation(options):
    """What each of the search's departures from the published method gains, on counted work."""
    default = PRESETS["default"]
    regimes = {
        "without the dynamic programme": default._replace(mix=default.mix._replace(layer_by_layer=True)),
        "without bold constructions": default._replace(boldest=CAUTIOUS),
        "without tolls or small moves": default._replace(mix=default.mix._replace(new_toll=0.0), detail=0),
        "without annealing": default._replace(hot=0.0, cold=0.0),
        "without replacing weak streams": default._replace(replacements=0),
        "preset=published": PRESETS["published"],
    }
    columns = {}
    for tasks, layers, count in (12, 60, 16), (100, 10, 4):
        problems = generated(count, tasks=tasks, layers=layers, devices=3, periods="camera", load=0.6, transfer=1)
        boards = [compile_workload(problem) for problem in problems.values()]
        usual, *others = (
            [x.objective(Search(x, Budget(iterations=1_200), regime).run()) for x in boards]
            for regime in (default, *regimes.values())
        )
        changes = [[100 * (one / base - 1) for one, base in zip(costs, usual, strict=True)] for costs in others]
        cells = [f"{statistics.fmean(x):+.1f}% ± {statistics.stdev(x) / count**0.5:.1f}" for x in changes]
        columns[f"{tasks} tasks of {layers} layers"] = cells
    show("Weighted response against the default", ["grasp", *columns], zip(regimes, *columns.values(), strict=True))


def baselines(options):
    """What placing layers gains over placing whole networks."""
    problems = options.given or generated(3, devices=3, load=0.45)
    found, rows = study("baselines", problems, "grasp,whole-model,fastest-device", time_limit=1), []
    for name, (ours, *others) in grouped(found.runs, lambda run: run.instance).items():
        costs = ["none" if x.objective is None else f"+{100 * (x.objective / ours.objective - 1):.1f}%" for x in others]
        rows.append([name, ours.objective, *costs])
    show("Weighted response at 1 s", ["workload", *found.solvers], rows)


def formulations(options):
    """Seconds for HiGHS to prove the optimum from a cold start, as the median of three seeds."""
    problems = {name: x for name, x in options.given.items() if layers_in(x) < 30}
    for periods in "harmonic", "camera", "mixed":
        (problems[f"generated, {periods}"],) = generated(tasks=4, layers=3, periods=periods, load=0.45).values()
    found = study("formulations", problems, "highs,highs:formulation=hyperperiod", time_limit=60, seeds=3)
    rows = []
    for name, runs in grouped(found.runs, lambda run: run.instance).items():
        board = compile_workload(problems[name])
        compact, literal = (
            statistics.median(x.seconds if x.status == "optimal" else math.inf for x in runs if x.solver == solver)
            for solver in found.solvers
        )
        jobs = max(jobs_per_hyperperiod(board.arrays, board.periods))
        rows.append(
            [name, layers_in(problems[name]), jobs, *(f"{x:.2f}" for x in (compact, literal, literal / compact))]
        )
    show("Seconds to a proof", ["workload", "layers", "most jobs", "compact", "hyperperiod", "ratio"], rows)


def why_not(options):
    """How often a workload that does not fit gets a cause and a fix, and whether the fixes hold."""
    rows = []
    for cause, recipe in MISFITS.items():
        results = []
        for problem in generated(40, **recipe).values():
            if cause == "near-miss periods":
                typed = [
                    dict(task) | {"rate": None, "period": round(1000 / float(task.rate), 1)} for task in problem.tasks
                ]
                problem = layerplan.Workload(devices=problem.devices, tasks=typed)
            if len(results) < 10 and (result := layerplan.solve(problem, time_limit=2)).tasks is None:
                results.append((problem, result))
        fixes = [(problem, fix) for problem, result in results for fix in result.fixes or []]
        again = [
            layerplan.solve(layerplan.apply_fix(x, fix), "grasp", per_job=fix.per_job, **first_only())
            for x, fix in fixes
        ]
        counts = [sum(x.status == "infeasible" for _, x in results), sum(bool(x.fixes) for _, x in results)]
        seconds = [x.seconds for _, x in results]
        solved = f"{sum(x.tasks is not None for x in again)}/{len(again)}"
        rows.append([cause, len(results), *counts, solved, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"])
    columns = ["cause", "workloads", "proven", "with a fix", "fixes solved afresh", "median s", "longest s"]
    show("Workloads that do not fit, at 2 s", columns, rows)


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (size, ablation, baselines, formulations, why_not)})
