"""No valid answer beats a bound or an `optimal`, and no `infeasible` has one, however far apart the numbers lie.

`pytest tests/test_proofs.py --cases 2000 -s` runs the whole study, and prints how often each solver gave a proof.
"""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import layerplan
from layerplan.core.traces import Traces
from layerplan.instances.scheduling.arrays import Placement
from layerplan.instances.scheduling.compiled import compile_workload
from support.brute_force import brute_force
from support.claims import false_claims
from support.extremes import extreme_mapping, extreme_plan, extreme_selection, extreme_workload
from support.mappings import least_cost
from support.selections import valid_choices
from support.workloads import task, workload

SECONDS = 20
"""Far more than any case needs, so that a busy machine proves as many."""


def run_study(seeds, results_and_best):
    faults, statuses = [], Counter()
    for seed in seeds:
        results, best = results_and_best(seed)
        for solver, result in results.items():
            statuses[solver, result.status] += 1
            faults += [f"seed {seed}, {solver}: {claim}" for claim in false_claims(result, best)]
    print(*(f"{solver}: {count} {status}" for (solver, status), count in sorted(statuses.items())), *faults, sep="\n")
    assert faults == []
    # A solver that claimed nothing would pass too.
    for solver in results:
        assert statuses[solver, "optimal"] + statuses[solver, "infeasible"] > len(seeds) / 2


def lost_digits(problem, result):
    """By how much the objective may be understated, as a start that lies hours into the day has only 15 digits."""
    pairs = zip(problem.tasks, result.tasks, strict=True)
    return sum(float(task.weight) * max(slot.start for slot in entry.layers) for task, entry in pairs) * 5e-15


@pytest.mark.slow
def test_schedules(cases):
    def results_and_best(seed):
        document, goal = extreme_workload(seed)
        problem = layerplan.Workload.model_validate(document)
        solvers = "highs", "auto:explain=false"
        results = {x: layerplan.solve(problem, x, time_limit=SECONDS, workers=1, seed=seed, **goal) for x in solvers}
        searched = layerplan.solve(problem, "grasp", iterations=2000, workers=1, **goal)
        schedules = [result for result in (searched, *results.values()) if result.tasks]
        return results, min((x.objective + lost_digits(problem, x) for x in schedules), default=None)

    run_study(range(cases or 30), results_and_best)


def exact_total(document, variants):
    pairs = zip(document["tasks"], variants, strict=True)
    return float(sum(task["weight"] * Fraction(str(variant["score"])) for task, variant in pairs))


def solved_exactly(kind, document, solvers, is_possible=lambda variants: True):
    """Each solver's result, whose choice must be valid but for the last digit of a sum, and the best valid total."""
    problem = kind.model_validate(document)
    results = {solver: layerplan.solve(problem, solver, time_limit=SECONDS, workers=1) for solver in solvers}
    rounded_up = {name: capacity * (1 + 1e-14) for name, capacity in document["capacity"].items()}
    nearly_valid = totals_of(document | {"capacity": rounded_up}, is_possible)
    for result in results.values():
        assert result.choice is None or tuple(result.choice.values()) in nearly_valid
    return results, max(totals_of(document, is_possible).values(), default=None)


def totals_of(document, is_possible):
    choices = (variants for _, _, variants in valid_choices(document) if is_possible(variants))
    return {tuple(variant["name"] for variant in variants): exact_total(document, variants) for variants in choices}


@pytest.mark.slow
def test_selections(cases):
    def results_and_best(seed):
        return solved_exactly(layerplan.Selection, extreme_selection(seed), ["auto", "highs"])

    run_study(range(cases or 150), results_and_best)


@pytest.mark.slow
def test_plans(cases):
    def results_and_best(seed):
        document = extreme_plan(seed)

        def has_a_schedule(variants):
            pairs = zip(document["tasks"], variants, strict=True)
            tasks = [task | {"layers": variant["layers"], "weight": 0} for task, variant in pairs]
            return brute_force(document | {"tasks": tasks}) is not None

        return solved_exactly(layerplan.Plan, document, ["auto"], has_a_schedule)

    run_study(range(cases or 40), results_and_best)


@pytest.mark.slow
def test_mappings(cases):
    def results_and_best(seed):
        problem = extreme_mapping(seed)
        results = {x: layerplan.solve(problem, x, time_limit=SECONDS, workers=1) for x in ("auto", "highs")}
        return results, least_cost(problem)

    run_study(range(cases or 60), results_and_best)


@pytest.mark.parametrize(
    ("status", "objective", "bound", "fault"),
    [("infeasible", None, None, "infeasible"), ("feasible", 6, 5.00001, "bound"), ("optimal", 5.01, 5, "optimum")],
)
def test_the_study_notices_each_kind_of_false_claim(status, objective, bound, fault):
    (claim,) = false_claims(layerplan.ScheduleResult(status=status, objective=objective, bound=bound), 5)
    assert fault in claim


@pytest.mark.parametrize("solver", ["highs", "auto", "grasp"])
def test_a_layer_shorter_than_one_tick_still_holds_its_device(solver):
    # The day makes a tick longer than the last layer. It is ready at 0.0058 ms, but must wait until 0.0097.
    quick = task("quick", 0.2, {"b": 0.00969127318}, deadline=0.0097)
    rare = task("rare", 86_400_000, {"a": 0.00581789038}, {"b": 1.72695542e-10})
    limit = {"time_limit": SECONDS} if solver == "highs" else {"iterations": 100}
    result = layerplan.solve(workload(quick, rare), solver, **limit)
    assert result.objective == pytest.approx(2 * 0.00969127318, abs=1e-6)


def test_the_rounding_of_a_late_release_never_raises_a_bound():
    traces = Traces("min", began=0.0, on_progress=None)
    traces.record_bound(20.02680135)
    traces.record_objective(20.02680135)
    traces.conclude(20.0268015)  # as the checker finds it, from starts 23 hours into the day
    assert traces.bound == 20.02680135


def test_a_release_in_the_last_tick_of_its_period_is_valid():
    problem = workload(task("rare", 60_000, {"a": 1.23456e-7}, {"a": 1e-12}, release="auto"))
    compiled = compile_workload(problem)
    starts = compiled.arrays.latest_phase[0] + compiled.arrays.head
    (entry,) = compiled.schedule(Placement(np.arange(2), starts))
    assert 59_999.999 < entry.release < 60_000
    assert layerplan.check(problem, layerplan.ScheduleResult(tasks=[entry])).violations == []
