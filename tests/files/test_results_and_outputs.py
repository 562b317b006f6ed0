"""Results and dispatch tables are read back as other tools save them, and outputs are written safely."""

import json
import stat
from pathlib import Path

import pytest

import layerplan
from layerplan.core.files.output import require_writable, write_text

STORED = Path(__file__).parent / "stored"
TABLE = (STORED / "workload.response.csv").read_text(encoding="utf-8")


@pytest.fixture
def check(tmp_path):
    def check_(problem, name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return layerplan.check(layerplan.load(STORED / f"{problem}.yaml"), tmp_path / name)

    return check_


@pytest.mark.parametrize("name", ["result", "result.txt", "result.yaml"])
def test_our_result_is_read_under_any_name(check, name):
    assert check("mapping", name, (STORED / "mapping.cost.json").read_text()) == layerplan.Verdict(16.5)


def test_a_false_figure_in_yaml_is_caught(check):
    verdict = check("selection", "theirs.yaml", "objective: 200\nchoice: {détecteur: small, lanes: int8}")
    assert [violation[:23] for violation in verdict.violations] == ["claim: the objective is"]


def test_the_hop_limit_that_auto_chose_is_a_claim(check):
    result = json.loads((STORED / "mapping.cost.json").read_text()) | {"max_hops": 1}
    assert "takes 2 hops, and the limit is 1" in check("mapping", "result.json", json.dumps(result)).violations[0]


SPELLINGS = {
    "title": f"Dispatch table,,\n\n{TABLE}",
    "headings": TABLE.replace("first_layer", "First Layer"),
    "decimal commas": TABLE.replace(",", ";").replace(".", ",").replace("1,10", "1.10"),
    "separate accent": TABLE.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_dispatch_table_as_a_spreadsheet_saves_it(check, spelling):
    assert check("workload", "table.csv", SPELLINGS[spelling]) == check("workload", "table.csv", TABLE)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        (",stem,left,", ",left,stem,", "line 14: the last layer comes before the first"),
        ("caméra,1,", "caméra,1.5,", '"job": 1.5 is no count'),
        ("1.85,", "1e999,", '"1e999" is not a number'),
        ("lap,", "", 'no column "lap"'),
        ("row,", "start,", 'two columns "start"'),
    ],
)
def test_a_mistake_in_a_dispatch_table_is_named(check, old, new, phrase):
    with pytest.raises(layerplan.InputError, match=phrase):
        check("workload", "table.csv", TABLE.replace(old, new))


def test_a_table_is_no_answer_to_a_plan(check):
    with pytest.raises(layerplan.InputError, match="give the JSON result"):
        check("plan", "table.csv", TABLE)


def test_an_export_gives_the_exact_cycle(tmp_path):
    tasks = [{"name": "a", "rate": 30, "layers": [{"name": "x", "time": {"cpu": 1}}]}]
    schedule = {"tasks": [{"name": "a", "layers": [{"name": "x", "device": "cpu", "start": 0}]}]}
    assert layerplan.export(layerplan.Workload(devices=["cpu"], tasks=tasks), tmp_path / "x.h", schedule).notes == []
    assert (
        "NUMERATOR INT64_C(100000000)\n#define LAYERPLAN_HYPERPERIOD_DENOMINATOR INT64_C(3)"
        in (tmp_path / "x.h").read_text()
    )


@pytest.mark.parametrize(
    ("unit", "table", "time"),
    [
        ("ms", "layer,cpu\na,850\nb,1.234", 1.234),
        ("ms", "layer;cpu\na;2.500\nb;1.234", 1.234),
        ("ms", "layer;cpu\na;0,5\nb;1.234", 1234),
        ("ms", "layer;cpu\na;850\nb;1.234", None),
        ("us", "layer;cpu\na;2.500\nb;1.234", None),
    ],
)
def test_a_point_that_may_group_thousands_is_not_guessed(tmp_path, unit, table, time):
    (tmp_path / "t.csv").write_text(table)
    (tmp_path / "w.yaml").write_text(f"unit: {unit}\ndevices: [cpu]\ntasks: [{{name: t, period: 9999, layers: t.csv}}]")
    if time is None:
        with pytest.raises(layerplan.InputError, match="a decimal point or a thousands point"):
            layerplan.load(tmp_path / "w.yaml")
    else:
        assert layerplan.load(tmp_path / "w.yaml").tasks[0].layers[1].time == {"cpu": time}


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "result.json").touch(0o600)
    write_text(path, "new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_a_name_that_the_system_refuses_is_bad_input(tmp_path):
    with pytest.raises(layerplan.InputError, match="too long"):
        require_writable([tmp_path / ("x" * 300)], [])


def test_an_old_no_is_not_drawn_as_the_answer_to_a_changed_workload(tmp_path):
    problem = layerplan.load(STORED / "misfit.yaml")
    result = layerplan.load_result(problem, STORED / "misfit.fixes.json")
    verdict = layerplan.report(layerplan.apply_fix(problem, result.fixes[1]), result, tmp_path / "page.html")
    assert verdict.violations == ["the result says infeasible of a different problem; solve this one afresh"]
