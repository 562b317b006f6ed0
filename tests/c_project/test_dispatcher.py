"""The C dispatcher keeps every wait and its overrun policy. `--cases 300` runs a longer study of random tables."""

import csv
import itertools
import math
import os
import signal
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

import layerplan
from layerplan.core.cores import usable_cores
from layerplan.instances.scheduling.checker.jobs import cycle_of
from support.c_projects import NEVER_LATE, STRICT, execute, jobs_and_misses, needs_compiler, placed
from support.models import two_cores, wait_until
from support.random_pipelines import solved_pipelines

pytestmark = [pytest.mark.slow, needs_compiler]
HERE = Path(__file__).parent
SANITIZERS = {"thread": ["-fsanitize=thread"], "address": ["-fsanitize=address,undefined"]}
MS = 10**6


class Call(NamedTuple):
    """One line of recording.c."""

    row: int
    job: int
    buffer: int
    stated: int
    release: int
    start: int
    end: int
    core: int
    core_count: int
    shares_core: int
    policy: int
    allocations: int


class Run:
    """What a recorded program printed, beside its table as CSV."""

    def __init__(self, folder, done):
        with (folder / "table.csv").open() as file:
            self.rows = list(csv.DictReader(file))
        lines = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("call ")]
        self.calls = [Call(*map(int, line)) for line in lines]
        self.counts = jobs_and_misses(done.stdout)
        self.notes = done.stderr

    def jobs_of(self, layer):
        return [call.job for call in self.calls if self.rows[call.row]["first_layer"] == layer]

    def first_on(self, device):
        return next(call for call in self.calls if self.rows[call.row]["device"] == device)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Export a table, and link it as `program` with a sanitizer. The fixed sources are compiled once."""
    objects = {}

    def build_(made, result, sanitizer="thread", main=("main", "recording", "dispatcher", "cores", "clock")):
        folder = tmp_path_factory.mktemp("project")
        workload = layerplan.Workload.model_validate(made)
        for name in "table.csv", ".":
            assert layerplan.export(workload, folder / name, result).violations == []
        compiler = ["cc", "-std=c99", "-g", "-pthread", "-I.", *STRICT, *SANITIZERS[sanitizer]]
        if sanitizer not in objects:
            sources = [*folder.glob("*.c"), *HERE.glob("*.c")]
            execute(folder, *compiler, "-c", *sources)
            objects[sanitizer] = folder
        linked = [objects[sanitizer] / f"{name}.o" for name in (*main, "jobs")]
        execute(folder, *compiler, "schedule.c", *linked, "-o", "program")
        return folder

    return build_


def record(folder, seconds, *pins, status=0):
    return Run(folder, execute(folder, "./program", seconds, "--priority", 0, *pins, status=status))


def task(name, period, keys=None, /, **layers):
    """A task that is never late, from each layer's times."""
    layers = [{"name": layer, "time": time} for layer, time in layers.items()]
    return {"name": name, "period": period, "deadline": NEVER_LATE, "layers": layers} | (keys or {})


def expected_jobs(workload, rows, milliseconds):
    """How many jobs of each task are released in this time, together with those of its leaders."""
    earliest = {row["task"]: float(row["release"]) for row in rows if row["job"] == "0"}
    after = {each.name: each.after for each in workload.tasks}
    counts = {}
    for name, timing in workload.timings().items():
        earliest[name] = max(earliest[other] for other in (name, *after[name]))
        counts[name] = max(0, math.ceil((milliseconds - earliest[name]) / timing.period))
    return counts


def check_waits(workload, run, seen):
    """Assert that each call came after all that the CSV table makes it wait for, and count those waits in `seen`."""
    timings = workload.timings()
    per_cycle = {name: int(cycle_of(timings) / timing.period) for name, timing in timings.items()}
    turns = {
        (call.row, call.job // per_cycle[run.rows[call.row]["task"]] + int(run.rows[call.row]["lap"])): call
        for call in run.calls
    }
    by_job = {(call.row, call.job): call for call in run.calls}
    for (number, hyperperiod), call in turns.items():
        row = run.rows[number]
        assert call.start >= call.release
        for other in row["waits_for"].split():
            assert by_job[int(other), call.job].end <= call.start
            seen["waits_for"] += 1
        for entry in row.get("reads_from", "").split():
            other, back = map(int, entry.split(":"))
            if awaited := turns.get((other, hyperperiod - back)):
                assert awaited.end <= call.start
                seen["reads_from"] += 1
        seen["laps"] += row["lap"] != "0"
    by_hardware = defaultdict(list)
    for number, hyperperiod in sorted(turns, key=lambda turn: (turn[1], float(run.rows[turn[0]]["start"]))):
        for hardware in workload.occupied()[run.rows[number]["device"]]:
            by_hardware[hardware].append(turns[number, hyperperiod])
    for calls in by_hardware.values():
        for first, second in itertools.pairwise(calls):
            assert first.end <= second.start
            seen["freed_by"] += run.rows[first.row]["device"] != run.rows[second.row]["device"]


def test_random_tables_run_every_row_once_and_keep_every_wait(build, cases):
    milliseconds = 120.25
    seen = Counter()
    for seed, made, _, result in itertools.islice(solved_pipelines(), cases or 8):
        made = made | {"tasks": [each | {"deadline": NEVER_LATE} for each in made["tasks"]], "chains": []}
        schedule = {"tasks": [each.model_dump(exclude={"response"}) for each in result.tasks]}
        run = record(build(made, schedule, "address" if seed % 3 == 0 else "thread"), milliseconds / 1000)
        workload = layerplan.Workload.model_validate(made)
        jobs = expected_jobs(workload, run.rows, milliseconds)
        assert run.counts == {name: (count, 0) for name, count in jobs.items()}, seed
        per_cycle = Counter(name for name, _ in {(row["task"], row["job"]) for row in run.rows})
        assert sorted((call.row, call.job) for call in run.calls) == [
            (number, job)
            for number, row in enumerate(run.rows)
            for job in range(int(row["job"]), jobs[row["task"]], per_cycle[row["task"]])
            if row["device"]
        ], seed
        check_waits(workload, run, seen)
        assert len({call.allocations for call in run.calls}) <= 1, "something was allocated during the run"
        seen["per job"] += result.per_job
        seen["instant rows"] += not all(row["device"] for row in run.rows)
    assert min(seen[key] for key in ("waits_for", "reads_from", "freed_by", "laps", "per job", "instant rows")) > 0, (
        seen
    )


@pytest.mark.parametrize(("action", "misses"), [("fail", 2), ("skip", 0)])
def test_a_job_that_fails_or_skips_ends_with_its_followers(build, action, misses):
    tasks = [
        task("leader", 10, **{action: {"a": 1}, "rest": {"b": 1}}),
        task("instant", 10, {"after": ["leader"]}, nothing={"a": 0}),
        task("follower", 10, {"after": ["instant"]}, follow={"a": 1}),
        task("reader", 10, {"reads": ["leader"]}, read={"b": 1}),
    ]
    result = placed(
        leader={action: ("a", 0), "rest": ("b", 1)},
        instant={"nothing": ("a", 2)},
        follower={"follow": ("a", 2)},
        reader={"read": ("b", 2)},
    )
    run = record(build({"devices": ["a", "b"], "tasks": tasks}, result), 0.04, status=1 if misses else 0)
    assert run.counts == dict.fromkeys(["leader", "instant", "follower"], (4, misses)) | {"reader": (4, 0)}
    assert run.jobs_of("rest") == run.jobs_of("follow") == [0, 2]
    assert ("failed in 2 jobs of task 'leader'" in run.notes) == bool(misses)


def two_stages(marker):
    """A task whose second device blocks, and one that runs `marker` on the first device after 19 periods."""
    tasks = [
        task("piped", 5, first={"a": 0.1}, blocked={"b": 0.1}),
        task("other", 100, {"release": 96}, **{marker: {"a": 1}}),
    ]
    result = placed(piped={"first": ("a", 0), "blocked": ("b", 1)}, other={marker: ("a", 96)})
    return {"devices": ["a", "b"], "tasks": tasks}, result


def test_a_stalled_device_costs_the_jobs_without_a_buffer_and_holds_up_no_other_task(build):
    run = record(build(*two_stages("unblock")), 0.1)
    assert run.jobs_of("first") == run.jobs_of("blocked") == list(range(17))
    assert len({call.buffer for call in run.calls if run.rows[call.row]["task"] == "piped"}) == 17
    assert run.counts == {"piped": (20, 3), "other": (1, 0)}


def test_a_callback_that_hangs_is_named_and_the_program_ends(build):
    run = record(build(*two_stages("work")), 0.1, status=1)
    assert run.counts == {"piped": (20, 20), "other": (1, 0)}
    assert "has not returned from task 'piped', layer 'blocked', on device 'b'" in run.notes


@pytest.fixture(scope="module")
def board(build):
    """Two profiled cores, a device that occupies both, and an accelerator that has no core of its own."""
    cores = two_cores()
    devices = [{"name": "cpu", "count": 2}, {"name": "both", "occupies": ["cpu0", "cpu1"]}, "g=pu"]
    names = ["cpu0", "cpu1", "both", "g=pu"]
    machine = {"devices": {"cpu": f"{cores['a']},{cores['b'].removeprefix('cpu:')}", "g=pu": "cuda:0"}}
    made = {"devices": devices, "machine": machine, "tasks": [task("t", 50, **{name: {name: 1} for name in names})]}
    return build(made, placed(t={name: (name, start) for start, name in enumerate(names)}))


def test_devices_are_pinned_to_their_profiled_cores_or_to_those_given(board):
    first, second = usable_cores()[:2]
    run = record(board, 0.01, f"g=pu={first}")
    pinned = {name: (run.first_on(name).core, run.first_on(name).core_count) for name in ("cpu0", "cpu1", "g=pu")}
    assert pinned == {"cpu0": (first, 1), "cpu1": (second, 1), "g=pu": (first, 1)}
    assert run.first_on("both").core_count == 2
    assert [run.first_on(name).shares_core for name in ("cpu0", "cpu1", "both", "g=pu")] == [1, 0, 1, 1]
    assert {call.policy for call in run.calls} == {os.SCHED_OTHER}


def test_one_core_is_enough_and_the_threads_are_real_time_where_allowed(board):
    core = usable_cores()[0]
    run = Run(board, execute(board, "taskset", "-c", core, "./program", 0.01))
    assert run.counts == {"t": (1, 0)}
    assert {call.core for call in run.calls} == {core}
    assert "'cpu1' was profiled on cores" in run.notes
    assert {call.policy for call in run.calls} == {os.SCHED_OTHER if "not allowed" in run.notes else os.SCHED_FIFO}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "usage"),
        (["0"], "usage"),
        (["nan"], "usage"),
        (["1s"], "usage"),
        (["1", "--priority", "99"], "from 0 to 98"),
        (["1", "npu=0"], "one of these devices: 'cpu0'"),
        (["1", "cpu0=5000"], "give cores that this process may use"),
        (["1", "cpu0=1-0"], "give cores that this process may use"),
    ],
)
def test_bad_arguments_are_refused(board, arguments, message):
    assert message in execute(board, "./program", *arguments, status=2).stderr


def test_ctrl_c_ends_the_sleep_until_a_distant_release(build):
    made = {"devices": ["a"], "tasks": [task("hourly", 3_600_000, work={"a": 1})]}
    folder = build(made, placed(hourly={"work": ("a", 0)}), "address")
    with subprocess.Popen([folder / "program", "1e9", "--priority", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(list(Path(f"/proc/{process.pid}/task").iterdir())) > 1)
            process.send_signal(signal.SIGINT)
            printed, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, jobs_and_misses(printed)) == (0, {"hourly": (1, 0)})


def test_a_sporadic_job_runs_with_its_follower_even_if_its_slot_comes_after_the_end(build):
    gap = {"min_gap": 10_000}
    tasks = [task("word", 400, gap, hear={"a": 1}), task("reply", 400, gap | {"after": ["word"]}, answer={"b": 1})]
    result = placed(word={"release": 350, "hear": ("a", 350)}, reply={"answer": ("b", 351)})
    run = record(build({"devices": ["a", "b"], "tasks": tasks}, result), 0.3)
    # The program submits once, as soon as it gets a core. After a stall of 0.3 s that is too late.
    jobs = run.counts["word"][0]
    assert run.counts == {"word": (jobs, 0), "reply": (jobs, 0)}
    assert run.jobs_of("hear") == run.jobs_of("answer") == list(range(jobs))


def replay(build, tasks, result, *arguments):
    """Return each task's starts as {job: ns}, and its jobs, misses, late, dropped, overruns and worst response."""
    folder = build({"devices": ["a"], "tasks": tasks}, result, "address", main=["replay"])
    starts = defaultdict(dict)
    counters = []
    for kind, *numbers in map(str.split, execute(folder, "./program", *arguments).stdout.splitlines()):
        if kind == "start":
            starts[int(numbers[0])][int(numbers[1])] = int(numbers[2])
        else:
            counters.append(tuple(map(int, numbers)))
    return starts, counters


def test_releases_do_not_drift_where_the_period_is_no_whole_number(build):
    starts, counters = replay(build, [task("t", "100/3", work={"a": 2})], placed(t={"work": ("a", 0)}), 100_001, 1)
    assert (starts[0][1], starts[0][3000]) == (33_333_333, 100_000 * MS)
    assert counters == [(3001, 0, 0, 0, 0, 2 * MS)]


def test_an_overloaded_table_drops_stale_jobs_and_starves_no_task(build):
    tasks = [task("slow", 10, {"deadline": 10}, long={"a": 8}), task("quick", 10, {"deadline": 10}, short={"a": 0.2})]
    starts, counters = replay(build, tasks, placed(slow={"long": ("a", 0)}, quick={"short": ("a", 8)}), 1000, 5)
    # Job 0 of `slow` ends at 40, and its job 1 is dropped. Job 2 is 20 ms behind, but runs, because the task has gone
    # without a job for as long. It ends at 80, when the same holds for job 4 of `quick`.
    assert list(starts[0].items())[:2] == [(0, 0), (2, 40 * MS)]
    assert next(iter(starts[1].items())) == (4, 80 * MS)
    for index, (jobs, misses, late, dropped, overruns, worst) in enumerate(counters):
        assert (jobs, misses, dropped, overruns) == (100, late + dropped, 100 - len(starts[index]), len(starts[index]))
        # A job is dropped only while its task has gone without one for less time than the table is behind.
        for served, following in itertools.pairwise(starts[index]):
            dropped_release = (following - 1) * 10 * MS
            assert dropped_release - served * 10 * MS < starts[index][following] - dropped_release
        assert max(starts[index]) >= 90
        assert worst < 100 * MS


def test_a_burst_of_arrivals_is_queued_up_to_the_limit_and_the_last_gets_a_slot_after_the_end(build):
    tasks = [task("word", 10, {"min_gap": 10, "deadline": 100}, hear={"a": 1})]
    starts, counters = replay(build, tasks, placed(word={"release": 0, "hear": ("a", 0)}), 300, 1, *[5] * 18, 299)
    assert starts[0] == {job: (job + 1) * 10 * MS for job in range(16)} | {16: 300 * MS}
    assert counters == [(19, 8, 6, 2, 0, 156 * MS)]


def test_rows_take_the_stated_times_with_a_segments_overhead_and_without_the_margin(build):
    made = {
        "devices": [{"name": "dla", "segment_overhead": 0.25}],
        "tasks": [task("t", 10_000, one={"dla": 1}, two={"dla": 0.5})],
    }
    run = record(build(made, placed(t={"one": ("dla", 0), "two": ("dla", 5)}) | {"objective_name": "margin"}), 0.01)
    assert float(run.rows[0]["end"]) > 5
    assert [call.stated for call in run.calls] == [1_750_000]
