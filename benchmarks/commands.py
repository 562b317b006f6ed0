"""Every command's time and memory, from the shell and from Python, at its usual size and at ten times that.

    python benchmarks/commands.py [PATTERN...] [--seed N]

A PATTERN such as `check*` or `*mapping` picks rows by name. To time another command, add a row to `ROWS`.
"""

import argparse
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

import command_inputs as on
from command_inputs import Inputs, save
from protocol import Cost, command, megabytes, show, timed

import layerplan
from layerplan import load

SCALES = (1, 10)
TIME_LIMIT = 0.3


class Row(NamedTuple):
    name: str
    inputs: Inputs
    line: str
    """For the shell. In it, {n} is the scale."""
    call: Callable[[int], object]
    """The same job from Python, given the scale."""
    limit: float = 0.0
    """A solver's time limit, or a run's duration. That much is not counted. It must save `solved.json`."""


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


def replanning(n):
    problem = load("problem.json")
    slower = layerplan.apply_changes(problem, {"gpu.speed": 0.98})
    former = layerplan.load_result(problem, "result.json")
    return save("solved.json", layerplan.solve(slower, start_from=former, time_limit=1))


def detecting(n):
    from layerplan.compression.detectors.detecting import detect

    return detect("detector.onnx", ["images"])


ROWS = [
    solving("schedule", on.WORKLOAD),
    solving("schedule, largest", on.LARGEST, limit=2),
    solving("schedule, YAML", on.TYPED, "inline.yaml"),
    solving("schedule, tables", on.TYPED, "tables.yaml"),
    Row(
        "schedule, per-job margin",
        on.WORKLOAD,
        "schedule problem.json --objective margin --per-job --time-limit 2 -o solved.json",
        lambda n: save(
            "solved.json", layerplan.solve(load("problem.json"), objective="margin", per_job=True, time_limit=2)
        ),
        2,
    ),
    Row(
        "schedule, from a result",
        on.WORKLOAD,
        "schedule problem.json --set gpu.speed=0.98 --from result.json --time-limit 1 -o solved.json",
        replanning,
        1,
    ),
    Row(
        "sweep, 4 points of 0.5 s",
        on.WORKLOAD,
        "sweep problem.json --set gpu.speed=0.7,0.8,0.9,1 --time-limit 0.5 -o swept.json",
        lambda n: save(
            "swept.json", layerplan.sweep(load("problem.json"), {"gpu.speed": [0.7, 0.8, 0.9, 1]}, time_limit=0.5)
        ),
    ),
    Row(
        "simulate workload",
        on.WORKLOAD,
        "simulate problem.json result.json",
        lambda n: layerplan.simulate(load("problem.json"), "result.json"),
    ),
    solving("select", on.SELECTION),
    solving("plan", on.PLAN, ladder=True),
    solving("map", on.MAPPING, limit=60, first=True),
    checking("workload", on.WORKLOAD),
    checking("largest", on.LARGEST),
    checking("dispatch table", on.WORKLOAD, "table.csv"),
    checking("selection", on.SELECTION),
    checking("plan", on.PLAN),
    checking("mapping", on.MAPPING),
    drawing("workload", on.WORKLOAD),
    drawing("largest", on.LARGEST),
    drawing("selection", on.SELECTION),
    drawing("plan", on.PLAN),
    drawing("mapping", on.MAPPING),
    exporting("dispatch table", on.WORKLOAD, "out.csv", "result.json"),
    exporting("largest", on.LARGEST, "out.csv", "result.json"),
    exporting("C header", on.WORKLOAD, "out.h", "result.json"),
    exporting("C project", on.WORKLOAD, "project/", "result.json"),
    exporting("Perfetto", on.WORKLOAD, "out.json", "result.json"),
    exporting("workload MIP", on.PAIRS, "out.mps"),
    exporting("selection MIP", on.SELECTION, "out.mps"),
    *map(generating, ("workload", "selection", "plan", "mapping")),
    Row(
        "compare",
        on.FAMILY,
        "compare family --solvers grasp,whole-model --iterations 1 -o shell",
        lambda n: layerplan.compare("family", "grasp,whole-model", tempfile.mkdtemp(dir="."), iterations=1),
    ),
    Row(
        "fuse",
        on.MAPPING,
        "fuse problem.json --stages {n}0 -o fused.json",
        lambda n: save("fused.json", layerplan.fuse(load("problem.json"), 10 * n)),
    ),
    Row(
        "simulate arrivals",
        on.ARRIVALS,
        "simulate problem.json --loads 0.2,0.4 --arrivals {n}00",
        lambda n: layerplan.simulate(load("problem.json"), loads=[0.2, 0.4], arrivals=100 * n),
    ),
    Row(
        "import",
        on.PROFILES,
        "import trtexec gpu=gpu.json dla=dla.json -o layers.csv",
        lambda n: layerplan.import_files("trtexec", {"gpu": "gpu.json", "dla": "dla.json"}).to_csv(),
    ),
    Row(
        "profile",
        on.MODEL,
        "profile net.onnx@5 --device cpu=cpu:0 --runs 20 -o out.json",
        lambda n: layerplan.profile("net.onnx@5", "out.json", devices={"cpu": "cpu:0"}, runs=20),
    ),
    Row("split model", on.MODEL, "split net.onnx -o blocks", lambda n: layerplan.split_model("net.onnx", "blocks")),
    Row(
        "split schedule",
        on.MODEL,
        "split problem.json result.json -o segments",
        lambda n: layerplan.split(load("problem.json"), "result.json", "segments"),
    ),
    Row(
        "run",
        on.MODEL,
        f"run problem.json result.json --duration {TIME_LIMIT} -o solved.json",
        lambda n: save("solved.json", layerplan.run(load("problem.json"), "result.json", TIME_LIMIT)),
        TIME_LIMIT,
    ),
    Row(
        "govern",
        on.TRACE,
        "govern --levels levels.json --trace trace.csv --report page.html",
        lambda n: layerplan.govern("levels.json", "trace.csv", report="page.html"),
    ),
    Row("detect", on.IMAGES, "detect detector.onnx images --json", detecting),
    Row("schema", on.NOTHING, "schema plan", lambda n: layerplan.schema("plan")),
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
    start = Path.cwd()
    for n, folder in zip(SCALES, folders, strict=True):
        os.chdir(folder)
        inputs.write(n, seed)
    os.chdir(start)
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
