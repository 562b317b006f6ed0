import copy
import sys

import pytest

import layerplan
from layerplan.core.user_code import import_file
from layerplan.runtime.execution import executor
from support import models, pipelines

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


@pytest.fixture(scope="session")
def pipeline_folder(tmp_path_factory):
    """A folder with the pipeline of `support.pipelines`, and with its profile `robot.json` on `a`, `b` and `both`."""
    folder = tmp_path_factory.mktemp("pipeline")
    devices = models.two_cores()
    devices["both"] = f"{devices['a']},{devices['b'].removeprefix('cpu:')}"
    layerplan.profile(pipelines.write_pipeline(folder), folder / "robot.json", devices=devices, blocks=2, runs=1)
    return folder


@pytest.fixture
def pipeline(pipeline_folder):
    """The document of the profiled pipeline."""
    return pipelines.with_even_times(layerplan.load(pipeline_folder / "robot.json"))


@pytest.fixture
def app(pipeline_folder, monkeypatch):
    """The pipeline's functions, as a module that the program has imported before it makes an executor."""
    module = import_file(pipeline_folder / "app.py")
    monkeypatch.setitem(sys.modules, "app", module)
    return module
