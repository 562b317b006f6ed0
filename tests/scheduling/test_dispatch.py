"""Exporting a schedule as a dispatch table, a C header or a trace, and reading the table back."""

import csv
import json
import shutil
import subprocess

import pytest

import layerplan
from support.workloads import task, tiny_mixed_case, workload

AWKWARD = ['say "hi"\\', "tête */ ??/ 1", "=1+1"]


def exported(problem, result, path):
    assert layerplan.export(problem, path, result).valid
    return path


def test_the_table_of_a_schedule_solved_by_hand(tmp_path):
    # a's first two layers are one row. Its last runs from 12 to 14, so at 2 in the next lap of 10.
    problem = workload(task("a", 10, {"gpu": 1}, {"gpu": 3}, {"cpu": 2}, release=8), task("b", 5, {"npu": 1}))
    with exported(problem, layerplan.solve(problem), tmp_path / "table.csv").open() as file:
        assert list(csv.reader(file)) == [
            [
                "row",
                "device",
                "start",
                "end",
                "lap",
                "task",
                "job",
                "release",
                "first_layer",
                "last_layer",
                "waits_for",
            ],
            ["0", "cpu", "2.0", "4.0", "1", "a", "0", "8.0", "l2", "l2", "1"],
            ["1", "gpu", "8.0", "12.0", "0", "a", "0", "8.0", "l0", "l1", ""],
            ["2", "npu", "0.0", "1.0", "0", "b", "0", "0.0", "l0", "l0", ""],
            ["3", "npu", "5.0", "6.0", "0", "b", "1", "5.0", "l0", "l0", ""],
        ]
    trace = json.loads(exported(problem, layerplan.solve(problem), tmp_path / "trace.json").read_text())
    assert [(x["ts"], x["dur"]) for x in trace["traceEvents"] if x["name"] == "a"] == [(2000, 2000), (8000, 4000)]


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["response", "margin"])
def test_the_table_read_back_passes_the_checker(tmp_path, objective):
    tables = 0
    for document, goal in map(tiny_mixed_case, range(50)):
        problem = layerplan.Workload.model_validate(document)
        result = layerplan.solve(problem, "grasp", iterations=30, objective=objective, per_job=goal["per_job"])
        if result.tasks:
            verdict = layerplan.check(problem, exported(problem, result, tmp_path / "table.csv"))
            assert verdict.violations == []
            assert objective == "margin" or verdict.objective == pytest.approx(result.objective)
            tables += 1
    assert tables > 20


@pytest.mark.slow
def test_an_edited_table_fails_the_check_and_a_broken_result_is_not_exported(cli, tmp_path):
    problem = workload(*(task(name, 10, {"gpu": 2 + index}) for index, name in enumerate(AWKWARD)))
    (tmp_path / "workload.json").write_text(problem.to_json())
    assert cli("schedule", "workload.json", "--iterations", 100, "-o", "result.json").returncode == 0
    assert cli("export", "workload.json", "result.json", "-o", "table.csv").returncode == 0
    assert cli("check", "workload.json", "table.csv").returncode == 0
    table = (tmp_path / "table.csv").read_text()
    assert ",'=1+1," in table
    (tmp_path / "table.csv").write_text(table.replace("2.0,5.0", "1.0,4.0"))
    assert "overlap" in cli("check", "workload.json", "table.csv").stdout
    assert cli("export", "workload.json", "table.csv", "-o", "table.h").returncode == 1
    assert not (tmp_path / "table.h").exists()


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")
def test_gcc_compiles_the_header_without_warnings(tmp_path):
    problem = workload(*(task(name, None, {"name": name, "time": {"gpu": 2}}, rate=30) for name in AWKWARD))
    header = exported(problem, layerplan.solve(problem, iterations=10), tmp_path / "table.h")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "table.h"\n'
        "int main(void) { int i; for (i = 0; i < LAYERPLAN_ROWS; i++)\n"
        '  printf("%s@%d\\n", layerplan_layer_names[layerplan_rows[i].task][0], (int)layerplan_rows[i].end_ns); }\n'
    )
    strict = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run([*strict, "-fsyntax-only", "-x", "c", header], check=True)
    subprocess.run([*strict, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    names, ends = zip(
        *(x.split("@") for x in subprocess.check_output(tmp_path / "main").decode().splitlines()), strict=True
    )
    assert (set(names), ends) == (set(AWKWARD), ("2000000", "4000000", "6000000"))
