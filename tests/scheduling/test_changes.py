"""`--set` and `apply_changes` give the workload that editing its file would give."""

import json
import re
from pathlib import Path

import pytest
import yaml

import layerplan
from layerplan import InputError, Plan, Workload, apply_changes

BOARD = """
devices:
  - {name: cpu, count: 2, power: 1}
  - gpu
  - {name: dla, count: 2, segment_overhead: 0.4}
  - {name: both, occupies: [dla1, gpu]}
capacity: {memory: 100}
tasks:
  - name: det_front
    rate: 30
    layers:
      - {name: stem, time: {cpu: 8, cpu0: 6, gpu: 2, dla: 3, both: 1}}
      - {name: head, time: {cpu: 4, gpu: 1}, transfer: {gpu: 0.5, cpu: {dla: 0.2}}}
  - {name: det_rear, period: 50, deadline: 40, layers: [{name: net, time: {gpu: 5, cpu1: 9}}]}
  - {name: track.v2, period: 100/3, after: det_front, layers: [{name: match, time: {cpu: 1}}]}
  - {name: act, rate: 30, after: track.v2, layers: [{name: go, time: {cpu: 2}}]}
chains:
  - {name: brake, path: [det_front, track.v2], max_age: 60}
"""
TINY = "devices: [gpu]\ntasks: [{name: a, period: 10, layers: [{name: net, time: {gpu: 12}}]}]"


def board(*edits):
    """The workload of BOARD after replacing each old text by the new one that follows it."""
    text = BOARD
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return Workload.model_validate(yaml.safe_load(text))


NO_BOTH = ("  - {name: both, occupies: [dla1, gpu]}\n", "", ", both: 1", "")
AS_EDITS = [
    ({"det_rear.rate": 25}, ("period: 50", "rate: 25")),
    ({"det_front.rate": "45"}, ("rate: 30", "rate: 45", "period: 100/3", "rate: 45")),
    ({"det_front.period": "100/7"}, ("rate: 30", "period: 100/7", "100/3", "100/7")),
    ({"det_*.deadline": 20}, ("deadline: 40", "deadline: 20", "name: det_front", "name: det_front\n    deadline: 20")),
    ({"det_*.deadline": 20, "det_front.deadline": None}, ("deadline: 40", "deadline: 20")),
    ({"track.v2.weight": 3, "brake.weight": 2}, ("period: 100/3", "period: 100/3, weight: 3", "60}", "60, weight: 2}")),
    ({"det_rear.release": "auto", "brake.max_age": "null"}, ("40,", "40, release: auto,", ", max_age: 60", "")),
    ({"capacity.power": 9, "capacity.memory": 50}, ("memory: 100", "memory: 50, power: 9")),
    ({"gpu.speed": 0.8}, ("gpu: 2,", "gpu: 2.5,", "gpu: 1}", "gpu: 1.25}", "gpu: 5,", "gpu: 6.25,")),
    ({"dla.speed": 2}, ("dla: 3", "dla: 1.5", "0.4", "0.2")),
    ({"both.speed": 2}, ("both: 1", "both: 0.5", "[dla1, gpu]", "[dla1, gpu], segment_overhead: 0.2")),
    ({"cpu.power": 2, "gpu.max_segments": 3}, ("power: 1", "power: 2", "- gpu", "- {name: gpu, max_segments: 3}")),
    ({"cpu.count": 3}, ("cpu, count: 2", "cpu, count: 3")),
    ({"cpu.count": 1}, ("cpu, count: 2", "cpu, count: 1", ", cpu1: 9", "")),
    ({"dla.count": 1}, ("dla, count: 2", "dla, count: 1", *NO_BOTH)),
    ({"gpu.count": 2}, ("- gpu", "- {name: gpu, count: 2}", "[dla1, gpu]", "[dla1, gpu0]")),
    (
        {"dla2.speed": 1, "dla.count": 3, "dla*.speed": 2},
        ("2, segment_overhead: 0.4", "3, segment_overhead: 0.2", "a: 3", "a: 1.5"),
    ),
]


@pytest.mark.parametrize(("changes", "edits"), AS_EDITS, ids=[str(changes) for changes, _ in AS_EDITS])
def test_a_change_equals_an_edit_of_the_file(changes, edits):
    workload = board()
    assert apply_changes(workload, changes).content_hash() == board(*edits).content_hash()
    assert workload == board()
    assert apply_changes(Plan.of(workload), changes).content_hash() == Plan.of(board(*edits)).content_hash()


def test_one_member_of_a_pool_changes_alone():
    changed = apply_changes(board(), {"cpu.speed": 2, "cpu1.speed": 0.5, "dla0.speed": 2, "cpu0.power": 3})
    assert changed.tasks[0].layers[0].time == {"both": 1, "cpu0": 3, "cpu1": 16, "dla0": 1.5, "dla1": 3, "gpu": 2}
    assert changed.device_power() == {"cpu0": 3, "cpu1": 1}
    overheads = {device.name: device.segment_overhead for device in changed.segmented_devices()}
    assert overheads == {"dla0": 0.2, "dla1": 0.4, "both": 0.4}


def test_a_count_of_zero_removes_the_device_and_what_occupies_it():
    changed = apply_changes(board(), {"dla.count": 0})
    assert changed.device_names() == ["cpu0", "cpu1", "gpu"]
    assert changed.tasks[0].layers[0].time == {"cpu0": 6, "cpu1": 8, "gpu": 2}


def test_a_pool_grows_in_a_file_that_lists_its_members():
    written_out = Workload.model_validate(json.loads(board().to_json()))
    assert apply_changes(written_out, {"cpu.count": 3}) == board("cpu, count: 2", "cpu, count: 3")


def test_every_variant_of_a_plan_gets_the_speed(examples):
    plan = apply_changes(layerplan.load(examples / "drone.yaml", Plan), {"gpu.speed": 2, "depth.min_score": 70})
    assert [variant.layers[0].time["gpu"] for variant in plan.tasks[0].variants] == [2, 4.5, 9.5]
    assert (plan.tasks[1].min_score, plan.sources) == (70, (examples / "drone.yaml",))


def test_what_fits_exactly_at_a_speed_is_not_lost_to_rounding():
    layers = [{"name": name, "time": {"gpu": 2}} for name in "abc"]
    workload = Workload(devices=["gpu"], tasks=[{"name": "a", "period": 20, "layers": layers}])
    assert layerplan.solve(apply_changes(workload, {"gpu.speed": 0.3}), iterations=1).objective == pytest.approx(20)


def test_changes_in_a_row_are_recorded_as_one():
    twice = apply_changes(apply_changes(board(), {"gpu.speed": 2, "act.weight": 2}), {"gpu.speed": 2, "act.weight": 3})
    assert twice.changes == {"gpu.speed": 4, "act.weight": 3}
    assert twice == apply_changes(board(), twice.changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"det_frnt.rate": 5}, '--set det_frnt.rate=5: unknown task "det_frnt"; did you mean "det_front"'),
        ({"det_rear.rte": 5}, 'unknown key "rte"; did you mean "rate"?'),
        ({"gpu.sped": 5}, 'unknown key "sped"; did you mean "speed"?'),
        ({"brak.max_age": 5}, 'unknown chain "brak"; did you mean "brake"?'),
        ({"gpu.rate": 5}, '"rate" is a key of a task, and "gpu" is a device; for a device, use one of "speed"'),
        ({"cam*.rate": 5}, 'no task matches "cam*"; the names are "det_front"'),
        ({"capacity.memry": 5}, 'unknown resource "memry"; did you mean "memory"?'),
        ({"rate": 5}, '"rate" is not NAME.KEY'),
        ({"gpu.speed": 0}, "--set gpu.speed=0: a speed is a number above zero"),
        ({"gpu.speed": 1e-30}, "is over 24 hours"),
        ({"gpu.speed": [1, 2]}, "give one value; `sweep` takes several"),
        ({"cpu.count": 1.5}, "a count is a whole number from 0 to 1,000"),
        ({"cpu0.count": 2}, '"cpu0" is one member of a pool; set the count of "cpu"'),
        ({"cpu.count": 0}, 'layer "match": no device can run this layer'),
        ({"det_rear.rate": "fast"}, 'rate: "fast" is not a number'),
        ({"act.rate": 10}, 'it is after "track.v2", but their periods are'),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        apply_changes(board(), changes)


def test_another_kind_of_problem_is_refused(examples):
    with pytest.raises(InputError, match="of a workload or plan"):
        apply_changes(layerplan.load(examples / "variants.yaml"), {"a.rate": 1})


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command in this process, beside a workload that fits only on a faster GPU."""
    from typer.testing import CliRunner

    from layerplan.cli import app

    monkeypatch.chdir(tmp_path)
    Path("w.yaml").write_text(TINY)
    return lambda line: CliRunner().invoke(app, line.split())


def test_a_result_holds_only_with_the_changes_that_it_names(command):
    assert command("schedule w.yaml --set gpu.speed=2 --iterations 1 -o r.json").exit_code == 0
    saved = json.loads(Path("r.json").read_text())
    assert (saved["set"], saved["objective"]) == ({"gpu.speed": 2}, 6)
    for line in "check w.yaml r.json", "report w.yaml r.json -o r.html", "export w.yaml r.json -o r.csv":
        without = command(line)
        assert (without.exit_code, "solved with `--set gpu.speed=2`" in without.stdout) == (1, True)
        assert command(f"{line} --set gpu.speed=2").exit_code == 0
    assert "w.yaml with gpu.speed=2</h1>" in Path("r.html").read_text()
    for line in "run w.yaml r.json", "split w.yaml r.json -o parts":
        assert "solved with `--set gpu.speed=2`" in str(command(line).exception)
        assert "model" in str(command(f"{line} --set gpu.speed=2").exception)
    assert json.loads(command("plan w.yaml --set a.period=12 --iterations 1 --json").stdout)["set"] == {"a.period": 12}


def test_a_comparison_changes_every_workload(tmp_path):
    problems = {"tiny": Workload.model_validate(yaml.safe_load(TINY))}
    study = layerplan.compare(problems, "grasp", tmp_path, iterations=1, changes={"gpu.speed": 3})
    assert [run.objective for run in study.runs] == [4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set a.rate", "has no value"),
        ("--set a.rate=1,2", "use `layerplan sweep`"),
        ("--set a.rate=1 --set a.rate=2", "is given twice"),
    ],
)
def test_a_malformed_option_is_refused(command, options, message):
    assert message in str(command(f"schedule w.yaml {options}").exception)


@pytest.mark.parametrize("resource", ["count", "speed"])
def test_a_capacity_may_have_the_name_of_a_devices_key(resource):
    target = f"capacity.{resource}"
    changed = apply_changes(apply_changes(board("memory", resource), {target: 3}), {target: 5})
    assert changed.capacity == {resource: 5}
    assert changed.changes == {target: 5}
