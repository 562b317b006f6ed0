"""Each output holds what its extension says, or the name is refused before any work."""

import json
from pathlib import Path

import highspy
import pytest
import yaml

import layerplan

STORED = Path(__file__).parent / "stored"
MAPPING = STORED / "mapping.yaml"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "start"), [("x.yaml", "version: 1"), ("x.YML", "version: 1"), ("x.json", "{")])
def test_a_fused_mapping_is_yaml_or_json_by_its_name(cli, tmp_path, name, start):
    assert cli("fuse", MAPPING, "--stages", 3, "-o", name).returncode == 0
    text = (tmp_path / name).read_text()
    fused = layerplan.fuse(layerplan.load(MAPPING), 3)
    assert text.startswith(start)
    assert yaml.safe_load(text) == json.loads(fused.to_json())
    assert layerplan.load(tmp_path / name).content_hash() == fused.content_hash()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["schedule", STORED / "workload.yaml", "-o", "x.csv"], "end the name in .json"),
        (["select", STORED / "selection.yaml", "-o", "x.yaml"], "end the name in .json"),
        (["plan", STORED / "plan.yaml", "--report", "x.pdf"], "end the name in .html"),
        (["map", MAPPING, "-o", "x.json.gz"], "end the name in .json"),
        (["simulate", MAPPING, "--report", "x.PNG"], "end the name in .html"),
        (["run", "workload.yaml", "result.json", "-o", "x.html"], "end the name in .json"),
        (["fuse", MAPPING, "--stages", 3, "-o", "x.onnx"], "end the name in .yaml or .yml or .json"),
        (["report", MAPPING, STORED / "mapping.cost.json", "-o", "x.svg"], "end the name in .html"),
        (["schema", "plan", "-o", "x.yaml"], "end the name in .json"),
        (["generate", "workload", "-o", "x.json"], "is a folder, not a .json file"),
        (["compare", MAPPING, "--solvers", "grasp", "-o", "x.html"], "is a folder, not a .html file"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_name_that_promises_another_format_is_refused(cli, tmp_path, arguments, fix):
    done = cli(*arguments)
    assert (done.returncode, fix in done.stderr) == (2, True), done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "x.txt", "run.2"])
def test_a_name_that_promises_no_format_is_taken(cli, tmp_path, name):
    cli("schema", "plan", "-o", name)
    assert json.loads((tmp_path / name).read_text()) == layerplan.schema("plan")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sign"), [("workload", 1), ("mapping", 1), ("selection", -1)])
def test_an_mps_file_has_only_standard_sections_and_minimises(tmp_path, name, sign):
    problem = layerplan.load(STORED / f"{name}.yaml")
    layerplan.export(problem, tmp_path / "x.mps")
    text = (tmp_path / "x.mps").read_text()
    sections = [line.split()[0] for line in text.splitlines() if line[0] not in " *"]
    assert sections == ["NAME", "ROWS", "COLUMNS", "RHS", "BOUNDS", "ENDATA"]
    assert ("the objective is negated" in text) == (sign < 0)
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "x.mps"))
    highs.run()
    best = layerplan.solve(problem, time_limit=60).objective
    assert highs.getObjectiveValue() == pytest.approx(sign * best, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x.mps", "x.lp"])
def test_a_constant_objective_is_exported_in_silence(cli, tmp_path, name):
    (tmp_path / "lone.yaml").write_text("accelerator: {mesh: {rows: 1, columns: 2}}\ntask: {nodes: [a]}")
    assert cli("export", "lone.yaml", "-o", name).stdout == f"wrote {name}\n"


def test_python_calls_refuse_such_names_too(examples, tmp_path):
    with pytest.raises(layerplan.InputError, match=r"is an HTML page, not a \.pdf file"):
        layerplan.report(layerplan.load(MAPPING), STORED / "mapping.cost.json", tmp_path / "x.pdf")
    with pytest.raises(layerplan.InputError, match=r"is JSON, not a \.csv file"):
        layerplan.govern(examples / "levels.yaml", examples / "busy_board.csv", output=tmp_path / "x.csv")


@pytest.mark.slow
def test_an_import_is_what_its_name_says(cli, examples, tmp_path):
    (tmp_path / "edge.lad").write_text("2\n1 1\n1 0\n")
    assert cli("import", "lad", "edge.lad", "edge.lad", "-o", "x.yaml").returncode == 0
    assert (tmp_path / "x.yaml").read_text().startswith("version: 1")
    assert len(layerplan.load(tmp_path / "x.yaml").task.nodes) == 2
    assert "not a .csv file" in cli("import", "lad", "edge.lad", "edge.lad", "-o", "x.csv").stderr
    assert "not a .tsv file" in cli("import", "trtexec", f"gpu={examples}/profiles/gpu.json", "-o", "x.tsv").stderr


@pytest.mark.slow
def test_an_exported_selection_of_tiny_amounts_keeps_its_capacity(tmp_path):
    variants = [{"name": f"v{size}", "score": size, "uses": {"energy": size * 1e-9}} for size in (1, 3)]
    tasks = [{"name": name, "variants": variants} for name in "ab"]
    layerplan.export(layerplan.Selection(capacity={"energy": 5e-9}, tasks=tasks), tmp_path / "x.lp")
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "x.lp"))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(1 + 3)
