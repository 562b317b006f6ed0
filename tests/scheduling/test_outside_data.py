"""Measured and public workloads, judged by an independent checker."""

import json
import subprocess
import sys

import pytest

import layerplan

pytestmark = pytest.mark.slow


def test_every_workload_gets_a_schedule_that_the_judge_accepts(shared, tmp_path):
    folder = shared / "data" / "workloads"
    for name, known in json.loads((folder / "answers.json").read_text()).items():
        result = layerplan.solve(layerplan.load(folder / f"{name}.json"), iterations=3000)
        (tmp_path / "result.json").write_text(result.to_json())
        judge = [
            sys.executable,
            "-B",
            shared / "judge" / "check_schedule.py",
            folder / f"{name}.json",
            tmp_path / "result.json",
        ]
        assert float(subprocess.check_output(judge)) == pytest.approx(result.objective), name
        assert result.bound <= known["best"] * (1 + 1e-9), name
        assert result.objective <= 1.25 * known["best"], name


@pytest.mark.parametrize("formulation", ["compact", "hyperperiod"])
@pytest.mark.parametrize(("name", "optimum"), [("tiny", 85.223), ("rk3399-2", 1947.176)])
def test_highs_proves_the_known_optima(shared, name, optimum, formulation):
    problem = layerplan.load(shared / "data" / "workloads" / f"{name}.json")
    result = layerplan.solve(problem, "highs", formulation=formulation, time_limit=300)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum))
