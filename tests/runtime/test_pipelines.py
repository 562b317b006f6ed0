"""Running workloads with `reads`, pools and `occupies`. A busy machine only makes these tests slower."""

import itertools
import threading
import time

import numpy as np
import pytest

import layerplan
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.runtime import devices
from layerplan.runtime.engines import Engine
from layerplan.runtime.execution.device_binding import bind_devices
from layerplan.runtime.execution.priority import _ReadyQueues
from support.models import two_cores, wait_until

BOARD = ["a", "b", "bus", {"name": "both", "occupies": ["a", "b", "bus"]}]


def pair(document, first=(), second=(), **keys):
    """A workload of `branching` and `picky` with these changes, whose layers take 1 ms on every device but `bus`."""
    document |= keys
    document["tasks"] = [document["tasks"][0] | dict(first), document["tasks"][3] | dict(second)]
    names = [each if isinstance(each, str) else each["name"] for each in document["devices"]]
    for layer in (layer for task in document["tasks"] for layer in task["layers"]):
        layer["time"] = {name: 1 for name in names if name != "bus"}
    return layerplan.Workload(**document)


def schedule(**tasks):
    """Each task's layers as (device, start)."""
    return {
        "tasks": [
            {"name": name, "layers": [{"name": f"block-0{n}", "device": x, "start": y} for n, (x, y) in enumerate(own)]}
            for name, own in tasks.items()
        ]
    }


def on(device, start):
    """Four layers back to back."""
    return [(device, start + n) for n in range(4)]


def before_each_run(monkeypatch, act):
    """Call `act(engine)` at the start of each run of an engine."""
    real = Engine.run
    monkeypatch.setattr(Engine, "run", lambda engine, tensors: (act(engine), real(engine, tensors)))


def run_through(executor, duration):
    executor.start(duration)
    wait_until(lambda: executor.seconds >= duration)
    measured = executor.stop()
    assert not any("given up" in note for note in measured.notes)
    return measured


def spans(measured, task):
    """The start and the end of each of a task's jobs, by number."""
    runs = [run for run in measured.recent if run.task == task]
    return {
        job: (min(run.start for run in runs if run.job == job), max(run.end for run in runs if run.job == job))
        for job in {run.job for run in runs}
    }


@pytest.mark.parametrize(
    ("producer", "reader", "back"),
    [
        (on("a", 0), on("b", 4), 0),
        (on("a", 2), on("b", 4), 1),
        (on("a", 38), on("b", 4), 1),
        ([("a", 36), ("a", 37), ("a", 41), ("a", 42)], on("b", 44), 0),  # one step, across the hyperperiod's end
    ],
)
def test_a_reader_waits_for_its_planned_producer_and_no_later_one(document, monkeypatch, producer, reader, back):
    workload = pair(document, second={"reads": ["branching"]})
    executor = layerplan.Executor(workload, schedule(branching=producer, picky=reader))
    jobs = itertools.count()

    def hold_the_producer(engine):
        """Let each of its jobs end late, and only once the readers that need none of it have run."""
        if "image" in engine.inputs:
            readers = min(4, next(jobs) + back)
            wait_until(lambda: executor.measurements().tasks[1].jobs >= readers)
            time.sleep(0.05)

    before_each_run(monkeypatch, hold_the_producer)
    measured = run_through(executor, 0.16)
    assert [(task.jobs, task.misses) for task in measured.tasks] == [(4, 0), (4, 0)]
    made, read = spans(measured, "branching"), spans(measured, "picky")
    assert all(read[job][0] >= made[job - back][1] for job in range(back, 4))


def test_a_failed_producer_ends_the_wait_before_its_last_slot_comes_up(document, monkeypatch):
    document["tasks"][1]["period"] = 400
    blocker = document["tasks"][1]
    pair(document, {"period": 400}, {"period": 400, "reads": ["branching"]})
    workload = layerplan.Workload(**document | {"tasks": [*document["tasks"], blocker]})
    result = schedule(branching=[("b", 0), *on("a", 4)[:3]], picky=on("b", 10), transformer=on("a", 0))
    executor = layerplan.Executor(workload, result, inputs={"branching": lambda job: 1 / 0})

    def hold_the_device(engine):
        if "tokens" in engine.inputs:
            wait_until(lambda: executor.measurements().tasks[1].jobs)

    before_each_run(monkeypatch, hold_the_device)
    measured = run_through(executor, 0.01)
    assert [(task.jobs, task.failed) for task in measured.tasks] == [(1, 1), (1, 0), (1, 0)]


def test_a_sporadic_producer_that_does_not_arrive_ends_the_wait(document):
    workload = pair(document, {"min_gap": 40}, {"reads": ["branching"]})
    result = schedule(branching=on("a", 0), picky=on("b", 4))
    result["tasks"][0]["release"] = 0
    assert [task.jobs for task in run_through(layerplan.Executor(workload, result), 0.12).tasks] == [0, 3]


@pytest.mark.slow
def test_a_cycle_of_readers_that_runs_late_drops_jobs_and_goes_on(document, monkeypatch):
    timing = {"period": 10, "deadline": 10}
    first, second = (timing | {"reads": ["branching", "picky"]},) * 2
    workload = pair(document, first, second, devices=BOARD)
    result = schedule(branching=[*on("a", 0)[:2], ("both", 2), ("b", 3)], picky=on("b", 4))
    executor = layerplan.Executor(workload, result)
    before_each_run(monkeypatch, lambda _: time.sleep(0.01))
    with executor:
        wait_until(lambda: all(0 < task.dropped <= task.jobs - 4 for task in executor.measurements().tasks))
    assert not any("given up" in note for note in executor.notes)


def test_a_margin_schedule_waits_for_the_producer_at_the_reserved_times(document, monkeypatch):
    # Each layer has 10 ms reserved, so the producer's first job ends at 40, and not at 31 as the stated times say.
    workload = pair(document, second={"reads": ["branching"]})
    result = schedule(branching=[("a", 10 * n) for n in range(4)], picky=[("b", 35 + 10 * n) for n in range(4)])
    executor = layerplan.Executor(workload, result | {"objective_name": "margin"})
    before_each_run(monkeypatch, lambda x: "image" in x.inputs and wait_until(lambda: executor.measurements().recent))
    assert [run.task for run in run_through(executor, 0.01).recent] == ["picky", "branching"]


def test_split_writes_the_rows_of_a_margin_schedules_table(document, tmp_path):
    result = schedule(branching=[("a", 10 * n) for n in range(4)], picky=[("b", 10 * n) for n in range(4)])
    assert len(layerplan.split(pair(document), result | {"objective_name": "margin"}, tmp_path)) == 2


@pytest.mark.slow
def test_a_job_from_before_a_change_of_level_ends_the_wait(document):
    pair(document, {"period": 10, "reads": ["picky"]}, {"period": 20, "reads": ["branching"]}, devices=BOARD)
    reader = document["tasks"][1]
    variant = {key: reader.pop(key) for key in ("model", "profile", "layers")}
    reader["variants"] = [variant | {"name": name, "score": score} for score, name in enumerate("xy")]
    levels = [
        {"choice": {"picky": name}, "score": score, "footprint": [0.6, 0, 0]}
        | schedule(branching=on("a", 4), picky=on("both", start))
        for score, (name, start) in enumerate([("x", 0), ("y", 9)])
    ]
    with layerplan.Executor(layerplan.Plan(**document), levels[1] | {"levels": levels}, ladder=True) as executor:
        for turn in range(8):
            executor.switch_to(turn % 2)
            enough = executor.measurements().tasks[1].jobs + 2
            wait_until(lambda enough=enough: executor.measurements().tasks[1].jobs >= enough)
    assert [task.misses for task in executor.measurements().tasks] == [0, 0]


@pytest.mark.parametrize("policy", ["plan", "priority"])
def test_devices_that_share_hardware_never_run_at_once(document, monkeypatch, policy):
    workload = pair(document, devices=BOARD)
    result = schedule(
        branching=[("a", 0), ("a", 3), ("b", 4), ("both", 7)], picky=[("both", 1), ("both", 5), ("b", 39), ("a", 42)]
    )
    executor = layerplan.Executor(workload, result, policy=policy)
    before_each_run(monkeypatch, lambda _: time.sleep(0.01))
    measured = run_through(executor, 0.12)
    assert [(task.jobs, task.misses) for task in measured.tasks] == [(3, 0), (3, 0)]
    assert len(measured.recent) == 24 or policy == "priority"  # no two blocks run as one across another's turn
    for core in "ab":
        runs = sorted((run for run in measured.recent if run.device in (core, "both")), key=lambda run: run.start)
        assert all(first.end <= second.start for first, second in itertools.pairwise(runs))
        if policy == "plan":
            assert runs == sorted(runs, key=lambda run: run.planned_start)


def test_a_slot_without_a_job_keeps_the_order_on_its_hardware(document, monkeypatch):
    """The sporadic task never arrives. It lies between the two others, which so wait for each other only through it."""
    sporadic = document["tasks"][1] | {"min_gap": 40}
    pair(document, devices=[*BOARD, {"name": "slow", "occupies": ["a"]}])
    workload = layerplan.Workload(**document | {"tasks": [*document["tasks"], sporadic]})
    result = schedule(branching=on("both", 0), picky=on("slow", 8), transformer=on("a", 4))
    result["tasks"][2]["release"] = 0
    executor = layerplan.Executor(workload, result)
    before_each_run(monkeypatch, lambda _: time.sleep(0.03))
    first, second = run_through(executor, 0.01).recent
    assert (first.task, second.task) == ("branching", "picky")
    assert first.end <= second.start


def test_an_urgent_block_gets_shared_hardware_between_the_blocks_of_another(document, monkeypatch):
    slow = {"period": 100_000, "deadline": 200_000}
    workload = pair(document, slow, slow | {"min_gap": 100_000, "deadline": 150_000}, devices=BOARD)
    result = schedule(branching=on("a", 0), picky=on("both", 4))
    result["tasks"][1]["release"] = 4
    executor = layerplan.Executor(workload, result, policy="priority")
    queued = threading.Event()
    real_add = _ReadyQueues.add_job

    def add_job(self, job):
        real_add(self, job)
        if job.task.name == "picky":
            queued.set()

    def interrupt(engine):
        if "image" in engine.inputs:
            executor.submit("picky", np.zeros((4, 8)))
            assert queued.wait(60)

    monkeypatch.setattr(_ReadyQueues, "add_job", add_job)
    before_each_run(monkeypatch, interrupt)
    with executor:
        wait_until(lambda: [task.jobs for task in executor.measurements().tasks] == [1, 1])
    assert [run.task for run in executor.measurements().recent] == ["branching", "picky", *["branching"] * 3]


def test_without_a_schedule_a_device_counts_as_load_on_what_it_occupies(document):
    measured = layerplan.run(pair(document, devices=[BOARD[3], *BOARD[:3]]), None, 0.01, policy="priority")
    assert {block.device for block in measured.blocks} == {"a", "b"}


@pytest.mark.parametrize("policy", ["plan", "priority", "threads"])
def test_a_workload_with_a_pool_is_run_and_split(document, tmp_path, policy):
    workload = pair(document, devices=[{"name": "cpu", "count": 2}, {"name": "both", "occupies": ["cpu0", "cpu1"]}])
    result = schedule(branching=[*on("cpu0", 0)[:3], ("both", 4)], picky=on("cpu1", 0))
    cores = ",".join(spelling.removeprefix("cpu:") for spelling in two_cores().values())
    measured = layerplan.run(workload, result, 0.08, policy=policy, devices={"cpu": f"cpu:{cores}"})
    assert [(task.jobs, task.misses) for task in measured.tasks] == [(2, 0), (2, 0)]
    assert [segment.device for segment in layerplan.split(workload, result, tmp_path)] == ["cpu0", "both", "cpu1"]


@pytest.fixture
def bind(monkeypatch):
    """Bind a board on a machine with eight cores and CUDA. Returns the spelling and the cores of each device."""
    monkeypatch.setattr(devices, "usable_cores", lambda: list(range(8)))
    monkeypatch.setattr(devices.ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    board = [{"name": "cpu", "count": 2}, "gpu", "bus", {"name": "both", "occupies": ["cpu0", "cpu1"]}]
    board += [{"name": "heavy", "occupies": ["gpu", "bus"]}, {"name": "mixed", "occupies": ["gpu", "cpu0"]}]

    def spellings(recorded, given, needed=("cpu0", "cpu1", "gpu", "both", "heavy")):
        hardware = Hardware(devices=board, machine={"devices": recorded})
        return {each.name: (each.spelling, each.cores) for each in bind_devices(hardware, given, set(needed))}

    return spellings


def test_pools_and_devices_with_occupies_have_defaults(bind):
    assert bind({"cpu": "cpu:0-3", "gpu": "cuda:0"}, {}) == {
        "cpu0": ("cpu:0,1", (0, 1)),
        "cpu1": ("cpu:2,3", (2, 3)),
        "gpu": ("cuda:0", (7,)),
        "both": ("cpu:0,1,2,3", (0, 1, 2, 3)),
        "heavy": ("cuda:0", (7,)),
    }
    found = bind({"cpu0": "cpu:0", "cpu1": "cpu:1", "gpu": "cuda:0"}, {"cpu": "cpu:4-5", "cpu1": "cpu:6"})
    assert [found[name][0] for name in ("cpu0", "cpu1", "both")] == ["cpu:4", "cpu:6", "cpu:4,6"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, 'what device "cpu0" is.*--device cpu=cpu:0-1 for all'),
        ({"cpu": "cpu:0-2"}, 'the pool "cpu" has 2 members, which cannot share "cpu:0-2" equally'),
        ({"cpu": "cuda:1"}, "as in --device cpu0=cuda:1"),
        ({"cpu": "cpu:0-1"}, 'what device "mixed" is.*--device mixed=KIND'),
        ({"cpu": "cpu:0-1", "mixed": "cpu:1"}, "share core 1; give each its own, or correct their `occupies`"),
        ({"cpus": "cpu:0-1"}, 'unknown device "cpus".*did you mean "cpu'),
    ],
)
def test_a_device_without_clear_hardware_is_named(bind, given, message):
    with pytest.raises(layerplan.InputError, match=message):
        bind({"gpu": "cuda:0"}, given, ["cpu0", "cpu1", "mixed"])
