import math

import pytest

import layerplan
from layerplan.instances.selection.scoring import scores_of
from layerplan.strategies.selection.sensitivity import improvements
from support.selections import selection, task, variant

SEARCHES = [name + preset for name in ("ga", "grasp", "pso") for preset in ("", ":preset=published")]
SOLVERS = ["auto", "highs", "highs:warm_start=true", *SEARCHES]


def solve(problem, solver, **options):
    limit = {"iterations": 20} if solver in SEARCHES else {"time_limit": 60}
    return layerplan.solve(problem, solver, **limit, **options)


def two_tasks(gpu=10, **keys):
    return selection(
        task("a", variant("small", 2, gpu=2), variant("medium", 6, gpu=5), variant("large", 20, gpu=8)),
        task("b", variant("small", 1, gpu=2), variant("large", 5, gpu=5), **keys),
        gpu=gpu,
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_sum_weight_min_score_and_fairness(solver):
    # Of 10, 8 + 2 scores 20 + 1, and 5 + 5 scores 6 + 5.
    assert solve(two_tasks(), solver).choice == {"a": "large", "b": "small"}
    # With b counted four times, that is 24 against 26.
    assert solve(two_tasks(weight=4), solver).objective == 26
    assert solve(two_tasks(min_score=5), solver).objective == 11
    # The smaller shares are 1/5 and 6/20.
    fair = solve(two_tasks(), solver, objective="fair")
    assert (fair.objective, fair.total, fair.choice) == (0.3, 11, {"a": "medium", "b": "large"})


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_exact_fit_is_allowed_and_a_hair_more_is_not(solver):
    def pair(extra):
        tasks = [task(n, variant("off", 0), variant("on", 1, gpu=use)) for n, use in [("a", 0.1), ("b", 0.2 + extra)]]
        return selection(*tasks, gpu=0.3)

    assert solve(pair(0), solver).objective == 2
    assert solve(pair(1e-8), solver).objective == 1


@pytest.mark.parametrize("solver", SOLVERS)
def test_without_capacities_each_task_takes_its_best(solver):
    result = solve(selection(task("a", variant("x", -3), variant("y", -1))), solver)
    assert (result.status, result.objective, result.choice) == ("optimal", -1, {"a": "y"})


def measured(name, **metrics):
    return {"name": name, "metrics": metrics}


def test_weighted_scores_scale_each_metric_first():
    variants = measured("slow", map=0.8, fps=10), measured("fast", map=0.4, fps=40)
    problem = selection(task("a", *variants), scoring={"weights": {"map": 3, "fps": 1}})
    # 3 × 1 + 1/4, and 3 × 1/2 + 1.
    assert scores_of(problem.tasks[0], problem.scoring) == [3.25, 2.5]
    assert layerplan.solve(problem).choice == {"a": "slow"}


def test_two_stream_scores():
    variants = measured("x", map=0.6, fps=0), measured("y", map=0.6, fps=30)
    problem = selection(task("a", *variants), scoring={"method": "two-stream"})
    # The rows are (1, 0) and (1, 1). The softmax of (1, 0) is (p, 1 - p), and that of (1, 1) is a half each.
    p = math.e / (1 + math.e)
    expected = [p / 2 + (1 - p) ** 2, 1 / 4 + p / 2]
    assert scores_of(problem.tasks[0], problem.scoring) == pytest.approx(expected)


@pytest.mark.parametrize("solver", SOLVERS)
def test_two_stream_never_chooses_a_variant_that_is_beaten_in_every_way(solver):
    # Only map is weighed, and a low fps raises map's part of the softmax: p / 2 against 1 / 4.
    scoring = {"method": "two-stream", "weights": {"map": 1}}
    worse, better = measured("worse", map=0.6, fps=0), measured("better", map=0.6, fps=30)
    problem = selection(task("a", worse, better), scoring=scoring)
    assert solve(problem, solver).objective == 0.25
    assert layerplan.check(problem, {"choice": {"a": "worse"}}).violations == [
        'outclassed: "worse" of "a" is beaten by "better" on every metric and resource'
    ]
    dearer = selection(task("a", worse, better | {"uses": {"gpu": 1}}), scoring=scoring, gpu=1)
    assert solve(dearer, solver).choice == {"a": "worse"}


CROSSED = [task(name, variant("x", 1, gpu=2), variant("y", 1, cpu=2)) for name in "abc"]


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (two_tasks(min_score=6), 'No variant of "b" can meet its min_score of 6: the best, "large", scores 5'),
        (two_tasks(6, min_score=5), 'The min_score of "b" cannot be met: with it, the tasks need at least 7 of "gpu"'),
        (two_tasks(3), 'Even the lightest variants need at least 4 of "gpu", which has 3 ("a" takes 2, "b" takes 2)'),
        # Half of a task on each side would fit, so the prices prove nothing here.
        (selection(*CROSSED, gpu=3, cpu=3), 'no choice stays within "cpu", "gpu" together'),
        (selection(*CROSSED, gpu=2, cpu=3), 'no choice stays within "cpu", "gpu" together'),
    ],
)
@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_no_answer_comes_with_its_cause(problem, cause, solver):
    result = solve(problem, solver)
    assert result.status == "infeasible"
    assert cause in result.reason
    assert solve(problem, "grasp").status == "unknown"


def test_fairness_needs_positive_best_scores():
    with pytest.raises(layerplan.InputError, match=r'tasks\[0\] "a": its best score is 0'):
        layerplan.solve(selection(task("a", variant("x", 0))), objective="fair")


def test_what_more_capacity_buys():
    # Both large variants need 13, which 5% and 10% more than 11 fall short of.
    free, found = improvements(two_tasks(11), {"a": "large", "b": "small"}, fair=False)
    assert (free, found) == ((0, {}, True), {"gpu": [(0, {}, True), (0, {}, True), (4, {"b": "large"}, True)]})


@pytest.mark.parametrize(
    ("result", "violation"),
    [
        ({"choice": {"a": "large", "b": "large"}}, 'capacity: the choice uses 13 of "gpu", which has 10'),
        ({"choice": {"a": "small", "b": "small"}}, 'floor: "small" of "b" scores 1, below its min_score of 2'),
        ({"choice": {"a": "small"}}, 'choice: task "b" is missing'),
        ({"choice": {"a": "smal", "b": "large"}}, 'choice: task "a": unknown variant "smal"; did you mean "small"?'),
        ({"choice": {"a": "small", "b": "large", "c": "x"}}, 'choice: unknown task "c"; use one of "a", "b"'),
        ({"choice": {"a": "small", "b": "large"}, "objective": 8}, "claim: the objective is 7, not 8"),
        ({"choice": {"a": "small", "b": "large"}, "bound": 6}, "claim: the objective 7 is better than the bound 6"),
        (
            {"choice": {"a": "small", "b": "large"}, "objective_name": "fair", "objective": 7},
            "claim: the objective is 0.1, not 7",
        ),
    ],
)
def test_the_checker_names_each_broken_rule(result, violation):
    assert layerplan.check(two_tasks(min_score=2), result).violations == [violation]
