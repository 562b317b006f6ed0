"""Files from earlier releases open whole. They still check, unless they pass data in the middle of a segment."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import layerplan

STORED = Path(__file__).parent / "stored"
RESULTS = sorted(path.name for path in STORED.glob("*.*.json"))


def problem_of(name):
    return layerplan.load(STORED / f"{name.partition('.')[0]}.yaml")


def holds(new, old):
    """Whether everything in `old` is still there. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole_for_its_problem(name, tmp_path):
    problem, stored = problem_of(name), json.loads((STORED / name).read_text())
    assert stored["problem_hash"] == problem.content_hash()
    assert holds(json.loads(layerplan.load_result(problem, STORED / name).to_json()), stored)
    verdict = layerplan.report(problem, STORED / name, tmp_path / "page.html")
    assert verdict.notes == []
    if name.startswith("workload."):
        assert_reads_inside_a_segment(verdict)
    else:
        assert (verdict.violations, verdict.objective) == ([], pytest.approx(stored["objective"]))


def assert_reads_inside_a_segment(verdict):
    broken = [violation for violation in verdict.violations if not violation.startswith("claim: ")]
    assert broken
    assert all('since outputs leave the segment from "stem" to "left"' in violation for violation in broken)


@pytest.mark.parametrize("name", ["workload.response.csv", "workload.margin.csv"])
def test_a_dispatch_table_that_no_engine_could_run_opens_and_says_why(name):
    assert_reads_inside_a_segment(layerplan.check(problem_of(name), STORED / name))


def test_the_fixes_of_a_result_still_hold():
    problem = problem_of("misfit")
    fixes = layerplan.load_result(problem, STORED / "misfit.fixes.json").fixes
    assert len(fixes) == 3
    assert all(layerplan.check(layerplan.apply_fix(problem, fix), {"tasks": fix.tasks}).valid for fix in fixes)


@pytest.mark.parametrize("name", ["chain.response", "chain.margin"])
def test_a_dispatch_table_checks_and_is_written_the_same(name, tmp_path):
    problem, table, result = problem_of(name), STORED / f"{name}.csv", STORED / f"{name}.json"
    verdict = layerplan.check(problem, table)
    assert (verdict.violations, verdict.objective) == ([], pytest.approx(layerplan.check(problem, result).objective))
    layerplan.export(problem, tmp_path / "table.csv", result)
    assert (tmp_path / "table.csv").read_bytes() == table.read_bytes()


@pytest.mark.parametrize("path", [STORED / "fused.json", *sorted(STORED.glob("generated/*"))], ids=lambda x: x.stem)
def test_a_written_problem_opens_whole(path):
    assert holds(json.loads(layerplan.load(path).to_json()), json.loads(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize("path", sorted(STORED.glob("generated/*")), ids=lambda path: path.stem)
def test_a_seed_still_gives_the_same_instance(path):
    stored = layerplan.load(path)
    (again,) = layerplan.generate(stored.origin["generator"], **stored.origin["recipe"]).values()
    assert again.content_hash() == stored.content_hash()


@pytest.mark.slow
def test_a_study_opens_as_its_own_release_made_it_and_is_never_mixed_with_ours(tmp_path):
    def rows(folder):
        with (folder / "runs.csv").open() as file:
            return [{**row, "result": None} for row in csv.DictReader(file)]

    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    journal = (folder / "journal.jsonl").read_text()
    layerplan.compare(STORED / "selection.yaml", "grasp,auto", folder, iterations=2)
    assert ((folder / "journal.jsonl").read_text(), rows(folder)) == (journal, rows(STORED / "study"))
    assert "These runs are from layerplan 0.1.0" in (folder / "index.html").read_text()

    study = layerplan.compare(STORED / "selection.yaml", "grasp,auto", folder, iterations=2, seeds=2)
    assert study.is_current
    assert (folder / "journal.jsonl").read_text().removeprefix(journal).count("\n") == 4
