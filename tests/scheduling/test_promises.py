"""What sporadic slots, margins, per-job mode and bounds promise."""

import math
import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from layerplan.core.budget import Budget
from layerplan.formulations.scheduling.certificates import infeasibility_certificate
from layerplan.formulations.scheduling.lagrangian import Lagrangian
from layerplan.heuristics.scheduling.grasp import GraspSearch
from layerplan.instances.scheduling.arrays import latest_starts
from layerplan.instances.scheduling.compiled import compile_workload
from layerplan.instances.scheduling.result import Fix, ScheduleGoal
from support.workloads import tiny_document, tiny_mixed_case

SEEDS = st.integers(0, 10**9)


@pytest.mark.parametrize("per_job", [False, True])
def test_no_arrival_is_served_later_than_promised(examples, per_job):
    problem = layerplan.load(examples / "warehouse.yaml")
    wake = problem.tasks[-1]
    entry = layerplan.solve(problem, iterations=500, per_job=per_job).tasks[-1]
    jobs = [job.layers for job in entry.jobs] if per_job else [entry.layers]
    overhead = {"dla": 0.15}
    # Each slot as the moment at which it takes its input, and the moment at which it ends.
    slots = [
        (x[0].start, x[-1].start + wake.layers[-1].time[x[-1].device] + overhead.get(x[-1].device, 0)) for x in jobs
    ]
    cycle = entry.period * len(jobs)
    rng = random.Random(0)
    now = 0.0
    free_from = 0.0
    responses = []
    for _ in range(5000):
        now += float(wake.min_gap) + rng.choice([0, rng.uniform(0, 1), rng.uniform(0, 500)])
        lap = math.floor(now / cycle)
        coming = ((start + n * cycle, end + n * cycle) for n in range(lap - 2, lap + 3) for start, end in slots)
        free_from, end = min(slot for slot in coming if slot[0] >= now and slot[0] > free_from)
        responses.append(end - now)
    promised = max(entry.period + end - entry.release - n * entry.period for n, (_, end) in enumerate(slots))
    assert per_job or promised == pytest.approx(entry.response)
    assert 0.9 * promised < max(responses) <= promised + 1e-6 <= wake.deadline + 1e-6


@pytest.mark.parametrize("name", ["warehouse", "robot", "doorbell"])
def test_a_margin_stays_valid_with_all_times_scaled_by_it(examples, name):
    problem = layerplan.load(examples / f"{name}.yaml")
    result = layerplan.solve(problem, objective="margin", iterations=300)
    starts = {"tasks": [entry.model_dump(exclude={"response"}) for entry in result.tasks]}

    def valid_at(factor):
        return layerplan.check(
            layerplan.apply_fix(problem, Fix(change="speed_up", text="", speed_up=1 / factor)), starts
        ).valid

    assert 1 < result.objective <= result.bound
    assert (valid_at(result.objective), valid_at(result.objective * 1.001)) == (True, False)


@pytest.mark.slow
@settings(max_examples=40)
@given(SEEDS)
def test_a_per_job_optimum_is_never_worse(seed):
    document, _ = tiny_mixed_case(seed)
    problem = layerplan.Workload.model_validate(document | {"tasks": document["tasks"][:2]})
    periodic, per_job = (
        layerplan.solve(problem, "auto:explain=false", per_job=x, time_limit=60) for x in (False, True)
    )
    assert periodic.status == "infeasible" or per_job.objective <= periodic.objective * (1 + 1e-4)


def scaled(value, factor, key=None):
    if isinstance(value, dict):
        return {name: scaled(inner, factor, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [scaled(inner, factor) for inner in value]
    return value if isinstance(value, str) or key in ("weight", "max_segments") else float(value * factor)


@pytest.mark.slow
@settings(max_examples=25)
@given(SEEDS, st.sampled_from(["response", "makespan", "margin"]))
def test_the_unit_does_not_change_the_answer(seed, objective):
    document, goal = tiny_mixed_case(seed)

    def answer(unit, factor):
        problem = layerplan.Workload.model_validate(scaled(document, factor) | {"unit": unit})
        result = layerplan.solve(problem, "grasp", iterations=40, objective=objective, per_job=goal["per_job"])
        jobs = [job for entry in result.tasks or [] for job in entry.jobs or [entry]]
        return result.status, [(slot.device, round(slot.start / factor, 8)) for job in jobs for slot in job.layers]

    assert answer("ms", 1) == answer("s", Fraction(1, 1000)) == answer("us", 1000)


def highest_bound(problem, steps, **goal):
    """Straight from the relaxation, since `solve` would discard a bound that its own answer disproves."""
    relaxation = Lagrangian(compile_workload(problem, ScheduleGoal(**goal)))
    highest = -math.inf
    for _ in range(steps):
        highest = highest if relaxation.converged else relaxation.step()
    return highest


@pytest.mark.slow
def test_no_bound_exceeds_an_optimum():
    bounded = 0
    for seed in range(100):
        for document, goal in (tiny_document(seed), {}), tiny_mixed_case(seed):
            problem = layerplan.Workload.model_validate(document)
            if (optimum := layerplan.solve(problem, "highs", time_limit=60, **goal).objective) is not None:
                bound = highest_bound(problem, 200, **goal)
                assert bound <= optimum + 1e-9, seed
                bounded += bound > 0
    assert bounded > 50


@pytest.mark.slow
def test_narrowed_windows_keep_every_schedule_under_the_ceiling():
    narrowed = 0
    for seed in range(60):
        (generated,) = layerplan.generate("workload", 1, seed, tasks=3, layers=5, branching=0.3, transfer=0.8).values()
        for problem in generated, layerplan.Workload.model_validate(tiny_mixed_case(seed)[0]):
            compiled = compile_workload(problem)
            if infeasibility_certificate(compiled) or not (
                incumbent := GraspSearch(compiled, Budget(iterations=100, seed=seed)).run()
            ):
                continue
            relaxation = Lagrangian(compiled)
            for _ in range(0 if relaxation.converged else 150):
                relaxation.step()
            if windows := relaxation.windows(compiled.objective(incumbent)):
                head, latest = windows
                assert (head[incumbent.option] <= incumbent.start).all(), seed
                assert (incumbent.start <= latest[incumbent.option]).all(), seed
                narrowed += (latest < latest_starts(compiled.arrays)).any()
    assert narrowed > 40


@pytest.mark.slow
@pytest.mark.parametrize("formulation", ["compact", "hyperperiod"])
def test_narrowing_does_not_change_the_optimum(formulation):
    for problem in layerplan.generate("workload", 4, 11, tasks=3, layers=4, load=0.4, branching=0.3).values():
        plain, narrowed = (
            layerplan.solve(problem, "highs", formulation=formulation, narrow=x, time_limit=200) for x in (False, True)
        )
        assert (narrowed.status, narrowed.objective) == ("optimal", pytest.approx(plain.objective, rel=1e-4))


def test_the_bound_holds_for_a_side_branch_with_much_slack():
    assert 22 < highest_bound(layerplan.Workload.model_validate(tiny_document(251)), 500) <= 24


@pytest.mark.slow
@pytest.mark.parametrize("periods", ["harmonic", "camera", "mixed"])
def test_the_bound_is_close_under_the_optimum_of_generated_workloads(periods):
    for problem in layerplan.generate("workload", 3, 7, tasks=2, layers=6, periods=periods, branching=0.2).values():
        optimum = layerplan.solve(problem, "highs", time_limit=100).objective
        assert 0.6 * optimum < highest_bound(problem, 500) <= optimum
