import random

import highspy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from layerplan.instances.selection.problem import Selection
from support.selections import valid_choices


def tiny(seed, *, positive):
    """With ties, zeros, `min_score`, negative scores and units from nanojoules to bytes. About 1 in 3 is infeasible."""
    rng = random.Random(seed)
    units = {name: rng.choice(["e-9", "e-1", "", "e9"]) for name in "abcd"[: rng.randint(0, 4)]}
    draw_score = rng.choice([rng.randint, rng.uniform])
    tasks = []
    for number in range(rng.randint(1, 6)):
        variants = [
            {
                "name": f"v{rank}",
                "score": draw_score(1 if positive else -5, 12),
                "uses": {x: float(f"{rng.randint(0, 9)}{unit}") for x, unit in units.items() if rng.random() < 0.9},
            }
            for rank in range(rng.randint(1, 4))
        ]
        minimum = {"min_score": rng.randint(0, 6)} if rng.random() < 0.15 else {}
        tasks.append({"name": f"t{number}", "weight": rng.choice([0, 0.5, 1, 1, 3]), "variants": variants, **minimum})
    capacity = {name: float(f"{rng.randint(3 * len(tasks), 6 * len(tasks))}{unit}") for name, unit in units.items()}
    return {"capacity": capacity, "tasks": tasks}


def assert_agrees(document, solver, objective):
    result = layerplan.solve(Selection.model_validate(document), solver, objective=objective, time_limit=60)
    answers = [(total, share) for total, share, _ in valid_choices(document)]
    if not answers:
        assert result.status == "infeasible"
        return
    assert result.status == "optimal"
    # HiGHS is stopped once it is within the 0.01% that `optimal` promises.
    closely = {"rel": 1e-9 if solver == "auto" else 1e-4, "abs": 1e-9}
    if objective == "sum":
        assert result.objective == pytest.approx(max(answers)[0], **closely)
    else:
        assert (result.objective, result.total) == pytest.approx(max(x[::-1] for x in answers), **closely)


@pytest.mark.parametrize("objective", ["sum", "fair"])
@pytest.mark.parametrize(("solver", "cases"), [("auto", 400), ("highs", 80)])
@pytest.mark.slow
def test_the_exact_solvers_agree_with_brute_force(solver, cases, objective):
    for seed in range(cases):
        assert_agrees(tiny(seed, positive=objective == "fair"), solver, objective)


@pytest.mark.parametrize("solver", ["ga", "grasp", "pso", "ga:preset=published", "grasp:preset=published"])
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), objective=st.sampled_from(["sum", "fair"]))
def test_a_search_never_passes_the_optimum_nor_its_bound_falls_short(solver, seed, objective):
    document = tiny(seed, positive=objective == "fair")
    result = layerplan.solve(Selection.model_validate(document), solver, objective=objective, iterations=3)
    optimum = max((answer[objective == "fair"] for answer in valid_choices(document)), default=None)
    if optimum is None:
        assert result.status == "unknown"
    else:
        assert result.objective - 1e-9 <= optimum <= result.bound + 1e-9


@pytest.mark.parametrize(("objective", "suffix"), [("sum", "mps"), ("fair", "lp")])
@pytest.mark.slow
def test_the_exported_mip_has_the_same_optimum(tmp_path, objective, suffix):
    solved = 0
    for seed in range(40):
        document = tiny(seed, positive=True)
        answers = [answer[objective == "fair"] for answer in valid_choices(document)]
        if answers and all(1e-3 < capacity < 1e3 for capacity in document["capacity"].values()):
            layerplan.export(Selection.model_validate(document), tmp_path / f"x.{suffix}", objective=objective)
            highs = highspy.Highs()
            highs.silent()
            highs.readModel(str(tmp_path / f"x.{suffix}"))
            highs.run()
            sign = -1 if suffix == "mps" else 1  # an MPS file always minimises
            assert sign * highs.getInfo().objective_function_value == pytest.approx(max(answers), rel=1e-4, abs=1e-6)
            solved += 1
    assert solved >= 10


@pytest.mark.parametrize("shape", ["networks", "correlated", "uncorrelated"])
@pytest.mark.slow
def test_branch_and_bound_and_highs_agree_beyond_brute_force(shape):
    for problem in layerplan.generate("selection", count=3, shape=shape).values():
        ours, theirs = (layerplan.solve(problem, solver, time_limit=60) for solver in ("auto", "highs"))
        assert ours.status == theirs.status == "optimal"
        assert ours.objective == pytest.approx(theirs.objective, rel=1e-4)
