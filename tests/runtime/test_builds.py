"""Several builds of ONNX Runtime in one environment, as folders that hold what pip records."""

import json
import shlex
import sys

import pytest

import layerplan
from layerplan.runtime.builds import require_one_build

PIP = f"{shlex.quote(sys.executable)} -m pip"


def install(folder, name, package="onnxruntime", installer="pip", url=None):
    (folder / package).mkdir(parents=True, exist_ok=True)
    (folder / package / "__init__.py").touch()
    record = folder / f"{name.replace('-', '_')}-1.20.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 1.20.0\n")
    (record / "RECORD").write_text(f"{package}/__init__.py,,\n")
    (record / "INSTALLER").write_text(f"{installer}\n")
    if url:
        (record / "direct_url.json").write_text(json.dumps({"url": url}))


def commands(monkeypatch, *folders):
    """The commands that the check advises when Python searches these folders, or none if it passes."""
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [*map(str, folders), *(entry for entry in sys.path if "-packages" not in entry)])
        try:
            require_one_build()
        except layerplan.InputError as error:
            return [line.strip() for line in str(error).splitlines() if line.startswith(" ")]
    return []


def test_one_build_and_its_add_ons_pass(tmp_path, monkeypatch):
    install(tmp_path, "onnxruntime-gpu")
    install(tmp_path, "onnxruntime-extensions", package="onnxruntime_extensions")
    assert commands(monkeypatch, tmp_path) == []


@pytest.mark.parametrize("url", [None, "file:///wheels/onnxruntime_gpu-1.20.0-cp310-cp310-linux_aarch64.whl"])
def test_both_builds_are_removed_and_the_vendors_comes_back_from_where_it_came(tmp_path, monkeypatch, url):
    install(tmp_path, "onnxruntime-gpu", url=url)
    install(tmp_path, "onnxruntime")
    assert commands(monkeypatch, tmp_path) == [
        f"{PIP} uninstall -y onnxruntime onnxruntime-gpu",
        f"{PIP} install --no-deps {url or 'onnxruntime-gpu==1.20.0'}",
    ]


def test_a_build_that_lost_its_files_is_installed_again_by_its_own_installer(tmp_path, monkeypatch):
    install(tmp_path, "onnxruntime-gpu", installer="uv")
    (tmp_path / "onnxruntime/__init__.py").unlink()
    assert [command.split(" --python ")[0] for command in commands(monkeypatch, tmp_path)] == [
        "uv pip uninstall -y onnxruntime-gpu",
        "uv pip install --no-deps onnxruntime-gpu==1.20.0",
    ]


def test_the_cpu_build_may_not_hide_a_vendors_but_may_be_hidden_by_one(tmp_path, monkeypatch):
    install(tmp_path / "cpu", "onnxruntime")
    install(tmp_path / "gpu", "onnxruntime-gpu")
    assert commands(monkeypatch, tmp_path / "cpu", tmp_path / "gpu") == [f"{PIP} uninstall -y onnxruntime"]
    assert commands(monkeypatch, tmp_path / "gpu", tmp_path / "cpu") == []
