"""Every command's time and memory, from the shell and from Python, at its usual size and at ten times that.

    python benchmarks/commands.py [PATTERN...] [--seed N]

A PATTERN such as `check*` or `*mapping` picks rows by name. To time another command, add a row to `ROWS`.
"""

import argparse
import contextlib
import csv
import fnmatch
import json
import multiprocessing
import os
import random
import shlex
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import yaml
from protocol import Cost, command, megabytes, show, timed

import layerplan
from layerplan import load

SCALES = (1, 10)
TIME_LIMIT = 0.5
BRIEFLY = {"iterations": 1}


class Inputs(NamedTuple):
    size: Callable[[int], str]
    write: Callable[[int, int], object]
    """Takes the scale and the seed, and fills the working folder."""


class Row(NamedTuple):
    name: str
    inputs: Inputs
    line: str
    """For the shell. In it, {n} is the scale."""
    call: Callable[[int], object]
    """The same job from Python, given the scale."""
    limit: float = 0.0
    """A solver's time limit. What it spends of that is not counted, and it must save `solved.json`."""


def save(path, problem_or_result):
    Path(path).write_text(problem_or_result.to_json())
    return problem_or_result


def one(kind, seed, **recipe):
    return save("problem.json", *layerplan.generate(kind, seed=seed, **recipe).values())


def solved(kind, seed, goal, **recipe):
    problem = one(kind, seed, **recipe)
    result = save("result.json", layerplan.solve(problem, **goal))
    assert result.solution, result.reason
    return problem, result


def workloads(tasks, layers):
    def write(n, seed):
        problem, result = solved("workload", seed, BRIEFLY, tasks=tasks * n, layers=layers, devices=3, load=0.4)
        layerplan.export(problem, "table.csv", result)

    return Inputs(lambda n: f"{tasks * layers * n:,} layers", write)


def typed_workloads(n, seed):
    """One workload as a single YAML file, and again with a table for each task."""
    document = json.loads(one("workload", seed, tasks=10 * n, layers=100, devices=2, load=0.4).to_json())
    Path("inline.yaml").write_text(yaml.dump(document, Dumper=yaml.CSafeDumper, default_flow_style=None))
    for task in document["tasks"]:
        layers, task["layers"] = task["layers"], f"{task['name']}.csv"
        with Path(task["layers"]).open("w") as file:
            rows = ([x["name"], *x["time"].values(), *x["transfer"].values()] for x in layers)
            csv.writer(file).writerows([["layer", "cpu", "gpu", "transfer_cpu", "transfer_gpu"], *rows])
    Path("tables.yaml").write_text(yaml.dump(document))


def small_workloads(n, seed):
    # Pairs of layers make the MIP's rows, so it is they that grow tenfold.
    one("workload", seed, tasks=4, layers=round(12 * n**0.5))
    layerplan.generate("workload", 10 * n, seed, "family", layers=4)


WORKLOAD, LARGEST = workloads(10, 100), workloads(50, 200)
TYPED = Inputs(WORKLOAD.size, typed_workloads)
PAIRS = Inputs(lambda n: f"{4 * round(12 * n**0.5)} layers", small_workloads)
FAMILY = Inputs(lambda n: f"{20 * n} runs", small_workloads)
SELECTION = Inputs(
    lambda n: f"{2000 * n:,} variants", lambda n, seed: solved("selection", seed, BRIEFLY, tasks=100 * n, variants=20)
)
PLAN = Inputs(
    lambda n: f"{1200 * n:,} layers",
    lambda n, seed: solved("plan", seed, BRIEFLY | {"ladder": True}, tasks=8, layers=30 * n),
)
MAPPING = Inputs(
    lambda n: f"{60 * n} nodes",
    lambda n, seed: solved("mapping", seed, {"first": True, "time_limit": 60}, nodes=60 * n, rows=round(16 * n**0.5)),
)
ARRIVALS = Inputs(lambda n: f"{200 * n:,} arrivals", lambda n, seed: one("mapping", seed, network="unet", busy=0.6))


def solving(name, inputs, file="problem.json", limit=TIME_LIMIT, **goal):
    flags = "".join(f" --{key.replace('_', '-')}" for key in goal)
    return Row(
        name,
        inputs,
        f"{name.split()[0].strip(',')} {file} --time-limit {limit} -o solved.json{flags}",
        lambda n: save("solved.json", layerplan.solve(load(file), time_limit=limit, **goal)),
        limit,
    )


def checking(name, inputs, result="result.json"):
    return Row(
        f"check {name}", inputs, f"check problem.json {result}", lambda n: layerplan.check(load("problem.json"), result)
    )


def drawing(name, inputs):
    line = "report problem.json result.json -o page.html"
    return Row(
        f"report {name}", inputs, line, lambda n: layerplan.report(load("problem.json"), "result.json", "page.html")
    )


def exporting(name, inputs, output, result=None):
    line = f"export problem.json {result or ''} -o {output}"
    return Row(f"export {name}", inputs, line, lambda n: layerplan.export(load("problem.json"), output, result))


def generating(kind):
    line, inputs = f"generate {kind} --count {{n}}0 -o made", Inputs(lambda n: f"{10 * n} files", lambda *_: None)
    return Row(f"generate {kind}", inputs, line, lambda n: layerplan.generate(kind, 10 * n, folder="made"))


ROWS = [
    solving("schedule", WORKLOAD),
    solving("schedule, largest", LARGEST, limit=2),
    solving("schedule, YAML", TYPED, "inline.yaml"),
    solving("schedule, tables", TYPED, "tables.yaml"),
    solving("select", SELECTION),
    solving("plan", PLAN, ladder=True),
    solving("map", MAPPING, limit=2),
    checking("workload", WORKLOAD),
    checking("largest", LARGEST),
    checking("dispatch table", WORKLOAD, "table.csv"),
    checking("selection", SELECTION),
    checking("plan", PLAN),
    checking("mapping", MAPPING),
    drawing("workload", WORKLOAD),
    drawing("largest", LARGEST),
    drawing("selection", SELECTION),
    drawing("plan", PLAN),
    drawing("mapping", MAPPING),
    exporting("dispatch table", WORKLOAD, "out.csv", "result.json"),
    exporting("largest", LARGEST, "out.csv", "result.json"),
    exporting("C header", WORKLOAD, "out.h", "result.json"),
    exporting("Perfetto", WORKLOAD, "out.json", "result.json"),
    exporting("workload MIP", PAIRS, "out.mps"),
    exporting("selection MIP", SELECTION, "out.mps"),
    *map(generating, ("workload", "selection", "plan", "mapping")),
    Row(
        "compare",
        FAMILY,
        "compare family --solvers grasp,whole-model --iterations 1 -o shell",
        lambda n: layerplan.compare("family", "grasp,whole-model", tempfile.mkdtemp(dir="."), iterations=1),
    ),
    Row(
        "fuse",
        MAPPING,
        "fuse problem.json --stages {n}0 -o fused.json",
        lambda n: save("fused.json", layerplan.fuse(load("problem.json"), 10 * n)),
    ),
    Row(
        "simulate",
        ARRIVALS,
        "simulate problem.json --loads 0.2,0.4 --arrivals {n}00",
        lambda n: layerplan.simulate(load("problem.json"), loads=[0.2, 0.4], arrivals=100 * n),
    ),
]


def less_the_search(row, cost, folder):
    searched = min(row.limit, json.loads((folder / "solved.json").read_text())["seconds"]) if row.limit else 0.0
    return cost._replace(seconds=cost.seconds - searched)


def from_the_shell(row, n, folder):
    return less_the_search(row, command(*shlex.split(row.line.format(n=n)), folder=folder), folder)


def from_python(number, folders):
    """In a process that has done the job once already. Each peak is at least the one before it."""
    row, costs = ROWS[number], []
    for n, folder in [(SCALES[0], folders[0]), *zip(SCALES, folders, strict=True)]:
        os.chdir(folder)
        cost = Cost(timed(row.call, n)[1], megabytes(Path("/proc/self/status").read_text()))
        costs.append(less_the_search(row, cost, folder))
    return costs[1:]


def measure(row, folders):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        calls = pool.submit(from_python, ROWS.index(row), folders).result()
    shells = [from_the_shell(row, n, folder) for n, folder in zip(SCALES, folders, strict=True)]
    return [
        row.name,
        row.inputs.size(SCALES[0]),
        *(f"{cost.seconds:.2f}" for cost in shells),
        *(round(cost.megabytes) for cost in shells),
        *(f"{cost.seconds:.3f}" for cost in calls),
        round(calls[-1].megabytes),
    ]


def prepared(inputs, seed, home):
    folders = [Path(tempfile.mkdtemp(dir=home)) for _ in SCALES]
    for n, folder in zip(SCALES, folders, strict=True):
        with contextlib.chdir(folder):
            inputs.write(n, seed)
    return folders


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="Default: a fresh one.")
    options = parser.parse_args()
    rows = [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in options.patterns)]
    if not rows:
        parser.error(f"no row is named so; there are: {'; '.join(row.name for row in ROWS)}")
    with tempfile.TemporaryDirectory() as home:
        folders = {x: prepared(x, options.seed, home) for x in dict.fromkeys(row.inputs for row in rows)}
        measured = [measure(row, folders[row.inputs]) for row in rows]
    columns = ["job", "usual size", "shell s", "×10", "peak MB", "×10", "Python s", "×10", "peak MB ×10"]
    show(f"Commands, with seed {options.seed}", columns, measured)


if __name__ == "__main__":
    main()
