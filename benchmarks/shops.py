"""Measure the search on flexible job shops, job shops and flow shops, against the best known values and against CP-SAT.

For public instances, give a file `answers.json` that maps each name to its `family`, `format`, `objective` and `best`
known value. The instance itself is `NAME.txt` in the same folder. Without that file, one instance of each family is
generated, and the best answer found here stands in for the best known one.
"""

import functools
import json
import random
import statistics
from typing import NamedTuple

from protocol import SEED, run_sections, show

import layerplan
from layerplan.reports.study.analysis import grouped

PEER_SECONDS = 30
LONGEST_OPERATION = 99


class Shop(NamedTuple):
    name: str
    family: str
    objective: str
    problem: layerplan.Workload
    best: float | None


def add_options(parser):
    """Add this benchmark's own command-line options."""
    parser.add_argument("--seconds", type=float, default=10, help="The time limit of each solve in `distances`.")
    parser.add_argument("--seeds", type=int, default=3, help="How many times `auto` solves each instance.")
    parser.add_argument("--every", type=int, default=1, help="Use only every so many of the public instances.")


def generated_shop(family, objective, jobs, machines, choices=1):
    """Return a shop with uniform random times. An operation has this many machines to choose from."""
    rng = random.Random(SEED)
    devices = [f"m{number}" for number in range(machines)]

    def operation(step, device):
        usable = [device, *rng.sample([other for other in devices if other != device], choices - 1)]
        return {"name": f"o{step}", "time": {each: rng.randint(1, LONGEST_OPERATION) for each in usable}}

    tasks = []
    for job in range(jobs):
        route = devices if family == "flow shop" else rng.sample(devices, machines)
        layers = [operation(step, device) for step, device in enumerate(route)]
        tasks.append({"name": f"j{job}", "period": jobs * machines * LONGEST_OPERATION, "layers": layers})
    problem = layerplan.Workload.model_validate({"devices": devices, "tasks": tasks})
    return Shop(f"{jobs} x {machines}", family, objective, problem, None)


def shops(options):
    """Return the public instances that were given, or else generated ones."""
    public = [
        Shop(name, known["family"], known["objective"], imported(known["format"], answers, name), known["best"])
        for answers in options.files
        for name, known in list(json.loads(answers.read_text()).items())[:: options.every]
    ]
    return public or [
        generated_shop("flexible", "makespan", 20, 10, choices=3),
        generated_shop("job shop", "makespan", 20, 15),
        generated_shop("flow shop", "response", 50, 10),
    ]


def imported(form, answers, name):
    return layerplan.import_files(form, [answers.with_name(f"{name}.txt")])


def solved(shop, solver, seconds, seeds):
    solve = functools.partial(layerplan.solve, shop.problem, solver, objective=shop.objective, time_limit=seconds)
    return [solve(seed=seed) for seed in range(seeds)]


def mean_distances(shop, *runs):
    """Return the mean percentage over the best known value for each list of results."""
    best = shop.best or min(result.objective for results in runs for result in results)
    return [statistics.fmean(100 * (result.objective / best - 1) for result in results) for results in runs]


def show_with_families(title, columns, rows, averages):
    """Show rows of a shop and its figures, and then each family with one average for each column."""
    show(title, ["instance", "family", *columns], [[shop.name, shop.family, *rounded(row)] for shop, row in rows])
    families = [
        [family, len(own), *rounded(mean(row[column] for _, row in own) for column, mean in enumerate(averages))]
        for family, own in grouped(rows, lambda row: row[0].family).items()
    ]
    show(f"{title}, by family", ["family", "instances", *columns], families)


def rounded(figures):
    return [f"{figure:.2f}" for figure in figures]


def distances(options):
    """Show the distance from the best known value and the proven gap. A family has their mean and their median."""
    rows = []
    for shop in shops(options):
        results = solved(shop, "auto", options.seconds, options.seeds)
        gap = statistics.fmean(100 * (1 - result.bound / result.objective) for result in results)
        rows.append((shop, [*mean_distances(shop, results), gap]))
    columns = ["over the best known (%)", "proven gap (%)"]
    show_with_families(f"auto at {options.seconds:g} s", columns, rows, [statistics.fmean, statistics.median])


def against_cpsat(options):
    """Show the distances of `auto` at 1 s and of our `cpsat` solver at 30 s."""
    rows = [
        (shop, mean_distances(shop, solved(shop, "auto", 1, options.seeds), solved(shop, "cpsat", PEER_SECONDS, 1)))
        for shop in shops(options)
    ]
    columns = ["auto, 1 s", f"CP-SAT, {PEER_SECONDS} s"]
    show_with_families("Percent over the best known", columns, rows, [statistics.fmean] * 2)


if __name__ == "__main__":
    run_sections(__doc__, {"distances": distances, "against_cpsat": against_cpsat}, add_options)
