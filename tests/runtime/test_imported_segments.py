"""From a model to blocks, to imported times, to the ONNX files of a schedule's segments."""

import json
import shutil

import pytest

import layerplan
from layerplan.cli.commands.importing import import_
from support import models
from support.profiles import trtexec_json

SHAPES = {"tokens": (2, 6), "mask": (2, 6)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with a model, its four blocks and their profiles, which has been moved since."""
    first = tmp_path / "first"
    first.mkdir()
    index = layerplan.split_model(models.transformer(first / "net.onnx"), first / "blocks", blocks=4, shapes=SHAPES)
    for device in "gpu", "big":
        (first / "blocks/profiles" / device).mkdir(parents=True)
        for block in index.blocks:
            (first / f"blocks/profiles/{device}/{block.name}.json").write_text(trtexec_json([("row", 1)]))
    monkeypatch.chdir(shutil.move(first, tmp_path / "moved"))
    return tmp_path / "moved"


def schedule(devices):
    layers = [{"name": f"block-{n:02d}", "device": device, "start": 2 * n} for n, device in enumerate(devices)]
    return {"tasks": [{"name": "net", "layers": layers}]}


def from_a_table(project, **task):
    import_("trtexec", ["blocks"], output=project / "net.csv")
    devices = [{"name": "gpu", "max_segments": 16, "segment_overhead": 0}, "big"]
    document = {"devices": devices, "tasks": [{"name": "net", "rate": 10, "layers": "net.csv", **task}]}
    (project / "robot.json").write_text(json.dumps(document))
    return layerplan.load(project / "robot.json")


def test_a_segment_of_several_blocks_becomes_one_file(project):
    workload = from_a_table(project, model="blocks")
    segments = layerplan.split(workload, schedule(["gpu", "gpu", "gpu", "big"]), "segments")
    assert [(each.first_layer, each.last_layer) for each in segments] == [("block-00", "block-02"), ("block-03",) * 2]
    inputs = models.random_inputs(SHAPES, 1)
    expected = models.uncut(project / "net.onnx", inputs)
    tensors = models.chained(project / "segments", [each.file for each in segments], inputs)
    models.assert_same({name: tensors[name] for name in expected}, expected)


def test_an_imported_workload_names_its_folder(project):
    import_("trtexec", ["blocks"], output=project / "out/net.yaml", rate="10")
    stored = layerplan.load(project / "out/net.yaml")
    assert stored.tasks[0].model == "../blocks"
    for workload in stored, layerplan.import_files("trtexec", "blocks").workload(rate=10):
        assert len(layerplan.split(workload, schedule(["gpu", "big", "gpu", "big"]), "segments")) == 4


def forget_the_source(project):
    """Make blocks.json as release 0.2.0 wrote it."""
    index = json.loads((project / "blocks/blocks.json").read_text())
    del index["source"], index["profile"]
    (project / "blocks/blocks.json").write_text(json.dumps(index))


@pytest.mark.parametrize(
    ("task", "damage", "message"),
    [
        ({}, lambda project: None, "give the task `model: FOLDER`"),
        ({"model": "."}, lambda project: None, "has no blocks.json"),
        ({"model": "blocks"}, lambda project: (project / "net.onnx").unlink(), "put that model back"),
        ({"model": "blocks"}, lambda project: models.transformer(project / "net.onnx", 5), "has changed"),
        ({"model": "blocks"}, forget_the_source, "split the model again"),
    ],
)
def test_segments_are_cut_only_from_the_model_that_was_timed(project, task, damage, message):
    damage(project)
    with pytest.raises(layerplan.InputError, match=message):
        layerplan.split(from_a_table(project, **task), schedule(["gpu"] * 4), "segments")
