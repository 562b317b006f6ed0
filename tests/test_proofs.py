"""No valid answer beats a bound or an `optimal`, and no `infeasible` has one, however far apart the numbers lie.

`pytest tests/test_proofs.py --cases 2000 -s` runs the whole study, and prints how often each solver gave a proof.
"""

from collections import Counter
from fractions import Fraction

import pytest

import layerplan
from support.brute_force import brute_force
from support.extremes import extreme_mapping, extreme_plan, extreme_selection, extreme_workload
from support.mappings import least_cost
from support.selections import valid_choices

ROUNDING = 1e-9
"""The share of an objective by which a bound may be off, as both are floating-point sums."""
GAP = 1e-4
"""What `optimal` allows."""
SECONDS = 20
"""Far more than any case needs, so that a busy machine proves as many."""


def false_claims(result, best):
    """What is untrue in `result`, given the objective of the best valid answer known, or None."""
    if best is None:
        return []
    if result.status == "infeasible":
        return [f"infeasible, though {best} is valid"]
    sign, claims = 1 if result.sense == "min" else -1, []
    if result.bound is not None and sign * (result.bound - best) > ROUNDING * abs(best):
        claims.append(f"the bound {result.bound} is beaten by {best}")
    if result.status == "optimal" and sign * (result.objective - best) > GAP * abs(result.objective):
        claims.append(f"the optimum {result.objective} is beaten by {best}")
    return claims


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


def test_schedules(cases):
    def results_and_best(seed):
        document, goal = extreme_workload(seed)
        problem = layerplan.Workload.model_validate(document)
        solvers = "highs", "auto:explain=false"
        results = {x: layerplan.solve(problem, x, time_limit=SECONDS, workers=1, seed=seed, **goal) for x in solvers}
        searched = layerplan.solve(problem, "grasp", iterations=2000, workers=1, **goal)
        return results, min((x.objective for x in (searched, *results.values()) if x.tasks), default=None)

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


def test_selections(cases):
    def results_and_best(seed):
        return solved_exactly(layerplan.Selection, extreme_selection(seed), ["auto", "highs"])

    run_study(range(cases or 150), results_and_best)


def test_plans(cases):
    def results_and_best(seed):
        document = extreme_plan(seed)

        def has_a_schedule(variants):
            pairs = zip(document["tasks"], variants, strict=True)
            tasks = [task | {"layers": variant["layers"], "weight": 0} for task, variant in pairs]
            return brute_force(document | {"tasks": tasks}) is not None

        return solved_exactly(layerplan.Plan, document, ["auto"], has_a_schedule)

    run_study(range(cases or 40), results_and_best)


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
