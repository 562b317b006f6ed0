"""One page of each kind, for any names. Each function writes its page, and returns the data that the page is about."""

import csv
import json
import random

import layerplan
from layerplan.compression.pruning.records import Ladder
from layerplan.instances.mapping.scenario import Simulation
from layerplan.instances.scheduling.sweep import Sweep
from layerplan.reports.mapping import arrivals as arrivals_view
from layerplan.reports.shell import write_page
from layerplan.reports.study.analysis import Study
from layerplan.reports.study.design import PlannedRun, SolverSpecification, gather_instances
from layerplan.reports.study.execution import RunSummary, this_release
from layerplan.reports.study.publishing import publish
from layerplan.runtime.execution.measurements import Measurements
from layerplan.simulation.result import WorkloadSimulation
from support.workloads import document, task, workload

LONG_NAMES = [f"<b>perception/front_left_camera/{'segmentation_' * 3}head_{number:02}" for number in range(45)]


def in_a_row(names, period=200.0, size=1.0):
    """A workload whose tasks each have two layers, and a schedule that runs the tasks one after another."""
    tasks = []
    entries = []
    now = 0.0
    for number, name in enumerate(names):
        first = size * (1.125 + number % 3 / 7)
        layers = [{"name": f"{name}/stem", "time": {names[0]: first}}, {"name": "head", "time": {"gpu": size}}]
        tasks.append({"name": name, "period": period, "layers": layers, "uses": {"memory": 10}})
        slots = [{"name": f"{name}/stem", "device": names[0], "start": now}]
        entries.append({"name": name, "layers": [*slots, {"name": "head", "device": "gpu", "start": now + first}]})
        now += first + 0.25 * size
    return document(*tasks, capacity={"memory": 1000}), entries


def schedule(names, path, with_trace=True):
    problem, entries = in_a_row(names)
    if names[1:]:
        problem["tasks"][1]["reads"] = names[0]
        problem["chains"] = [{"name": names[2], "path": names[:2], "max_age": 400, "max_reaction": 600}]
    loaded = layerplan.Workload(**problem)
    result = {"kind": "workload", "problem_hash": loaded.content_hash(), "tasks": entries, "solver": "grasp"}
    result |= {"seconds": 2.0, "trace": [[0.001, 9000], [0.3, 2000]], "bound_trace": [[0.002, 1]]} if with_trace else {}
    assert layerplan.report(loaded, result, path).valid
    return problem, entries


def overloaded(names, path):
    """The first device would need 4 / 3 of its time, and all fits at twice the speed."""
    period = 0.75 * sum(1.125 + number % 3 / 7 for number in range(len(names)))
    problem, _ = in_a_row(names, period)
    for each in problem["tasks"]:
        each["deadline"] = 1.5 * period
    loaded = layerplan.Workload(**problem)
    fix = {"change": "speed_up", "text": "Set `speed: 2`.", "speed_up": 2, "tasks": in_a_row(names, period, 0.5)[1]}
    reason = f'The device "{names[0]}" is overloaded by the tasks.\nTry:\n  - Set `speed: 2`.'
    result = {"kind": "workload", "problem_hash": loaded.content_hash(), "status": "infeasible", "fixes": [fix]}
    layerplan.report(loaded, result | {"reason": reason}, path)
    return problem


def _variants(name, number):
    uses = [{"memory": 10, "power": 1}, {"memory": 20 + number, "power": 1}, {"memory": 30, "power": 9}]
    return [{"name": f"{name}-{size}", "score": 50 + 7 * size, "uses": uses[size]} for size in range(3)]


def selection(names, path):
    tasks = [{"name": name, "variants": _variants(name, number)} for number, name in enumerate(names)]
    problem = {"capacity": {"memory": 10 * len(names) + 25, "power": len(names) + 4}, "tasks": tasks}
    choice = {name: f"{name}-0" for name in names}
    assert layerplan.report(layerplan.Selection(**problem), {"choice": choice}, path).valid
    return problem, choice


def plan(names, path):
    """Each task has a light, a medium and a heavy variant. Only the first task's heavy one takes too long."""
    problem, _ = in_a_row(names)
    sizes = [in_a_row(names, size=size) for size in (0.5, 1, 2)]
    for number, each in enumerate(problem["tasks"]):
        each["variants"] = [
            {"name": f"v{size}", "score": 50 + size, "layers": made["tasks"][number]["layers"]}
            for size, (made, _) in enumerate(sizes)
        ]
        del each["layers"]
    problem["tasks"][0]["variants"][2]["layers"][1]["time"]["gpu"] = 300
    levels = [
        {"choice": dict.fromkeys(names, f"v{size}"), "tasks": entries, "score": (50 + size) * len(names)}
        | {"footprint": [0.1 + 0.2 * size, 0.45, 0]}
        for size, (_, entries) in enumerate(sizes[:2])
    ]
    result = {"choice": levels[1]["choice"], "tasks": levels[1]["tasks"], "levels": levels}
    assert layerplan.report(layerplan.Plan(**problem), result, path).valid
    return problem, result


def mapping(names, path):
    """On a 32 × 32 mesh, each of 64 running tasks holds 4 × 4 elements, and each name's node takes one of them."""
    running = [
        {"name": f"{names[0]}{block}", "priority": 1, "slack": 0.5}
        | {"elements": [f"r{block // 8 * 4 + x // 4}c{block % 8 * 4 + x % 4}" for x in range(16)]}
        for block in range(64)
    ]
    new = {"name": names[0], "priority": 9, "nodes": names, "edges": [names[:2]] if names[1:] else []}
    problem = {"accelerator": {"mesh": {"rows": 32, "columns": 32}}, "running": running, "task": new, "max_hops": 2}
    placement = {name: f"r{16 + number // 15 * 2}c{2 * (number % 15)}" for number, name in enumerate(names)}
    assert layerplan.report(layerplan.Mapping(**problem), {"placement": placement}, path).valid
    return problem, placement


def run(names, path):
    """A run that changes level at 4 s. Its only misses are dropped jobs, and one run of the last block overruns."""
    times = {"median": 3.25, "p99": 6.5, "worst": 8.125}
    counts = {"jobs": 500, "misses": 12, "dropped": 12, "failed": 0, "overruns": 0, "skipped": 1, "undelivered": 0}
    block = {"variant": None, "device": "gpu", "batch": 1, "runs": 488, "overruns": 0, "planned": 2, "median": 1.5}
    blocks = [block | {"task": name, "layers": f"{name} … head", "worst": 1.75} for name in names]
    blocks[-1] |= {"overruns": 1, "worst": 5}
    recent = [
        (name, job, "stem … head", "gpu", start, start + (5 if (name, job) == (names[-1], 7) else 1.5), start, 2)
        for job in range(20)
        for number, name in enumerate(names)
        for start in [100 * job + 2 * number]
    ]
    measured = Measurements(
        policy="plan",
        unit="ms",
        seconds=10,
        tasks=[{"name": name, "planned": 7, "deadline": 20} | times | counts for name in names],
        chains=[],
        blocks=blocks,
        errors=[],
        switches=[{"seconds": 4, "level": 1, "reason": "level 1 should fit for long enough to pay for the switch"}],
        levels=[
            {"level": level, "task": name, "variant": name, "finished": 244, "planned": 4 + 3 * level, "over_plan": 3}
            | times
            for level in (0, 1)
            for name in names
        ],
        recent=recent,
        history={name: [(at / 2, 3 + (at + n) % 5) for at in range(20)] for n, name in enumerate(names)},
        misses=[(name, "dropped", at, 6) for name in names for at in (2.5, 7.0)],
    )
    layerplan.report_run(measured, path, names[0])
    return json.loads(measured.to_json())


def simulation(names, path):
    def policy(name, slowness):
        times = {"median": 3.25 * slowness, "p99": 6.5 * slowness, "worst": 8.125 * slowness}
        counts = {"jobs": 1000, "misses": 5 * (slowness > 2), "dropped": 0}
        tasks = [{"name": each, "deadline": 20, "devices": [names[0], "gpu"]} | times | counts for each in names]
        totals = {"misses": counts["misses"] * len(names), "jobs": 1000 * len(names), "runs": 9, "chains": []}
        first = {"kind": "task", "name": names[0]}
        return {"name": name, "tolerance": 2.4615 / slowness, "fails_first": first, "tasks": tasks} | totals

    policies = [policy(*each) for each in {"plan": 1, "edf": 1.25, "priority": 1.5, "fifo": 2, "fastest": 3}.items()]
    settings = {"unit": "ms", "duration": 100, "noise": 0, "seed": 0, "objective_name": "margin", "notes": []}
    simulated = WorkloadSimulation(problem_hash="", policies=policies, **settings)
    layerplan.report_simulation(simulated, path, names[0])
    return json.loads(simulated.to_json())


def _sweep(names, path, values):
    rates, speeds = values.values()
    points = [
        {"set": dict(zip(values, (rate, speed), strict=True)), "margin": margin, "periodic_margin": margin}
        | {"status": "feasible" if margin >= 1 else "infeasible", "per_job": False, "bound": None}
        | {"limit": names[rate % len(names)], "limit_kind": "task"}
        for rate in rates
        for speed in speeds
        for margin in [40 * speed / rate]
    ]
    swept = Sweep(problem_hash="", values=values, points=points, seconds=1)
    layerplan.report_sweep(workload(task("a", 10, {"gpu": 1})), swept, path)
    return json.loads(swept.to_json())


def sweep_curve(names, path):
    return _sweep(names, path, {f"{names[0]}.rate": list(range(25, 100, 5)), "gpu.speed": [1]})


def sweep_map(names, path):
    return _sweep(names, path, {f"{names[0]}.rate": list(range(25, 100, 5)), "gpu.speed": [0.5, 1, 2]})


def arrivals(names, path):
    problem = layerplan.Mapping(accelerator={"elements": ["p"]}, task={"name": names[0], "nodes": ["n"]})
    trials = [
        {"policy": policy, "load": load, "met": 1 - load * rank / 3, "frame_loss": load / 8}
        | {"median_response": 10.125, "p99_response": 12 + load, "median_solve": 0.25}
        for load in (0.05, 0.1, 0.2, 0.4, 0.8)
        for rank, policy in enumerate(("preempt", "wait", "pause"))
    ]
    simulated = Simulation(problem_hash="", scenario={}, trials=trials)
    write_page(arrivals_view.page(problem, simulated), path)
    return json.loads(simulated.to_json())


def governor(names, path):
    """The trace starts at 3600 s, and is blank from 3700 s to 4099 s."""
    count = len(names)
    levels = [{"name": name, "score": n, "compute": 0.1 + 0.6 * n / count} for n, name in enumerate(names)]
    loads = ["" if 100 <= at < 499 else 0.85 if at // 60 % 2 else 0.125 for at in range(900)]
    trace = path.with_suffix(".csv")
    trace.write_text("seconds,compute\n" + "".join(f"{3600 + at},{load}\n" for at, load in enumerate(loads)))
    return json.loads(layerplan.govern({"levels": levels}, trace, report=path).to_json())


def ladder(names, path):
    def variant(number):
        widths = dict.fromkeys(names, 64 - 8 * number)
        step = {"number": number, "stage": "channels", "edits": [], "accuracy": 0.91 - number**2 / 900}
        step |= {
            "latency_ms": 8 * 0.8**number,
            "parameters": 2_000_000 // (1 + number),
            "flops": 10**9,
            "widths": widths,
        }
        measured = {"latency_ms": step["latency_ms"], "speedup": 1.25**number, "quality": step["accuracy"] - 0.004}
        return {"step": step, "metrics": {}, "missed": ["accuracy"] * (number > 4)} | measured

    variants = list(map(variant, range(7)))
    made = Ladder(folder=path.parent, variants=variants, left_out=[], chosen=variants[4], floor=0.89, tested=True)
    layerplan.report_ladder(made, path)
    return made.model_dump(mode="json")


def study(names, path):
    """Up to three solvers with two seeds on an instance for each name. The third finds nothing on most of them."""
    rng = random.Random(0)
    problems = {
        name: workload(task("a", 10 + n, {"gpu": 1}), origin={"recipe": {"layers": 3 ** (n // 16)}})
        for n, name in enumerate(names)
    }
    settings = {"time_limit": 1.0, "iterations": None, "workers": None}
    finished = {}
    planned = []
    for number, instance in enumerate(gather_instances(problems, {})):
        for rank, solver in enumerate(names[:3]):
            for seed in (0, 1):
                planned.append(PlannedRun(instance, SolverSpecification(solver, solver), seed, settings))
                objective = 100 + rank * rng.random() * 1.5
                summary = RunSummary("feasible", 1.0, objective, 90.0, trace=[(rng.random() / 2, objective)])
                if rank == 2 and number % 6:
                    summary = RunSummary("unknown", 1.0, reason="Nothing was found. Try `--solver auto`.")
                finished[planned[-1].key(this_release())] = summary
    folder = path.with_suffix("")
    publish(Study(planned, finished, "min", 0.01, this_release()), folder)
    path.write_bytes((folder / "index.html").read_bytes())
    with (folder / "runs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


BY_TASK = [schedule, overloaded, selection, plan, mapping, run, simulation, study]
"""The pages whose size grows with the number of tasks or solvers."""
KINDS = [*BY_TASK, sweep_curve, sweep_map, arrivals, governor, ladder]
