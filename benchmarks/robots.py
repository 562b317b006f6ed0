"""Measure scheduling with chains, pools, shared hardware and power.

Two sections read a file that is not in this repository, and are skipped without it. `waters` takes the WATERS 2019
challenge as a workload in YAML. `power` takes a CSV of network, layer, unit, clock, ms and board_mw.
"""

import csv
import statistics
import string
from collections import Counter

from protocol import SEED, first_only, layers_in, run_sections, show, study

import layerplan
from layerplan.reports.study.analysis import grouped

ROBOT = {
    "tasks": 10,
    "layers": 10,
    "devices": 3,
    "cores": 6,
    "dlas": 2,
    "fallback": True,
    "chains": 3,
    "periods": "camera",
    "load": 0.6,
    "branching": 0.2,
    "max_segments": 8,
    "segment_overhead": 0.3,
    "free_releases": 0.5,
    "power": True,
    "memory": True,
    "plant": True,
}
"""The generator's parameters for a robot whose limits a planted schedule only just meets."""
ROBOTS = 50
WATERS_PATHS = {"Lidar": ["Lidar", "Planner", "DASM"], "Detection": ["Detection", "Planner", "DASM"]}
WATERS_READS = {"Planner": ["Lidar", "Detection"], "DASM": ["Planner"]}
CHAIN_WEIGHT = 10
MODES = {"strictly periodic": False, "per job": True}
DEADLINES = (1.1, 1.5, 2.5)
"""A single network's deadline and period, as multiples of its least time."""
MIX = {"mobile": 200, "alex": 200, "google": 400}
"""The period, in ms, of each network in the mix."""
POOL_FAMILIES = {
    "small": {"tasks": 6, "layers": 2},
    "medium": {"tasks": 12, "layers": 10},
    "large": {"tasks": 40, "layers": 20},
    "robot": {"tasks": 10, "layers": 10, "chains": 3, "periods": "camera", "free_releases": 0.5},
}
"""The generator's parameters for each kind of workload on a gpu and a pool of cores."""
POOL_CORES = 8
WORKLOADS_PER_FAMILY = 10


def add_options(parser):
    """Add this benchmark's own command-line options."""
    parser.add_argument(
        "--count",
        type=int,
        help=f"Robots in `planted` ({ROBOTS}), workloads of each kind in `pools` ({WORKLOADS_PER_FAMILY}), "
        "and single networks in `power` (all).",
    )
    parser.add_argument("--seed", type=int, default=SEED, help="The generator's seed.")
    parser.add_argument("--solver", choices=["auto", "cpsat"], help="Run only this solver in `planted`.")
    parser.add_argument("--auto-seconds", type=float, default=1, help="The time limit of auto, in every section.")
    parser.add_argument("--cpsat-seconds", type=float, default=30, help="The time limit of cpsat in `planted`.")
    parser.add_argument("--proof-seconds", type=float, default=30, help="The time for a bound in `waters` and `power`.")


def file_for(section, options, *suffixes):
    """Return the first given file with one of the suffixes. If there is none, say that the section is skipped."""
    path = next((path for path in options.files if path.suffix in suffixes), None)
    if path is None:
        print(f"Skipped {section}, which needs a {suffixes[0]} file.\n", flush=True)
    return path


def percent_over(value, base):
    """Return the percentage by which a value exceeds a base, or None if either is missing."""
    return None if value is None or not base else round(100 * (value / base - 1), 2) + 0.0


def planted(options):
    """Count the planted robots that `auto` and `cpsat` schedule. Each solve ends at its first schedule."""
    problems = layerplan.generate("workload", options.count or ROBOTS, options.seed, **ROBOT)
    limits = {"auto": options.auto_seconds, "cpsat": options.cpsat_seconds}
    rows = []
    for solver in [options.solver] if options.solver else limits:
        results = {
            number: layerplan.solve(problem, solver, time_limit=limits[solver], **first_only())
            for number, problem in enumerate(problems.values(), 1)
        }
        firsts = [result.seconds for result in results.values() if result.tasks]
        seconds = [f"{measure(firsts):.2f}" if firsts else None for measure in (statistics.median, max)]
        missed = " ".join(str(number) for number, result in results.items() if not result.tasks)
        rows.append([f"{solver}, {limits[solver]:g} s", f"{len(firsts)}/{len(results)}", *seconds, missed])
    columns = ["solver", "scheduled", "median s to the first", "longest s", "robots without a schedule"]
    show(f"Planted robots of seed {options.seed}", columns, rows)


def pool_of(device):
    """Return the name of the pool that a device would be a member of: its own, less the number at its end."""
    return device.rstrip(string.digits)


def waters_with_pools(path):
    """Return the WATERS workload as a document with a pool for each kind of core, and with the chains' `reads`."""
    document = layerplan.load(path).model_dump(mode="json", exclude_defaults=True)
    counts = Counter(map(pool_of, document["devices"]))
    document["devices"] = [{"name": name, "count": count} if count > 1 else name for name, count in counts.items()]
    for task in document["tasks"]:
        task["reads"] = WATERS_READS.get(task["name"], [])
        for layer in task["layers"]:
            layer["time"] = {pool_of(device): time for device, time in layer["time"].items()}
    return document


def with_chains(document, names, weight):
    """Return the workload with these of the WATERS chains."""
    chains = [{"name": name, "path": WATERS_PATHS[name], "weight": weight} for name in names]
    return layerplan.Workload.model_validate(document | {"chains": chains})


def age_bound(document, name, per_job, seconds):
    """Return a proven lower bound on a chain's age, from minimising that alone.

    A strictly periodic schedule stays valid without the other tasks, so they are left out. A per-job schedule keeps
    them, since they set its hyperperiod.
    """
    kept = {task["name"] for task in document["tasks"] if per_job or task["name"] in WATERS_PATHS[name]}
    tasks = [
        task | {"weight": 0, "reads": [producer for producer in task["reads"] if producer in kept]}
        for task in document["tasks"]
        if task["name"] in kept
    ]
    alone = with_chains(document | {"tasks": tasks}, [name], weight=1)
    return layerplan.solve(alone, time_limit=seconds, per_job=per_job).bound


def waters(options):
    """Schedule WATERS 2019 with pools, and measure how far weights on two chains lower their ages."""
    path = file_for("waters", options, ".yaml", ".yml")
    if path is None:
        return
    document = waters_with_pools(path)
    schedules = []
    ages = []
    for mode, per_job in MODES.items():
        by_weight = []
        for weight in 0, CHAIN_WEIGHT:
            problem = with_chains(document, WATERS_PATHS, weight)
            result = layerplan.solve(problem, time_limit=options.auto_seconds, per_job=per_job)
            over_bound = percent_over(result.objective, result.bound)
            schedules.append([mode, weight, result.status, f"{result.seconds:.2f}", result.objective, over_bound])
            by_weight.append({chain.name: chain.age for chain in result.chains})
        for name in WATERS_PATHS:
            before, after = (found.get(name) for found in by_weight)
            bound = age_bound(document, name, per_job, options.proof_seconds)
            ages.append([mode, name, before, after, percent_over(after, before), bound, percent_over(after, bound)])
    columns = ["schedule", "chain weight", "status", "seconds", "objective", "over its bound (%)"]
    show(f"WATERS 2019 with pools, at {options.auto_seconds:g} s", columns, schedules)
    columns = ["schedule", "chain", "weight 0", f"weight {CHAIN_WEIGHT}", "change (%)", "proven bound", "over it (%)"]
    show("Ages through Planner to DASM (ms)", columns, ages)


class ClockSteps:
    """Each layer's measured time and board power, at each clock step of each unit.

    The measurements give no idle power, so the lowest reading stands for it. They give no transfers either.
    """

    def __init__(self, path):
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        self.idle_power = min(float(row["board_mw"]) for row in rows) / 1000
        self.networks = grouped(rows, lambda row: row["network"])
        self.top = {
            unit: max(int(row["clock"]) for row in own) for unit, own in grouped(rows, lambda row: row["unit"]).items()
        }

    def device(self, unit, clock):
        """Return the name of a clock step's device. That of the top step is the unit's own."""
        return unit if int(clock) == self.top[unit] else f"{unit}-{clock}"

    def layers(self, network, top_only=False):
        """Return a network's layers, with their time and their watts over idle on each device."""
        layers = []
        for name, rows in grouped(self.networks[network], lambda row: row["layer"]).items():
            by_device = {self.device(row["unit"], row["clock"]): row for row in rows}
            usable = {device: row for device, row in by_device.items() if device in self.top or not top_only}
            time = {device: float(row["ms"]) for device, row in usable.items()}
            watts = {device: float(row["board_mw"]) / 1000 - self.idle_power for device, row in usable.items()}
            layers.append({"name": f"layer{name}", "time": time, "power": watts})
        return layers

    def workload(self, periods, top_only=False):
        """Return the networks at these periods, on a board where each lower step occupies its unit."""
        lower = [
            {"name": self.device(unit, clock), "occupies": unit}
            for unit, top in self.top.items()
            for clock in range(top)
        ]
        tasks = [
            {"name": network, "period": period, "layers": self.layers(network, top_only)}
            for network, period in periods.items()
        ]
        return layerplan.Workload(devices=[*self.top, *lower], idle_power=self.idle_power, tasks=tasks)

    def compare_power(self, watts, base):
        """Return the percentage by which one mean power exceeds another: for the whole board, and without idle."""
        if watts is None or base is None:
            return [None, None]
        return [percent_over(watts, base), percent_over(watts - self.idle_power, base - self.idle_power)]


def single_networks(steps, options):
    """Compare the power that `auto` finds for each network and deadline with the bound that `highs` proves."""
    rows = []
    for network in list(steps.networks)[: options.count]:
        least_time = sum(min(layer["time"].values()) for layer in steps.layers(network))
        for multiple in DEADLINES:
            deadline = round(multiple * least_time)
            problem = steps.workload({network: deadline})
            found = layerplan.solve(problem, objective="power", time_limit=options.auto_seconds)
            exact = layerplan.solve(problem, "highs", objective="power", time_limit=options.proof_seconds)
            excess = steps.compare_power(found.power, exact.bound)
            rows.append([network, deadline, found.power, exact.bound, exact.status, *excess])
    columns = ["network", "deadline (ms)", "auto (W)", "proven bound (W)", "highs", "over it (%)", "without idle (%)"]
    show(f"Least mean power at {options.auto_seconds:g} s, with {steps.idle_power:g} W idle", columns, rows)


def mix(steps, options):
    """Measure the power that lower clocks save on a mix of networks."""
    settings = {"time_limit": options.auto_seconds}
    top_clocks = steps.workload(MIX, top_only=True)
    any_clock = layerplan.solve(steps.workload(MIX), objective="power", **settings)
    rows = [["any clock, least power", any_clock.status, any_clock.power, None, None]]
    for objective in "power", "response":
        result = layerplan.solve(top_clocks, objective=objective, **settings)
        change = steps.compare_power(any_clock.power, result.power)
        rows.append([f"top clocks, least {objective}", result.status, result.power, *change])
    periods = ", ".join(f"{network} every {period} ms" for network, period in MIX.items())
    columns = ["schedule", "status", "power (W)", "change with any clock (%)", "without idle (%)"]
    show(f"Mean power of {periods}", columns, rows)


def power(options):
    """Minimise the power of measured networks, with a device for each clock step."""
    path = file_for("power", options, ".csv")
    if path is None:
        return
    steps = ClockSteps(path)
    single_networks(steps, options)
    mix(steps, options)


def written_out(problem):
    """Return the workload with each member of a pool as a device of its own. Its devices may have no other keys."""
    return layerplan.Workload(devices=problem.device_names(), tasks=problem.tasks, chains=problem.chains)


def pools(options):
    """Compare `auto` on a pool of equal cores with `auto` on the same cores written out."""
    count = options.count or WORKLOADS_PER_FAMILY
    rows = []
    for family, parameters in POOL_FAMILIES.items():
        pooled = layerplan.generate("workload", count, options.seed, cores=POOL_CORES, plant=True, **parameters)
        forms = {"pool": pooled, "written": {name: written_out(problem) for name, problem in pooled.items()}}
        by_form = [
            study(f"pools-{family}-{form}", problems, "auto", time_limit=options.auto_seconds).runs
            for form, problems in forms.items()
        ]
        scheduled = " / ".join(str(sum(run.objective is not None for run in runs)) for runs in by_form)
        proven = " / ".join(str(sum(run.status == "optimal" for run in runs)) for runs in by_form)
        written = {run.instance: run.objective for run in by_form[1]}
        changes = [percent_over(run.objective, written[run.instance]) for run in by_form[0]]
        changes = [change for change in changes if change is not None]
        excess = [f"{measure(changes):+.2f}" if changes else None for measure in (statistics.fmean, min, max)]
        rows.append([family, round(statistics.fmean(map(layers_in, pooled.values()))), scheduled, proven, *excess])
    columns = ["workloads", "layers", "scheduled", "proven best", "mean change with a pool (%)", "least", "most"]
    title = f"A pool of {POOL_CORES} cores / the same written out: {count} workloads each at {options.auto_seconds:g} s"
    show(title, columns, rows)


if __name__ == "__main__":
    run_sections(__doc__, {section.__name__: section for section in (planted, waters, power, pools)}, add_options)
