"""Compare the scheduling solvers with each other, and measure the explanations of workloads that do not fit."""

import math
import statistics

from protocol import first_only, generated, layers_in, run_sections, show, study

import layerplan
from layerplan.core.budget import Budget
from layerplan.formulations.scheduling.size import jobs_per_hyperperiod
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.heuristics.scheduling.presets import DEFAULT, LEAST_SMITH_WEIGHT, PUBLISHED
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.reports.study import tables
from layerplan.reports.study.analysis import grouped

TASKS = 5
HEURISTICS = ["grasp", "grasp:preset=published", "pso", "pso:swarm=false", "pso:preset=published"]
INFEASIBLE_KINDS = {
    "overload": {"load": 1.4},
    "tight deadlines": {"deadline": 0.2},
    "mixed periods": {"periods": "mixed", "load": 1.0, "layers": 6, "devices": 1},
    "pipelines": {"followers": 0.6, "sporadic": 0.3, "deadline": 0.35, "load": 0.8},
    "near-miss periods": {"periods": "camera", "devices": 1},
}
"""The generator's parameters for each kind of workload that is unlikely to have a schedule."""


def size(options):
    """Compare the exact solver with the heuristics, from 10 to 1,000 layers."""
    found = study("size", generated(3, tasks=TASKS, layers=[2, 3, 4, 8, 20, 200]), ["highs", *HEURISTICS], time_limit=2)
    table = tables.sweep(found, "layers")
    rows = []
    for (layers, *gaps), runs in zip(table.rows, tables.by_value(found, "layers").values(), strict=True):
        exact = [run for run in runs if run.solver == "highs"]
        rows.append([TASKS * layers, f"{sum(run.status == 'optimal' for run in exact)}/{len(exact)}", *gaps])
    show("Mean gap to the best answer (%) at 2 s", ["layers", "highs proves", *found.solvers], rows)


def ablation(options):
    """Measure what each of GRASP's departures from the published method gains, at a fixed iteration count."""
    variants = {
        "without dynamic programming": DEFAULT._replace(moves=DEFAULT.moves._replace(layer_by_layer=True)),
        "without Smith's rule": DEFAULT._replace(most_smith_weight=LEAST_SMITH_WEIGHT),
        "without device prices or small moves": DEFAULT._replace(
            moves=DEFAULT.moves._replace(new_price=0.0), small_move_rate=0
        ),
        "without annealing": DEFAULT._replace(initial_temperature=0.0, final_temperature=0.0),
        "without replacing the worst trajectory": DEFAULT._replace(replacements=0),
        "preset=published": PUBLISHED,
    }
    columns = {}
    for tasks, layers, count in (12, 60, 16), (100, 10, 4):
        problems = generated(count, tasks=tasks, layers=layers, devices=3, periods="camera", load=0.6, transfer=1)
        workloads = [compile_workload(problem) for problem in problems.values()]
        usual, *others = (
            [
                compiled.objective(GraspSearch(compiled, Budget(iterations=1_200), parameters).run())
                for compiled in workloads
            ]
            for parameters in (DEFAULT, *variants.values())
        )
        changes = [[100 * (one / base - 1) for one, base in zip(costs, usual, strict=True)] for costs in others]
        cells = [
            f"{statistics.fmean(change):+.1f}% ± {statistics.stdev(change) / count**0.5:.1f}" for change in changes
        ]
        columns[f"{tasks} tasks of {layers} layers"] = cells
    show("Weighted response against the default", ["grasp", *columns], zip(variants, *columns.values(), strict=True))


def baselines(options):
    """Measure what placing layers gains over placing whole networks."""
    problems = options.given or generated(3, devices=3, load=0.45)
    found = study("baselines", problems, "grasp,whole-model,fastest-device", time_limit=1)
    rows = []
    for name, (ours, *others) in grouped(found.runs, lambda run: run.instance).items():
        costs = [
            "none" if run.objective is None else f"+{100 * (run.objective / ours.objective - 1):.1f}%" for run in others
        ]
        rows.append([name, ours.objective, *costs])
    show("Weighted response at 1 s", ["workload", *found.solvers], rows)


def formulations(options):
    """Measure the seconds that HiGHS takes to prove the optimum from a cold start, as the median of three seeds."""
    problems = {name: problem for name, problem in options.given.items() if layers_in(problem) < 30}
    for periods in "harmonic", "camera", "mixed":
        (problems[f"generated, {periods}"],) = generated(tasks=4, layers=3, periods=periods, load=0.45).values()
    found = study("formulations", problems, "highs,highs:formulation=hyperperiod", time_limit=60, seeds=3)
    rows = []
    for name, runs in grouped(found.runs, lambda run: run.instance).items():
        compiled = compile_workload(problems[name])
        compact, literal = (
            statistics.median(
                run.seconds if run.status == "optimal" else math.inf for run in runs if run.solver == solver
            )
            for solver in found.solvers
        )
        jobs = max(jobs_per_hyperperiod(compiled.arrays, compiled.periods))
        rows.append(
            [
                name,
                layers_in(problems[name]),
                jobs,
                *(f"{value:.2f}" for value in (compact, literal, literal / compact)),
            ]
        )
    show("Seconds to a proof", ["workload", "layers", "most jobs", "compact", "hyperperiod", "ratio"], rows)


def why_not(options):
    """Count how often a workload that does not fit gets a cause and a fix, and whether the fixes hold."""
    rows = []
    for cause, parameters in INFEASIBLE_KINDS.items():
        results = []
        for problem in generated(40, **parameters).values():
            if cause == "near-miss periods":
                typed = [
                    dict(task) | {"rate": None, "period": round(1000 / float(task.rate), 1)} for task in problem.tasks
                ]
                problem = layerplan.Workload(devices=problem.devices, tasks=typed)
            if len(results) == 10:
                break
            result = layerplan.solve(problem, time_limit=2)
            if result.tasks is None:
                results.append((problem, result))
        fixes = [(problem, fix) for problem, result in results for fix in result.fixes or []]
        again = [
            layerplan.solve(layerplan.apply_fix(problem, fix), "grasp", per_job=fix.per_job, **first_only())
            for problem, fix in fixes
        ]
        counts = [
            sum(result.status == "infeasible" for _, result in results),
            sum(bool(result.fixes) for _, result in results),
        ]
        seconds = [result.seconds for _, result in results]
        solved = f"{sum(result.tasks is not None for result in again)}/{len(again)}"
        rows.append([cause, len(results), *counts, solved, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"])
    columns = ["cause", "workloads", "proven", "with a fix", "fixes solved afresh", "median s", "longest s"]
    show("Workloads that do not fit, at 2 s", columns, rows)


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (size, ablation, baselines, formulations, why_not)})
