"""`report` on what other commands saved, and on results without an answer."""

import json
import subprocess
import sys

import pytest

import layerplan
from layerplan.reports.prose import split_prose, with_code
from support import sample_pages
from support.c_projects import placed
from support.pages import answer_in, figures_in, tables_in
from support.workloads import task, workload

ONE = workload(task("a", 10, {"gpu": 1}))
SIZES = [("heavy", 15), ("light", 12)]


@pytest.mark.parametrize("write", [sample_pages.run, sample_pages.simulation, sample_pages.sweep_map])
def test_a_saved_output_gives_the_answer_and_tables_of_its_first_page(write, tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(write(["a", "b"], tmp_path / "first.html")))
    assert layerplan.report(ONE, tmp_path / "saved.json", tmp_path / "again.html").valid
    assert answer_in(tmp_path / "again.html") == answer_in(tmp_path / "first.html")
    assert tables_in(tmp_path / "again.html") == tables_in(tmp_path / "first.html")


def test_a_saved_replay_names_the_command_that_draws_it(tmp_path):
    with pytest.raises(layerplan.InputError, match="govern --report"):
        layerplan.report(ONE, {"kind": "replay"}, tmp_path / "page.html")


def test_a_plan_without_an_answer_shows_its_lightest_choice_running_late(tmp_path):
    variants = [{"name": name, "score": time, "layers": task("", 0, {"gpu": time})["layers"]} for name, time in SIZES]
    plan = layerplan.Plan(devices=["gpu"], tasks=[{"name": "a", "period": 20, "deadline": 10, "variants": variants}])
    result = layerplan.solve(plan, iterations=50)
    assert (result.status, result.lightest) == ("infeasible", {"a": "light"})
    layerplan.report(plan, result, tmp_path / "page.html")
    figures = figures_in(tmp_path / "page.html")
    assert figures["The nearest miss"]["caption"].startswith("This is the lightest choice: a → light.")
    assert figures["Slack per task"]["rows"][0]["text"] == "late by 2 ms"


def plan_and_result(times, chosen, **options):
    """A plan whose task `b` has a variant for each of the times, and a valid result with the `chosen` one."""
    variants = [{"name": f"v{n}", "score": n, "layers": task("", 0, {"gpu": x})["layers"]} for n, x in enumerate(times)]
    plan = {"devices": ["gpu"], "tasks": [task("a", 10, {"gpu": 4}), {"name": "b", "period": 25, "variants": variants}]}
    schedule = placed(a={"l0": ("gpu", 0)}, b={"l0": ("gpu", 4)})
    origin = {"kind": "plan", "problem_hash": layerplan.Plan(**plan).content_hash(), "options": options}
    return plan, schedule | origin | {"choice": {"b": chosen}}


def test_a_plan_with_its_best_variants_is_drawn_without_numba(tmp_path):
    plan, result = plan_and_result([0.5, 1], "v1")
    report = f"layerplan.report(layerplan.Plan(**{plan}), {result}, 'page.html')"
    program = f"import sys, layerplan; assert {report}.valid; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("per_job", "reason"), [(False, "It has no schedule:"), (True, "No schedule is known")])
def test_only_a_strictly_periodic_plan_blames_clashing_periods(per_job, reason, tmp_path):
    plan, result = plan_and_result([1, 2], "v0", per_job=per_job)
    assert layerplan.report(layerplan.Plan(**plan), result, tmp_path / "page.html").valid
    (row,) = tables_in(tmp_path / "page.html")["Why each better variant lost"]
    assert row["why it lost"].startswith(reason)


def test_a_workload_that_only_needs_per_job_shows_that_schedule_under_its_own_title(tmp_path):
    problem = workload(task("a", 10, {"gpu": 4}), task("b", 20, {"gpu": 8}))
    layerplan.report(problem, layerplan.solve(problem, iterations=30), tmp_path / "page.html")
    assert list(figures_in(tmp_path / "page.html")) == ["The schedule with --per-job"]


def test_an_exceeded_capacity_is_drawn_without_any_fix(tmp_path):
    problem = workload(task("a", 10, {"gpu": 1}, uses={"memory": 12}), capacity={"memory": 8})
    layerplan.report(problem, {"status": "infeasible"}, tmp_path / "page.html")
    (row,) = figures_in(tmp_path / "page.html")["Use of each resource"]["rows"]
    assert (row["text"], row["is_late"]) == ("12 of 8 (150.0%)", True)


def test_stops_and_backticks_in_a_quoted_name_are_text():
    message = 'The task that is named "a. `b` <i>" is late. Set `rate: 5`.\n  - One fix.'
    assert split_prose(message) == ('The task that is named "a. `b` <i>" is late.', ["Set `rate: 5`."], ["One fix."])
    assert with_code('"`b`" `<i>`') == "&#34;`b`&#34; <code>&lt;i&gt;</code>"
