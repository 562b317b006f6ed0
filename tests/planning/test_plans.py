import json
import sys

import pytest

import layerplan
from layerplan.instances.planning.problem import Plan
from layerplan.strategies.planning.subproblem import Subproblem


def variant(name, score, *times, **uses):
    layers = [{"name": f"l{index}", "time": {"gpu": time}} for index, time in enumerate(times)]
    return {"name": name, "score": score, "uses": uses, "layers": layers}


def task(name, period, *variants, **keys):
    return {"name": name, "period": period, "variants": list(variants), **keys}


def plan(*tasks, **capacity):
    return Plan.model_validate({"devices": ["gpu"], "capacity": capacity, "tasks": list(tasks)})


def three_in_a_frame(*more):
    """Periods of 10, 20 and 30 have a gcd of 10. Any two layers of 4 fit within it and all three do not."""
    light = variant("light", 1, 2)
    heavy = [task(name, period, light, variant("heavy", 5, 4)) for name, period in [("a", 10), ("b", 20), ("c", 30)]]
    return plan(*heavy, *more)


def test_the_utilisation_fits_and_no_schedule_exists():
    # All heavy would take 4/10 + 4/20 + 4/30 = 73% of the device.
    result = layerplan.solve(three_in_a_frame(), time_limit=120)
    assert (result.status, result.objective, result.undecided) == ("optimal", 11, [])
    assert sorted(result.choice.values()) == ["heavy", "heavy", "light"]


def test_without_a_proof_the_better_choice_is_listed_as_undecided():
    result = layerplan.solve(three_in_a_frame(), iterations=50)  # an iteration count leaves HiGHS out
    assert (result.status, result.objective, result.bound) == ("feasible", 11, 15)
    assert [(x.choice, x.score) for x in result.undecided] == [(dict.fromkeys("abc", "heavy"), 15)]


def test_a_tiny_undecided_gain_is_not_called_optimal():
    result = layerplan.solve(three_in_a_frame(task("rich", 60, variant("only", 10**6, 0))), iterations=50)
    assert (result.status, result.objective, len(result.undecided)) == ("feasible", 10**6 + 11, 1)


def test_one_no_good_cut_rules_out_every_choice_with_its_cause(monkeypatch):
    bystanders = [task(f"t{n}", 60, variant("x", 0, 0.1), variant("y", 0.01, 0.2)) for n in range(8)]
    tried, solve = set(), Subproblem._solve

    def counting(self, variants, *rest, **keys):
        tried.add(tuple(variants))
        return solve(self, variants, *rest, **keys)

    monkeypatch.setattr(Subproblem, "_solve", counting)
    problem = plan(
        *(task(n, period, variant("light", 1, 2), variant("heavy", 5, 6)) for n, period in [("a", 20), ("b", 30)]),
        *bystanders,
    )
    result = layerplan.solve(problem, iterations=50)
    # 6 + 6 is more than gcd(20, 30), whichever of 256 choices the bystanders make.
    assert (result.status, result.objective) == ("optimal", 6.08)
    assert len(tried) < 40


def test_a_slower_variant_with_finer_layers_is_not_ruled_out_with_a_coarse_one():
    fast = task("fast", 10, variant("only", 0, 5))
    slow = task("slow", 40, variant("tiny", 1, 1, 1), variant("coarse", 3, 6, 1), variant("fine", 2, 4, 4))
    assert layerplan.solve(plan(fast, slow), time_limit=120).choice == {"fast": "only", "slow": "fine"}


def test_a_conflict_through_after_blames_both_tasks():
    # The chain must end by 7. Each heavy variant fits behind or before the other's light one, but 4 + 4 does not.
    first = task("first", 20, variant("light", 1, 1), variant("heavy", 5, 4))
    second = task("second", 20, variant("light", 1, 1), variant("heavy", 4, 4), after="first", deadline=7)
    result = layerplan.solve(plan(first, second), time_limit=120)
    assert (result.status, result.choice) == ("optimal", {"first": "heavy", "second": "light"})


def test_a_task_left_out_of_a_subproblem_still_lends_its_release():
    # The follower is released with its leader, at 5. Released at 0, it would clash with the blocker.
    blocker = task("blocker", 10, variant("light", 0, 1), variant("heavy", 3, 4), deadline=4)
    leader = task("leader", 10, variant("light", 0, 1), variant("heavy", 1, 3), release=5)
    follower = task("follower", 10, variant("light", 0, 1), variant("heavy", 2, 3), after="leader", deadline=4)
    result = layerplan.solve(plan(blocker, leader, follower), time_limit=120)
    assert (result.status, result.objective) == ("optimal", 5)


def test_the_keys_of_real_boards_pass_through():
    family = [variant("light", 1, 2), variant("medium", 2.5, 4), variant("heavy", 3, 4.5)]
    sporadic = {"name": "wake", "min_gap": 40, "deadline": 30, "variants": family}
    device = {"name": "gpu", "max_segments": 2, "segment_overhead": 1}
    problem = Plan.model_validate({"devices": [device], "tasks": [task("a", 10, *family, release="auto"), sporadic]})
    result = layerplan.solve(problem, ladder=True, time_limit=120)
    # The slot's period is 10, and with overheads (4 + 1) + (4 + 1) fills it.
    assert (result.status, result.objective, result.levels[-1].footprint[0]) == ("optimal", 5, 1)


def test_a_schedule_per_job_carries_heavier_variants():
    result = layerplan.solve(three_in_a_frame(), per_job=True, ladder=True, time_limit=120)
    assert (result.status, result.objective, len(result.tasks[0].jobs)) == ("optimal", 15, 6)
    assert result.levels[-1].footprint[0] == pytest.approx(4 / 10 + 4 / 20 + 4 / 30)


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (
            plan(task("a", 10, variant("x", 1, 6), variant("y", 2, 7)), task("b", 10, variant("x", 1, 6))),
            'No choice has a schedule, not even the lightest ("x" for "a", "x" for "b"). "gpu" is overloaded',
        ),
        (plan(task("a", 10, variant("x", 1, 1), min_score=2)), 'No variant of "a" can meet its min_score of 2'),
        (plan(task("a", 10, variant("x", 1, 1, memory=3)), memory=2), 'need at least 3 of "memory", which has 2'),
    ],
)
def test_no_answer_comes_with_its_cause(problem, cause):
    result = layerplan.solve(problem, time_limit=120)
    assert result.status == "infeasible"
    assert cause in result.reason


def test_the_ladder_by_hand():
    family = [variant(f"v{n}", n, 2 * n, memory=10 * n, power=n) for n in (1, 2, 3, 6)]
    result = layerplan.solve(plan(task("a", 10, *family), memory=100, power=8), ladder=True, time_limit=120)
    assert [(level.choice["a"], level.score, level.footprint) for level in result.levels] == [
        ("v1", 1, (0.2, 0.1, 0.125)),
        ("v2", 2, (0.4, 0.2, 0.25)),
        ("v3", 3, (0.6, 0.3, 0.375)),
    ]


@pytest.fixture(scope="module")
def large():
    problem = next(iter(layerplan.generate("plan", tasks=8, variants=5, layers=30).values()))
    return problem, layerplan.solve(problem, ladder=True, iterations=40, workers=1)


@pytest.mark.slow
def test_a_ladder_rises_to_the_answer_and_repeats_on_more_workers(large):
    problem, result = large
    scores, loads = [level.score for level in result.levels], [level.footprint[0] for level in result.levels]
    assert len(scores) >= 4
    assert (scores, loads) == (sorted(set(scores)), sorted(loads))
    assert (result.levels[-1].choice, result.levels[-1].tasks) == (result.choice, result.tasks)
    assert layerplan.solve(problem, ladder=True, iterations=40, workers=2).levels == result.levels


@pytest.mark.slow
def test_the_outside_judge_accepts_every_level(large, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "judge")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from check_schedule import check

    problem, result = large
    for level in json.loads(result.to_json())["levels"]:
        workload = json.loads(problem.workload(level["choice"]).to_json())
        total = sum(x.get("weight", 1) * y["response"] for x, y in zip(workload["tasks"], level["tasks"], strict=True))
        assert check(workload, level | {"objective": total}) == pytest.approx(total)


def test_the_checker_judges_the_choice_the_schedule_and_each_level():
    problem = plan(task("a", 10, variant("x", 1, 2), variant("y", 2, 11, memory=2)), memory=1)
    tasks = [{"name": "a", "layers": [{"name": "l0", "device": "gpu", "start": 0}]}]
    good = {"choice": {"a": "x"}, "tasks": tasks}
    assert layerplan.check(problem, good).objective == 1
    broken = layerplan.check(problem, good | {"choice": {"a": "y"}}).violations
    assert [violation.split(":")[0] for violation in broken] == ["capacity", "deadline", "overlap"]
    assert layerplan.check(problem, {"tasks": tasks}).violations == ['choice: task "a" is missing']
    levels = [good | {"score": 3, "footprint": [0, 0, 0]}, good | {"choice": {}, "score": 1, "footprint": [0, 0, 0]}]
    assert layerplan.check(problem, good | {"levels": levels}).violations == [
        "claim: levels[0] scores 1, not 3",
        'choice: task "a" is missing (levels[1])',
    ]


FILE = """
devices: [cpu, gpu]
capacity: {memory: 9}
tasks:
  - name: eye
    rate: 10
    variants:
      - {name: small, score: 1, layers: small.csv}
      - {name: large, score: 2, uses: {memory: 5}, layers: [{name: body, time: {gpu: 5}}]}
  - {name: ear, period: 100, layers: small.csv}
"""
LARGE = r'tasks\[0\] "eye", variant "large"'


def load(tmp_path, text):
    (tmp_path / "small.csv").write_text("layer,cpu,gpu\nbody,4,2\n")
    (tmp_path / "plan.yaml").write_text(text)
    return layerplan.load(tmp_path / "plan.yaml")


def test_tables_serve_variants_and_plain_tasks(tmp_path):
    problem = load(tmp_path, FILE)
    eye, ear = problem.workload({"eye": "small"}).tasks
    assert eye.layers == ear.layers == [layerplan.Layer(name="body", time={"cpu": 4, "gpu": 2})]
    assert tmp_path / "small.csv" in problem.sources
    assert load(tmp_path, problem.to_json()) == problem


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gpu: 5", "gpuu: 5", LARGE + ', layer "body", time: unknown device "gpuu"'),
        ("gpu: 5", "gpu: -5", LARGE + ', layer "body", time: for "gpu", -5 is negative'),
        ("memory: 5", "disk: 5", LARGE + ', uses: `capacity` lacks "disk"'),
        (", layers: [{name: body, time: {gpu: 5}}]", "", LARGE + ": the task has no layers"),
        ("1, layers: small.csv", "1, layers: gone.csv", 'variant "small", table "gone.csv": cannot be read'),
        ("100, layers: small.csv", "100, variants: []", r'tasks\[1\] "ear": the task has no variants'),
        ("rate: 10", "rate: 10\n    layers: small.csv", "give `layers` or `variants`, not both"),
        ("devices: [cpu, gpu]", "", 'the key "devices" is missing'),
        ("rate: 10", "", r'tasks\[0\] "eye": give exactly one of `rate`'),
        ("period: 100", "period: 100, min_score: 1", "a task without variants has no score"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(layerplan.InputError, match=r"plan\.yaml: .*" + message):
        load(tmp_path, FILE.replace(old, new))


@pytest.mark.slow
def test_plan_check_and_report(cli, examples, tmp_path, open_page):
    example = examples / "drone.yaml"
    done = cli("plan", example, "--ladder", "--time-limit", 120, "-o", "plan.json", "--report", "plan.html")
    assert done.stdout.startswith("optimal: Every deadline is met. The total score is 172, proven best.")
    assert cli("check", example, "plan.json").stdout.startswith("valid: the objective is 172\nmean power: 8.5 W\ntol")
    headings = open_page(tmp_path / "plan.html").locator("h2").all_text_contents()
    assert {"Timeline of level 0, which scores 142", "Scores", "Ladder", "Score against footprint"} <= set(headings)
    assert "solve it with `layerplan plan`" in cli("schedule", example).stderr
    assert "solve it with `layerplan select`" in cli("plan", examples / "variants.yaml").stderr


@pytest.mark.slow
def test_a_plain_workload_has_nothing_to_choose(cli, examples):
    result = json.loads(cli("plan", examples / "robot.yaml", "--iterations", 100, "--json").stdout)
    assert (result["status"], result["choice"]) == ("optimal", {})
    assert layerplan.check(layerplan.load(examples / "robot.yaml"), {"tasks": result["tasks"]}).valid


@pytest.mark.parametrize("solver", ["grasp:preset=published", "pso", "highs"])
def test_a_named_scheduler_takes_every_subproblem(solver):
    # Both heavy would take 12 of every 10, so the best is 5 + 1.
    tasks = [task(name, 10, variant("light", 1, 2), variant("heavy", 5, 6)) for name in "ab"]
    result = layerplan.solve(plan(*tasks), solver, time_limit=120)
    assert (result.status, result.objective, result.found_by) == ("optimal", 6, solver.partition(":")[0])
    hopeless = layerplan.solve(plan(task("a", 1, variant("light", 1, 2), variant("heavy", 5, 6))), solver)
    assert hopeless.status == ("infeasible" if solver == "highs" else "unknown")
