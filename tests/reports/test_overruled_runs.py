"""A study's pages about solvers that claim too much, answer too late, or crash."""

import csv

import pytest

import layerplan
from support.pages import answer_in
from support.workloads import task, workload

pytestmark = pytest.mark.slow

PAIR = {"pair": workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}))}
MINE = """import time
def crashes(problem, *, time_limit, seed):
    assert not problem
def schedule(*starts):
    slots = [{"name": "l0", "device": "gpu", "start": start} for start in starts]
    return {"tasks": [{"name": name, "layers": [slot]} for name, slot in zip("ab", slots)]}
def boasts(problem, *, time_limit, seed):
    return schedule(30, 0) | {"status": "optimal"}
def dawdles(problem, *, time_limit, seed):
    time.sleep(0.5)
    return schedule(0, 20)
def punctual(problem, *, time_limit, seed):
    return schedule(30, 0)
"""


def test_false_and_late_answers_do_not_count_and_crashes_name_their_line(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    boasts, dawdles, punctual, crashes = (
        f"{tmp_path / 'mine.py'}:{name}" for name in ("boasts", "dawdles", "punctual", "crashes")
    )
    study = layerplan.compare(PAIR, [boasts, dawdles, punctual, crashes], tmp_path, time_limit=0.1)
    assert study.ranking()[0] == punctual
    with (tmp_path / "runs.csv").open(encoding="utf-8") as file:
        runs = list(csv.DictReader(file))
    assert [run["status"] for run in runs] == ["invalid", "late", "feasible", "error"]
    (tone, false), (_, late), (_, valid) = (answer_in((tmp_path / x["result"]).with_suffix(".html")) for x in runs[:3])
    assert tone == "bad"
    assert false.startswith("disproved: It claimed that 80 is optimal, but another run has a valid answer of 70.")
    assert "proven" not in false
    assert (late.startswith("late: It took 0."), valid.startswith("feasible: ")) == (True, True)
    assert answer_in(tmp_path / "index.html")[0] == "warning"

    layerplan.compare(PAIR, [crashes], tmp_path, time_limit=0.1)
    tone, text = answer_in(tmp_path / "index.html")
    assert (tone, text.startswith("Every run failed.")) == ("bad", True)
    assert text.endswith("mine.py, line 3: raised AssertionError")
