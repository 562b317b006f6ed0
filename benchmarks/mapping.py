"""Measure every figure in docs/measurements-mapping.md.

Usage: python benchmarks/mapping.py [--only PART,...] [FILE...]

A FILE is a `*.pattern.lad` with its `*.target.lad` beside it, an `answers.json` with such pairs' known verdicts, a
`networks.json` of operator graphs, or a mapping file, which joins the comparison of costs.
"""

import itertools
import json
import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import geometric_mean, median, quantiles

from protocol import command, run_sections, show, timed

import layerplan
from layerplan.instances.importers import lad
from layerplan.instances.mapping.architectures import ARCHITECTURES
from layerplan.instances.mapping.loader import parse_mapping
from layerplan.reports.mapping.arrivals import table
from layerplan.strategies.mapping.arrivals import simulate
from layerplan.strategies.mapping.live import LiveAccelerator

NEEDS = ["conv", "pool", "other"]
TYPES = {"overlapping": (0.5, ["conv"], NEEDS), "disjoint": (0.7, ["conv"], ["pool", "other"])}
"""The share of the first type of element, and what each type supports."""
SWARMS = ["pso", "pso:quantized=true", "pso:discrete=true", "pso:swarm=false"]
PUBLISHED_SWARMS = [f"{name}{',' if ':' in name else ':'}preset=published" for name in SWARMS]


def generated(**parameters):
    """Return a list of generated mapping problems."""
    return list(layerplan.generate("mapping", **parameters).values())


def networks_in(files):
    """Return the fused graphs of any networks.json, or else the generator's."""
    found = {
        name: {
            "nodes": [{"name": str(node), "needs": NEEDS[kind]} for node, kind in enumerate(graph["types"])],
            "edges": [{"from": str(one), "to": str(other)} for one, other in graph["edges"]],
        }
        for path in files
        if path.name == "networks.json"
        for name, graph in json.loads(path.read_text()).items()
        if name.endswith(":fused")
    }
    return found or {name: build() for name, build in ARCHITECTURES.items()}


def linked_mesh(side, absent, steps, types):
    """Build a mesh of two random types of element, linking any two within a Manhattan distance of `steps`."""
    rng, (share, first, second) = random.Random(f"{side}/{absent}/{steps}/{types}"), TYPES[types]
    cells = sorted(rng.sample(list(itertools.product(range(side), repeat=2)), round(side**2 * (1 - absent))))
    name = {cell: f"p{number}" for number, cell in enumerate(cells)}
    offsets = [
        (i, j) for i in range(steps + 1) for j in range(-steps, steps + 1) if (i, j) > (0, 0) and i + abs(j) <= steps
    ]
    return {
        "elements": [{"name": name[cell], "supports": first if rng.random() < share else second} for cell in cells],
        "links": [[name[r, c], name[r + i, c + j]] for r, c in cells for i, j in offsets if (r + i, c + j) in name],
    }


def rustworkx_seconds(accelerator, task):
    """Time rustworkx's first call and a repeated one, in the faster of its two node orders, on prebuilt graphs.

    Return None if neither order succeeds within 20,000 states.
    """
    import rustworkx

    target, pattern = rustworkx.PyGraph(), rustworkx.PyGraph()
    element = {x["name"]: target.add_node(frozenset(x["supports"])) for x in accelerator["elements"]}
    node = {x["name"]: pattern.add_node(x["needs"]) for x in task["nodes"]}
    target.add_edges_from_no_data([(element[one], element[other]) for one, other in accelerator["links"]])
    pattern.add_edges_from_no_data([(node[x["from"]], node[x["to"]]) for x in task["edges"]])

    def first(id_order):
        settings = {"subgraph": True, "induced": False, "id_order": id_order, "call_limit": 20_000}
        return next(rustworkx.vf2_mapping(target, pattern, node_matcher=frozenset.__contains__, **settings), None)

    runs = {id_order: timed(first, id_order) for id_order in (True, False)}
    times = [(seconds, repeated(first, order)) for order, (found, seconds) in runs.items() if found is not None]
    return tuple(map(min, zip(*times, strict=True))) or None


def repeated(function, *arguments):
    """Return the median seconds of five calls."""
    return median(timed(function, *arguments)[1] for _ in range(5))


def meshes(options):
    """Compare with rustworkx's VF2. Each side makes a first call on fresh data, and is then timed over five more."""
    layerplan.solve(generated()[0], first=True)
    rows = []
    for types in TYPES:
        statuses, shared = Counter(), []
        for side, absent, steps in itertools.product((12, 16, 24, 32), (0, 0.25), (2, 3)):
            accelerator = linked_mesh(side, absent, steps, types)
            for name, task in networks_in(options.files).items():
                theirs = rustworkx_seconds(accelerator, task)
                problem = parse_mapping({"accelerator": accelerator, "task": task}, Path())
                result, seconds = timed(layerplan.solve, problem)
                statuses[result.status] += 1
                shared += [(seconds, repeated(layerplan.solve, problem), *theirs)] if theirs else []
                if result.status == "unknown":
                    print(f"undecided: {name}, {side}×{side}, {absent:.0%} absent, {steps} steps, {types} types")
        counts = [statuses[status] for status in ("optimal", "infeasible", "unknown")]
        times = [1e3 * median(case[column] for case in shared) for column in (1, 3)]
        ratios = [median(case[column] / case[column + 2] for case in shared) for column in (1, 0)]
        rows.append([types, *counts, len(shared), *times, *ratios])
    columns = ["types", "placed", "proven none", "undecided", "rustworkx placed", "our ms", "its ms", "ratio"]
    show("Networks on meshes", [*columns, "ratio of first calls"], rows)


def pairs(options):
    """Solve the given LAD pairs, and show each verdict beside the known one."""
    answers = {
        name: verdict
        for path in options.files
        if path.name == "answers.json"
        for name, verdict in json.loads(path.read_text()).items()
    }
    rows = []
    for pattern in (path for path in options.files if path.name.endswith(".pattern.lad")):
        name = pattern.name.removesuffix(".pattern.lad")
        result = layerplan.solve(parse_mapping(lad.read([pattern, pattern.with_name(f"{name}.target.lad")]), Path()))
        rows.append([name, answers.get(name, "–"), result.status, result.seconds])
    if rows:
        show("Public pairs", ["pair", "known", "status", "seconds"], rows)


def large(options):
    """Measure memory on a 128×128 mesh, and the time that one admission takes."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        problem = generated(network="mobilenet_v2", rows=128, folder=folder)[0]
        path, saved = next(Path(folder).iterdir()), Path(folder, "result.json")
        for solver in ("auto", "ullmann", "beam", "grasp", *SWARMS[:3]):
            peak = command("map", path, "--solver", solver, "--time-limit", 2, "-o", saved).megabytes
            result = layerplan.load_result(problem, saved)
            rows.append([solver, result.status, f"{result.objective:.1f}", round(peak)])
    show("MobileNetV2 on 128×128, 2 s, a process each", ["solver", "status", "cost", "peak MB"], rows)
    rows = []
    for side in (16, 128):
        problem = generated(network="mobilenet_v2", rows=side)[0]
        live = LiveAccelerator(problem)
        times = []
        for seed in range(500):
            admission, seconds = timed(live.admit, problem.task, seed=seed)
            assert admission
            live.release(problem.task.name)
            times.append(1e3 * seconds)
        rows.append([f"{side}×{side}", len(problem.running), median(times), quantiles(times, n=100)[-1]])
    show("Admitting MobileNetV2", ["mesh", "running tasks", "median ms", "99th percentile"], rows)


def arrivals(options):
    """Simulate the three admission policies at several loads."""
    problem = generated(network="mobilenet_v2", rows=24, busy=0.7)[0]
    found = table(simulate(problem, arrivals=2_000, loads=[0.1, 0.2, 0.5, 1]))
    show("Arrivals", found.columns, found.rows)


def costs(options):
    """Compare the costs that all solvers reach in equal time."""
    problems = generated(network=["mobilenet_v2", "unet", "vit"], busy=[0.25, 0.6], rows=[20]) + generated(
        nodes=[24, 60]
    )
    problems += [
        layerplan.load(x)
        for x in options.files
        if x.suffix != ".lad" and x.name not in ("answers.json", "networks.json")
    ]
    solvers = ["auto", "beam", "grasp", "grasp:preset=published", "ullmann", "highs", *SWARMS, *PUBLISHED_SWARMS]
    results = {solver: [layerplan.solve(problem, solver, time_limit=0.5) for problem in problems] for solver in solvers}
    best = [min(run.objective for run in runs if run.placement) for runs in zip(*results.values(), strict=True)]
    rows = []
    for solver, runs in results.items():
        ratios = [run.objective / least for run, least in zip(runs, best, strict=True) if run.placement]
        firsts = [1e3 * run.trace[0][0] for run in runs if run.placement]
        figures = [f"{geometric_mean(ratios) - 1:.1%}", median(firsts)] if ratios else ["–", "–"]
        rows.append([solver, f"{len(ratios)} of {len(runs)}", *figures])
    show("Cost at equal time, 0.5 s", ["solver", "placed", "over the best", "first answer (ms)"], rows)


def swarms(options):
    """Compare the forms of PSO at equal iterations, which separates what a step gains from what it costs."""
    problems, rows = generated(network="unet", count=2) + generated(count=2), []
    best = [layerplan.solve(problem, time_limit=0.5).objective for problem in problems]
    for solver in SWARMS + PUBLISHED_SWARMS:
        runs = [layerplan.solve(problem, solver, iterations=20) for problem in problems]
        ratios = [run.objective / least for run, least in zip(runs, best, strict=True) if run.placement]
        pace = median(1e3 * run.seconds / 20 for run in runs)
        rows.append([solver, f"{len(ratios)} of {len(runs)}", f"{geometric_mean(ratios) - 1:.1%}", pace])
    show("Swarms at 20 iterations", ["solver", "placed", "over auto", "ms an iteration"], rows)


if __name__ == "__main__":
    run_sections(__doc__, {part.__name__: part for part in (meshes, pairs, large, arrivals, costs, swarms)})
