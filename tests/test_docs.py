"""The manual's examples, run as they are written."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.models import two_cores

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


def blocks(page, language, after=""):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(after) :], re.DOTALL)


def run_commands(cli, script):
    for line in script.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "layerplan"
        done = cli(*arguments)
        assert done.returncode == 0, (line, done.stdout, done.stderr)


def follow(page, folder, smaller=None):
    """Go through a page as a reader does, in `folder`, and return what its commands printed.

    A block whose first line is `# NAME.EXT` is saved under that name. Other `sh` and `python` blocks are run, and the
    rest, such as `console`, are for the eye. `smaller` maps pieces of the page to quicker ones.
    """
    text = (ROOT / page).read_text(encoding="utf-8")
    for piece, quicker in (smaller or {}).items():
        assert piece in text, f"{page} no longer says {piece}"
        text = text.replace(piece, quicker)
    (programs := folder / ".bin").mkdir()
    for name, command in {"layerplan": [sys.executable, "-m", "layerplan"], "python": [sys.executable]}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (programs / name).chmod(0o755)
    environment, printed = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}, ""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# ([\w-]+\.\w+)\n", block):
            (folder / named[1]).write_text(block, encoding="utf-8")
        elif shell := {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}.get(language):
            done = subprocess.run([*shell, block], cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, (block, done.stdout, done.stderr)
            printed += done.stdout
    return printed


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def test_a_users_solver_joins_a_comparison(cli, tmp_path):
    (tmp_path / "mine.py").write_text(blocks("docs/workbench.md", "python")[0])
    run_commands(cli, blocks("docs/workbench.md", "sh", after="## Your own solver")[0])
    with (tmp_path / "out/mine/runs.csv").open() as file:
        assert [row["status"] for row in csv.DictReader(file) if row["solver"] == "mine.py:solve"] == ["feasible"] * 3


def test_the_researchers_tutorial(tmp_path):
    smaller = {"--count 3": "--count 1", "20,100": "20", "5,20": "5", "0.2,0.5": "0.2", "-limit 1 ": "-limit 0.1 "}
    printed = follow("docs/tutorial-solvers.md", tmp_path, smaller)
    assert "mine.py:solve & 1 & 100 &" in printed
    for study in ("select-study", "schedule-study", "map-study"):
        with (tmp_path / study / "runs.csv").open() as file:
            assert not {row["status"] for row in csv.DictReader(file)} & {"invalid", "error"}


def test_the_tutorial_from_model_files_to_a_run(tmp_path):
    board = two_cores()
    smaller = {
        "@50": "@2",
        "@25": "@1",
        "@5 ": "@0.5 --runs 3 ",
        "--duration 10": "--duration 1",
        "sleep(2)": "sleep(0.5)",
    }
    smaller |= {"robot.json --report plan": "robot.json --time-limit 1 --report plan"}
    printed = follow(
        "docs/tutorial-run.md", tmp_path, smaller | {"=cpu:1": f"={board['b']}", "a=cpu:0": f"a={board['a']}"}
    )
    assert "squeezenet 0 {'softmaxout_1': (1, 1000, 1, 1)}" in printed
    assert len(list((tmp_path / "board").glob("*.onnx"))) >= 3


def test_the_page_on_pipelines(tmp_path):
    first, second = (spelling.removeprefix("cpu:") for spelling in two_cores().values())
    devices = f"a=cpu:{first} --device b=cpu:{second} --device both=cpu:{first},{second}"
    smaller = {
        "a=cpu:0 --device b=cpu:1 --device both=cpu:0-1 -o": f"{devices} --runs 3 --blocks 2 -o",
        "rate: 10": "rate: 0.2",
        "rate: 5,": "rate: 0.1,",
        "release: auto, ": "",
        "--time-limit 1": "--solver whole-model",
        "--duration 5": "--duration 0.5",
    }
    printed = follow("docs/pipelines.md", tmp_path, smaller)
    assert re.search(r"chain +outputs +misses", printed)
    assert "{'brake': False}" in printed
    shown = yaml.safe_load(blocks("docs/pipelines.md", "yaml", after="### Devices that share cores")[0])
    assert yaml.safe_load((tmp_path / "robot.yaml").read_text())["devices"] == shown["devices"]


def test_the_tutorial_from_images_to_a_governed_run(tmp_path):
    smaller = {
        "shapes.py out/shapes": "shapes.py out/shapes --images 40",
        "--size 128 --minutes 1 ": "--size 64 --epochs 2 ",
        "--minutes 1.5": "--method iterative --steps 2 --ratio 0.5 --epochs 0.5 --max-drop 1",
        "@60": "@2",
        "cpu:0": f"{two_cores()['a']} --runs 3",
        "--ladder -o": "--ladder --time-limit 1 -o",
        "--duration 30": "--duration 1 -o out/run.json",
    }
    follow("docs/tutorial-ladder.md", tmp_path, smaller)
    measured = json.loads((tmp_path / "out/run.json").read_text())
    assert [(task["name"], task["jobs"] + task["skipped"]) for task in measured["tasks"]] == [("front", 2), ("rear", 2)]
    assert list((tmp_path / "out/drawn").iterdir())


def test_the_import_page_prints_what_it_shows(cli):
    for script in blocks("docs/import.md", "sh"):
        run_commands(cli, script)
    assert cli(*blocks("docs/import.md", "sh")[0].split()[1:]).stdout.startswith(blocks("docs/import.md", "text")[0])


def test_the_dispatch_table_goes_out_and_comes_back(cli, tmp_path):
    run_commands(cli, blocks("docs/dispatch.md", "sh")[0])
    assert (tmp_path / "out/table.csv").read_text().startswith("row,device,start")


def test_the_page_on_a_whole_robot(tmp_path):
    printed = follow("docs/robot.md", tmp_path, {"--time-limit 1": "--iterations 300"})
    assert printed.count("Every deadline, chain limit and capacity is met") == 2
    assert re.search(r"brake +5 +6 +25 ", printed)


def test_the_page_on_simulation(tmp_path):
    printed = follow("docs/simulate.md", tmp_path, {"--time-limit 1": "--iterations 100"})
    assert printed.count("A simulation proves nothing") == 2
    assert re.search(r"^fastest 0\.\d+ \d+ ", printed, re.MULTILINE)


def test_the_tutorial_on_four_questions(tmp_path):
    smaller = {"--time-limit 1": "--iterations 100", "--report out/rates": "--iterations 5 --report out/rates"}
    smaller |= {"--report out/boards": "--iterations 5 --report out/boards"}
    printed = follow("docs/tutorial-questions.md", tmp_path, smaller)
    assert re.search(r"^fastest +0\.740 ", printed, re.MULTILINE)
    assert "of 9 points fit" in printed
    old, new = (json.loads((tmp_path / f"out/{name}.json").read_text()) for name in ("shipped", "updated"))
    pairs = zip(old["tasks"], new["tasks"], strict=True)
    assert new["moved"] == [before["name"] for before, after in pairs if before["layers"] != after["layers"]]
    assert new["set"] == {"voice.period": 100}


def test_the_page_on_what_if(tmp_path):
    smaller = {
        "--time-limit 1": "--iterations 100",
        "time_limit=1": "iterations=20",
        "--report": "--iterations 5 --report",
    }
    printed = follow("docs/what-if.md", tmp_path, smaller | {"[30, 60]}": "[30, 60]}, iterations=5"})
    assert "of 10 points fit" in printed
    assert "{'detector.rate': 60}" in printed


def test_the_readmes_workload_has_a_schedule(cli, tmp_path):
    (tmp_path / "robot.yaml").write_text(blocks("README.md", "yaml")[0])
    assert cli("schedule", "robot.yaml", "--time-limit", 60).stdout == blocks("README.md", "text")[0]


@pytest.mark.parametrize("page", ["commands", "selection", "plan", "mapping", "import"])
def test_the_python_examples_run(page):
    import layerplan

    names = {"layerplan": layerplan}
    exec(blocks(f"docs/{page}.md", "python")[0], names)
    assert names["result"].solution


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(
            r"\]\(([\w./-]+)(?:#[\w-]+)?\)", re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
        ):
            assert (page.parent / target).exists(), (page.name, target)
