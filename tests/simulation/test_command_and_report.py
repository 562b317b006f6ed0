"""What `simulate` accepts, refuses, says and draws."""

import json

import pytest

import layerplan
from layerplan.reports.simulation import summary
from support.workloads import document, schedule_of, task, workload

PAIR = workload(task("a", 10, {"x": 1}, {"x": 1}), task("b", 10, {"x": 3}, deadline=8))
RESULT = schedule_of(a=[("x", 0), ("x", 1)], b=[("x", 2)])


@pytest.mark.parametrize(
    ("problem", "result", "options", "message"),
    [
        (PAIR, RESULT, {"noise": -1}, "noise: it should be greater than or equal to 0"),
        (PAIR, RESULT, {"nois": 1}, 'did you mean "noise"'),
        (PAIR, RESULT, {"policies": ["lifo"]}, "it should be 'plan', 'edf'"),
        (PAIR, schedule_of(a=[("x", 0)]), {}, 'not a schedule for this workload .*"b" is missing'),
        (PAIR, schedule_of(a=[("x", 5), ("x", 0)], b=[("x", 2)]), {}, "order cannot be run"),
        (PAIR, {"status": "infeasible"}, {"policies": ["plan"]}, "There is no schedule"),
        (workload(task("a", 0.001, {"x": 0})), None, {"duration": 86_400}, "simulate at most 1000 s"),
        (workload(task("a", 10, {"x": 1}), task("b", 10.00001, {"y": 1})), None, {}, "fall into step sooner"),
    ],
)
def test_a_mistake_gets_a_clear_error(problem, result, options, message):
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.simulate(problem, result, **options)


def test_it_says_when_a_simple_policy_does_as_well():
    found = summary.finding(layerplan.simulate(PAIR, RESULT, policies=["plan", "edf"]))
    assert found.startswith("The schedule has a tolerance of 1.600, and the best run-time policy, edf, has 2.000.")
    assert "edf did as well as the schedule" in found

    problem = workload(task("a", 10, {"x": 4}), task("b", 10, {"x": 1}, release=1, deadline=2))
    found = summary.finding(layerplan.simulate(problem, schedule_of(a=[("x", 2)], b=[("x", 1)])))
    assert "as well" not in found


def test_without_a_schedule_the_other_policies_still_run():
    simulation = layerplan.simulate(PAIR, {"status": "infeasible"})
    assert [policy.name for policy in simulation.policies] == ["edf", "priority", "fifo", "fastest"]
    assert simulation.notes == ["There is no schedule, so plan is left out. The result is infeasible."]
    assert summary.finding(simulation).startswith("The best run-time policy is edf")


def test_a_plan_is_solved_first_and_simulated_with_its_chosen_variants():
    variants = [{"name": f"v{time}", "score": time, "layers": [{"name": "l", "time": {"x": time}}]} for time in (4, 11)]
    plan = layerplan.Plan(devices=["x"], tasks=[{"name": "a", "period": 10, "variants": variants}])
    assert [policy.tolerance for policy in layerplan.simulate(plan).policies] == [2.5] * 5


@pytest.mark.parametrize("name", ["robot", "orin"])
def test_the_examples_run_under_every_policy(name, examples, monkeypatch):
    monkeypatch.setattr("layerplan.simulation.assignment_search.SEARCH_RUNS", 1_000_000)
    problem = layerplan.load(examples / f"{name}.yaml")
    result = layerplan.solve(problem, "grasp", iterations=100)
    plan, *others = layerplan.simulate(problem, result, duration=5).policies
    assert (plan.tolerance, plan.misses, len(others)) == (result.tolerance, 0, 4)
    assert all((policy.tolerance >= 1) == (policy.misses == 0) for policy in others)
    assert others[2].tolerance > others[3].tolerance


@pytest.mark.slow
def test_the_command_prints_saves_and_draws(cli, tmp_path, open_page):
    name = "<b>x</b>[bold]"
    tasks = task("a", 10, {"x": 2}), task(name, 20, {"x": 3}, reads="a")
    chains = [{"name": name, "path": ["a", name], "max_age": 20}]
    (tmp_path / "w.json").write_text(json.dumps(document(*tasks, chains=chains)))
    (tmp_path / "r.json").write_text(json.dumps(schedule_of(**{"a": [("x", 0)], name: [("x", 2)]})))
    done = cli(
        "simulate", "w.json", "r.json", "--noise", 0.1, "--set", "x.speed=2", "-o", "s.json", "--report", "s.html"
    )
    assert (done.returncode, summary.NO_PROOF in done.stdout, f"age of {name}" in done.stdout) == (0, True, True)
    plan = json.loads((tmp_path / "s.json").read_text())["policies"][0]
    assert plan.keys() >= {"name", "tolerance", "misses", "jobs", "tasks", "chains"}
    assert (plan["tolerance"], plan["chains"][0]["median"]) == (pytest.approx(20 / 3.5), pytest.approx(2.5, rel=0.02))
    page = open_page(tmp_path / "s.html")
    assert page.locator("h1").inner_text() == "Simulation of w.json with x.speed=2"
    assert (page.locator(".figure").count(), page.locator("b").count()) == (3, 0)
    assert page.locator(".figure text", has_text=name).count() == 2


@pytest.mark.slow
def test_an_option_of_the_other_kind_of_problem_is_refused(cli, examples):
    assert "--loads is for a mapping's arrivals" in cli("simulate", examples / "robot.yaml", "--loads", 1).stderr
    assert "--noise is for a workload" in cli("simulate", examples / "brake.yaml", "--noise", 1).stderr
