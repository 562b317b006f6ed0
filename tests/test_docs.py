"""The manual's examples, run as they are written."""

import csv
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def blocks(page, language, after=""):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(after) :], re.DOTALL)


def run_commands(cli, script):
    for line in script.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "layerplan"
        done = cli(*arguments)
        assert done.returncode == 0, (line, done.stdout, done.stderr)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def test_a_users_solver_joins_a_comparison(cli, tmp_path):
    (tmp_path / "mine.py").write_text(blocks("docs/workbench.md", "python")[0])
    run_commands(cli, blocks("docs/workbench.md", "sh", after="## Your own solver")[0])
    with (tmp_path / "out/mine/runs.csv").open() as file:
        assert [row["status"] for row in csv.DictReader(file) if row["solver"] == "mine.py:solve"] == ["feasible"] * 3


def test_the_dispatch_table_goes_out_and_comes_back(cli, tmp_path):
    run_commands(cli, blocks("docs/dispatch.md", "sh")[0])
    assert (tmp_path / "out/table.csv").read_text().startswith("row,device,start")


def test_the_readmes_workload_has_a_schedule(cli, tmp_path):
    (tmp_path / "robot.yaml").write_text(blocks("README.md", "yaml")[0])
    assert cli("schedule", "robot.yaml", "--time-limit", 60).stdout == blocks("README.md", "text")[0]


@pytest.mark.parametrize("page", ["commands", "selection", "plan", "mapping"])
def test_the_python_examples_run(page):
    import layerplan

    names = {"layerplan": layerplan}
    exec(blocks(f"docs/{page}.md", "python")[0], names)
    assert names["result"].solution


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
