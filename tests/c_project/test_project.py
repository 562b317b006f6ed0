"""`export -o DIR/` writes a project that builds, and keeps what the user has written."""

import json

import pytest

import layerplan
from support.c_projects import NEVER_LATE, execute, jobs_and_misses, needs_compiler, placed
from support.workloads import document, task

NAMES = ['*/ "quoted" \\', "%s %n ??/ $(shell false) #", "détecteur 検出", "int"]


@pytest.fixture
def workload():
    return layerplan.Workload.model_validate(document(task("a", 10, {"time": {"cpu": 1}}), devices=["cpu"]))


@pytest.fixture
def result():
    return placed(a={"l0": ("cpu", 0)})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
@needs_compiler
def test_the_demo_builds_without_warnings_in_both_languages_and_prints_any_names(cli, tmp_path):
    tasks = [
        {"name": name, "period": 20, "deadline": NEVER_LATE, "layers": [{"name": name, "time": {name: 2}}]}
        for name in NAMES
    ]
    (tmp_path / "w.json").write_text(json.dumps({"devices": NAMES, "tasks": tasks}))
    (tmp_path / "r.json").write_text(json.dumps(placed(**{name: {name: (name, 0)} for name in NAMES})))
    assert cli("export", "w.json", "r.json", "-o", "board v1.2/").stdout == "wrote board v1.2/\n"
    folder = tmp_path / "board v1.2"
    for compiler, language in ("cc", "-std=c99"), ("g++", "-x c++"):
        built = execute(folder, "make", "-B", f"CC={compiler}")
        assert language in built.stdout
        assert built.stderr == ""
        printed = execute(folder, "./demo", 0.05, "--priority", 0).stdout
        assert jobs_and_misses(printed) == dict.fromkeys(NAMES, (3, 0))
        assert min(float(line.split()[-1]) for line in printed.splitlines()) >= 2


def test_exporting_again_keeps_the_users_edits_and_renews_the_rest(workload, result, tmp_path):
    assert layerplan.export(workload, tmp_path, result).notes == []
    with (tmp_path / "callback.c").open("a") as file:
        file.write("/* mine */\n")
    (tmp_path / "Makefile").write_bytes(b"all: \xff\n")
    (tmp_path / "main.c").unlink()
    before = contents(tmp_path)
    notes = layerplan.export(workload, tmp_path, placed(a={"l0": ("cpu", 3)})).notes
    assert [note.split(";")[0] for note in notes] == [f"kept your {tmp_path / x}" for x in ("Makefile", "callback.c")]
    assert {name for name, text in contents(tmp_path).items() if text != before.get(name)} == {"main.c", "schedule.c"}


def test_an_edited_table_is_refused_before_anything_is_written(workload, result, tmp_path):
    (tmp_path / "schedule.c").write_text("int mine;\n")
    with pytest.raises(layerplan.InputError, match=r"schedule\.c: holds your edits"):
        layerplan.export(workload, tmp_path, result)
    assert contents(tmp_path) == {"schedule.c": b"int mine;\n"}


def test_an_input_in_the_folder_is_not_overwritten(workload, result, tmp_path):
    (tmp_path / "schedule.c").write_text(workload.to_json())
    with pytest.raises(layerplan.InputError, match="is an input"):
        layerplan.export(layerplan.load(tmp_path / "schedule.c"), tmp_path, result)


@pytest.mark.parametrize(
    ("name", "message"),
    [("file", "is a file"), ("file/below/", "not a writable folder"), ("t.csv/", "is a folder"), ("t.txt", "end in /")],
)
def test_a_bad_destination_is_refused(workload, result, tmp_path, name, message):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.export(workload, f"{tmp_path}/{name}", result)
    assert contents(tmp_path) == {"file": b"mine"}


def test_an_invalid_result_writes_nothing(workload, tmp_path):
    assert not layerplan.export(workload, tmp_path / "board", placed(a={"l0": ("cpu", 9.5)})).valid
    assert not (tmp_path / "board").exists()


def test_a_plans_project_has_the_chosen_variants_layers(tmp_path):
    variants = [
        {"name": name, "score": score, "layers": [{"name": f"{name}-net", "time": {"cpu": 1}}]}
        for name, score in (("small", 1), ("large", 2))
    ]
    plan = layerplan.Plan.model_validate(
        {"devices": ["cpu"], "tasks": [{"name": "a", "period": 10, "variants": variants}]}
    )
    assert layerplan.export(plan, tmp_path, placed(a={"small-net": ("cpu", 0)}) | {"choice": {"a": "small"}}).valid
    table = (tmp_path / "schedule.c").read_text()
    assert '"small-net"' in table
    assert "large-net" not in table


def test_the_table_has_each_providers_options_though_this_machine_lacks_it(result, tmp_path):
    devices = ["cpu", "gpu", "bus", {"name": "heavy", "occupies": ["gpu", "bus"]}]
    machine = {"devices": {"cpu": "cpu:700-701,9", "gpu": "tensorrt:1,fp16"}}
    made = document(task("a", 10, {"cpu": 1}), devices=devices, machine=machine)
    assert layerplan.export(layerplan.Workload.model_validate(made), tmp_path, result).valid
    table = (tmp_path / "schedule.c").read_text()
    assert '{"cpu", "cpu", "9,700,701",' in table
    assert '{"heavy", "tensorrt", NULL,' in table
    assert '"trt_fp16_enable", "device_id", "True", "1"' in table
