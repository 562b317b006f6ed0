"""Whatever a file holds, it is read or refused with its name. Nothing else is raised."""

import json
import random
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import layerplan
from layerplan.core.files.tables import decimal_mark, number
from layerplan.core.files.yaml_text import parse_yaml
from layerplan.reports.page import result_page
from layerplan.reports.shell import page_html
from layerplan.reports.study.journal import StudyJournal

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "stored"
FILES = sorted(str(x.relative_to(STORED)) for x in STORED.rglob("*.*") if x.name not in ("README.md", "runs.csv"))
TRIES = 60
SCRAPS = [*",;:\t\n\"'[]{}&*!#-.0eé ", "\0", "\r", "<<: ", "1e999", "-1", "9" * 30, "null", "\\ud800", "&a ", "*a"]
JUNK = [
    None,
    True,
    0,
    -1,
    0.5,
    1e308,
    -1e308,
    1e-320,
    10**30,
    "",
    "x",
    "auto",
    "\ud800",
    "\0",
    [],
    [[]],
    [1],
    {},
    {"": 1},
]


def with_scraps(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        scrap = rng.choice([*SCRAPS, "", text[rng.randrange(len(text)) :][:20]])
        text = text[:at] + scrap + text[at + rng.choice([0, 0, 1, 1, 5]) :]
    return text


def with_junk(text, rng):
    def places(holder):
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            yield from places(holder[key]) if isinstance(holder[key], dict | list) else ()

    whole = yaml.load(text, yaml.CSafeLoader)
    (holder, key), (other, its_key) = rng.choices(list(places(whole)), k=2)
    holder[key] = json.loads(json.dumps(other[its_key])) if rng.random() < 0.3 else rng.choice(JUNK)
    if rng.random() < 0.1:
        del holder[key]
    return json.dumps(whole)


def use(path):
    if path.name == "journal.jsonl":
        StudyJournal(path.parent)
    elif path.name.count(".") == 2:
        problem = layerplan.load(path.with_name(f"{path.name.partition('.')[0]}.yaml"))
        result = layerplan.load_result(problem, path)
        verdict = layerplan.check(problem, result) if result.solution is not None else layerplan.Verdict(None)
        page_html(result_page(problem, result, verdict, "title"), "plotly.js")
    else:
        layerplan.load(path.with_name("workload.yaml") if path.name == "layers.csv" else path).to_json()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path, monkeypatch):
    monkeypatch.setattr("layerplan.reports.selection.view.improvement_figures", lambda *_, **__: [])  # it solves
    path, rng = shutil.copytree(STORED, tmp_path / "stored") / name, random.Random(name)
    text, refusals = path.read_text(encoding="utf-8"), 0
    for turn in range(TRIES):
        damage = with_junk if turn % 2 and path.suffix in (".json", ".yaml") else with_scraps
        path.write_text(damage(text, rng), encoding="utf-8")
        try:
            use(path)
        except layerplan.InputError as error:
            message, refusals = str(error), refusals + 1
            assert message.startswith(str(tmp_path)), message
            assert message.isprintable(), message
    assert refusals


WORDS = st.text("ab1.- :#'\"\n", min_size=1, max_size=4)
TREES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3))


@given(TREES, st.sampled_from([True, False, None]))
def test_our_yaml_agrees_with_pyyamls(tree, flow):
    text = yaml.dump({"first": tree, "by alias": tree}, default_flow_style=flow)
    assert parse_yaml(text) == yaml.load(text, yaml.BaseLoader)


@given(
    st.lists(st.integers(0, 10**9), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([".", ".,", ". ", ",", ",.", ",\u00a0"]),
)
def test_a_table_of_numbers_is_read_right_or_refused(numbers, decimals, marks):
    values = [x / 10**decimals for x in numbers]
    cells = [f"{x:,.{decimals}f}".translate({ord("."): marks[0], ord(","): marks[1:]}) for x in values]
    try:
        mark = decimal_mark(enumerate(cells), doubt_points=True)
    except layerplan.InputError:
        assert decimals in (0, 3)
    else:
        assert [number(cell, mark) for cell in cells] == values
