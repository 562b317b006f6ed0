"""train, prune and detect, as a user runs them."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import box_iou

import layerplan
from layerplan import InputError, compression
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.data.images import Frame
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.run import load_trained
from layerplan.compression.sessions import OnnxSession

pytestmark = pytest.mark.slow


def killed_once_there(path, *arguments):
    process = subprocess.Popen([sys.executable, "-m", "layerplan", *map(str, arguments)], stdout=subprocess.DEVNULL)
    try:
        while not path.exists():
            assert process.poll() is None
            time.sleep(0.01)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def pruned(base, shapes, tmp_path_factory):
    """A search that was killed after its first pruned model, and run again."""
    folder = tmp_path_factory.mktemp("pruned")
    arguments = ["prune", base, "--data", shapes, "-o", folder, "--epochs", 2, "--recovery-epochs", 0.1, "--step", 0.6]
    arguments += ["--max-drop", 0.3, "--lighter", 1, "--workers", 1, "--name", "<b>shapes"]
    killed_once_there(folder / "search/pruned-2.safetensors", *arguments)
    first = (folder / "search/pruned-1.onnx").stat().st_mtime_ns
    command = [sys.executable, "-m", "layerplan", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stderr, (folder / "search/pruned-1.onnx").stat().st_mtime_ns) == ("", first)
    return compression.Ladder.model_validate_json(done.stdout)


def test_a_killed_search_resumes_and_its_ladder_feeds_select_and_profile(pruned, cli):
    assert pruned.resumed_at_step >= 2
    [task] = layerplan.load(pruned.folder / "ladder.json").tasks
    assert task.variants[0].name == "reference"
    assert task.variants[0].metrics["map"] > 0.6
    assert sorted(path.name for path in pruned.folder.glob("*.onnx")) == sorted(each.model for each in task.variants)
    speeds = [variant.metrics["fps"] for variant in task.variants]
    assert len(speeds) > 1
    assert speeds == sorted(speeds)
    choice = json.loads(cli("select", pruned.folder / "ladder.json", "--json").stdout)["choice"]
    assert choice == {"<b>shapes": max(task.variants, key=lambda variant: variant.metrics["map"]).name}
    assert cli("profile", f"{pruned.folder}/ladder.json@30", "--runs", 3, "-o", "work.json").returncode == 0


def test_each_variant_is_its_pytorch_model_and_has_its_stated_quality(pruned, base, shapes):
    reference = load_trained(base)[0].deployed()
    test = ImageCache(compression.read_dataset(shapes).test, Frame(64, 64, True))
    image = fitting.inputs_of(test, 0, 1, torch.device("cpu")).contiguous()
    for variant in pruned.variants:
        module = compression.load_variant(reference, image, pruned.folder, variant.step.name)
        for own, wanted in zip(OnnxSession(pruned.model_of(variant))(image.numpy()), module(image), strict=True):
            assert own == pytest.approx(wanted.detach().numpy(), abs=1e-3, rel=1e-3)
        assert fitting.quality_in_torch(module, test).map == pytest.approx(variant.metrics["map"], abs=0.01)


def test_the_report(pruned, open_page):
    page = open_page(pruned.folder / "report.html")
    assert page.locator(".figure").count() == 2
    assert page.locator("tbody tr").count() == len(pruned.variants)
    assert "body.backbone.stem.0" in page.locator(".grid text").all_text_contents()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") >= 8


def test_a_killed_training_resumes(shapes, cli, tmp_path):
    arguments = ["train", shapes, "-o", tmp_path / "b", "--model", "csp-pan", "--size", 32, "--workers", 1]
    killed_once_there(tmp_path / "b/checkpoint.safetensors", *arguments, "--epochs", 4)
    with pytest.raises(InputError, match="its training stopped at"):
        compression.prune_detector(tmp_path / "b", shapes, tmp_path / "out")
    (tmp_path / "b/.0123456789ab.part").touch()
    done = cli(*arguments, "--epochs", 4, "--json")
    trained = json.loads(done.stdout)
    assert (done.stderr, trained["steps"], trained["resumed_at_step"] > 0) == ("", 16, True)
    assert sorted(os.listdir(tmp_path / "b")) == ["checkpoint.safetensors", "model.onnx", "training.json"]  # noqa: PTH208
    with pytest.raises(InputError, match="differs in its epochs"):
        compression.train(shapes, tmp_path / "b", model="csp-pan", size=32, epochs=5)


def test_a_resumed_training_ends_with_the_weights_of_an_unbroken_one(draw_shapes, tmp_path):
    def stop(doing, share):
        if doing.startswith("training") and share > 0.5:
            raise KeyboardInterrupt

    draw_shapes(tmp_path / "data", 7)
    settings = {"model": "csp-pan", "size": 64, "optimizer": "adamw", "epochs": 2, "batch": 2}
    compression.train(tmp_path / "data", tmp_path / "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        compression.train(tmp_path / "data", tmp_path / "broken", on_progress=stop, **settings)
    assert compression.train(tmp_path / "data", tmp_path / "broken", **settings).resumed_at_step > 0
    whole, broken = (load_trained(tmp_path / name)[0].body.backbone.stem[0].weight for name in ("whole", "broken"))
    assert torch.equal(whole, broken)


def test_training_keeps_to_its_minutes(shapes, tmp_path):
    """On a clock where a step takes a second."""
    steps = []
    clock = compression.Clock(lambda: len(steps))

    def count(doing, _):
        steps.extend([doing] * doing.startswith("training"))

    compression.train(shapes, tmp_path, model="csp-pan", size=32, minutes=0.2, clock=clock, on_progress=count)
    assert 9 <= len(steps) <= 12


def test_a_pickle_is_never_opened(base, shapes, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "checkpoint.safetensors").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(InputError, match="is damaged, or is not a checkpoint"):
        compression.prune_detector(tmp_path, shapes, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_detect_gives_boxes_in_the_images_own_pixels(base, shapes, cli, tmp_path):
    """Each image is enlarged, and stored on its side with the EXIF that turns it back."""
    samples, exif = compression.read_dataset(shapes).test, Image.Exif()
    exif[0x0112] = 6
    for sample in samples:
        stored = Image.open(sample.image).resize((480, 360)).transpose(Image.Transpose.ROTATE_90)
        stored.save(tmp_path / f"{sample.image.stem}.jpg", exif=exif, quality=95)
    names = [f"{sample.image.stem}.jpg" for sample in samples]
    found = json.loads(cli("detect", base / "model.onnx", *names, "--json", "--min-score", 0.1, "-o", "drawn").stdout)
    assert [each["image"] for each in found] == names
    assert min(box["score"] for each in found for box in each["boxes"]) >= 0.1
    hits = [
        box_iou(torch.tensor([each["boxes"][0]["box"]]), 3 * torch.tensor(sample.boxes)).max() > 0.5
        for each, sample in zip(found, samples, strict=True)
    ]
    assert np.mean(hits) > 0.7
    with Image.open(tmp_path / "drawn" / names[0]) as drawn:
        assert drawn.size == (480, 360)


def test_detect_refuses_what_it_cannot_do(base, shapes, cli, tmp_path):
    shutil.copy(shapes / "images/test/0000.png", tmp_path)
    for arguments, message in [
        ([base / "model.onnx", "0000.png", "-o", "."], "is an input, and would be overwritten"),
        ([base / "model.onnx", "absent.png"], "absent.png: the image is missing"),
        (["0000.png", "0000.png"], "is not an ONNX model"),
    ]:
        done = cli("detect", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_detecting_and_reports_load_no_pytorch_and_nothing_reports_home():
    code = (
        "import os, sys, layerplan.reports.compression.page, layerplan.reports.compression.drawing;"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    )
    clean = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    assert subprocess.check_output([sys.executable, "-c", code], env=clean, text=True) == "False 1 1\n"


def test_a_missing_extra_gives_its_install_command():
    code = "import sys; sys.modules['timm'] = None; from layerplan.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "train", "a", "-o", "b"], capture_output=True, text=True)
    assert (done.returncode, 'pip install ".[prune]"' in done.stderr) == (2, True)


def test_files_that_no_run_of_ours_wrote_are_left_alone(base, shapes, tmp_path):
    for name in ("model.onnx", "ladder.json"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=r"model\.onnx: is already there"):
        compression.train(shapes, tmp_path, size=32)
    with pytest.raises(InputError, match=r"ladder\.json: is already there"):
        compression.prune_detector(base, shapes, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


@pytest.mark.parametrize("page", ["detectors", "compression"])
def test_the_manuals_python_runs(page, examples, shapes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/shapes").symlink_to(shapes)
    names = {}
    exec((examples.parent / f"docs/{page}.md").read_text().split("```python\n")[1].split("```")[0], names)
    assert len(names["found"]) == 20 if page == "detectors" else names["fastest"](names["example"]).shape == (1, 2)
