"""Input past a limit is refused before the work that it would cost."""

import json

import pytest
from pydantic import ValidationError

import layerplan
from layerplan.core.errors import nearest
from support.workloads import document, task

# Each would be refused for something else too, if it were read to its end or validated.
PAST_A_LIMIT = {
    "1,000 tasks": "tasks: [" + "a, " * 1001 + "}",
    "1,000 devices": "devices: [" + "a, " * 1001 + "}",
    "100,000 layers": "tasks: [" + ("{layers: [" + "a," * 50_001 + "]},") * 2 + "}",
    "100 resources": "capacity: {" + "a: 1, " * 101 + "]",
    "100,000 variants": json.dumps({"tasks": [{"variants": [0] * 50_001}] * 2}),
    "65,536 elements": json.dumps({"accelerator": {"elements": [[]] * 65_537}}),
    "1,000 running tasks": json.dumps({"running": [0] * 1001}),
    "10,000 names in its tasks' `reads`": json.dumps({"tasks": [{"reads": [0] * 5_001}] * 2}),
    "500,000 names in its tasks' `after`": json.dumps({"tasks": [{"after": [0] * 500_001}]}),
    "100,000 steps": json.dumps({"tasks": [{"steps": [0] * 100_001}]}),
    "100,000 nodes": json.dumps({"task": {"nodes": [[]] * 100_001}}),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_lists_are_counted_first(limit, tmp_path):
    (tmp_path / "problem.yaml").write_text(PAST_A_LIMIT[limit])
    with pytest.raises(layerplan.InputError, match=f"more than {limit}, which is the limit"):
        layerplan.load(tmp_path / "problem.yaml")


def test_a_list_at_its_limit_is_read_and_those_in_the_origin_do_not_count(tmp_path):
    tasks = "".join(f"- {{name: t{n}, period: 9, layers: [{{name: x, time: {{cpu: 0}}}}]}}\n" for n in range(1000))
    (tmp_path / "problem.yaml").write_text(f"origin: {{tasks: [a, b]}}\ndevices: [cpu]\ntasks:\n{tasks}")
    assert len(layerplan.load(tmp_path / "problem.yaml").tasks) == 1000


def test_a_mapping_at_its_limit_is_read(tmp_path):
    capacity = ", ".join(f"r{n}: 1" for n in range(100))
    (tmp_path / "x.yaml").write_text(
        f"capacity: {{{capacity}}}\ntasks: [{{name: a, variants: [{{name: v, score: 1}}]}}]"
    )
    assert len(layerplan.load(tmp_path / "x.yaml").capacity) == 100


@pytest.mark.slow
def test_two_wide_tasks_in_a_row_are_refused_before_their_waits_are_listed():
    layers = [layerplan.Layer(name=f"l{n}", time={"cpu": 0}, after=[]) for n in range(3200)]
    tasks = [{"name": "a", "period": 9, "layers": layers}, {"name": "b", "period": 9, "after": "a", "layers": layers}]
    with pytest.raises(layerplan.InputError, match="10,000,000 pairs of layers"):
        layerplan.solve(layerplan.Workload(devices=["cpu"], tasks=tasks))


@pytest.mark.parametrize(
    ("kind", "options", "phrase"),
    [
        ("workload", {"tasks": range(1, 1001), "layers": range(1, 101), "devices": range(1, 17)}, "100,000 instances"),
        ("selection", {"tasks": 1000, "variants": 100, "resources": 100}, "5,000,000 uses"),
        ("mapping", {"rows": 256, "nodes": 1000, "hops": 999}, "too many to plant"),
    ],
)
def test_a_family_too_large_is_refused_before_any_is_made(kind, options, phrase):
    with pytest.raises(layerplan.InputError, match=phrase):
        layerplan.generate(kind, **options)


def test_no_instance_is_written_that_could_not_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr("layerplan.core.limits.FILE_BYTES", 1000)
    with pytest.raises(layerplan.InputError, match="would be over 64 MB"):
        layerplan.generate("workload", folder=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_edge_far_past_the_hop_limit_is_not_measured():
    chip, task = {"mesh": {"rows": 1, "columns": 30}}, {"nodes": ["a", "b"], "edges": [["a", "b"]]}
    problem = layerplan.Mapping(accelerator=chip, task=task, max_hops=2)
    for element, phrase in ("r0c18", "takes 18 hops"), ("r0c29", "takes more than 18 hops"):
        assert phrase in layerplan.check(problem, {"placement": {"a": "r0c0", "b": element}}).violations[0]


def test_a_near_name_is_found_among_very_many():
    assert nearest("r200c17x", [f"r{x}c{y}" for x in range(256) for y in range(256)])[0] == "r200c17"


def test_a_wide_table_named_by_many_tasks_is_refused_before_it_is_copied(tmp_path):
    devices = [f"d{n}" for n in range(1000)]
    (tmp_path / "t.csv").write_text(
        f"layer,{','.join(devices)}\n" + "".join(f"l{n}{',1' * 1000}\n" for n in range(100))
    )
    tasks = [{"name": n, "period": 1000, "layers": "t.csv"} for n in range(1000)]
    (tmp_path / "w.json").write_text(json.dumps({"devices": devices, "tasks": tasks}))
    with pytest.raises(layerplan.InputError, match="more than 20,000,000 times and transfers"):
        layerplan.load(tmp_path / "w.json")


def test_the_limit_on_reads_holds_for_a_workload_built_in_python():
    def readers(count):
        names = [f"t{number}" for number in range(count)]
        return document(*(task(name, 10, {"gpu": 0.01}, reads=names) for name in names))

    assert len(layerplan.Workload(**readers(100)).tasks) == 100
    with pytest.raises(ValidationError, match="more than 10,000 names"):
        layerplan.Workload(**readers(101))
