"""Measure the distance from the best known values on public flexible job shops, job shops and flow shops.

Give it a file `answers.json`, which maps each instance's name to its `family`, `format`, `objective` and `best` known
value. The instance itself is `NAME.txt` in the same folder. Without that file there is nothing to measure.
"""

import json
import statistics

from protocol import run_sections, show

import layerplan
from layerplan.reports.study.analysis import grouped


def add_options(parser):
    """Add this benchmark's own command-line options."""
    parser.add_argument("--solver", default="auto")
    parser.add_argument("--seconds", type=float, default=1, help="The time limit of each solve.")
    parser.add_argument("--seeds", type=int, default=3, help="How many times each instance is solved.")


def measure(path, known, options):
    """Solve an instance with each seed. Return the mean percentage over the best known value, and the mean gap."""
    problem = layerplan.import_files(known["format"], [path])
    settings = {"objective": known["objective"], "time_limit": options.seconds}
    results = [layerplan.solve(problem, options.solver, seed=seed, **settings) for seed in range(options.seeds)]
    distance = statistics.fmean(100 * (result.objective / known["best"] - 1) for result in results)
    gap = statistics.fmean(100 * (1 - result.bound / result.objective) for result in results)
    return {"name": path.stem, "family": known["family"], "distance": round(distance, 2), "gap": round(gap, 1)}


def distances(options):
    """Show the distance and the proven gap of each instance, and of each family."""
    for answers in options.files:
        known = json.loads(answers.read_text())
        rows = [measure(answers.with_name(f"{name}.txt"), known[name], options) for name in known]
        title = f"{options.solver} at {options.seconds:g} s"
        show(
            title,
            ["instance", "family", "over the best known (%)", "proven gap (%)"],
            [[*row.values()] for row in rows],
        )
        families = [
            [
                family,
                len(own),
                round(statistics.fmean(row["distance"] for row in own), 2),
                round(statistics.median(row["gap"] for row in own), 1),
            ]
            for family, own in grouped(rows, lambda row: row["family"]).items()
        ]
        show(f"{title}, by family", ["family", "instances", "mean over the best known (%)", "median gap (%)"], families)


if __name__ == "__main__":
    run_sections(__doc__, {"distances": distances}, add_options)
