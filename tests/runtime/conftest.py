import copy

import pytest

from layerplan.runtime.execution import executor
from support import models

SHAPES = {"batch": 2, "length": 6}


@pytest.fixture(autouse=True)
def _long_grace(monkeypatch):
    """Let jobs in flight finish at the end of a run, however busy the machine is."""
    monkeypatch.setattr(executor, "GRACE_SECONDS", 60)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    builders = models.branching, models.transformer, models.external, models.picky
    return {build.__name__: build(folder / f"{build.__name__}.onnx", seed) for seed, build in enumerate(builders)}


@pytest.fixture(scope="session")
def picky_inputs(tmp_path_factory):
    folder = models.samples(tmp_path_factory.mktemp("inputs"), models.random_inputs({"x": (4, 8)}, 0))
    return {"picky": folder}


@pytest.fixture(scope="session")
def _profiled(files, picky_inputs):
    return models.profiled(files.values(), shapes=SHAPES, inputs=picky_inputs)


@pytest.fixture
def document(_profiled):
    """The document of a workload with all four models."""
    return copy.deepcopy(_profiled)
