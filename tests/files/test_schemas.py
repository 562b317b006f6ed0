"""The JSON Schemas accept what the loaders accept, and catch typos."""

import copy
import functools
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

import layerplan
from layerplan.api.kinds import KINDS, kind_of_document
from layerplan.reports.schemas import FILES, schema
from layerplan.runtime.governor.replay.levels import read_ladder

ROOT = Path(__file__).parents[2]

SHORTHANDS = {
    "workload": """
        version: 1
        unit: US
        devices:
          - cpu
          - 7
          - {name: dla, max_segments: 2, segment_overhead: "0.5", count: "2", power: "1.5"}
          - {name: dla0+cpu, occupies: [dla0, cpu]}
          - {name: slow, occupies: cpu}
        idle_power: "5"
        capacity: {power: 25}
        chains: [{name: 1, path: [c, b], max_age: 100/3, max_reaction: "9", weight: 1/2}]
        tasks:
          - {name: 1.10, rate: 100/3, release: Auto, deadline: , reads: b, uses: {power: "1"}, layers: table.csv}
          - name: b
            period: "30000"
            after: c
            layers:
              - {name: x, time: {cpu: 1e-3, dla: }, after: [], power: {dla0+cpu: "2", cpu: }}
              - {name: y, time: {dla: 1}, transfer: {dla: {cpu: 1}, cpu: 2}, after: x}
          - {name: c, period: 30000, min_gap: ~, release: 1/3, weight: 0, layers: table.csv}
    """,
    "plan": """
        devices: [{name: cpu, count: 2}]
        chains: [{name: c, path: [a, b]}]
        capacity: {memory: 9}
        tasks:
          - {name: a, rate: 1, min_score: -1, variants: [{name: v, score: 1, uses: {memory: 1}, layers: table.csv}]}
          - {name: b, rate: 1, reads: [a], uses: {memory: 1}, layers: table.csv}
    """,
    "selection": """
        scoring: {method: Two-Stream, weights: {mAP: 2}}
        tasks: [{name: a, variants: [{name: v, metrics: {mAP: 0.5, FPS: "30"}, model: v.onnx}]}]
    """,
    "mapping": """
        accelerator: {elements: [p, 2, {name: q, supports: conv, position: [0, 1]}], links: [[p, 2]]}
        max_hops: auto
        running: [{name: r, elements: p, slack: 1/2}]
        task:
          nodes: [a, {name: b, needs: [conv]}]
          edges: [[a, b], [b, a, 2.5], {source: a, target: a}, {from: b, to: b}]
    """,
    "levels": """
        switch_cost: 1
        levels: [{score: 1, compute: 0.1}, {score: 2, footprint: {power: 0.5}}, {score: 3, footprint: [0.6, 0, 0.6]}]
    """,
}


@functools.cache
def validator(kind):
    jsonschema.Draft202012Validator.check_schema(made := schema(kind))
    return jsonschema.Draft202012Validator(made)


def loads(folder, document):
    (folder / "table.csv").write_text("layer,cpu\na,1\n")
    (folder / "problem.json").write_text(json.dumps(document))
    try:
        path = folder / "problem.json"
        return read_ladder(path, None, None) if "levels" in document else layerplan.load(path)
    except layerplan.InputError:
        return None


@pytest.mark.slow
def test_every_example_validates(examples):
    for path in examples.glob("*.yaml"):
        document = yaml.safe_load(path.read_text())
        validator("levels" if "levels" in document else kind_of_document(document).name).validate(document)


@pytest.mark.parametrize(
    ("kind", "page"),
    [
        ("workload", "workload-format"),
        ("plan", "plan"),
        ("selection", "reference-selection"),
        ("mapping", "reference-mapping"),
    ],
)
def test_the_manuals_files_validate(kind, page):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)[1]
    validator(kind).validate(yaml.safe_load(text))


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_generated_files_validate(kind, tmp_path):
    options = {"branching": 0.5, "max_segments": 4, "free_releases": 0.5, "sporadic": 0.3} if kind == "workload" else {}
    layerplan.generate(kind, count=2, folder=tmp_path, **options)
    for path in (paths := list(tmp_path.glob("*.json"))):
        validator(kind).validate(json.loads(path.read_text()))
    assert len(paths) == 2


def test_a_mesh_and_a_model_validate():
    mesh = {"rows": 2, "columns": 2, "types": ["conv", ["conv", "pool"]], "absent": "r0c0"}
    validator("mapping").validate({"accelerator": {"mesh": mesh}, "task": {"model": "net.onnx"}})


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


def changed(document, path, change):
    owner = document = copy.deepcopy(document)
    for key in path[:-1]:
        owner = owner[key]
    change(owner, path[-1])
    return document


@pytest.mark.slow
@pytest.mark.parametrize("kind", sorted(SHORTHANDS))
def test_the_schema_is_never_stricter_than_the_loader(kind, tmp_path):
    document = yaml.safe_load(SHORTHANDS[kind])
    assert loads(tmp_path, document)
    validator(kind).validate(document)
    for path in places(document):
        for value in (None, 0, 2, 1.5, "2", "1/2", "auto", [], ["a"], {}):
            other = changed(document, path, lambda owner, key, value=value: owner.__setitem__(key, value))
            if not validator(kind).is_valid(other):
                assert not loads(tmp_path, other), (path, value)


@pytest.mark.slow
@pytest.mark.parametrize("kind", sorted(SHORTHANDS))
def test_every_misspelt_key_and_every_value_of_the_wrong_shape_is_caught(kind):
    document = yaml.safe_load(SHORTHANDS[kind])
    for path in places(document):
        assert not validator(kind).is_valid(changed(document, path, lambda x, key: x.__setitem__(key, [[[[]]]]))), path
        if isinstance(path[-1], str) and not {"time", "transfer", "power", "uses", "capacity"} & set(path[:-1]):
            misspelt = changed(document, path, lambda owner, key: owner.__setitem__(f"{key}x", owner.pop(key)))
            assert not validator(kind).is_valid(misspelt), path


@pytest.mark.parametrize("keys", [{"rate": "30 Hz"}, {"rate": 0}, {"release": "atuo"}, {"deadline": -1}])
def test_wrong_values_are_caught(keys):
    task = {"name": "a", "rate": 30, "layers": "a.csv"}
    assert validator("workload").is_valid({"devices": ["cpu"], "tasks": [task]})
    assert not validator("workload").is_valid({"devices": ["cpu"], "tasks": [task | keys]})


@pytest.mark.parametrize("keys", [{"count": 0}, {"count": 1.5}, {"count": 10**6}, {"power": -1}, {"occupies": {}}])
def test_wrong_values_of_a_device_are_caught(keys):
    tasks = [{"name": "a", "rate": 30, "layers": "a.csv"}]
    assert validator("workload").is_valid({"devices": [{"name": "cpu", "count": 1}], "tasks": tasks})
    assert not validator("workload").is_valid({"devices": [{"name": "cpu"} | keys], "tasks": tasks})


@pytest.mark.parametrize("kind", sorted(FILES))
def test_every_key_has_a_description(kind):
    made = schema(kind)
    for name, part in {kind: made, **made["$defs"]}.items():
        for key, value in part.get("anyOf", [part])[0]["properties"].items():
            assert value.get("description"), f"give the field {name}.{key} a docstring"


@pytest.mark.slow
def test_the_command(cli, tmp_path):
    assert cli("schema", "plan", "-o", "plan.schema.json").returncode == 0
    assert json.loads((tmp_path / "plan.schema.json").read_text()) == schema("plan")
    assert 'did you mean "workload"' in cli("schema", "worklaod").stderr
