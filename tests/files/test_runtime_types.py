"""Every field of what the importers, the profiler, the executor and the governor return is of its declared type."""

import numpy as np
import pytest

import layerplan
from layerplan.runtime.splitting import Segment
from support import models
from support.declared_types import faults, type_faults


def test_an_imported_table(examples):
    table = layerplan.import_files("trtexec", {"gpu": examples / "profiles/gpu.json"})
    assert faults(table) + faults(table.workload(rate=10)) == []


@pytest.mark.slow
def test_a_profiled_split_and_executed_model(tmp_path):
    model = models.branching(tmp_path / "net.onnx")
    workload = layerplan.profile(f"{model}@5", blocks=2, runs=2)
    result = layerplan.solve(workload, "grasp", iterations=5)
    blocks = layerplan.split_model(model, tmp_path / "blocks", blocks=2)
    assert faults(workload) + faults(blocks) + faults(layerplan.run(workload, result, 0.3)) == []
    assert type_faults(layerplan.split(workload, result, tmp_path / "segments"), list[Segment]) == []


@pytest.mark.slow
def test_a_replay(examples):
    assert faults(layerplan.govern(examples / "levels.yaml", examples / "busy_board.csv")) == []


def test_a_governor_that_is_given_numpy_values():
    governor = layerplan.Governor(np.array([(0.2, 0.1, 0.1), (0.6, 0.2, 0.4)]), scores=np.array([1, 2]))
    for second, free in zip(np.arange(60), np.repeat(np.float32([0.7, -0.1]), 30), strict=True):
        assert type(governor.observe(second, free, free, free)) is int
        assert faults(governor) + faults(governor.explain()) == []


def test_a_reading_of_this_machine():
    assert type_faults(tuple(layerplan.Sensors().read()), tuple[float | None, ...]) == []
