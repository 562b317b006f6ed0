"""A solver's process that dies is reported as a crash, and the user's files are not what kills it."""

import errno
import os
import subprocess
import sys
import threading

import pytest

import layerplan
from layerplan.core.processes import jobs
from support.mappings import mapping
from support.workloads import task, workload

pytestmark = pytest.mark.slow

PAIR = workload(task("a", 50, {"gpu": 20}), task("b", 50, {"gpu": 30}))
VARIANTS = [{"name": f"v{size}", "score": size, "uses": {"memory": size}} for size in (2, 3, 7)]
SELECTION = layerplan.Selection(capacity={"memory": 8}, tasks=[{"name": x, "variants": VARIANTS} for x in "ab"])
MAPPING = mapping("pq qr rs sp", "ab5 bc3 ca2", max_hops=2)


@pytest.fixture
def solver_process(tmp_path, monkeypatch):
    """Have a shell command, or a file that is not there, take the place of each solver's process."""

    def replace(command):
        if command:
            (tmp_path / "python").write_text(f"#!/bin/sh\n{command}\n")
            (tmp_path / "python").chmod(0o755)
        jobs.kill_idle()
        monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))

    return replace


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("exit 1", "ended with status 1"),
        ("kill -KILL $$", "was killed"),
        ("ulimit -c 0; kill -SEGV $$", "ended on signal 11"),
        (None, "could not start: No such file"),
    ],
)
def test_the_way_that_the_process_ended_is_told(solver_process, command, cause):
    solver_process(command)
    with pytest.raises(layerplan.SolverCrashError, match=f"Solver highs crashed: its process {cause}"):
        layerplan.solve(PAIR, "highs", time_limit=60)


@pytest.mark.parametrize(
    ("problem", "solver", "options"),
    [
        (PAIR, "cpsat", {}),
        (PAIR, "highs", {"objective": "margin"}),
        (layerplan.Plan.of(PAIR), "highs", {}),
        (SELECTION, "highs", {}),
        (MAPPING, "highs", {}),
    ],
    ids=["cpsat", "margin", "plan", "selection", "mapping"],
)
def test_a_crash_is_never_taken_for_no_answer(solver_process, problem, solver, options):
    solver_process(None)
    with pytest.raises(layerplan.SolverCrashError, match=f"Solver {solver} crashed"):
        layerplan.solve(problem, solver, time_limit=6, **options)


def test_auto_keeps_its_answer_and_notes_the_crash(monkeypatch):
    def refuse_and_end_the_solve(*_, **__):
        cancel.set()
        raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    cancel = threading.Event()
    jobs.kill_idle()
    monkeypatch.setattr(subprocess, "Popen", refuse_and_end_the_solve)
    (problem,) = layerplan.generate("selection", tasks=100, variants=10, resources=30, shape="correlated").values()
    result = layerplan.solve(problem, time_limit=60, cancel=cancel)
    assert layerplan.check(problem, result).valid
    assert any("crashed: its process could not start" in note for note in result.notes)


def test_the_command_exits_with_2_and_writes_no_result(cli, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "highspy.py").write_text("raise ImportError('a library is missing')")
    (tmp_path / "pair.json").write_text(PAIR.to_json())
    broken = os.environ | {"PYTHONPATH": str(tmp_path / "broken")}
    done = cli("schedule", "pair.json", "--solver", "highs", "--time-limit", 60, "-o", "result.json", env=broken)
    assert (done.returncode, done.stdout, (tmp_path / "result.json").exists()) == (2, "", False)
    assert "error: Solver highs crashed: ImportError: a library is missing." in done.stderr


def test_a_study_counts_a_crash_as_an_error(tmp_path, monkeypatch):
    (tmp_path / "highspy.py").write_text("import os\nos._exit(7)")
    monkeypatch.syspath_prepend(tmp_path)
    (run,) = layerplan.compare({"pair": PAIR}, "highs", tmp_path / "study", time_limit=60).runs
    assert (run.status, "crashed: its process ended with status 7" in run.reason) == ("error", True)


class Unreadable:
    def __reduce__(self):
        return int, ("no number",)


def test_a_request_that_the_process_cannot_read_names_the_cause():
    with jobs.ProcessJob("builtins:print", (Unreadable(),), seconds=60) as job:
        while job.running:
            list(job.poll(1))
    assert job.failure.startswith("ValueError: invalid literal")


@pytest.mark.parametrize("start", [["-m", "layerplan", "schedule", "pair.json", "--solver", "highs"], ["script.py"]])
def test_files_in_the_users_folder_hide_no_library(tmp_path, start):
    (tmp_path / "pair.json").write_text(PAIR.to_json())
    (tmp_path / "script.py").write_text(
        "import layerplan\nprint(layerplan.solve(layerplan.load('pair.json'), 'highs', time_limit=60).status)"
    )
    for name in ["highspy", "pyomo"] if start == ["script.py"] else ["highspy", "pyomo", "typer", "numpy"]:
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    limit = ["--time-limit", "60"]
    done = subprocess.run([sys.executable, *start, *limit], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("optimal"), done.stderr


def test_what_python_prints_as_it_starts_does_not_disturb_the_process(solver_process):
    solver_process(f'echo Welcome; exec "{sys.executable}" "$@"')
    assert layerplan.solve(PAIR, "highs", time_limit=60).objective == 70
