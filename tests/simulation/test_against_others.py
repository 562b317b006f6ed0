"""The simulator against independent ones, and against what results promise. `--cases 500` runs a longer study."""

import itertools
import json
import subprocess
import sys
import tracemalloc
from collections import defaultdict

import pytest

import layerplan
from layerplan.instances.scheduling.checker.jobs import lay_out
from layerplan.simulation.plan_policy import PlanSimulator
from support import run_time_policies
from support.frames import TOLERANCE, Dispatcher
from support.random_pipelines import solved_pipelines
from support.workloads import schedule_of, task, workload

POLICIES = ["edf", "priority", "fifo"]


def test_the_run_time_policies_match_a_plain_simulator(cases):
    compared = 0
    for seed in range(cases or 15):
        made = run_time_policies.random_workload(seed)
        simulation = layerplan.simulate(layerplan.Workload(**made), policies=POLICIES, duration=0.2)
        for policy in simulation.policies:
            if any(each.dropped for each in policy.tasks):  # which the plain simulator never does
                continue
            compared += 1
            expected = run_time_policies.simulate(made, policy.name, 200)
            worst = [each.worst for each in policy.tasks + policy.chains]
            assert worst == pytest.approx(expected), (seed, policy.name)
    assert compared >= (cases or 15)


def test_plan_keeps_each_promise_and_misses_only_above_the_tolerance(cases):
    for seed, _, problem, result in itertools.islice(solved_pipelines(), cases or 25):
        simulator = PlanSimulator(problem, result, is_valid=True)
        plan = simulator.simulate(30)
        for simulated, jobs in zip(plan.tasks, lay_out(problem, result.tasks).values(), strict=True):
            assert simulated.worst <= max(job.response for job in jobs) + TOLERANCE, seed
        for simulated, chain in zip(plan.chains, result.chains, strict=True):
            assert simulated.worst <= chain.age + TOLERANCE, seed
            assert simulated.worst_reaction <= chain.reaction + TOLERANCE, seed
        if result.tolerance:
            assert plan.tolerance == pytest.approx(result.tolerance), seed
            assert simulator.simulate(2_000, factor=result.tolerance).misses == 0, seed
            assert simulator.simulate(2_000, factor=1.01 * result.tolerance).misses > 0, seed


def test_plan_matches_a_dispatcher_that_reads_the_exported_table(cases, tmp_path):
    for seed, made, problem, result in itertools.islice(solved_pipelines(zero_times=False), cases or 10):
        layerplan.export(problem, tmp_path / "table.csv", result)
        dispatcher = Dispatcher(made, tmp_path / "table.csv")
        reserved = result.objective if result.objective_name == "margin" else 1
        jobs = lay_out(problem, result.tasks)
        worst = defaultdict(float)
        for run in dispatcher.run(early=True, share=lambda reserved=reserved: 1 / reserved):
            first = jobs[run.task][0]
            worst[run.task] = max(worst[run.task], run.end - first.release - float(run.job * first.timing.period))
        (plan,) = layerplan.simulate(problem, result, policies=["plan"], duration=1).policies
        assert {each.name: each.worst for each in plan.tasks} == pytest.approx(worst, abs=1e-5), seed


def test_no_tolerance_is_below_the_outside_peers(shared, tmp_path):
    for problem in layerplan.generate("workload", 1, 0, layers=5, devices=[1, 2], periods="camera").values():
        (tmp_path / "w.json").write_text(problem.to_json())
        command = [sys.executable, shared / "judge" / "peer_online.py", tmp_path / "w.json"]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        for policy in layerplan.simulate(problem, policies=POLICIES, duration=1).policies:
            assert policy.tolerance >= 0.98 * theirs[policy.name]


def test_memory_does_not_grow_with_the_simulated_time_even_in_overload():
    problem = workload(task("a", 1, {"x": 2}))

    def peak(duration):
        tracemalloc.start()
        try:
            layerplan.simulate(
                problem, schedule_of(a=[("x", 0)]), policies=["plan", "edf"], noise=0.1, duration=duration
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    layerplan.simulate(problem, schedule_of(a=[("x", 0)]), duration=1)  # which loads the kernels
    assert peak(1_000) < peak(1) + 100_000
