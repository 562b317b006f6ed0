"""Measure the simulator and the tolerance: their agreement with others, their speed and their memory.

Times are the process's CPU time, unless --wall is given.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from protocol import OUT, command, generated, layers_in, run_sections, show

import layerplan
from layerplan.core.files.output import write_text
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.instances.scheduling.tolerance import schedule_tolerance
from layerplan.simulation.assignment_search import AssignmentSearch
from layerplan.simulation.estimates import Estimates
from layerplan.simulation.horizon import horizon_of
from layerplan.simulation.online_policy import OnlineSimulator
from layerplan.simulation.plan_policy import PlanSimulator

EXAMPLES = Path(__file__).parent.parent / "examples"
PEER_POLICIES = ["edf", "priority", "fifo"]
AGREEMENT = 0.02
"""The relative difference within which two tolerances count as equal."""
TIMED_RUNS = 3_000_000
"""About how many layer runs each measurement of speed takes."""
ROUNDS = 3
"""How often each timing is repeated."""
REAL_PERIODS = (1, 3, 9, 9), (1, 2, 8, 8)
"""In the second mix, exactly half of the first task's jobs may wait, so that its median lies between two values."""
EVERY_KEY = {"devices": 3, "branching": 0.2, "followers": 0.3, "free_releases": 0.3, "sporadic": 0.2}
ROBOT = {"devices": 3, "tasks": 6, "chains": 2, "cores": 2, "dlas": 2, "fallback": True, "segment_overhead": 0.2}


def clocked(options, function, *arguments):
    """Return what the function returns, and the median of its seconds."""
    clock = time.perf_counter if options.wall else time.process_time
    seconds = []
    for _ in range(ROUNDS):
        began = clock()
        value = function(*arguments)
        seconds.append(clock() - began)
    return value, statistics.median(seconds)


def solved(problems, **goal):
    """Yield each problem that a short search schedules, with its result."""
    for problem in problems.values():
        result = layerplan.solve(problem, "grasp", iterations=50, workers=1, **goal)
        if result.tasks:
            yield problem, result


def varied_schedules():
    """Yield schedules for workloads with every key, strictly periodic and per job, and for two objectives."""
    for recipe in EVERY_KEY, ROBOT | {"plant": True, "slack": 0.3}:
        for goal in {}, {"per_job": True}, {"objective": "margin"}:
            yield from solved(generated(6, load=[0.3, 0.5], periods=["camera", "mixed"], **recipe), **goal)


def peer(options):
    """Compare the run-time policies' tolerances with those of another simulator, on chains of layers."""
    if not options.peer:
        print("No --peer was given, so the tolerances are compared with none.\n")
        return
    problems = options.given | generated(
        1, tasks=[3, 6], devices=[1, 2, 3], periods=["camera", "mixed"], deadline=[0.7, 1]
    )
    ratios = {name: [] for name in PEER_POLICIES}
    for problem in problems.values():
        write_text(OUT / "for_peer.json", problem.to_json())
        done = subprocess.run([sys.executable, options.peer, OUT / "for_peer.json"], capture_output=True, check=True)
        theirs = json.loads(done.stdout)
        for policy in layerplan.simulate(problem, policies=PEER_POLICIES, duration=1).policies:
            ratios[policy.name].append(policy.tolerance / theirs[policy.name])
    rows = [
        [
            name,
            sum(ratio < 1 - AGREEMENT for ratio in own),
            sum(abs(ratio - 1) <= AGREEMENT for ratio in own),
            sum(ratio > 1 + AGREEMENT for ratio in own),
            f"{min(own):.3f}",
            f"{max(own):.3f}",
        ]
        for name, own in ratios.items()
    ]
    show(
        "Our tolerance against the peer's", ["policy", "lower", "within 2%", "higher", "least ratio", "greatest"], rows
    )


def promises(_):
    """Test that `plan` keeps each result's promises without noise, and that it misses only above the tolerance."""
    schedules = over = fail_at = pass_above = 0
    for problem, result in varied_schedules():
        (plan,) = layerplan.simulate(problem, result, policies=["plan"], duration=5).policies
        promised = [max(job.response for job in own) for own in lay_out(problem, result.tasks).values()]
        promised += [chain.age for chain in result.chains]
        schedules += 1
        over += any(each.worst > most + 1e-6 for each, most in zip(plan.tasks + plan.chains, promised, strict=True))
        simulator = PlanSimulator(problem, result, is_valid=True)
        fail_at += simulator.simulate(500, factor=result.tolerance).misses > 0
        pass_above += simulator.simulate(500, factor=1.01 * result.tolerance).misses == 0
    columns = ["schedules", "over a promised response or age", "miss at the tolerance", "no miss at 1% more"]
    show("The plan policy without noise", columns, [[schedules, over, fail_at, pass_above]])


def real(options):
    """Compare simulated responses with those of `run`, given the medians of the blocks that it measured."""
    for multiples in REAL_PERIODS:
        compare_with_a_run(multiples, options.seconds)


def compare_with_a_run(multiples, seconds):
    """Run and simulate four models, whose periods are these multiples of the shortest."""
    from runtime import DEVICES, FILES, FILL  # which needs ONNX Runtime

    periods = dict(zip(FILES, multiples, strict=True))
    models = [f"{name}={path}" for name, path in FILES.items()]
    document = json.loads(layerplan.profile(models, devices=DEVICES, blocks=8, runs=20, quantile=0.5).to_json())
    times = {task["name"]: sum(layer["time"]["a"] for layer in task["layers"]) for task in document["tasks"]}
    base = round(sum(times[name] / ratio for name, ratio in periods.items()) / (len(DEVICES) * FILL), 2)
    for task in document["tasks"]:
        task["period"] = round(base * periods[task["name"]], 2)
    workload = layerplan.Workload(**document)
    result = layerplan.solve(workload, time_limit=2)
    measured = layerplan.run(workload, result, seconds)
    set_times(document, measured.blocks)
    (plan,) = layerplan.simulate(layerplan.Workload(**document), result, policies=["plan"]).policies
    rows = [
        [ran.name, ran.median, f"{simulated.median / ran.median - 1:+.1%}", f"{simulated.p99 / ran.p99 - 1:+.1%}"]
        for ran, simulated in zip(measured.tasks, plan.tasks, strict=True)
    ]
    columns = ["task", "median of the run (ms)", "simulated median", "simulated p99"]
    show(f"Responses of real models with periods of {multiples}", columns, rows)


def set_times(document, blocks):
    """Share each block's measured median among its layers, in proportion to their stated times."""
    layers = {task["name"]: task["layers"] for task in document["tasks"]}
    for block in sorted(blocks, key=lambda block: block.runs):  # of two blocks with a layer, the commoner counts
        names = [layer["name"] for layer in layers[block.task]]
        ends = block.layers.split(" … ")
        own = layers[block.task][names.index(ends[0]) : names.index(ends[-1]) + 1]
        stated = sum(layer["time"][block.device] for layer in own)
        for layer in own:
            layer["time"][block.device] *= block.median / stated


def speed(options):
    """Count the layer runs that each policy simulates in a second, with and without noise."""
    problems = {name: layerplan.load(EXAMPLES / f"{name}.yaml") for name in ("robot", "orin")}
    for tasks, layers in (20, 100), (200, 10):
        (problems[f"{tasks} tasks"],) = generated(tasks=tasks, layers=layers, devices=3).values()
    rows = []
    for name, problem in (problems | options.given).items():
        result = layerplan.solve(problem, "grasp", iterations=200)
        plan = PlanSimulator(problem, result, is_valid=True)
        laps = TIMED_RUNS * 10 // plan.simulate(10).runs
        online = OnlineSimulator(problem, horizon_of(problem, None)._replace(laps=laps))
        estimates = Estimates(online)
        start = AssignmentSearch(estimates, "fastest", 0 * online.gap).best.assignment
        assignment = start._replace(placement=estimates.listed[0])
        for noise in 0.0, 0.1:
            timed = [clocked(options, plan.simulate, laps, noise)]
            timed += [clocked(options, online.simulate, policy, assignment, noise) for policy in PEER_POLICIES]
            rows.append([name, layers_in(problem), noise, *(f"{each.runs / took / 1e6:.1f}" for each, took in timed)])
    show("Millions of layer runs a second", ["workload", "layers", "noise", "plan", *PEER_POLICIES], rows)


def memory(_):
    """Measure the command's peak memory as the simulated time grows, also where `fastest` is overloaded."""
    workload = EXAMPLES / "robot.yaml"
    write_text(OUT / "robot.json", layerplan.solve(layerplan.load(workload), "grasp", iterations=200).to_json())
    arguments = "simulate", workload, OUT / "robot.json", "--noise", 0.1, "--policies", "plan,edf,fastest"
    command(*arguments, "--duration", 1)  # which compiles the kernels if need be
    rows = [[seconds, f"{command(*arguments, '--duration', seconds).megabytes:.1f}"] for seconds in (10, 1000, 30_000)]
    show("Memory against the simulated time", ["simulated (s)", "peak (MB)"], rows)


def cost(options):
    """Time the tolerance of a schedule that a solve of one second has found."""
    rows = []
    for tasks, periods, branching in (10, "harmonic", 0), (20, "mixed", 0.2), (200, "mixed", 0):
        recipe = {"tasks": tasks, "layers": 2_000 // tasks, "periods": periods, "branching": branching}
        (problem,) = generated(devices=3, **recipe).values()
        jobs = lay_out(problem, layerplan.solve(problem, time_limit=1).tasks)
        _, seconds = clocked(options, schedule_tolerance, problem, jobs)
        rows.append([tasks, periods, f"{1000 * seconds:.1f}", f"{seconds:.1%}"])
    show("The tolerance of 2,000 layers", ["tasks", "periods", "ms", "of a 1 s solve"], rows)


def add_options(parser):
    """Add the options of single sections."""
    parser.add_argument("--peer", help="A script that prints the edf, priority and fifo tolerances of a JSON workload.")
    parser.add_argument("--seconds", type=float, default=10, help="The length of the run of real models.")
    parser.add_argument("--wall", action="store_true", help="Measure wall time, on a machine that does nothing else.")


if __name__ == "__main__":
    run_sections(__doc__, {each.__name__: each for each in (peer, promises, real, speed, memory, cost)}, add_options)
