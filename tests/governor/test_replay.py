"""Traces and levels as users have them, the three rules, hindsight, and `layerplan govern`."""

import json
import math
import re
import shlex
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import layerplan
from layerplan import InputError
from layerplan.runtime.governor.ladder import GovernorLadder
from layerplan.runtime.governor.replay.costs import hindsight, outcome
from layerplan.runtime.governor.replay.levels import read_ladder
from layerplan.runtime.governor.replay.rules import BackoffRule, ThresholdRule, WindowRule
from layerplan.runtime.governor.replay.trace import read_trace

FOOTPRINTS = ((0.1, 0.0, 0.0), (0.3, 0.2, 0.0), (0.6, 0.2, 0.5))
LEVELS = {"footprints": [list(x) for x in FOOTPRINTS], "scores": [1, 2, 4]}
TX2 = (
    "RAM 2000/8000MB (lfb 2x4MB) SWAP 0/39MB (cached 0MB) CPU [20%@345,off,40%@345] EMC_FREQ 90% GR3D_FREQ {}% GPU@31C "
)
TX2 += "VDD_SYS_GPU 153/153 VDD_IN 3000/1840\n"
ORIN = "12-31-2024 23:59:{} RAM 4000/8000MB (lfb 1x4MB) CPU [10%@729] GR3D_FREQ 0%@[305] tj@48.5C "
ORIN += "VDD_GPU_SOC 2000mW/1mW VIN_SYS_5V0 4000mW/1mW VDDQ_VDD2_1V8AO 301mW/301mW\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="trace.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("seconds,compute,memory\n0,0.25,0.5\n60,0.75,\n", {}),
        ("My board\n\nSeconds ; Compute;MEMORY\r\n0;0,25;0,5\r\n;;\r\n60;0,75;n/a\r\n", {}),
        ("# rate,2\n# by,me\nminute,compute,memory\n0,25%,50 %\n1,75%,NaN\n", {}),
        ("t_s,compute,memory\n0,25%,0.5\n60,75\n", {"compute": "compute/100"}),
        (
            "ms,cpu a,cpu b,used,total\n0,10,15,2,4\n60000,70,5,,4\n",
            {"seconds": "ms*0.001", "compute": "cpu a + cpu b / 100", "memory": "used/total"},
        ),
    ],
)
def test_one_trace_in_many_spellings(saved, text, columns):
    trace = read_trace(saved(text), columns)
    assert trace.seconds.tolist() == [0, 60]
    np.testing.assert_array_equal(trace.others, [[0.25, 0.5, 0], [0.75, math.nan, 0]])


def test_samples_that_share_a_time_are_spread_and_other_columns_are_named(saved):
    trace = read_trace(saved("seconds,compute,fan\n0,0,on\n0,0,on\n1,0,off\n2,0,on\n2,0,on\n9,0,on\n"), {})
    assert trace.seconds.tolist() == [0, 0.5, 1, 2, 2.5, 9]
    assert trace.notes == ['These columns are not used: "fan".']


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("seconds,compute\n0,0\n5,0\n4,0\n", {}, "line 4: time runs backwards, from 5 to 4 s"),
        ("seconds,compute\n0,1\n1,45\n", {}, 'line 3, compute: 45 looks like a percentage.*"compute=compute/100"'),
        ("seconds,power\n0,4500\n1,4600\n", {}, "4500 looks like an amount"),
        ("seconds,compute,memroy\n0,0,0\n1,0,0\n", {}, 'unknown column "memroy"; did you mean "memory"'),
        ("seconds,cpu\n0,0\n1,0\n", {}, 'only "cpu"; say which'),
        ("seconds,cpu\n0,0\n1,0\n", {"compute": "cpus/100"}, 'unknown column "cpus"; did you mean "cpu"'),
        ("seconds,cpu\n0,0\n1,0\n", {"compute": "cpu/0"}, "divides by 0"),
        ("seconds,cpu\n0,0\n1,0\n", {"comptue": "cpu"}, 'did you mean "compute"'),
        ("seconds,ms\n0,55\n1,60\n", {"slowdown": "ms"}, "slowdown=ms/first"),
        ("time,compute\n0,0\n1,0\n", {}, "has no column seconds"),
        ("seconds,compute\n0,0\n,0\n", {}, "line 3: has no time"),
        ("seconds,compute\n3,0\n3,0\n", {}, "the same time on every line"),
        ("seconds,compute\n0,-0.2\n1,0\n", {}, "line 2, compute: -0.2 is too small"),
        ("seconds,compute\n0,0.1\n1,high\n", {}, 'line 3, column "compute": "high" is not a number'),
        ("seconds,compute,Compute\n0,0,0\n1,0,0\n", {}, "two columns are named"),
        ("seconds,compute\n0,0.5\n", {}, "fewer than two samples"),
        ("0,0.5\n1,0.5\n", {}, "has no header"),
        ("22:01:04,0.5\n22:01:05,0.5\n", {}, "has no header"),
        ("seconds,memory,gpu\n0,0.5,9\n1,0.5,9\n", {}, "has no column compute.*--column compute=0"),
        ("time,compute\n22:01:04,0\n22:01:03,0\n", {}, "line 3: time runs backwards"),
        ("time,compute\n22:01:04,0\nsoon,0\n", {}, 'line 3, column "time": "soon" is not a time'),
        ("time,compute\n2026-02-28 22:01:04,0\n2026-02-30 22:01:04,0\n", {}, 'line 3: "2026-02-30" is not a date'),
    ],
)
def test_faults_in_a_trace_are_named(saved, text, columns, message):
    with pytest.raises(InputError, match=message):
        read_trace(saved(text), columns)


def test_a_tegrastats_log_gives_the_busier_of_cpu_and_gpu(saved):
    log = saved(TX2.format(5) + TX2.format(80) + "RAM 20", "tx2.log")
    trace = read_trace(log, {}, power_budget=10, interval=0.5)
    assert trace.others.tolist() == [[0.3, 0.25, 0.3], [0.8, 0.25, 0.3]]
    assert (trace.seconds.tolist(), trace.notes) == (
        [0, 0.5],
        ["Lines that hold no sample are skipped: 1, from line 3."],
    )
    assert read_trace(log, {"compute": "cpu_pct/100"}).others.tolist() == [[0.3, 0.25, 0]] * 2
    with pytest.raises(InputError, match="in watts"):
        read_trace(log, {}, power_budget=15_000)


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [
        ("22:01:04", "22:01:06", 2),
        ("23:59:59.25", "0:00:01.5", 2.25),
        ("11:59:59 AM", "12:00:01 PM", 2),
        ("11:59:59 PM", "12:00:01 AM", 2),
        ("2026-12-31T23:59:59Z", "2027-01-02T00:00:01Z", 86_402),
        ("2026-10-25T02:59:59+02:00", "2026-10-25T02:00:01+01:00", 2),
        ("2026/03/04 10:00:00.100", "2026/03/04 10:00:00.600", 0.5),
        ("03-04-2026 23:59:59", "03-05-2026 00:00:01", 2),
        ("03.04.2026 23:59:59", "04.04.2026 00:00:01", 2),
    ],
)
def test_clock_times_in_a_table_and_in_a_log(saved, first, second, apart):
    tables = [saved(f"{name},compute\n{first},0.1\n{second},0.2\n", f"{name}.csv") for name in ("When", "minute")]
    log = saved(f"[{first}] {TX2.format(5)}[{second}] {TX2.format(5)}", "tx2.log")
    for path in (*tables, log):
        assert np.diff(read_trace(path, {}).seconds) == pytest.approx([apart])


def test_what_nvidia_smi_records_replays(saved):
    text = "timestamp, utilization.gpu [%]\n2026/03/04 10:00:00.123, 45 %\n2026/03/04 10:00:01.123, 7 %\n"
    assert read_trace(saved(text), {"compute": "utilization.gpu [%]"}).others[:, 0].tolist() == [0.45, 0.07]


@pytest.mark.parametrize(
    ("fields", "message", "formula", "compute"),
    [
        ("GR3D_FREQ @[900,900] VDD_GPU 9000mW/1mW/1mW", "no load of the GPU.*vdd_gpu_mw", "vdd_gpu_mw/10000", 0.9),
        ("cpu@50C", "no load of the GPU.*compute=cpu_pct/100", "cpu_pct/100", 0.05),
        ("GR3D_FREQ 14%@[407] NVDLA0_FREQ @1600", r"a DLA at work.*max\(", "max(cpu_pct,gpu_pct)/100", 0.14),
        ("GR3D_FREQ 1%@[407] NVDLA0 off NVDLA1 1600", "a DLA at work", "0", 0),
    ],
)
def test_a_device_that_a_log_does_not_measure_is_not_idle(saved, fields, message, formula, compute):
    log = saved(f"RAM 1/8MB (lfb 1x4MB) CPU [5%@972] {fields}\n" * 2, "board.log")
    with pytest.raises(InputError, match=message):
        read_trace(log, {})
    assert read_trace(log, {"compute": formula}).others[:, 0].tolist() == [compute] * 2


def test_a_line_without_the_gpus_load_is_a_missing_reading(saved):
    log = saved(TX2.format(80) + TX2.replace("{}%", "@[900] NVDLA0 off"), "tx2.log")
    np.testing.assert_array_equal(read_trace(log, {}).others[:, 0], [0.8, math.nan])


def test_a_newer_log_has_times_and_rails_to_add(saved):
    trace = read_trace(saved("".join(map(ORIN.format, (57, 57, 58))), "orin.log"), {}, power_budget=12)
    assert (trace.seconds - trace.seconds[0]).tolist() == [0, 0.5, 1]
    assert trace.others[0].tolist() == [0.1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(LEVELS)),
        ("a.csv", "Name;Score;compute;memory;power\nnano;1;10%;0;0\nsmall;2;0,3;0,2;0\nbig;4;0,6;0,2;0,5\n"),
        (
            "a.yaml",
            "levels:\n- {name: no, score: 1, compute: 1e-1}\n- {score: 2, footprint: {compute: .3, memory: .2}}\n"
            "- {score: 4, footprint: [.6, .2, .5]}",
        ),
    ],
)
def test_written_levels(saved, name, text):
    assert read_ladder(saved(text, name), None, 7) == GovernorLadder(
        FOOTPRINTS, (1, 2, 4), overload_cost=30, switch_cost=7
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{status: optimal, tasks: [], levels: null}", "plan PLAN --ladder"),
        ("levels: [{compute: 0.1, scor: 1}]", 'did you mean "score"'),
        ("levels: [{footprint: {cpu: 0.1}}]", 'unknown resource "cpu"'),
        ("levels: [{compute: 0.1, score: 1}, {compute: 0.2}]", "2 footprints but 1 scores"),
        ("levels: [{compute: 40}]", "write 0.4 for 40%"),
        ("scores: [1]", "give either"),
    ],
)
def test_faults_in_levels_are_named(saved, text, message):
    with pytest.raises(InputError, match=f"levels.yaml: .*{message}"):
        read_ladder(saved(text, "levels.yaml"), None, None)


def levels_of(rule, headrooms):
    return [rule.observe(second, free, 0.9, 0.9) for second, free in enumerate(headrooms)]


def test_the_threshold_rule():
    assert levels_of(ThresholdRule(FOOTPRINTS, 0, 0.2), [0.5, 0.5, 0.5, 0.1, -0.1, math.nan]) == [1, 2, 2, 2, 1, 1]


def test_the_back_off_rule_doubles_its_wait_after_a_short_climb():
    headrooms = [0.5, 0.5, 0.5, -0.1, 0.5, 0.5, 0.5, 0.5]
    assert levels_of(BackoffRule(FOOTPRINTS, 0, 0.2, wait=2), headrooms) == [0, 0, 1, 0, 0, 0, 0, 1]


def test_the_window_rule_keeps_the_most_cautious_advice():
    # At level 2, -0.2 leaves 0.4 for us: room for level 1 only.
    assert levels_of(WindowRule(FOOTPRINTS, 0, seconds=3), [0.8, -0.2, 0.6, 0.6, 0.6]) == [2, 1, 1, 1, 2]


@given(
    st.lists(st.tuples(st.sampled_from([0.5, 3.0]), *[st.booleans()] * 3), min_size=1, max_size=5), st.integers(0, 9)
)
def test_hindsight_is_the_cheapest_of_all_sequences_of_levels(samples, switch_cost):
    ladder = GovernorLadder.of(FOOTPRINTS, [1, 2, 4], 5, switch_cost)
    durations, overdrawn = np.array([x[0] for x in samples]), np.array([x[1:] for x in samples])

    def cost(levels):
        return outcome(ladder, durations, np.array(levels), overdrawn[range(len(samples)), levels]).cost

    cheapest = min(cost([0, *rest]) for rest in product(range(3), repeat=len(samples) - 1))
    assert cost(hindsight(ladder, durations, overdrawn)) == pytest.approx(cheapest)


def test_a_replay_adds_our_own_slowed_load_back(saved):
    rows = "".join(f"{second},0.3,{50 if second < 100 else 75}\n" for second in range(200))
    replay = layerplan.govern(LEVELS, saved("seconds,compute,ms\n" + rows), columns={"slowdown": "ms/first"})
    ours, best = replay.courses["governor"], replay.courses["hindsight"]
    assert ours.headroom[[99, 100, 199], 0] == pytest.approx([1 - 0.3 - 0.6, 1 - 0.3 - 0.9, 1 - 0.3 - 0.45])
    assert ours.outcome.overload_seconds == 1
    # A second at level 0 loses 3, a hundred at level 1 lose 2 each, and two switches cost 10 each.
    assert (best.outcome.cost, best.regret) == (pytest.approx(223 / 200), 0)
    assert ours.regret == pytest.approx(ours.outcome.cost - 223 / 200)


@pytest.mark.slow
def test_the_command_saves_and_draws(cli, examples, tmp_path, open_page):
    (trace := tmp_path / "<b>busy.csv").write_text((examples / "busy_board.csv").read_text())
    arguments = "govern", "--levels", examples / "levels.yaml", "--trace", trace
    done = cli(*arguments, "--json", "-o", "replay.json", "--report", "replay.html")
    result = json.loads(done.stdout)
    assert result == json.loads((tmp_path / "replay.json").read_text())
    assert result["version"] == 1
    assert (
        len(result["switches"])
        == result["policies"]["governor"]["switches"]
        < result["policies"]["thresholds"]["switches"] / 5
    )
    page = open_page(tmp_path / "replay.html")
    assert page.inner_text("h1") == "The governor on <b>busy.csv"
    assert page.locator("section", has_text="The governor's switches").locator("tbody tr").count() == len(
        result["switches"]
    )
    (tmp_path / "trace.json").symlink_to(trace)
    refused = cli(*arguments, "-o", "trace.json")
    assert (refused.returncode, "is an input" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_a_plans_ladder_is_taken_as_it_is(examples, tmp_path):
    result = layerplan.solve(layerplan.load(examples / "drone.yaml"), ladder=True, iterations=2)
    (tmp_path / "plan.json").write_text(result.to_json())
    for levels in result, tmp_path / "plan.json":
        ladder = layerplan.govern(levels, examples / "busy_board.csv").ladder
        assert list(zip(ladder.footprints, ladder.scores, strict=True)) == [
            (x.footprint, x.score) for x in result.levels
        ]


@pytest.mark.slow
def test_the_manuals_examples_run(cli, examples, tmp_path):
    manual = (examples.parent / "docs/governor.md").read_text(encoding="utf-8")
    loop, command, printed = (
        re.findall(rf"```{kind}\n(.*?)```", manual, re.DOTALL)[0] for kind in ("python", "sh", "text")
    )
    (tmp_path / "examples").symlink_to(examples)
    assert cli(*shlex.split(command.splitlines()[0])[1:]).stdout == printed
    pytest.importorskip("psutil")
    ran = []
    exec(loop, {"models": [ran.append] * 3, "camera": range(5)})
    assert ran == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "options", "samples"),
    [
        ("jetson_agx_orin_500ms.csv", {"columns": {"compute": "cpu_mean_pct/100"}}, 4111),
        ("jetson_agx_orin_500ms.csv", {"columns": {"compute": "max(cpu_mean_pct,gpu_pct)/100"}}, 4111),
        ("jetson_tx2_1s.tegrastats.log", {}, 432),
        ("jetson_tx2_1s.tegrastats.log", {"power_budget": 15}, 432),
        ("pixel8pro_yolo640_60s.csv", {"columns": {"slowdown": "median_ms/first"}}, 30),
    ],
)
def test_on_recorded_traces_the_governor_beats_the_window_rule(shared, examples, name, options, samples):
    replay = layerplan.govern(examples / "levels.yaml", shared / "data/traces" / name, **options)
    levels = replay.courses["governor"].levels
    assert (len(levels), levels.max()) == (samples, 3)
    assert (np.diff(levels) < 0).any()
    assert replay.courses["governor"].regret < replay.courses["window"].regret


def test_on_the_manuals_example_the_governor_beats_every_rule(examples):
    courses = layerplan.govern(examples / "levels.yaml", examples / "busy_board.csv").courses
    assert courses["governor"].regret < min(courses[rule].regret for rule in ("thresholds", "back-off", "window"))
