"""The executor. These tests wait for events and counts, so that a busy machine only makes them slower."""

import gc
import json
import math
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from functools import partial

import numpy as np
import pytest

import layerplan
from layerplan.runtime.engines import Engine
from layerplan.runtime.execution import executor as executor_module
from layerplan.runtime.execution.loaded_tasks import MOST_WAITING, LoadedTask
from layerplan.runtime.execution.priority import _ReadyQueues
from layerplan.runtime.execution.run_statistics import Histogram
from support import models
from support.models import assert_same, hopping, random_inputs, uncut, wait_until

POLICIES = "plan", "priority", "threads"


def two_tasks(document, **changes):
    """A workload of `branching` and `picky`, each with these changes."""
    document["tasks"] = [document["tasks"][0] | changes, document["tasks"][3] | changes]
    return layerplan.Workload(**document)


def fed(**callbacks):
    """These callbacks of `picky`, and inputs for it unless they give some."""
    return {"inputs": {"picky": lambda job: random_inputs(job.shapes, 0)}} | {
        k: {"picky": v} for k, v in callbacks.items()
    }


def schedule(**tasks):
    """Each task's layers as (device, start)."""
    return {
        "tasks": [
            {
                "name": name,
                "layers": [{"name": f"block-{n:02d}", "device": x, "start": y} for n, (x, y) in enumerate(own)],
            }
            for name, own in tasks.items()
        ]
    }


def slow_down(monkeypatch, executor, seconds, reads="image"):
    """Slow down the engine that reads this input. The list holds the most jobs that were ever unfinished at once."""
    real, backlog = Engine.run, [0]

    def run(self, tensors):
        backlog[0] = max(backlog[0], sum(map(len, executor._tracker._unfinished.values())))
        time.sleep(seconds * (reads in self.inputs))
        real(self, tensors)

    monkeypatch.setattr(Engine, "run", run)
    return backlog


def run_through(executor, duration):
    """Release jobs for `duration` seconds, and return the measurements once all have ended."""
    executor.start(duration)
    wait_until(lambda: executor.seconds >= duration)
    return executor.stop()


def finished(executor):
    """How many jobs of each task have finished so far."""
    return [task.jobs - task.dropped - task.failed for task in executor.measurements().tasks]


def test_quantiles_by_hand():
    histogram = Histogram()
    assert histogram.quantile(0.5) is None
    for n in range(200, 0, -1):
        histogram.add(n / 1000)
    assert [histogram.quantile(x) for x in (0.5, 0.99)] == pytest.approx([0.100, 0.198], rel=6e-4)
    assert histogram.quantile(1) == 0.2


def test_neighbours_in_a_devices_order_run_as_one_even_across_a_gap_or_the_cycles_end(document):
    result = schedule(
        branching=[("a", 0), ("a", 3), ("a", 6), ("b", 10)],  # a gap between the first two; `picky` before the third
        picky=[("a", 4), ("b", 30), ("b", 39), ("b", 41)],  # the last is in the next hyperperiod
    )
    measured = layerplan.run(two_tasks(document), result, 0.2)
    assert [(x.task, x.layers, x.device, x.planned, x.runs) for x in measured.blocks] == [
        ("branching", "block-00 … block-01", "a", 2, 5),
        ("branching", "block-02", "a", 1, 5),
        ("branching", "block-03", "b", 1, 5),
        ("picky", "block-00", "a", 1, 5),
        ("picky", "block-01 … block-03", "b", 3, 5),
    ]
    assert [(x.jobs, x.misses, x.planned) for x in measured.tasks] == [(5, 0, 11), (5, 0, 42)]


def test_an_overrun_delays_what_follows_in_the_planned_order(document, monkeypatch):
    workload = two_tasks(document)
    executor = layerplan.Executor(workload, hopping(workload))
    slow_down(monkeypatch, executor, 0.01)
    measured = run_through(executor, 0.12)
    for device in "ab":
        planned = [bar.planned_start for bar in measured.recent if bar.device == device]
        assert planned == sorted(planned)
        assert len(planned) == 12
    for task in measured.tasks:
        assert task.median > 10
        for job in range(3):
            bars = sorted((x for x in measured.recent if (x.task, x.job) == (task.name, job)), key=lambda x: x.layers)
            ends = [40 * job, *(bar.end for bar in bars)]
            assert all(bar.start >= end for bar, end in zip(bars, ends, strict=False))
    assert measured.blocks[0].overruns == 3
    assert [task.over_plan for task in measured.tasks] == [3, 3]


@pytest.mark.slow
def test_each_job_follows_its_own_row_of_a_per_job_schedule(document):
    document["tasks"][0]["period"] = 60
    workload = two_tasks(document)
    measured = layerplan.run(workload, layerplan.solve(workload, "grasp", iterations=20, per_job=True), 0.24)
    assert [(task.jobs, task.misses) for task in measured.tasks] == [(4, 0), (6, 0)]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_overload_drops_frames_and_keeps_no_backlog(document, monkeypatch, policy):
    workload = two_tasks(document, period=10, deadline=10)
    executor = layerplan.Executor(workload, hopping(workload), policy=policy)
    backlog = slow_down(monkeypatch, executor, 0.1)
    slow, other = run_through(executor, 1.0).tasks
    assert slow.jobs == other.jobs == slow.misses == 100
    assert slow.dropped > 80
    assert backlog[0] <= 6  # two of each task, and one that is being rejected


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_overload_starves_no_task(document, monkeypatch, policy):
    workload = two_tasks(document, period=10, deadline=10)
    executor = layerplan.Executor(workload, hopping(workload), policy=policy)
    slow_down(monkeypatch, executor, 0.1)
    with executor:
        wait_until(lambda: min(finished(executor)) >= 4)
    slow = executor.measurements().tasks[0]
    assert slow.dropped > 0
    assert slow.worst > 100


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_callbacks_that_raise_are_reported_and_the_run_goes_on(document, policy):
    def camera(job):
        if job.number % 2:
            sys.exit("no frame")
        return random_inputs(job.shapes, 0)

    document["tasks"][3]["after"] = "branching"
    workload = two_tasks(document)
    callbacks = fed(outputs=lambda *_: 1 / 0)
    callbacks["inputs"]["branching"] = camera
    measured = layerplan.run(workload, hopping(workload), 0.24, policy=policy, **callbacks)
    assert [(x.jobs, x.misses, x.failed, x.dropped) for x in measured.tasks] == [(6, 3, 3, 0), (6, 3, 0, 3)]
    assert {(x.task, x.where, x.count, x.message) for x in measured.errors} == {
        ("branching", "inputs", 3, "SystemExit: no frame"),
        ("picky", "outputs", 3, "ZeroDivisionError: division by zero"),
    }


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("side", ["inputs", "outputs"])
@pytest.mark.slow
def test_a_callback_that_never_returns_does_not_hang_the_run(document, monkeypatch, policy, side):
    monkeypatch.setattr(executor_module, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(LoadedTask, "drop_after", math.inf)  # a late first job must still reach the callback
    workload = two_tasks(document, period=10, deadline=100)
    entered, never = threading.Event(), threading.Event()

    def hang(*_):
        entered.set()
        never.wait()

    executor = layerplan.Executor(workload, hopping(workload), policy=policy, **fed(**{side: hang}))
    try:
        executor.start(0.4)
        wait_until(lambda: entered.is_set() and executor.seconds >= 0.4)
        if side == "outputs":
            wait_until(lambda: [task.jobs for task in executor.measurements().tasks] == [40, 40])
        measured = executor.stop()
    finally:
        never.set()
    stuck = measured.tasks[1]
    assert [task.jobs for task in measured.tasks] == [40, 40]
    if side == "inputs":
        assert stuck.dropped == 40
    else:
        assert stuck.undelivered >= 40 - stuck.dropped - MOST_WAITING - 1
    assert ("did not come to an end" if side == "inputs" else "outputs callback of picky") in " ".join(measured.notes)


@pytest.mark.parametrize("side", ["inputs", "outputs"])
@pytest.mark.slow
def test_what_a_raising_callback_held_is_freed_at_once(document, side):
    def broken(*_):
        frame = np.zeros(10)
        frames.append(weakref.ref(frame))
        raise OSError("no camera")

    workload, frames = two_tasks(document), []
    gc.disable()
    try:
        layerplan.run(workload, hopping(workload), 0.12, **fed(**{side: broken}))
        assert [frame() for frame in frames] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("side", ["inputs", "outputs"])
@pytest.mark.slow
def test_a_callback_may_stop_the_run(document, monkeypatch, policy, side):
    def last_frame(*_):
        stopped.put(executor.stop())

    monkeypatch.setattr(executor_module, "GRACE_SECONDS", 0.1)
    workload, stopped = two_tasks(document, period=100, deadline=100), queue.SimpleQueue()
    executor = layerplan.Executor(workload, hopping(workload), policy=policy, **fed(**{side: last_frame}))
    executor.start()
    assert stopped.get(timeout=30).errors == []


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_submit_starts_a_sporadic_job(document, files, monkeypatch, policy):
    document["tasks"][3] |= {"min_gap": 40}
    workload, frame = two_tasks(document), np.zeros((4, 8))
    with layerplan.Executor(workload, hopping(workload), policy=policy) as executor:
        futures = []
        for seed in range(3):
            frame[:] = random_inputs({"x": (4, 8)}, seed)["x"]  # one buffer, of another type
            futures.append(executor.submit("picky", frame))
        for seed, future in enumerate(futures):
            assert_same(future.result(30), uncut(files["picky"], random_inputs({"x": (4, 8)}, seed)))
        for task, inputs, message in [
            ("branching", None, "is periodic"),
            ("picky", None, "has no inputs, but `submit` returns its outputs"),
            ("picky", np.zeros((3, 8)), "was profiled as 4x8, but is 3x8"),
            ("picky", {"y": frame}, 'unknown input "y"'),
            ("picky", frame.astype(complex), "takes float32"),
        ]:
            with pytest.raises(layerplan.InputError, match=message):
                executor.submit(task, inputs)
        flooded, real = threading.Event(), Engine.run
        monkeypatch.setattr(Engine, "run", lambda *given: (flooded.wait(60), real(*given)))
        flood = [executor.submit("picky", frame) for _ in range(500)]
        flooded.set()
    assert all(future.done() for future in flood)
    assert any(isinstance(future.exception(), layerplan.JobDroppedError) for future in flood)
    with pytest.raises(layerplan.InputError, match="not running"):
        executor.submit("picky", frame)


def test_the_more_urgent_task_goes_first_between_blocks(document, monkeypatch):
    document["tasks"][3] |= {"min_gap": 100_000, "deadline": 150_000}
    document["tasks"][0]["deadline"] = 200_000
    workload = two_tasks(document, period=100_000)
    result = schedule(branching=[("a", n) for n in range(4)], picky=[("a", 4 + n) for n in range(4)])
    result["tasks"][1]["release"] = 4
    executor, real = layerplan.Executor(workload, result, policy="priority"), Engine.run
    queued, real_add = threading.Event(), _ReadyQueues.add_job

    def add_job(self, job):
        real_add(self, job)
        if job.task.name == "picky":
            queued.set()

    def run(self, tensors):
        if "image" in self.inputs:
            executor.submit("picky", np.zeros((4, 8)))
            assert queued.wait(60)
        real(self, tensors)

    monkeypatch.setattr(Engine, "run", run)
    monkeypatch.setattr(_ReadyQueues, "add_job", add_job)
    with executor:
        wait_until(lambda: finished(executor) == [1, 1])
    assert [bar.task for bar in executor.measurements().recent] == ["branching", "picky", *["branching"] * 3]


@pytest.mark.parametrize(("pack", "together"), [(True, True), (False, False)])
@pytest.mark.slow
def test_packing_runs_two_tasks_side_by_side(document, monkeypatch, pack, together):
    for task in document["tasks"]:
        task["profile"]["stream_gain"] = {"a": 1.5}
        task["layers"] = [layer | {"time": {"a": 1}} for layer in task["layers"]]
    executor = layerplan.Executor(two_tasks(document, period=1000), policy="priority", pack=pack)
    real = Engine.run
    # Packed blocks wait until both have started. Unpacked ones get time in which they could overlap.
    hold = threading.Barrier(2, timeout=60).wait if pack else partial(time.sleep, 0.2)
    monkeypatch.setattr(Engine, "run", lambda *given: (hold(), real(*given)))
    first, second = run_through(executor, 0.1).recent
    assert (second.start < first.end) == together


@pytest.mark.parametrize("start", [layerplan.Executor, layerplan.run])
def test_no_output_of_made_up_inputs_reaches_a_callback(document, start):
    workload = two_tasks(document)
    with pytest.raises(layerplan.InputError, match='"branching" has no inputs, but it has an outputs callback'):
        start(workload, hopping(workload), outputs={"branching": print})
    document["tasks"][1]["after"] = "branching"
    workload = layerplan.Workload(**document)
    with pytest.raises(layerplan.InputError, match=r'"branching" has no inputs, but .* in `job\.after`'):
        start(workload, hopping(workload), **fed())


def test_a_sporadic_task_with_an_outputs_callback_needs_inputs_when_it_arrives(document):
    document["tasks"][3] |= {"min_gap": 40}
    workload, box = two_tasks(document), queue.SimpleQueue()
    outputs = {"picky": lambda job, values: box.put(values)}
    with layerplan.Executor(workload, hopping(workload), outputs=outputs) as executor:
        assert executor.submit("picky", np.ones((4, 8))).result(30).keys() == box.get(timeout=30).keys()
    with pytest.raises(layerplan.InputError, match='"picky" has no inputs, but it has an outputs callback'):
        layerplan.run(workload, hopping(workload), 30, outputs=outputs)


@pytest.mark.parametrize("start", [layerplan.Executor, layerplan.run])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"polcy": "plan"}, 'unknown option "polcy".*did you mean "policy"'),
        ({"policy": "fastest"}, "policy"),
        ({"pack": True}, "packing belongs to the priority policy"),
        ({"govern": True, "level": 0}, "the governor chooses the level"),
        ({"power_budget": 5}, "the power budget is the governor's"),
        ({"govern": True, "power_budget": -1}, "power_budget"),
        ({"devices": {"c": "cpu:0"}}, 'unknown device "c"'),
    ],
)
def test_a_mistake_in_an_option_is_named(document, start, options, message):
    workload = two_tasks(document)
    with pytest.raises(layerplan.InputError, match=message):
        start(workload, hopping(workload), **options)


@pytest.mark.slow
def test_a_changed_model_is_refused(tmp_path):
    for change in "m.weights", "m.onnx":
        (tmp_path / "m.weights").unlink(missing_ok=True)
        workload = layerplan.Workload(**models.profiled(models.external(tmp_path / "m.onnx")))
        content = (tmp_path / change).read_bytes()
        (tmp_path / change).write_bytes(content + b"\x28\x01")  # in a model, a field that changes no weight
        with pytest.raises(layerplan.InputError, match=r'task "m": .*m\.onnx: has changed since it was profiled'):
            layerplan.run(workload, hopping(workload))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda task: task["layers"].pop(), "no layer computes the output"),
        (lambda task: task["layers"][1].update(cut=["nothing"]), 'has no tensor "nothing"'),
        (lambda task: task["layers"][2].update(after=[]), 'reads from layer "block-0."; add that to its `after`'),
        (lambda task: task["layers"][1].update(time={"a": 0}), "time cannot be 0"),
        (lambda task: task.pop("model"), "names no profiled model"),
    ],
)
def test_edits_that_break_the_model_are_named(document, change, message):
    change(document["tasks"][0])
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.run(layerplan.Workload(**document), policy="priority")


@pytest.mark.slow
def test_a_result_must_be_a_valid_one_for_this_workload(document):
    workload = two_tasks(document)
    result = layerplan.solve(workload, "grasp", iterations=5)
    document["tasks"][0]["weight"] = 3
    with pytest.raises(layerplan.InputError, match="was made for another workload"):
        layerplan.run(layerplan.Workload(**document), result)
    with pytest.raises(layerplan.InputError, match="is no valid schedule"):
        layerplan.run(workload, schedule(branching=[("a", 0)] * 4, picky=[("a", 0)] * 4))
    with pytest.raises(layerplan.InputError, match="needs a schedule"):
        layerplan.run(workload)
    with pytest.raises(layerplan.InputError, match="has no levels"):
        layerplan.run(workload, result, govern=True)


@pytest.mark.slow
def test_three_commands_from_models_to_a_report(cli, files, tmp_path, open_page):
    board = [text for name, cores in models.two_cores().items() for text in ("--device", f"{name}={cores}")]
    names = [f"<b>det</b>={files['branching']}@4", f"{files['transformer']}@2"]
    assert (
        cli(
            "profile", *names, *board, "--shape", "batch=1", "--shape", "length=8", "--runs", 3, "-o", "w.json"
        ).returncode
        == 0
    )
    document = json.loads((tmp_path / "w.json").read_text())
    document["machine"]["processor"] = "Cortex-A72"
    document["tasks"][0]["deadline"] = 60_000
    document["tasks"][1]["min_gap"] = 1000
    for layer in (layer for task in document["tasks"] for layer in task["layers"]):
        layer |= {"time": {"a": 1, "b": 1}, "transfer": {}}  # on a busy machine, the measured ones may not fit
    (tmp_path / "w.json").write_text(json.dumps(document))
    assert cli("schedule", "w.json", "--solver", "grasp", "--iterations", 9, "-o", "r.json").returncode == 0
    done = cli("run", "w.json", "r.json", "--duration", 1.5, "--seed", 1, "--json", "--report", "run.html")
    assert done.returncode == 0
    assert 'the processor was "Cortex-A72"' in done.stderr
    periodic, sporadic = json.loads(done.stdout)["tasks"]
    assert (periodic["name"], periodic["jobs"]) == ("<b>det</b>", 6)
    assert 0 < periodic["median"] <= periodic["p99"] <= periodic["worst"]
    assert sporadic["jobs"] == 1
    page = open_page(tmp_path / "run.html")
    assert page.locator(".plot, .timeline").count() == 2
    assert "<b>det</b>" in page.locator(".legend").first.text_content()
    assert cli("split", "w.json", "r.json", "-o", "board").returncode == 0
    assert (tmp_path / "board/000-_b_det_b_-a.onnx").exists() or (tmp_path / "board/000-_b_det_b_-b.onnx").exists()
    (tmp_path / "model.json").symlink_to(files["branching"])
    assert "is an input" in cli("run", "w.json", "r.json", "-o", "model.json").stderr


ANNOUNCING_JOBS = """
import os, runpy
from layerplan.runtime.execution.run_statistics import RunStatistics

real = RunStatistics.finished
RunStatistics.finished = lambda *given: (real(*given), os.write(2, b"a job finished\\n"))
runpy.run_module("layerplan", run_name="__main__")
"""


@pytest.mark.slow
def test_ctrl_c_keeps_the_measurements(document, tmp_path):
    workload = two_tasks(document)
    (tmp_path / "w.json").write_text(workload.to_json())
    (tmp_path / "r.json").write_text(json.dumps(hopping(workload)))
    command = [sys.executable, "-c", ANNOUNCING_JOBS, "run", "w.json", "r.json", "--duration", "120", "-o", "m.json"]
    listens = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=listens, **pipes) as process:
        assert "a job finished\n" in iter(process.stderr.readline, "")
        process.send_signal(signal.SIGINT)
        assert "until it was interrupted" in process.communicate()[0]
    measured = json.loads((tmp_path / "m.json").read_text())
    assert (process.returncode, measured["interrupted"]) == (0, True)
    assert measured["tasks"][0]["jobs"] > 0
