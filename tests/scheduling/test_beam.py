"""The beam search that fills one period, and the solves that use it."""

import numpy as np
import pytest

import layerplan
from layerplan.core.budget import Budget
from layerplan.heuristics.scheduling.beam.sequences import sequences_of, suits_beam
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.result import ScheduleGoal
from layerplan.strategies.scheduling.beam_passes import any_schedule, load_of
from layerplan.strategies.scheduling.margin_beam import BeamRounds
from layerplan.strategies.scheduling.margin_bracket import MarginBracket
from support.workloads import task, tiny_robot_case, workload

PER_JOB = ScheduleGoal(objective="margin", per_job=True)


def widened(problem, rounds=6):
    """The bracket after some rounds of the beam search alone."""
    bracket = MarginBracket(compile_workload(problem, PER_JOB), Budget(iterations=1, sense="max"))
    search = BeamRounds(bracket, ())
    for _ in range(rounds):
        search.run_round()
    return bracket


def busy_board():
    return next(iter(layerplan.generate("workload", 1, 5, tasks=6, layers=20, devices=2, periods="mixed").values()))


def test_a_window_that_reaches_into_the_next_period_is_split():
    late = task("late", 20, *[{"gpu": 1}] * 4, release=10)
    arrays = compile_workload(workload(task("early", 20, {"gpu": 1}), late)).arrays
    sequences = sequences_of(arrays, np.full(arrays.num_devices, 1 / arrays.num_devices))
    assert sequences.layer.tolist() == [0, 3, 4, 1, 2]
    assert sequences.shift.tolist() == [0, 20, 20, 0, 0]
    assert sequences.release.tolist() == [0, 0, 0, 10, 10]
    assert sequences.due.tolist() == [20, 10, 10, 20, 20]
    assert sequences.time_left.tolist() == [1, 2, 1, 2, 1]


def test_a_job_that_another_waits_for_is_not_split():
    leader = task("leader", 20, *[{"gpu": 1}] * 4, release=10)
    problem = workload(task("early", 20, {"gpu": 1}), leader, task("follower", 20, {"gpu": 1}, after="leader"))
    arrays = compile_workload(problem).arrays
    sequences = sequences_of(arrays, np.full(arrays.num_devices, 1 / arrays.num_devices))
    assert not sequences.shift.any()
    assert (sequences.leader_task.tolist(), sequences.leader_step.tolist()) == ([1], [4])


def test_several_periods_suit_only_per_job():
    problem = workload(task("a", 20, {"gpu": 1}), task("b", 30, {"gpu": 2}))
    assert not suits_beam(compile_workload(problem).arrays)
    assert suits_beam(compile_workload(problem, PER_JOB).arrays)


def test_each_layer_goes_where_it_wastes_least():
    # Each task has a layer that suits the CPU and one that suits the GPU. Run crosswise, they fill both with 1 + 1.
    on_cpu, on_gpu = {"cpu": 1, "gpu": 3}, {"cpu": 3, "gpu": 1}
    assert widened(workload(task("a", 10, on_cpu, on_gpu), task("b", 10, on_gpu, on_cpu))).fits == 5


def test_a_busy_board_is_filled_to_within_a_tenth_of_its_load_bound():
    bracket = widened(busy_board())
    assert 0.9 <= bracket.fits * load_of(bracket.compiled.arrays).bound <= 1


def tiny_robot(seed):
    return layerplan.Workload.model_validate(tiny_robot_case(seed)[0])


def branching_networks(seed):
    keys = {"branching": 0.4, "followers": 0.3, "free_releases": 0.3, "sporadic": 0.2, "load": 0.3}
    return next(iter(layerplan.generate("workload", 1, seed, tasks=4, layers=6, devices=3, **keys).values()))


@pytest.mark.parametrize("case", [tiny_robot, branching_networks])
def test_every_schedule_is_valid_whatever_the_keys(case):
    checked = 0
    for seed in range(60):
        problem = case(seed)
        compiled = compile_workload(problem, ScheduleGoal(per_job=True))
        if placement := any_schedule(compiled, Budget(iterations=1)):
            tasks = [entry.model_dump() for entry in compiled.schedule(placement)]
            assert layerplan.check(problem, {"per_job": True, "tasks": tasks}).violations == []
            checked += 1
    assert checked >= 10


def test_a_nearly_full_board_is_scheduled_for_the_response_too():
    problem = busy_board()
    factor = 0.9 / load_of(compile_workload(problem, PER_JOB).arrays).bound
    full = layerplan.apply_changes(problem, {f"{device}.speed": round(1 / factor, 3) for device in ("cpu", "gpu")})
    assert layerplan.solve(full, "grasp", iterations=20).objective is None
    assert layerplan.solve(full, "grasp", per_job=True, iterations=20).status == "feasible"


def test_a_seed_and_a_count_give_one_margin_on_any_number_of_cores():
    settings = {"objective": "margin", "per_job": True, "iterations": 60, "seed": 3}
    alone, together = (layerplan.solve(busy_board(), workers=workers, **settings) for workers in (1, 3))
    assert alone.tasks == together.tasks
