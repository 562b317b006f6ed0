"""Commands that the system stops, or whose user's code fails."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import layerplan

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent.parent / "files" / "stored"
CHECK = ["check", STORED / "mapping.yaml", STORED / "mapping.cost.json"]


def run(arguments, patch=None, **settings):
    """Run the real command, after the Python statements in `patch`. Returns its exit status and standard error."""
    start = ["-c", f"{patch}\nimport layerplan.__main__"] if patch else ["-m", "layerplan"]
    done = subprocess.run([sys.executable, *start, *arguments], stderr=subprocess.PIPE, text=True, **settings)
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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_a_write_leaves_nothing(tmp_path, number):
    patch = f"import pathlib, signal\npathlib.Path.replace = lambda *_: signal.raise_signal({int(number)})"
    not_ignored = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    assert run(["generate", "workload", "-o", tmp_path], patch, **not_ignored) == (128 + number, "")
    assert list(tmp_path.iterdir()) == []


def test_running_out_of_memory_is_one_line():
    status, errors = run(CHECK, "import layerplan\nlayerplan.load = lambda _: bytearray(2**60)")
    assert (status, errors) == (2, "error: there is not enough memory; free some, or make the problem smaller\n")


def test_a_closed_standard_output_costs_no_file(tmp_path):
    assert run(["schema", "plan", "-o", tmp_path / "plan.json"], preexec_fn=lambda: os.close(1)) == (0, "")
    assert "properties" in (tmp_path / "plan.json").read_text()


def test_a_redirected_standard_output_keeps_what_it_holds(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        run(["fuse", STORED / "mapping.yaml", "--stages", "3", "-o", "/dev/stdout"], stdout=file)
    assert [line[:7] for line in log.read_text().splitlines()] == ["earlier", '{"versi', "wrote /"]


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


def test_a_users_solver_that_lacks_the_goals_parameter_is_told_what_to_add():
    def solve(problem, *, time_limit, seed):
        raise AssertionError("it cannot be called")

    with pytest.raises(layerplan.InputError, match=r"define it as `solve\(problem, \*, time_limit, seed, objective\)`"):
        layerplan.solve(layerplan.load(STORED / "selection.yaml"), solve, objective="fair")
