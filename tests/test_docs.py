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

import layerplan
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


def test_the_page_on_reports(tmp_path):
    assert "wrote out/doorbell.html" in follow("docs/reports.md", tmp_path, {"--time-limit 1": "--iterations 20"})


def test_the_researchers_tutorial(tmp_path):
    smaller = {"--count 3": "--count 1", "20,100": "20", "5,20": "5", "0.2,0.5": "0.2", "-limit 1 ": "-limit 0.1 "}
    printed = follow("docs/tutorial-solvers.md", tmp_path, smaller)
    assert "mine.py:solve & 1 & 100 &" in printed
    assert layerplan.solve(layerplan.load("examples/metrics.yaml"), "mine.py:solve", iterations=1).status == "feasible"
    for study in ("select-study", "schedule-study", "map-study"):
        with (tmp_path / study / "runs.csv").open() as file:
            assert not {row["status"] for row in csv.DictReader(file)} & {"invalid", "error"}


def test_the_tutorial_from_model_files_to_a_run(tmp_path):
    board = two_cores()
    smaller = {
        "light_{name}": "light_squeezenet",
        "@2 ": "@0.5 --runs 3 ",
        "@20": "@2",
        "@10": "@1",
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


def test_the_tutorial_on_your_own_variants(tmp_path):
    smaller = {
        "light_{name}": "light_squeezenet",
        "rate: 4": "rate: 0.5",
        "cpu:0": f"{two_cores()['a']} --runs 3 --blocks 1",
        "--duration 20 --report run.html": "--duration 0.1",
        "sleep(2)": "sleep(0.1)",
    }
    printed = follow("docs/tutorial-variants.md", tmp_path, smaller)
    assert "frame 0 {'label': 0}" in printed
    assert json.loads((tmp_path / "plan.json").read_text())["choice"] == {"classifier": "heavy"}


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
    first, second = blocks("docs/import.md", "sh")
    assert cli(*first.split()[1:]).stdout.startswith(blocks("docs/import.md", "text")[0])
    run_commands(cli, second)


def test_the_dispatch_table_goes_out_and_comes_back(cli, tmp_path):
    run_commands(cli, blocks("docs/dispatch.md", "sh")[0].replace(" -o ", " --iterations 30 -o ", 1))
    assert (tmp_path / "out/table.csv").read_text().startswith("row,device,start")


def test_the_page_on_a_whole_robot(tmp_path):
    smaller = {"--time-limit 1": "--iterations 300", "schedule chain.yaml": "schedule chain.yaml --iterations 30"}
    printed = follow("docs/robot.md", tmp_path, smaller)
    assert printed.count("Every deadline, chain limit and capacity is met") == 2
    assert re.search(r"brake +5 +6 +25 ", printed)


def test_the_page_on_simulation(tmp_path):
    smaller = {
        "--time-limit 1": "--iterations 30",
        "--noise 0.1 --report": "--noise 0.1 --duration 1 --report",
        "plan,edf": "plan --duration 1",
        "noise=0.1,": "noise=0.1, duration=1,",
    }
    printed = follow("docs/simulate.md", tmp_path, smaller)
    assert printed.count("A simulation proves nothing") == 2
    assert re.search(r"^fastest 0\.\d+ \d+ ", printed, re.MULTILINE)


def test_the_tutorial_on_four_questions(tmp_path):
    smaller = {  # the pages on simulation and on what-if draw these reports
        "--time-limit 1": "--iterations 30",
        "--report out/simulation.html": "--policies plan,fastest --duration 1",
        "30:90:15 --report out/rates.html": "30,60 --iterations 5",
        "0.6,0.8,1": "1",
        "--report out/boards.html": "--iterations 5",
    }
    printed = follow("docs/tutorial-questions.md", tmp_path, smaller)
    assert re.search(r"^fastest +0\.740 ", printed, re.MULTILINE)
    assert "of 3 points fit" in printed
    old, new = (json.loads((tmp_path / f"out/{name}.json").read_text()) for name in ("shipped", "updated"))
    pairs = zip(old["tasks"], new["tasks"], strict=True)
    assert new["moved"] == [before["name"] for before, after in pairs if before["layers"] != after["layers"]]
    assert new["set"] == {"voice.period": 100}


def test_the_page_on_what_if(tmp_path):
    smaller = {
        "--time-limit 1": "--iterations 30",
        "time_limit=1": "iterations=20",
        "--report": "--iterations 5 --report",
        "=30:90:15": "=30:60:30",
    }
    printed = follow("docs/what-if.md", tmp_path, smaller | {"[30, 60]}": "[30, 60]}, iterations=5"})
    assert "of 4 points fit" in printed
    assert "{'detector.rate': 60}" in printed


def test_the_first_tutorial_and_the_readme_print_what_they_show(tmp_path):
    page = "docs/tutorial-robot.md"
    smaller = {"0.5,0.75,1": "0.5,1 --iterations 5", "--report rover.html": "--time-limit 60", "demo 1": "demo 0.1"}
    printed = follow(page, tmp_path, smaller)
    example = (ROOT / "examples/rover.yaml").read_text()
    assert blocks("README.md", "yaml") == [example]
    assert (tmp_path / "rover.yaml").read_text() == f"# rover.yaml\n{example}"
    assert printed.startswith(blocks("README.md", "text")[0])
    assert printed.startswith(blocks(page, "text")[0])
    assert re.search(r"^0\.5 +no +0\.833 ", printed, re.MULTILINE)
    assert re.search(r"^detector 3 \d", printed, re.MULTILINE)


def saved(page, language, folder):
    """Save a page's first block of `language` under the name on its first line, and return the path."""
    block = blocks(page, language)[0]
    path = folder / block.split()[1]
    path.write_text(block, encoding="utf-8")
    return path


def test_the_guide_to_selection_gives_the_choices_that_it_names(tmp_path):
    cameras = layerplan.load(saved("docs/selection.md", "yaml", tmp_path))
    best = layerplan.solve(cameras)
    assert (best.choice, best.objective) == ({"front": "medium", "rear": "nano"}, 172)
    assert layerplan.solve(cameras, objective="fair").choice == {"front": "small", "rear": "small"}


def test_the_guide_to_mapping_gives_the_cost_that_it_names(tmp_path):
    result = layerplan.solve(layerplan.load(saved("docs/mapping.md", "yaml", tmp_path)), time_limit=60)
    assert (result.status, result.objective, len(result.lost["lanes"])) == ("optimal", 13, 1)


def test_the_guide_to_benchmarks_gives_the_makespan_that_it_names(tmp_path):
    shop = layerplan.import_files("jobshop", [saved("docs/public-benchmarks.md", "text", tmp_path)])
    assert layerplan.solve(shop, objective="makespan", iterations=20).objective == 9
    mine = saved("docs/public-benchmarks.md", "python", tmp_path)
    assert layerplan.solve(shop, f"{mine}:solve", objective="makespan").objective == 9


@pytest.mark.parametrize("page", ["reference-python", "selection", "plan", "mapping", "import"])
def test_the_python_examples_run(page):
    names = {}
    exec(blocks(f"docs/{page}.md", "python")[0].replace("time_limit=1", "iterations=30"), names)
    assert names["result"].solution


def prose(page):
    """A page's text without its code blocks."""
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The names by which links reach a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_start_page_links_to_every_other():
    start = prose(ROOT / "docs/index.md")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"({page.name})" not in start] == ["index.md"]
