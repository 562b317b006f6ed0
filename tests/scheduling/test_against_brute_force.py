import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from support.brute_force import brute_force
from support.workloads import tiny_document


def test_the_tiny_workloads_have_both_outcomes():
    impossible = sum(brute_force(tiny_document(seed)) is None for seed in range(100))
    assert 15 < impossible < 60


@settings(max_examples=200)
@given(st.integers(0, 10**9))
def test_every_solver_agrees_with_brute_force(seed):
    document = tiny_document(seed)
    optimum, problem = brute_force(document), layerplan.Workload.model_validate(document)
    for solver in "highs", "highs:formulation=hyperperiod", "auto":
        result = layerplan.solve(problem, solver, time_limit=60)
        expected = ("infeasible", None) if optimum is None else ("optimal", pytest.approx(optimum))
        assert (result.status, result.objective) == expected, solver
    found = layerplan.solve(problem, "grasp", iterations=200, seed=seed)
    if optimum is None:
        assert found.status == "unknown"
    elif found.tasks:
        assert layerplan.check(problem, found).valid
        assert found.bound <= optimum <= found.objective
