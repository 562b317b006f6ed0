"""The numbers on each kind of page, worked out again from the page's JSON or CSV without any of the product's code."""

import math
import re
import statistics
from collections import Counter

import pytest

import layerplan
from layerplan.runtime.execution.measurements import Measurements
from support import sample_pages
from support.pages import answer_in, column, figures_in, tables_in

NAMES = [f"net{number}" for number in range(18)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "page.html"


def near(values, within=1e-5):
    return pytest.approx(list(values), rel=within)


def test_a_schedule(path):
    problem, entries = sample_pages.schedule(NAMES, path)
    responses = [entry["layers"][1]["start"] + 1 for entry in entries]
    tables = tables_in(path)
    assert column(tables["Tasks"], "response (ms)") == near(responses)
    assert column(tables["Tasks"], "slack (ms)") == near(200 - response for response in responses)
    busy = Counter()
    for task in problem["tasks"]:
        for layer in task["layers"]:
            busy.update(layer["time"])
    assert {row["device"]: row["load"] for row in tables["Devices"]} == {x: f"{busy[x] / 200:.1%}" for x in busy}
    assert float(re.search(r"response is ([\d.]+) ms", answer_in(path)[1])[1]) == pytest.approx(sum(responses), 1e-5)
    slacks = [float(row["text"].split()[1]) for row in figures_in(path)["Slack per task"]["rows"]]
    assert slacks == near(sorted(200 - response for response in responses))


def test_a_workload_that_does_not_fit(path):
    problem = sample_pages.overloaded(NAMES, path)
    period = problem["tasks"][0]["period"]
    figures = figures_in(path)
    assert list(figures) == ["The load that the devices would need", "The nearest miss", "Slack per task"]
    loads = [(row["name"], row["text"], row["is_late"]) for row in figures[next(iter(figures))]["rows"]]
    assert loads == [("net0", "overloaded: 133.3%", True), ("gpu", f"overloaded: {18 / period:.1%}", True)]
    # The first device never rests, so the last task's fourth job ends after four rounds and its own second layer.
    late_by = 4 * period / 0.75 + 1 - (3 * period + 1.5 * period)
    worst = figures["Slack per task"]["rows"][0]
    assert (worst["name"], float(worst["text"].split()[2])) == ("net17", pytest.approx(late_by, 1e-5))
    assert answer_in(path)[0] == "bad"


def test_a_selection_that_is_not_the_best(path):
    problem, _ = sample_pages.selection(NAMES[:1], path)
    tables = tables_in(path)
    assert column(tables["Resources"], "share") == near([100 * 10 / 35, 100 * 1 / 5], 1e-2)
    assert problem["capacity"] == {"memory": 35, "power": 5}
    # Memory is the fuller, but it is power that the best variant lacks.
    assert 'The budget that binds is "power"' in answer_in(path)[1]
    figures = figures_in(path)
    assert [row["name"] for row in figures["Use of each resource"]["rows"]] == ["power", "memory"]
    reasons = [(row["gain in score"], row["why it lost"]) for row in tables["Why each better variant lost"]]
    assert reasons == [("14", 'It would take 9 of "power", which has 5.'), ("7", "It fits within every budget.")]
    gains = figures["What more of each resource would buy"]["rows"]
    assert (gains[0]["name"], {row["text"] for row in gains}) == ("no more", {"+7: net0 → net0-1"})


def test_a_plan(path):
    _, result = sample_pages.plan(NAMES[:3], path)
    tables = tables_in(path)
    assert column(tables["Ladder"], "score") == [150, 153]
    figures = figures_in(path)
    for number, level in enumerate(result["levels"]):
        timeline = figures[f"Timeline of level {number}, which scores {level['score']}"]
        assert [key["name"] for key in timeline["legend"]] == [f"{name} (v{number})" for name in NAMES[:3]]
        (gpu,) = (track for track in timeline["tracks"] if track["name"] == "gpu")
        assert [group["start"] for group in gpu["groups"]] == [[each["layers"][1]["start"]] for each in level["tasks"]]
    too_slow, *open_ones = (row["why it lost"] for row in tables["Why each better variant lost"])
    assert too_slow.startswith('It has no schedule: layer "head" of "net0" takes at least 300 ms')
    assert [reason.split(",")[0] for reason in open_ones] == ["No schedule is known for it"] * 2


def test_a_mapping(path):
    problem, placement = sample_pages.mapping(NAMES, path)
    owners = {element: task["name"] for task in problem["running"] for element in task["elements"]}
    lost = Counter(owners[element] for element in placement.values())
    rows = tables_in(path)["Preempted tasks"]
    assert {row["running task"]: (int(row["loses"]), row["slows by"]) for row in rows} == {
        name: (count, f"{count / 16:.1%}") for name, count in lost.items()
    }
    picture = figures_in(path)["The accelerator"]
    looks = [(key["colour"], key["pattern"]) for key in picture["legend"]]
    assert len(set(looks)) == len(looks) == len(lost) + 2
    for element in picture["elements"]:
        owner = owners[element["name"]]
        named = picture["legend"][element["series"]]["name"].rpartition(": ")[2]
        assert named == (owner if owner in lost else "other running tasks")


def test_a_run_that_drops_jobs_and_changes_level(path):
    saved = sample_pages.run(NAMES[:3], path)
    assert answer_in(path)[1].startswith("late: 36 of 1,500 jobs missed a deadline")
    tables = tables_in(path)
    assert column(tables["Responses"], "worst (ms)") == [task["worst"] for task in saved["tasks"]]
    assert "planned (ms)" not in tables["Responses"][0]
    assert column(tables["Responses by level"], "planned (ms)") == [each["planned"] for each in saved["levels"]]
    assert (tables["Blocks"][0]["task"], column(tables["Blocks"], "over by (ms)")) == ("net2", [3, None, None])
    figures = figures_in(path)
    traces = {trace["name"]: trace for trace in figures["Worst response over time"]["traces"]}
    assert (traces["net0, planned"]["x"], traces["net0, planned"]["y"]) == ([0, 4, 10], [4 / 20, 7 / 20, 7 / 20])
    assert traces["dropped or failed"]["x"] == [2.5, 7]
    assert min(traces["dropped or failed"]["y"]) > 1
    assert figures["How the jobs ended"]["rows"][0]["pieces"][0]["end"] == pytest.approx(100 * 12 / 500)
    first, last = figures["Measured against planned"]["opening"]
    assert first < 704 < 709 < last < first + 300


def test_a_runs_timeline_begins_with_a_plan_for_time_0(path):
    saved = sample_pages.run(["a"], path)
    started_late = ("a", 0, "stem", "gpu", 3, 4, 0, 2)
    layerplan.report_run(Measurements(**saved, recent=[started_late]), path)
    assert figures_in(path)["Measured against planned"]["extent"] == [0, 4]


def test_a_simulation(path):
    policies = sample_pages.simulation(NAMES, path)["policies"]
    tables = tables_in(path)
    assert column(tables["Policies"], "tolerance") == [math.floor(1000 * x["tolerance"]) / 1000 for x in policies]
    assert column(tables["Policies"], "misses") == [sum(task["misses"] for task in x["tasks"]) for x in policies]
    for policy in policies:
        assert column(tables["Worst responses"], policy["name"]) == near((x["worst"] for x in policy["tasks"]), 1e-3)
    bars = figures_in(path)["Tolerance"]["rows"]
    assert [(row["pieces"][0]["end"], row["is_late"]) for row in bars] == [
        (policy["tolerance"], policy["tolerance"] < 1) for policy in policies
    ]


def test_a_sweep(path):
    points = sample_pages.sweep_map(NAMES, path)["points"]
    assert answer_in(path)[1].startswith(f"{sum(point['margin'] >= 1 for point in points)} of 45 points fit.")
    assert column(tables_in(path)["Points"], "margin") == pytest.approx([x["margin"] for x in points], abs=1e-3)
    grid = figures_in(path)["Margin"]
    for row in grid["rows"]:
        for rate, cell in zip(grid["headings"], row["cells"], strict=True):
            margin = 40 * float(row["name"]) / float(rate)
            assert float(cell["lines"][0].removeprefix("✕ ")) == pytest.approx(margin, abs=0.01)
            assert (cell["shade"] < 0) == cell["lines"][0].startswith("✕") == (margin < 1)
    points = sample_pages.sweep_curve(NAMES, path)["points"]
    assert figures_in(path)["Margin"]["traces"][0]["y"] == [point["margin"] for point in points]


def test_arrivals(path):
    trials = sample_pages.arrivals(NAMES, path)["trials"]
    assert "load of 0.8, the preempt policy meets 100.00%" in answer_in(path)[1]
    assert column(tables_in(path)["Trials"], "deadlines met") == near((100 * trial["met"] for trial in trials), 1e-4)
    lines = figures_in(path)["Background frames lost"]["traces"]
    assert [line["y"] for line in lines] == [[trial["frame_loss"] for trial in trials[::3]]] * 3
    # The three are equal, so each is drawn thinner than the one under it.
    assert lines[0]["line"]["width"] > lines[1]["line"]["width"] > lines[2]["line"]["width"]


def test_a_replay_with_blank_readings_from_3600_seconds(path):
    saved = sample_pages.governor(NAMES[:4], path)
    tables = tables_in(path)
    regrets = [policy["regret"] for policy in saved["policies"].values()]
    assert column(tables["Policies"], "regret") == pytest.approx(regrets, abs=1e-4)
    switches = tables["The governor's switches"]
    assert column(switches, "seconds") == [switch["seconds"] for switch in saved["switches"]]
    assert switches[0]["level"].startswith("0 (net0) → ")
    assert [row["name"] for row in tables["Levels"]] == NAMES[:4]
    headroom = figures_in(path)["Over time"]["traces"][0]
    points = list(zip(headroom["x"], headroom["y"], strict=True))
    assert points[0] == (3600, 1 - 0.125 - 0.1)
    assert (3700, None) in points
    assert [time for time, value in points if 3700 < time <= 4099 and value is not None] == [4099]


def test_a_ladder(path):
    variants = sample_pages.ladder(NAMES, path)["variants"]
    rows = tables_in(path)["Variants"]
    assert column(rows, "speed-up") == pytest.approx([8 / each["latency_ms"] for each in variants], abs=0.051)
    assert column(rows, "accuracy") == pytest.approx([each["quality"] for each in variants], abs=5e-4)
    widths = figures_in(path)["Widths kept per layer"]["rows"][0]["cells"]
    assert [int(cell["lines"][0]) for cell in widths] == [each["step"]["widths"]["net0"] for each in variants]


def test_a_study(path):
    runs = sample_pages.study(NAMES, path)
    summary = tables_in(path)["Solvers on 18 workloads, with 2 seeds and 1 s a run"]
    assert [row["decided (%)"] for row in summary] == ["100", "100", "16.7"]
    for row in summary:
        own = [run for run in runs if run["solver"] == row["solver"]]
        gaps = [float(run["objective"]) / 100 - 1 for run in own if run["objective"]]
        assert float(row["gap to best (%)"]) == pytest.approx(100 * statistics.mean(gaps), abs=0.0051)
        median = statistics.median(float(run["seconds_to_target"] or math.inf) for run in own)
        assert column([row], "to target (s)") == [None if median == math.inf else float(f"{median:.3g}")]
    for exported in ("tables.md", "tables.tex"):
        assert (path.with_suffix("") / exported).read_text("utf-8").count("(3/6) means that only 3 of 6 runs") == 2
