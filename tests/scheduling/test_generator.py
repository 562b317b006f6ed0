"""Generated workloads: repeatable, valid when planted, and solved correctly by every heuristic."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan

PARAMETERS = st.fixed_dictionaries(
    {
        "tasks": st.integers(1, 7),
        "layers": st.integers(1, 12),
        "devices": st.integers(2, 5),
        "load": st.sampled_from([0.2, 0.6, 1.5]),
        "periods": st.sampled_from(["harmonic", "camera", "mixed"]),
        "transfer": st.sampled_from([0, 0.3, 3]),
        "deadline": st.sampled_from([0.2, 1, 2.5]),
        "branching": st.sampled_from([0, 0.5]),
        "max_segments": st.sampled_from([0, 0, 1, 3]),
        "segment_overhead": st.sampled_from([0, 0, 0.2]),
        **{key: st.sampled_from([0, 0, 0.5]) for key in ("followers", "free_releases", "sporadic")},
    }
)
BOARDS = st.fixed_dictionaries(
    {
        "devices": st.integers(3, 4),
        "cores": st.sampled_from([0, 1, 3]),
        "dlas": st.sampled_from([0, 2]),
        "chains": st.integers(0, 3),
        "slack": st.sampled_from([0, 0.02]),
        **{key: st.booleans() for key in ("fallback", "power", "memory")},
    }
)
ROBOT = {"tasks": 10, "layers": 10, "devices": 3, "cores": 6, "dlas": 2, "chains": 3, "periods": "camera"}
HEURISTICS = ["grasp", "grasp:preset=published", "pso", "pso:preset=published", "fastest-device", "whole-model"]


def one(seed=0, **parameters):
    (problem,) = layerplan.generate("workload", seed=seed, **parameters).values()
    return problem


@pytest.mark.slow
def test_the_same_seed_gives_the_same_files(cli, tmp_path):
    def files(folder, *more):
        assert (
            cli(
                "generate", "workload", "--count", 2, "--load", "0.3,0.5", "--tasks", 2, 3, "-o", folder, *more
            ).returncode
            == 0
        )
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    first = files("a")
    assert (len(set(first.values())), first) == (8, files("b"))
    assert not set(first.values()) & set(files("c", "--seed", 1).values())
    saved = layerplan.load(next((tmp_path / "a").glob("*tasks3-load0.5*002.json")))
    again = layerplan.generate("workload", 2, saved.origin["seed"], **saved.origin["recipe"])
    assert saved == list(again.values())[saved.origin["number"] - 1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"lod": 1}, 'did you mean "load"'),
        ({"tasks": 0}, "tasks"),
        ({"layers": 10**6}, "100,000"),
        ({"dlas": 2}, "3 or more devices"),
        ({"cores": 2, "devices": 1}, "2 or more devices"),
        ({"chains": 3}, "5 or more tasks"),
        ({"chains": 1, "max_segments": 2}, "cpu cannot run segments"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(layerplan.InputError, match=message):
        one(**parameters)


def test_the_defaults_are_feasible_and_not_trivial():
    for problem in layerplan.generate("workload", 20).values():
        result = layerplan.solve(problem, "grasp", iterations=200)
        assert result.objective > 1.1 * result.bound  # which is that of an empty board


@settings(max_examples=300)
@given(PARAMETERS, st.integers(0, 1000))
def test_a_planted_schedule_is_valid(parameters, seed):
    problem = one(seed, plant=True, **parameters)
    assert layerplan.check(problem, problem.origin["planted"]).violations == []


@settings(max_examples=60)
@given(PARAMETERS, BOARDS, st.integers(0, 1000))
def test_a_planted_schedule_is_valid_on_any_board(parameters, board, seed):
    tasks = parameters["tasks"] + (board["chains"] and board["chains"] + 1)
    problem = one(seed, plant=True, **parameters | board | {"tasks": tasks})
    assert layerplan.check(problem, problem.origin["planted"]).violations == []


def test_a_planted_robot_only_just_meets_its_limits():
    problem = one(plant=True, power=True, memory=True, fallback=True, slack=0.03, **ROBOT)
    assert (len(problem.tasks), problem.occupied()["dla0+gpu"]) == (10, ["dla0", "gpu"])
    assert {pool: len(members) for pool, members in problem.pools().items()} == {"cpu": 6, "dla": 2}
    assert [len(chain.path) for chain in problem.chains] == [4, 4, 3]
    figures = layerplan.check(problem, problem.origin["planted"]).figures
    used = [figures["power"], sum(task.uses["memory"] for task in problem.tasks)]
    used += [chain[key] for chain, key in zip(figures["chains"], ["age", "age", "reaction"], strict=True)]
    limits = [problem.capacity["power"], problem.capacity["memory"]]
    limits += [float(limit) for chain in problem.chains for limit in chain.limits().values()]
    assert limits == pytest.approx([1.03 * figure for figure in used], rel=1e-3)


def test_a_schedule_that_ignores_a_planted_robots_chains_breaks_them():
    for problem in layerplan.generate("workload", 5, plant=True, free_releases=0.5, **ROBOT).values():
        blind = layerplan.solve(problem.model_copy(update={"chains": []}), "grasp", iterations=200)
        violations = layerplan.check(problem, {"tasks": blind.tasks}).violations
        assert {violation.split(":")[0] for violation in violations} == {"chain"}


def test_a_planted_plan_keeps_its_chains_and_capacities():
    (plan,) = layerplan.generate("plan", plant=True, power=True, memory=True, variants=2, **ROBOT).values()
    heaviest = plan.workload({task.name: "v1" for task in plan.tasks})
    assert (len(heaviest.chains), set(heaviest.capacity)) == (3, {"memory", "power"})
    assert layerplan.check(heaviest, plan.origin["planted"]).violations == []


def test_a_recipe_leaves_out_a_robots_parameters_unless_they_are_given():
    assert one(cores=0).origin["recipe"].keys() - one().origin["recipe"].keys() == {"cores"}


@pytest.mark.slow
def test_every_heuristics_answer_is_valid_on_every_family():
    solvers = ["auto:explain=false", *HEURISTICS]
    answers = Counter()

    @settings(max_examples=60)
    @given(PARAMETERS, st.integers(0, 1000), st.booleans(), st.sampled_from(["response", "makespan"]))
    def check(parameters, seed, per_job, objective):
        problem = one(seed, plant=True, **parameters)
        for solver in solvers:
            iterations = 2 if "pso" in solver else 60
            result = layerplan.solve(problem, solver, iterations=iterations, per_job=per_job, objective=objective)
            assert result.status != "infeasible"
            assert result.tasks is None or layerplan.check(problem, result).valid
            answers[solver] += result.tasks is not None

    check()
    assert min(answers[solver] for solver in solvers) > 5  # the published swarm answers about one in five


@pytest.mark.slow
@pytest.mark.parametrize("periods", ["harmonic", "camera", "mixed"])
def test_no_heuristic_beats_a_proven_optimum(periods):
    for problem in layerplan.generate("workload", 3, tasks=3, layers=3, periods=periods, load=0.45).values():
        exact = layerplan.solve(problem, "highs", time_limit=100)
        assert exact.status == "optimal"
        assert layerplan.solve(problem, "grasp", iterations=3000).objective == pytest.approx(exact.objective, rel=1e-4)
        for solver in HEURISTICS:
            found = layerplan.solve(problem, solver, iterations=10).objective
            assert found is None or found >= exact.bound
