"""Every solver's answer on tiny random workloads equals the optimum that brute force finds."""

from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from support.brute_force import brute_force
from support.workloads import tiny_branching_case, tiny_document, tiny_mixed_case, tiny_robot_case, written_out

pytestmark = pytest.mark.slow


def test_the_tiny_workloads_have_both_outcomes():
    impossible = sum(brute_force(tiny_document(seed)) is None for seed in range(100))
    assert 15 < impossible < 60


def agreement(document, **goal):
    optimum = brute_force(written_out(document), **goal)
    problem = layerplan.Workload.model_validate(document)
    expected = ("infeasible", None) if optimum is None else ("optimal", pytest.approx(optimum))
    solvers = ["highs", "highs:formulation=hyperperiod", "auto:explain=false"]
    if find_spec("ortools") and not goal.get("per_job"):
        solvers.append("cpsat")
    for solver in solvers:
        result = layerplan.solve(problem, solver, time_limit=60, **goal)
        assert (result.status, result.objective) == expected, solver
    found = layerplan.solve(problem, "grasp", iterations=500, **goal)
    if found.objective != expected[1]:  # few cases need more, and the others should not pay for it
        found = layerplan.solve(problem, "grasp", iterations=2000, **goal)
    assert found.objective == expected[1]
    assert found.status != "infeasible"


@settings(max_examples=150)
@given(st.integers(0, 10**9))
def test_every_solver_agrees_with_brute_force(seed):
    agreement(tiny_document(seed))


@settings(max_examples=100)
@given(st.integers(0, 10**9))
def test_also_with_every_key_and_mode_mixed(seed):
    document, goal = tiny_mixed_case(seed)
    agreement(document, **goal)


@settings(max_examples=80)
@given(st.integers(0, 10**9))
def test_also_where_networks_fork_and_join_inside_segments(seed):
    document, goal = tiny_branching_case(seed)
    agreement(document, **goal)


@settings(max_examples=100)
@given(st.integers(0, 10**9))
def test_also_with_chains_pools_shared_hardware_and_power(seed):
    document, goal = tiny_robot_case(seed)
    agreement(document, **goal)
