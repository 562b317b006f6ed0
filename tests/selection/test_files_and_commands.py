import json

import pytest

import layerplan
from layerplan.instances.importers import mmkp
from support.selections import selection, task, variant

GOOD = """
capacity: {gpu: 1, memory: 100}
tasks:
  - name: detector
    variants:
      - {name: nano, score: 40, uses: {gpu: 0.2}}
      - {name: small, score: 50, uses: {gpu: 0.5, memory: 30}}
"""
NANO = r'tasks\[0\] "detector", variant "nano"'
KHAN = "2 2 1\n 7\n 1\n 3.00 2\n 9.00 5\n 2\n 4.00 2\n 8.50 4\n Solutions by Exact\n 1 0 13.00"


def load(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    return layerplan.load(tmp_path / "s.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gpu: 0.2", "gpus: 0.2", NANO + r', uses: `capacity` lacks "gpus"; add it there .*did you mean "gpu"'),
        ("capacity: {gpu: 1, memory: 100}", "", NANO + ', uses: `capacity` lacks "gpu"; add it there$'),
        ("tasks:", "tasks:\n  - {name: idle, variants: []}", r'tasks\[0\] "idle": the task has no variants'),
        ("tasks:", "tasks:\n  - {name: idle}", r'tasks\[0\] "idle": the task has no variants'),
        ("gpu: 0.2", "gpu: -1", NANO + ", uses, gpu: it should be greater than or equal to 0"),
        ("score: 40", "score: nan", NANO + ', score: "nan" is not a number'),
        ("memory: 100", "memory: 4GB", 'capacity, memory: "4GB" is not a number'),
        ("score: 40", "scor: 40", NANO + ': unknown key "scor"; did you mean "score"'),
        ("score: 40, ", "", NANO + ": give exactly one of `score` and `metrics`"),
        ("score: 40", "metrics: {map50: 1}", NANO + ', metrics: unknown metric "map50"; did you mean "map"'),
        ("score: 40", "metrics: {map: 1, mAP: 1}", NANO + ', metrics: two metrics are named "map"'),
        ("score: 40", "metrics: {mAP: 1}", 'variant "small" gives a score, but "nano" gives map'),
        ("name: small", "name: nano", 'two variants are named "nano"'),
        ("tasks:", "scoring: {method: best}\ntasks:", "scoring, method: it should be 'weighted' or 'two-stream'"),
        ("tasks:", "scoring: {weights: {map: 0}}\ntasks:", "scoring: every weight is zero"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(layerplan.InputError, match=r"s\.yaml: .*" + message):
        load(tmp_path, GOOD.replace(old, new))


def test_a_weight_needs_its_metric():
    with pytest.raises(ValueError, match='`scoring` weighs "fps", which the variants lack'):
        selection(task("a", {"name": "x", "metrics": {"map": 1}}), scoring={"weights": {"fps": 1}})


def test_spelling_does_not_change_the_problem(tmp_path):
    problem = load(tmp_path, GOOD)
    respelled = load(tmp_path, GOOD.replace("gpu: 0.5, memory: 30", "memory: 3e1, gpu: .50"))
    assert problem.content_hash() == respelled.content_hash() == load(tmp_path, problem.to_json()).content_hash()


@pytest.mark.slow
def test_select_check_export_and_compare(cli, examples, tmp_path):
    example = examples / "variants.yaml"
    done = cli("select", example, "-o", "result.json")
    assert done.stdout.startswith("optimal: The choice fits. Its total score is 243.24, proven best.")
    assert cli("check", example, "result.json").stdout == "valid: the objective is 243.24\n"
    assert cli("export", example, "-o", "model.lp").returncode == 0
    assert "take(2_2)" in (tmp_path / "model.lp").read_text()
    assert cli("compare", example, "--solvers", "auto,grasp", "--iterations", 2, "-o", "study").returncode == 0
    assert (tmp_path / "study/runs.csv").read_text().count("243.24") >= 2
    assert "solve it with `layerplan select`" in cli("schedule", example).stderr


@pytest.mark.slow
def test_import_then_select(cli, tmp_path):
    (tmp_path / "khan").write_text(KHAN)
    assert cli("import", "mmkp", "khan", "-o", "khan.json").returncode == 0
    # 9 + 4 uses all 7, and beats 3 + 8.5.
    assert json.loads(cli("select", "khan.json", "--json").stdout)["choice"] == {"group1": "item2", "group2": "item1"}
    assert "  mmkp  " in cli("import", "--help").stdout
    assert 'did you mean "mmkp"' in cli("import", "mkp", "khan").stderr
    assert "is an input" in cli("import", "mmkp", "khan", "-o", "khan").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KHAN.replace("2 2 1", "3 2 1"), 'line 9: "Solutions" is not a number, and group 3 belongs there'),
        (KHAN.replace("2 2 1", "1 2 1"), "line 6: numbers follow the last group"),
        (KHAN.replace("9.00 5", "9.00"), "line 7: group 2 should start here, but there stands 4"),
        (KHAN[:20], "ends at line 4, before an item of group 1"),
        ("0 2 1", "line 1: 0 groups"),
    ],
)
def test_a_broken_mmkp_file_is_refused(tmp_path, text, message):
    (tmp_path / "khan").write_text(text)
    with pytest.raises(layerplan.InputError, match=f"khan: {message}"):
        mmkp.read([tmp_path / "khan"])


def test_the_generator_repeats_and_always_has_an_answer():
    options = {"count": 2, "room": 0, "shape": ["networks", "correlated", "uncorrelated"], "resources": [0, 6]}
    problems = layerplan.generate("selection", **options)
    assert problems == layerplan.generate("selection", **options)
    assert [layerplan.solve(problem, time_limit=60).status for problem in problems.values()] == ["optimal"] * 12


@pytest.mark.slow
def test_the_report_shows_scores_uses_and_improvements_and_names_stay_text(tmp_path, open_page):
    name, resource = "</script><b>x", "<i>gpu"
    slow = {"name": "<img src=x>", "metrics": {"map": 0.8, "fps": 10}, "uses": {resource: 11}}
    fast = {"name": "<b>fast", "metrics": {"map": 0.2, "fps": 20}, "uses": {resource: 4}}
    problem = selection(task(name, slow, fast), task("b", variant("only", 1)), **{resource: 10})
    layerplan.report(problem, layerplan.solve(problem), tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.locator("td").first.inner_text() == name
    assert page.locator("b, i, img").count() == 0
    assert "0.250 (0.2)" in page.locator(".grid text").all_text_contents()
    # The slow variant scores 1 + 1/2, and the fast one 1/4 + 1.
    upgrade = f"+0.25: {name} → <img src=x>"
    texts = page.locator(".bars", has_text="would buy").locator("text").all_text_contents()
    assert texts[1:7] == ["5% more", "nothing", "10% more", upgrade, "25% more", upgrade]
