"""Commands that the system stops, or whose user's code fails."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parent.parent / "files" / "stored"
CHECK = ["check", STORED / "mapping.yaml", STORED / "mapping.cost.json"]
MAIN = """
from layerplan.cli import ending, main
with ending.ending_cleanly():
    main()
"""


def run(arguments, script=MAIN, **settings):
    done = subprocess.run([sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE, text=True, **settings)
    return done.returncode, done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        assert run(CHECK, stdout=full) == (2, "error: No space left on device\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_silent_and_is_no_failed_check(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    assert run(CHECK, stdout=writer, env=os.environ | {"PYTHONUNBUFFERED": unbuffered}) == (128 + signal.SIGPIPE, "")
    os.close(writer)


def test_a_write_that_fails_halfway_leaves_the_old_file(cli, tmp_path):
    (tmp_path / "page.html").write_text("old")
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))}
    done = cli("report", STORED / "workload.yaml", STORED / "workload.response.json", "-o", "page.html", **small)
    assert (done.returncode, done.stderr) == (2, "error: page.html: cannot be written: File too large\n")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("page.html", "old")]


def test_sigterm_during_a_write_leaves_nothing(tmp_path):
    script = f"import pathlib, signal\npathlib.Path.replace = lambda *_: signal.raise_signal(signal.SIGTERM)\n{MAIN}"
    assert run(["generate", "workload", "-o", tmp_path], script) == (128 + signal.SIGTERM, "")
    assert list(tmp_path.iterdir()) == []


def test_a_redirected_standard_output_keeps_what_it_holds(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        run(["fuse", STORED / "mapping.yaml", "--stages", "3", "-o", "/dev/stdout"], stdout=file)
    assert [line[:7] for line in log.read_text().splitlines()] == ["earlier", '{"versi', "wrote /"]


def test_without_a_writable_cache_kernels_run_and_the_fix_is_named(tmp_path):
    script = "from layerplan.instances.compiled import entry_point\nprint(entry_point(lambda: 7)())"
    (tmp_path / "kernel.py").write_text(script)
    nowhere = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernel.py" / "cache")}
    done = subprocess.run([sys.executable, "kernel.py"], cwd=tmp_path, env=nowhere, capture_output=True, text=True)
    assert (done.stdout, "set XDG_CACHE_HOME" in done.stderr) == ("7\n", True)
    assert [path.name for path in tmp_path.iterdir()] == ["kernel.py"]


@pytest.mark.parametrize(
    ("code", "phrase"),
    [
        ("def solve(problem, **_):\n    return {}['x']", "mine.py, line 2: raised KeyError: 'x'"),
        ("def solve(problem):\n    pass", "define it as `solve(problem, *, time_limit, seed)`"),
    ],
)
def test_a_fault_in_a_users_solver_names_its_line(cli, tmp_path, code, phrase):
    (tmp_path / "mine.py").write_text(code)
    done = cli("select", STORED / "selection.yaml", "--solver", "mine.py")
    assert (done.returncode, phrase in done.stderr) == (2, True), done.stderr
