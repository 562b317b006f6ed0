"""Running tasks with `steps`. These tests wait for events and counts, so a busy machine only makes them slower."""

import gc
import json
import os
import queue
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import layerplan
from layerplan.reports.runtime import tables
from layerplan.runtime.execution import executor as executor_module
from layerplan.runtime.execution import loaded_tasks
from layerplan.runtime.interpreter import SWITCH_INTERVAL
from layerplan.runtime.pipelines.program import Program
from support.models import chained, uncut, wait_until
from support.pipelines import PICTURES, by_name, in_turn, loaded

POLICIES = "plan", "priority", "threads"
THREE_JOBS = 0.12
"""The seconds in which each task of the pipeline has three releases."""


def run(document, folder, cores=(), **options):
    """Run three jobs of each task. Return the measurements, and each task's outputs by job."""
    workload = loaded(document, folder)
    outputs = {task.name: {} for task in workload.tasks}
    callbacks = dict.fromkeys(outputs, lambda job, values: outputs[job.task].update({job.number: values}))
    return layerplan.run(workload, in_turn(workload, **dict(cores)), THREE_JOBS, outputs=callbacks, **options), outputs


@pytest.mark.parametrize("policy", POLICIES)
def test_outputs_equal_those_of_a_plain_loop(pipeline, pipeline_folder, policy):
    measured, outputs = run(pipeline, pipeline_folder, {"detector": "ab", "planner": "b"}, policy=policy)
    assert [(task.jobs, task.misses) for task in measured.tasks] == [(3, 0)] * 3
    for number, picture in enumerate(PICTURES):
        (expected,) = uncut(pipeline_folder / "net.onnx", {"x": 2 * picture[:4, :8]}).values()
        np.testing.assert_allclose(outputs["detector"][number]["scores"], expected, rtol=1e-5)
        assert outputs["detector"][number]["brightness"] == picture.mean()
        assert outputs["planner"][number]["given"] == {}


def test_a_function_that_writes_into_its_inputs_spoils_no_later_job(pipeline, pipeline_folder):
    picture = PICTURES[0].copy()
    _, outputs = run(pipeline, pipeline_folder, inputs={"detector": lambda job: picture})
    assert [values["brightness"] for values in outputs["detector"].values()] == [PICTURES[0].mean()] * 3


def test_a_reader_gets_the_planned_job_and_the_run_measures_its_age(pipeline, pipeline_folder):
    pipeline["tasks"].insert(0, pipeline["tasks"].pop(1))  # the planner runs first, so it gets the frame before
    measured, outputs = run(pipeline, pipeline_folder)
    assert [values["seen"] and values["seen"]["frame"] for values in outputs["planner"].values()] == [None, 0, 1]
    ends = {bar.job: bar.end for bar in measured.recent if bar.task == "planner"}
    (chain,) = measured.chains
    assert (chain.name, chain.outputs, chain.planned, chain.misses) == ("brake", 2, 41, 0)
    assert chain.worst >= max(ends[1] - 0, ends[2] - 40) > 40
    assert chain.worst == pytest.approx(40 + max(time for _, time in measured.history["planner"][1:]), abs=0.01)
    assert json.loads(measured.to_json())["chains"][0]["outputs"] == 2


def test_a_producer_that_ends_early_leaves_its_readers_old_data_whose_age_shows(pipeline, pipeline_folder, tmp_path):
    pipeline["chains"][0]["max_age"] = 39
    frames = [PICTURES[0], np.zeros((4, 8)), layerplan.SKIP]
    measured, outputs = run(pipeline, pipeline_folder, inputs={"detector": lambda job: frames[job.number]})
    assert [values["seen"]["frame"] for values in outputs["planner"].values()] == [0, 0, 0]
    (chain,) = measured.chains
    assert chain.worst > 80
    assert chain.over_plan >= chain.misses >= 2
    word, sentence = tables.verdict(measured)
    assert word == "late"
    assert "exceeded a chain's max_age" in sentence
    layerplan.report_run(measured, tmp_path / "run.html")
    assert "Ages of chains" in (tmp_path / "run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("policy", POLICIES)
def test_skip_ends_a_job_and_its_followers_without_a_miss(pipeline, pipeline_folder, app, policy):
    pipeline["tasks"][2]["after"] = ["detector"]
    pipeline["chains"] = [{"name": "cascade", "path": ["detector", "counter"]}]
    frames = [PICTURES[0], np.zeros((4, 8)), PICTURES[2]]
    inputs = {"detector": lambda job: frames[job.number]}
    measured, outputs = run(pipeline, pipeline_folder, {"counter": "b"}, policy=policy, inputs=inputs)
    assert [(x.jobs, x.ended_early, x.misses) for x in measured.tasks] == [(3, 1, 0), (3, 0, 0), (3, 1, 0)]
    assert {number: values["after"]["detector"]["frame"] for number, values in outputs["counter"].items()} == {
        0: 0,
        2: 2,
    }
    assert not {("best", 1), ("count", 1)} & set(app.calls)
    assert measured.chains[0].outputs == 2
    assert measured.errors == []


def test_the_future_of_a_skipped_job_says_so(pipeline, pipeline_folder):
    pipeline["tasks"][0]["min_gap"] = 40
    workload = loaded(pipeline | {"chains": []}, pipeline_folder)
    with layerplan.Executor(workload, policy="priority") as executor:
        assert isinstance(executor.submit("detector", np.zeros((4, 8))).exception(60), layerplan.JobSkippedError)
        assert executor.submit("detector", {"input": PICTURES[1]}).result(60)["brightness"] == PICTURES[1].mean()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("best", lambda *_: 1 / 0, "ZeroDivisionError: division by zero"),
        ("prepare", lambda *_: sys.exit("no frame"), "SystemExit: no frame"),
        (
            "prepare",
            lambda *_: {"x": np.ones((3, 8))},
            'returned what net.onnx cannot take: input "x" was profiled as 4x8, but is 3x8',
        ),
        ("best", lambda *_: None, "returned None; return a dict, or layerplan.SKIP"),
    ],
)
def test_a_function_that_fails_is_named_and_other_tasks_go_on(
    pipeline, pipeline_folder, app, policy, name, fault, message
):
    app.faults[name] = fault
    measured, outputs = run(pipeline, pipeline_folder, {"detector": "ab"}, policy=policy)
    assert [(task.jobs, task.failed) for task in measured.tasks] == [(3, 3), (3, 0), (3, 0)]
    (error,) = measured.errors
    assert (error.task, error.where, error.count) == ("detector", f"app.py:{name}", 3)
    assert error.message == message
    assert [values["seen"] for values in outputs["planner"].values()] == [None] * 3


@pytest.fixture
def hang(app):
    """Make the detector's last function hang until the returned event is set."""
    over = threading.Event()
    app.faults["best"] = lambda *_: over.wait() and {}
    yield over
    over.set()


def jobs_done(executor, name):
    task = by_name(executor.measurements())[name]
    return task.jobs - task.dropped - task.failed


@pytest.mark.parametrize("policy", POLICIES)
def test_a_hang_holds_up_no_function_on_another_core_and_stop_returns(
    pipeline, pipeline_folder, app, hang, monkeypatch, policy
):
    workload = loaded(pipeline, pipeline_folder)
    executor = layerplan.Executor(workload, in_turn(workload, counter="b"), policy=policy)
    real = executor_module.ModeInterval.join
    monkeypatch.setattr(executor_module.ModeInterval, "join", lambda self, seconds: real(self, min(seconds, 0.05)))
    with executor:
        wait_until(lambda: ("best", 0) in app.calls)
        before = jobs_done(executor, "counter")
        wait_until(lambda: jobs_done(executor, "counter") >= before + 3, 30)
    error = next(error for error in executor.measurements().errors if error.task == "detector")
    assert error.where == "app.py:best"
    assert error.message == "had not returned when the run stopped"


@pytest.mark.parametrize("policy", ["plan", "priority"])
def test_a_device_goes_on_without_a_hung_function_and_takes_it_back(
    pipeline, pipeline_folder, app, hang, monkeypatch, policy
):
    real = Program.load

    def load(program, engines, first, last, device, time_limit):
        """Give only the function that hangs a short limit, so that no stall is taken for a hang."""
        return real(program, engines, first, last, device, 0.05 if last == 3 else time_limit)

    monkeypatch.setattr(Program, "load", load)
    workload = loaded(pipeline, pipeline_folder)
    with layerplan.Executor(workload, in_turn(workload), policy=policy) as executor:
        wait_until(lambda: by_name(executor.measurements())["detector"].failed >= 3)
        before = jobs_done(executor, "planner")
        wait_until(lambda: jobs_done(executor, "planner") >= before + 2)
        wait_until(lambda: any(name == "best" for name, _ in app.calls))
        assert [name for name, _ in app.calls].count("best") == 1
        hang.set()
        wait_until(lambda: jobs_done(executor, "detector"))
    (error,) = executor.measurements().errors
    assert (error.task, error.where) == ("detector", "app.py:best")
    assert error.message == "did not return within 0.05 s"


def test_a_function_counts_as_hung_after_its_deadline_but_not_after_a_short_stall(pipeline, pipeline_folder):
    pipeline["tasks"][2]["deadline"] = 40
    workload = loaded(pipeline, pipeline_folder)
    executor = layerplan.Executor(workload, in_turn(workload))
    (slots,) = executor._loaded.levels[None].policy.table.values()
    limits = [slot.step.operations[0].time_limit for slot in slots[-2:]]
    assert limits == [60, loaded_tasks.LEAST_HANG_SECONDS]


def test_functions_keep_the_planned_order_on_the_interpreter_until_their_own_start(pipeline, pipeline_folder, app):
    for task in pipeline["tasks"]:
        task |= {"rate": 0.01, "deadline": 100_000}
    workload = loaded(pipeline, pipeline_folder)
    result = in_turn(workload, counter="b")
    result["tasks"][2]["layers"][0]["start"] = 90_000
    with layerplan.Executor(workload, result) as executor:
        wait_until(lambda: jobs_done(executor, "counter"))
    assert [name for name, _ in app.calls] == ["prepare", "best", "decide", "count"]


def test_functions_run_on_their_devices_cores(pipeline, pipeline_folder, app):
    if not hasattr(os, "sched_getaffinity"):
        pytest.skip("this system pins no threads")
    seen = queue.SimpleQueue()
    app.faults["count"] = lambda *_: seen.put(os.sched_getaffinity(0)) or {}
    spellings = pipeline["machine"]["devices"]
    run(pipeline, pipeline_folder, {"counter": "b"}, devices={"a": spellings["b"], "b": spellings["a"]})
    assert seen.get(timeout=60) == {int(spellings["a"].removeprefix("cpu:"))}


def test_split_writes_the_models_segments_and_lists_the_functions(pipeline, pipeline_folder, tmp_path):
    workload = loaded(pipeline, pipeline_folder)
    segments = layerplan.split(workload, in_turn(workload, detector="ab"), tmp_path)
    assert [(x.first_layer, x.device, x.step) for x in segments] == [("net-00", "b", 1), ("net-01", "a", 1)]
    given = {"x": PICTURES[0][:4, :8]}
    ((name, expected),) = uncut(pipeline_folder / "net.onnx", given).items()
    np.testing.assert_allclose(chained(tmp_path, [x.file for x in segments], given)[name], expected, rtol=1e-5)
    calls = json.loads((tmp_path / "segments.json").read_text())["calls"]
    assert calls[1] == {"task": "detector", "layer": "best", "call": "app.py:best"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda task: task["steps"].pop(), "its `layers` do not match its `steps`"),
        (lambda task: task["layers"][2].update(after=[]), "steps run one after the other"),
        (
            lambda task: task["steps"][0].update(call="app.py:prepar"),
            'unknown function "prepar"; did you mean "prepare"',
        ),
        (lambda task: task["steps"][0].update(call="gone.py:prepare"), "gone.py: there is no such file"),
        (lambda task: task.update(inputs="gone"), 'its folder "gone" is missing or empty'),
    ],
)
def test_edits_that_break_a_pipeline_are_named(pipeline, pipeline_folder, change, message):
    change(pipeline["tasks"][0])
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.Executor(loaded(pipeline, pipeline_folder), policy="priority")


def test_a_changed_python_file_gets_a_note(pipeline, pipeline_folder):
    assert not any(
        "has changed" in x for x in layerplan.Executor(loaded(pipeline, pipeline_folder), policy="threads").notes
    )
    pipeline["tasks"][1]["steps"][0]["profile"]["sha256"] = "0"
    notes = layerplan.Executor(loaded(pipeline, pipeline_folder), policy="threads").notes
    assert '"app.py" has changed since it was profiled, so its times may not hold.' in notes


def test_no_output_of_made_up_inputs_reaches_a_function(pipeline, pipeline_folder, document):
    pipeline["tasks"][0] = document["tasks"][0] | {"name": "detector"}
    with pytest.raises(layerplan.InputError, match=r'"detector" has no inputs, but the functions of "planner" get'):
        layerplan.Executor(loaded(pipeline, pipeline_folder), policy="priority")


@pytest.mark.slow
def test_only_profile_and_run_import_a_users_code(pipeline, pipeline_folder, tmp_path):
    shutil.copytree(pipeline_folder, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "app.py").open("a") as file:
        file.write("open('imported', 'w').close()\n")
    (tmp_path / "w.json").write_text(json.dumps(pipeline))

    def imports(*lines):
        for line in lines:
            done = subprocess.run([sys.executable, "-m", "layerplan", *line.split()], cwd=tmp_path, capture_output=True)
            assert done.returncode == 0, (line, done.stderr)
        return (tmp_path / "imported").exists()

    assert not imports(
        "schedule w.json --solver whole-model -o r.json",
        "check w.json r.json",
        "report w.json r.json -o r.html",
        "split w.json r.json -o board",
        "simulate w.json r.json --duration 0.2",
    )
    assert imports("run w.json r.json --duration 0.05")


def test_the_last_of_two_overlapping_runs_restores_the_interpreters_settings(pipeline, pipeline_folder):
    usual = sys.getswitchinterval()
    workload = loaded(pipeline, pipeline_folder)
    first = layerplan.Executor(workload, in_turn(workload)).start(0.01)
    with layerplan.Executor(workload, in_turn(workload)):
        first.stop()
        assert sys.getswitchinterval() == pytest.approx(SWITCH_INTERVAL, rel=0.01)
        assert gc.get_freeze_count() > 10_000
    assert sys.getswitchinterval() == pytest.approx(usual, rel=0.01)
    assert gc.get_freeze_count() < 10_000


def test_an_idle_device_ends_when_another_devices_worker_has_crashed(pipeline, pipeline_folder, monkeypatch):
    pipeline["tasks"] = pipeline["tasks"][:1]
    del pipeline["chains"]
    monkeypatch.setattr(executor_module.JobTracker, "finish", lambda *_: 1 / 0)
    real = executor_module.ModeInterval.join
    monkeypatch.setattr(executor_module.ModeInterval, "join", lambda self, seconds: real(self, min(seconds, 10)))
    measured, _ = run(pipeline, pipeline_folder, {"detector": "ab"}, policy="priority")
    assert [error.where for error in measured.errors] == ["device b+python"]
    assert not [note for note in measured.notes if "given up" in note]
