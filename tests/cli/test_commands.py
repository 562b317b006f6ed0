"""The main commands from end to end: their output, their exit statuses and Ctrl-C."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.workloads import document, task

pytestmark = pytest.mark.slow


@pytest.fixture
def write(tmp_path):
    def write_(*tasks):
        (tmp_path / "workload.json").write_text(json.dumps(document(*tasks)))
        return "workload.json"

    return write_


def test_from_a_workload_to_a_checked_and_drawn_schedule(cli, write, tmp_path):
    workload = write(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}))
    done = cli("schedule", workload, "--json", "--time-limit", 60, "-o", "out/result.json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["objective"]) == (0, "optimal", 70)
    assert (tmp_path / "out/result.json").read_text() == done.stdout
    assert cli("check", workload, "out/result.json").stdout.startswith("valid: the objective is 70\ntolerance: 1. ")
    assert cli("report", workload, "out/result.json", "-o", "out/report.html").returncode == 0
    assert cli("export", workload, "-o", "out/model.lp").returncode == 0
    written = {path.name for path in tmp_path.rglob("*")}
    assert written == {"workload.json", "out", "result.json", "report.html", "model.lp"}

    result["tasks"][1]["layers"][0]["start"] = 19
    (tmp_path / "broken.json").write_text(json.dumps(result))
    done = cli("check", workload, "broken.json")
    assert (done.returncode, "overlap" in done.stdout) == (1, True)


def test_the_table_keeps_names_as_text_in_any_locale(cli, write):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    lines = cli("schedule", write(task("[bold]é:smile:", 50, {"gpu": 20})), env=ascii_only).stdout.splitlines()
    assert lines[0] == "optimal: Every deadline is met. The weighted response is 20 ms, proven best."
    assert lines[5].replace("|", "").split() == ["[bold]\\xe9:smile:", "20", "50", "30"]
    assert lines[-1].replace("|", "").split() == ["gpu", "40.0%", "1"]


@pytest.mark.parametrize(
    ("tasks", "status", "phrases"),
    [
        ([task("a", 49, {"gpu": 20}), task("b", 49, {"gpu": 30})], 1, ["infeasible", '"gpu" is overloaded']),
        ([task("a", 33.333, {"gpu": 5}), task("b", 100, {"gpu": 5})], 1, ["33.333 and 100", "period: 100/3"]),
        ([task("a", 10)], 2, ['workload.json: tasks[0] "a"', "no layers"]),
        ([task("a", 10, {})], 2, ['tasks[0] "a", layer "l0"', "no device can run"]),
        ([task("a", 10, {"gpu": 1}, dedline=5)], 2, ['tasks[0] "a"', 'did you mean "deadline"']),
    ],
)
def test_no_answer_and_bad_input_have_their_exit_status(cli, write, tasks, status, phrases):
    done = cli("schedule", write(*tasks))
    assert done.returncode == status
    assert all(phrase in (done.stderr if status == 2 else done.stdout) for phrase in phrases)


@pytest.mark.parametrize(
    ("outputs", "phrase"),
    [
        (["-o", "robot.json"], "is an input"),
        (["--report", "lanes.html"], "is an input"),
        (["-o", "x", "--report", "./x"], "is named for two outputs"),
    ],
)
def test_no_output_goes_over_an_input_or_another_output(cli, examples, tmp_path, outputs, phrase):
    for name, link in ("robot.yaml", "robot.json"), ("lanes.csv", "lanes.html"):
        (tmp_path / link).symlink_to(shutil.copy(examples / name, tmp_path))
    done = cli("schedule", "robot.yaml", *outputs)
    assert (done.returncode, phrase in done.stderr) == (2, True)
    assert all(path.read_bytes() == (examples / path.resolve().name).read_bytes() for path in tmp_path.iterdir())


def test_ctrl_c_returns_the_best_answer_so_far(examples):
    # The command, made to say when it has a first answer.
    script = """
import sys
from layerplan.cli import main, progress
original = progress.SolveMonitor.on_progress
def on_progress(self, objective, bound):
    original(self, objective, bound)
    if objective:
        print("answered", file=sys.stderr, flush=True)
progress.SolveMonitor.on_progress = on_progress
main()
"""
    command = [sys.executable, "-c", script, "schedule", examples / "robot.yaml", "--time-limit", "1000", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "answered" in line)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(output)["status"]) == (0, "feasible")


def test_only_the_first_compile_is_announced(cli, write, tmp_path):
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    arguments = "export", write(task("a", 50, {"gpu": 20})), "-o", "model.mps"
    assert "compiling" in cli(*arguments, env=fresh).stderr
    assert cli(*arguments, env=fresh).stderr == ""
