import csv
import json
import os
import signal
import subprocess
import sys
import time

import pytest

import layerplan
from layerplan.reports import markup
from layerplan.reports.parts import Table
from support.workloads import task, workload

PAIR = workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}))
MINE = """
import os, time

def schedule(problem, *starts):
    slots = [[{"name": "l0", "device": "gpu", "start": start}] for start in starts]
    return {"tasks": [{"name": task.name, "layers": own} for task, own in zip(problem.tasks, slots)]}

def long_first(problem, *, time_limit, seed):
    print("chatter")
    return schedule(problem, 30, 0)

def overlaps(problem, *, time_limit, seed):
    return schedule(problem, 0, 0)

def cheats(problem, *, time_limit, seed):
    problem.tasks[0].layers[0].time["gpu"] = 0.0
    return schedule(problem, 0, 0)

def gives_up_boldly(problem, *, time_limit, seed):
    return {"status": "infeasible"}

def raises(problem, *, time_limit, seed):
    raise KeyError("oops")

def crashes(problem, *, time_limit, seed):
    os._exit(3)

def hangs(problem, *, time_limit, seed):
    time.sleep(1000)

def logs(problem, *, time_limit, seed, to):
    time.sleep(0.05)
    with open(to, "a") as log:
        print(seed, file=log)
    return schedule(problem, 0, 20)
"""


def rows(folder):
    with (folder / "runs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def wait_for_runs(folder, count):
    journal, give_up_at = folder / "journal.jsonl", time.monotonic() + 200
    while not journal.exists() or journal.read_text().count("\n") < count:
        assert time.monotonic() < give_up_at
        time.sleep(0.01)


@pytest.mark.slow
def test_from_generated_instances_to_a_report(cli, tmp_path, open_page):
    assert cli("generate", "workload", "--count", 3, "-o", "family").returncode == 0
    files = sorted((tmp_path / "family").iterdir())
    assert cli("compare", *files, "--solvers", "highs,grasp,pso", "--time-limit", 1, "-o", "study").returncode == 0
    table = rows(tmp_path / "study")
    assert [row["solver"] for row in table] == ["highs", "grasp", "pso"] * 3
    assert all(row["status"] in ("optimal", "feasible") for row in table if row["solver"] != "highs")
    assert layerplan.check(layerplan.load(files[0]), tmp_path / "study" / table[1]["result"]).valid
    page = open_page(tmp_path / "study" / "index.html")
    assert page.locator(".figure").count() == 5
    page.fill("#filter", "grasp 002")
    page.click("#runs a")
    page.wait_for_selector("text=Timeline")
    page.wait_for_selector("path.run")
    assert page.inner_text("h1") == f"{files[1].stem}: grasp, seed 0"


@pytest.mark.slow
def test_a_failing_solver_costs_one_row(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    names = ["overlaps", "cheats", "gives_up_boldly", "raises", "crashes", "hangs", "long_first"]
    solvers = [f"{tmp_path / 'mine.py'}:{name}" for name in names]
    study = layerplan.compare({"pair": PAIR}, [*solvers, "grasp"], tmp_path / "study", time_limit=0.5)
    statuses = ["invalid", "invalid", "invalid", "error", "error", "timeout", "feasible"]
    assert [run.status for run in study.runs[:-1]] == statuses
    phrases = ["overlap", "overlap", "another run", "KeyError", "status 3", "killed"]
    assert all(phrase in run.reason for phrase, run in zip(phrases, study.runs, strict=False))
    # 30 + 50 against the best, 20 + 50.
    assert (study.runs[-2].gap, study.runs[-1].gap) == (pytest.approx(10 / 70), 0)
    assert study.ranking()[:2] == ["grasp", solvers[-1]]


@pytest.mark.slow
def test_runs_are_keyed_by_content_and_options_and_not_by_name(tmp_path):
    def journal_after(problems, solvers, **settings):
        layerplan.compare(problems, solvers, tmp_path, **{"iterations": 5} | settings)
        return len((tmp_path / "journal.jsonl").read_text().splitlines())

    other = workload(task("a", 50, {"gpu": 21}))
    assert journal_after({"x": PAIR}, "grasp") == 1
    assert journal_after({"renamed": PAIR, "twin": PAIR}, "grasp:preset=default", workers=1) == 1
    assert [row["instance"] for row in rows(tmp_path)] == ["renamed", "twin"]
    assert journal_after({"x": other}, "grasp") == 2
    assert journal_after({"x": other}, "grasp:preset=published") == 3
    assert journal_after({"x": other}, "grasp", seeds=2) == 4
    assert journal_after({"x": other}, "grasp", iterations=6) == 5


@pytest.mark.slow
def test_a_killed_study_resumes_without_losing_or_repeating_a_run(cli, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "pair.json").write_text(PAIR.to_json())
    arguments = ["compare", "pair.json", "--solvers", "mine.py:logs:to=log", "--seeds", "20", "-o", "study"]
    with subprocess.Popen([sys.executable, "-m", "layerplan", *arguments], cwd=tmp_path) as process:
        wait_for_runs(tmp_path / "study", 3)
        process.kill()
    journal = tmp_path / "study" / "journal.jsonl"
    finished = journal.read_text().count("\n")
    journal.write_text(journal.read_text() + '{"version": 1, "ke')
    assert cli(*arguments).returncode == 0
    seeds = [int(seed) for seed in (tmp_path / "log").read_text().split()]
    assert 3 <= finished < 20
    assert all(seeds.count(seed) == 1 for seed in range(finished))
    assert [(row["seed"], row["objective"]) for row in rows(tmp_path / "study")] == [
        (str(n), "70.0") for n in range(20)
    ]


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_rows(tmp_path):
    pytest.importorskip("distributed")
    layerplan.generate("workload", 4, folder=tmp_path / "family")
    (tmp_path / "mine.py").write_text("def solve(problem, *, time_limit, seed): return {'status': 'unknown'}")
    (tmp_path / "elsewhere").mkdir()
    settings = ["family", "--solvers", "grasp,pso", "--iterations", "20", "--seeds", "8"]
    started = []

    def start(module, *arguments, folder="elsewhere"):
        command = [sys.executable, "-m", module, *arguments]
        started.append(subprocess.Popen(command, cwd=tmp_path / folder, stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start("dask", "scheduler", *local, "--port", "0", "--scheduler-file", "scheduler.json")
        workers = [
            start("dask", "worker", *local, "--no-nanny", "--nthreads", "1", "--scheduler-file", "scheduler.json")
            for _ in "ab"
        ]
        assert start("layerplan", "compare", *settings, "-o", "local", folder=".").wait(200) == 0
        wait_for_file = tmp_path / "elsewhere" / "scheduler.json"
        while not (wait_for_file.exists() and wait_for_file.read_text()):
            assert started[0].poll() is None
            time.sleep(0.05)
        cluster = ["--cluster", json.loads(wait_for_file.read_text())["address"]]
        study = start("layerplan", "compare", *settings, *cluster, "-o", "remote", folder=".")
        wait_for_runs(tmp_path / "remote", 4)
        os.kill(workers[0].pid, signal.SIGKILL)
        assert study.poll() is None
        assert study.wait(200) == 0
        # The workers' folder has no mine.py, so it must travel with the run.
        assert (
            start(
                "layerplan", "compare", "family", "--solvers", "mine.py:solve", *cluster, "-o", "own", folder="."
            ).wait(200)
            == 0
        )
    finally:
        for process in started:
            process.kill()
            process.wait()
    here, there = (
        [(x["instance"], x["solver"], x["seed"], x["objective"]) for x in rows(tmp_path / name)]
        for name in ("local", "remote")
    )
    assert (len(there), there) == (64, here)
    assert [row["status"] for row in rows(tmp_path / "own")] == ["unknown"] * 4


@pytest.mark.slow
def test_a_sweep_is_drawn_and_names_stay_text(tmp_path, open_page):
    family = layerplan.generate("workload", layers=[2, 4], periods=["camera", "mixed"])
    family = dict(zip(["=1+1", "</script><b>x", "a_b|c", "d"], family.values(), strict=True))
    layerplan.compare(family, "grasp,fastest-device", tmp_path, iterations=20, seeds=2)
    assert rows(tmp_path)[0]["instance"] == "'=1+1"
    page = open_page(tmp_path / "index.html")
    assert {"Success rate against layers", "Final quality against periods"} <= set(page.locator("h2").all_inner_texts())
    assert "</script><b>x" in page.locator("#runs a").all_inner_texts()
    assert page.locator("b").count() == 0


def test_tables_escape_what_each_format_would_act_on():
    table = Table("50%", ["name", "gap"], [["a_b|c & $", -1.5], ["@x", None]])
    assert markup.as_csv(table) == "name,gap\na_b|c & $,-1.5\n'@x,\n"
    assert r"| a\_b\|c \& \$ | -1.5 |" in markup.as_markdown(table)
    assert r"a\_b\textbar{}c \& \$ & -1.5 \\" in markup.as_latex(table)
    assert r"\caption{50\%}" in markup.as_latex(table)


@pytest.mark.parametrize(
    ("solvers", "settings", "message"),
    [
        ("grasp,hihgs", {}, 'did you mean "highs"'),
        ("highs", {"iterations": 5}, "iterations"),
        ("grasp,grasp", {}, "twice"),
    ],
)
def test_a_bad_study_is_refused_before_any_run(tmp_path, solvers, settings, message):
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.compare({"pair": PAIR}, solvers, tmp_path, **settings)
    assert list(tmp_path.iterdir()) == []


def test_a_users_solver_gets_iterations_if_it_takes_them_and_else_a_time_limit():
    given = []

    def counts(problem, *, time_limit, seed, iterations=None):
        given.append((time_limit, iterations))

    def does_not(problem, *, time_limit, seed):
        given.append(time_limit)

    for solver in (counts, does_not):
        assert layerplan.solve(PAIR, solver, iterations=7).status == "unknown"
    assert given == [(None, 7), 5]
