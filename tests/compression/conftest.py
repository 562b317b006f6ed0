import importlib.util
import runpy

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("torch_pruning") else ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    import torch

    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def draw_shapes(examples):
    return runpy.run_path(str(examples / "shapes.py"))["draw"]


@pytest.fixture(scope="session")
def shapes(draw_shapes, tmp_path_factory):
    draw_shapes(folder := tmp_path_factory.mktemp("shapes"), 140)
    return folder


@pytest.fixture(scope="session")
def base(shapes, tmp_path_factory):
    """A small csp-pan that has learned the shapes, in counted steps."""
    from layerplan import compression

    folder = tmp_path_factory.mktemp("base")
    compression.train(shapes, folder, model="csp-pan", size=64, optimizer="adamw", epochs=14, device="cpu")
    return folder
