"""Measure a sweep of 30 points on each example robot: its time, and its margins against separate 5 s solves."""

import json
import statistics
import tempfile
from pathlib import Path

from protocol import command, run_sections, show

import layerplan

EXAMPLES = Path(__file__).parent.parent / "examples"
VALUES = {"detector.rate": "20:90:5", "dla.count": "1,2"}
WITHIN = 0.02


def swept(path):
    """The points of the sweep with default settings, and the seconds of the whole command."""
    options = [part for key, values in VALUES.items() for part in ("--set", f"{key}={values}")]
    command("sweep", path, "--set", "detector.rate=30", "--iterations", 1)  # so that compiling is not timed
    with tempfile.TemporaryDirectory() as folder:
        seconds = command("sweep", path, *options, "-o", "sweep.json", folder=folder).seconds
        return json.loads((Path(folder) / "sweep.json").read_text())["points"], seconds


def solved(workload, per_job, seconds):
    """The margin of one separate solve. Below 1, a result has it only in its reason."""
    result = layerplan.solve(workload, objective="margin", per_job=per_job, time_limit=seconds, explain=False)
    if result.objective is not None:
        return result.objective
    _, found, rest = result.reason.partition("The widest margin found is ")
    return float(rest.partition(",")[0]) if found else 0.0


def margins(options):
    """Compare each point with the wider of a strictly periodic and a per-job solve."""
    rows = []
    for path in [path.resolve() for path in options.files] or [EXAMPLES / "robot.yaml", EXAMPLES / "orin.yaml"]:
        workload = layerplan.load(path, layerplan.Workload)
        points, seconds = swept(path)
        shortfalls = []
        other_verdicts = 0
        for point in points:
            changed = layerplan.apply_changes(workload, point["set"])
            separate = max(solved(changed, per_job, options.time_limit) for per_job in (False, True))
            margin = point["margin"] or 0.0
            shortfalls.append(1 - margin / separate if separate else 0.0)
            other_verdicts += margin < 1 <= separate
        near = sum(shortfall <= WITHIN for shortfall in shortfalls)
        spread = [f"{statistic(shortfalls):.1%}" for statistic in (statistics.mean, max, min)]
        rows.append([path.name, f"{seconds:.1f}", f"{near} of {len(points)}", *spread, other_verdicts])
    columns = ["workload", "sweep (s)", "at most 2% short", "mean shortfall", "largest", "smallest", "fits missed"]
    show(f"A sweep against separate solves of {options.time_limit:g} s", columns, rows)


def add_options(parser):
    parser.add_argument("--time-limit", type=float, default=5.0, help="Seconds for each separate solve.")


if __name__ == "__main__":
    run_sections(__doc__, {"margins": margins}, add_options)
