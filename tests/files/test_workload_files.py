"""Workload files are read in all their usual spellings, and a mistake is named with its place."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import layerplan
from support.workloads import document, task, tiny_document, workload

CLEAN = """\
devices: [cpu, gpu]
tasks:
  - name: café
    rate: 30
    layers:
      - {name: "no", time: {cpu: 0.001, gpu: 2}}
      - {name: "1.10", time: {cpu: 3}, transfer: {cpu: 0.5}}
"""


@pytest.fixture
def load(tmp_path):
    def load_(content, name="workload.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return layerplan.load(tmp_path / name)

    return load_


SPELLINGS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "unquoted names": CLEAN.replace('"', ""),
    "exponent": CLEAN.replace("0.001", "1e-3"),
    "separate accent": CLEAN.replace("é", "e\u0301"),
    "no-break space": CLEAN.replace("rate: ", "rate:\u00a0"),
    "blank time": CLEAN.replace("{cpu: 3}", "{cpu: 3, gpu: }"),
    "null deadline": CLEAN + "    deadline: null\n",
    "other order": CLEAN.replace("cpu: 0.001, gpu: 2", "gpu: 2, cpu: 0.001"),
    "stated defaults": "version: 1\nunit: MS\n" + CLEAN + "    weight: 1.0\n",
    "merge key": CLEAN.replace('{name: "no",', '&first {name: "no",').replace(
        '{name: "1.10"', '{<<: *first, name: "1.10"'
    ),
    "long device": CLEAN.replace("[cpu, gpu]", "[cpu, {name: gpu}]"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_mean_the_same(load, spelling):
    problem = load(SPELLINGS[spelling])
    assert [layer.name for layer in problem.tasks[0].layers] == ["no", "1.10"]
    assert problem.content_hash() == load(CLEAN).content_hash()


MISTAKES = [
    ("rate: 30", "rte: 30", ['tasks[0] "café"', 'unknown key "rte"', 'did you mean "rate"']),
    ("rate: 30", "rate: 30\n    period: 5", ["exactly one of `rate`"]),
    ("rate: 30", "rate: 30\n    rate: 15", ['duplicate key "rate"', "line 3"]),
    ("rate: 30", "rate: 0", ["rate: 0 is not positive"]),
    ("rate: 30", "rate: 30 Hz", ['"30 Hz" is not a number', "without a unit"]),
    ("rate: 30", "rate: 29,97", ["decimal point"]),
    ("rate: 30", "rate: 1e999999999", ["not a number"]),
    ("rate: 30", "period: 1e12", ["24 hours"]),
    ("rate: 30", "min_gap: 30\n    release: 4", ["remove its `release`"]),
    ("rate: 30", "rate: 30\n    min_gap: 20", ["longer than its `min_gap`"]),
    ("rate: 30", "rate: 30\n    after: [cafe]", ['did you mean "café"']),
    ("rate: 30", "rate: 30\n    after: café", ["wait in a cycle"]),
    (
        "tasks:",
        "tasks:\n  - {name: b, rate: 15, after: café, layers: [{name: x, time: {cpu: 1}}]}",
        ["200/3 and 100/3"],
    ),
    ("gpu]", "{name: gpu, max_segment: 2}]", ["devices[1]", 'did you mean "max_segments"']),
    ("gpu]", "{name: gpu, max_segments: 1.5}]", ["max_segments", "integer"]),
    ("gpu]", "gpu, cpu]", ['two devices are named "cpu"']),
    ("{cpu: 3}", "{}", ['tasks[0] "café", layer "1.10"', "no device can run", "time: {cpu"]),
    ("time: {cpu: 3}, ", "", ['layer "1.10"', "no device can run"]),
    ("{cpu: 3}", "{cpy: 3}", ['layer "1.10", time', 'did you mean "cpu"']),
    ("{cpu: 3}", "{cpu: -3}", ["-3 is negative"]),
    ("{cpu: 3}", "{cpu: .nan}", ["not a number"]),
    ("{cpu: 3}", "{cpu: nan}", ["not a number"]),
    ("{cpu: 3}", "{cpu: 3,5}", ["line 7", "decimal point"]),
    ("{cpu: 3}", "3", ["a time per device"]),
    ("{cpu: 0.5}", "{cpu: {dla: 1}}", ["transfer", 'unknown device "dla"']),
    ('"1.10"', '"no"', ['two layers are named "no"']),
    ('"1.10"', '"a\\e[31m"', ["control character"]),
    ('"no",', '"no", after: ["1.10"],', ["is not above it", "cycle"]),
    ('"1.10",', '"1.10", after: [n0o],', ['did you mean "no"']),
    (CLEAN[CLEAN.index("    layers") :], "", ['tasks[0] "café"', "no layers", "list at least one"]),
    ("    rate", "\trate", ["line 4", "tab"]),
    ("devices", "version: 2\ndevices", ["version 1"]),
    (CLEAN, "", ["is empty"]),
    (CLEAN, "[1, 2]", ["key: value"]),
    (CLEAN, "[" * 100_000, ["nesting"]),
    (CLEAN, "- " * 100_000, ["nesting"]),
    (CLEAN, "a: &a [*a]", ["alias"]),
    (CLEAN, "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)), ["aliases"]),
]


@pytest.mark.parametrize(("old", "new", "phrases"), MISTAKES, ids=[phrases[-1] for *_, phrases in MISTAKES])
def test_a_mistake_is_named_with_its_place(load, old, new, phrases):
    with pytest.raises(layerplan.InputError) as refusal:
        load(CLEAN.replace(old, new))
    assert all(phrase in str(refusal.value) for phrase in ["workload.yaml: ", *phrases]), refusal.value


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ('{"tasks": [], "tasks": []}', 'duplicate key "tasks"'),
        ('{"tasks": [1,]}', "no comma after the last"),
        ('{"é": 1,\n "é": "\\ud800"}', "line 2, column"),
        ("devices: [cpu]", "looks like YAML"),
        ("// mine\n{}", "no comments"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps(document(task("a", 5, {"cpu": True}))), "true is not a number"),
        (json.dumps(document(task("a", float("nan"), {"cpu": 1}))), "NaN is not a number"),
        (json.dumps(document(*(task(f"t{i}", 5, {"cpu": 0}) for i in range(1001)))), "more than 1,000 tasks"),
    ],
    ids=lambda text: text[:30],
)
def test_json_mistakes_are_named(load, text, phrase):
    with pytest.raises(layerplan.InputError, match=phrase):
        load(text, "workload.json")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(layerplan.InputError, match="64 MB"):
        layerplan.load(tmp_path / "huge.yaml")


def test_a_workload_survives_its_own_file(load):
    for problem in workload(task("a", "100/3", {"cpu": 1})), layerplan.Workload.model_validate(tiny_document(5)):
        assert load(problem.to_json(), "workload.json") == problem


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "a", "time"]), inner),
    max_leaves=4,
)


@pytest.mark.slow
@given(st.data(), JUNK)
def test_any_value_in_any_place_loads_or_is_refused_cleanly(tmp_path_factory, data, junk):
    holder = whole = tiny_document(1)
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 4))):
            break
        holder = holder[key]
    path = tmp_path_factory.mktemp("junk") / "workload.json"
    path.write_text(json.dumps(whole))
    assert layerplan.load(path).tasks  # so that any refusal is about the junk
    holder[key] = junk
    path.write_text(json.dumps(whole))
    try:
        problem = layerplan.load(path)
    except layerplan.InputError as error:
        assert str(error).startswith(str(path))  # noqa: PT017 (loading is right too)
    else:
        result = layerplan.solve(problem, iterations=5)
        assert result.reason if result.tasks is None else layerplan.check(problem, result).valid


@pytest.mark.parametrize("name", ["箔瞅疗蕾箔瞅", "Вуте", "욈뜁맏", "é", "✅"])
@pytest.mark.parametrize("tasks", [1, 5, 200])
def test_utf_8_is_never_taken_for_windows_1252(load, name, tasks):
    problem = workload(
        *(task(f"{name}" if index == tasks // 2 else f"t{index}", 5, {"cpu": 0.01}) for index in range(tasks))
    )
    assert load(problem.to_json(), "workload.json") == problem
