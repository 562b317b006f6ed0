"""Both detectors: their shapes, that they learn, and that their ONNX files are the same networks."""

import numpy as np
import pytest
import torch

from layerplan import InputError, compression
from layerplan.compression.data.batches import Batch, GroundTruth
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.backbones import probe
from layerplan.compression.detectors.design import fitted
from layerplan.compression.detectors.detector import restore_norms
from layerplan.compression.detectors.settings import QUICK, TrainingSettings
from layerplan.compression.sessions import OnnxSession

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dataset(shapes):
    return compression.read_dataset(shapes)


def built(dataset, **options):
    torch.manual_seed(0)
    settings = TrainingSettings(**options)
    return fitting.build(fitted(settings, dataset), two_stream=settings.two_stream), settings


def test_the_ssd_has_its_published_shape_and_recipe(dataset):
    detector, settings = built(dataset)
    maps = probe(detector.body, detector.design.frame)
    assert [shape[1] for shape in maps] == [19, 10, 5, 3, 2, 1]
    assert maps[1][0] == 1024
    assert [extra[0][0].groups for extra in detector.body.extras] == [1024, 512, 256, 256]
    assert detector.sizes.shape[1] == 6 * (19**2 + 10**2 + 5**2 + 3**2 + 2**2 + 1)
    assert detector.sizes[:, 0].tolist() == [60, 60]
    recipe = settings.optimizer, settings.batch, settings.rate, settings.momentum, settings.weight_decay
    assert (*recipe, settings.epochs, settings.branches) == ("sgd", 32, 0.01, 0.9, 1e-4, 700, 4)


def test_small_objects_get_a_finer_first_map(dataset):
    strides = [fitted(TrainingSettings(size=size), dataset).first_stride for size in (300, 40)]
    assert (*strides, fitted(TrainingSettings(first_stride=32), dataset).first_stride) == (16, 8, 32)


@pytest.mark.parametrize("options", [{"model": "mobileone-ssd"}, {"model": "csp-pan", "two_stream": True}], ids=str)
def test_it_overfits_a_handful_of_images_and_exports_exactly(options, dataset):
    detector, settings = built(dataset, size=64, augment=False, **QUICK, **options)
    pictures = ImageCache(dataset.train[:4], detector.design.frame)
    batches = fitting.batches_for(detector, pictures, settings, 0)
    fitting.fit(detector, fitting.optimiser_for(detector, settings), batches, settings.rate, compression.Tuning(50))
    deployed, images = detector.deployed(), fitting.inputs_of(pictures, 0, 4, torch.device("cpu"))
    assert sum(each.numel() for each in deployed.parameters()) < sum(each.numel() for each in detector.parameters())
    restore_norms(deployed, images)
    exported = fitting.exported(deployed)
    assert compression.OnnxDetector(exported).quality(pictures).map > 0.9
    for own, wanted in zip(OnnxSession(exported)(images[:1].contiguous().numpy()), detector(images[:1]), strict=True):
        assert own == pytest.approx(wanted.detach().numpy(), abs=2e-3, rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"backbone": "test_vit"},
        {"backbone": "test_convnext", "first_stride": 8},
        {"model": "csp-pan", "backbone": "test_efficientnet", "two_stream": True},
    ],
    ids=str,
)
def test_other_backbones_learn_from_an_image_with_no_objects(options, dataset):
    detector, _ = built(dataset, size=64, **options)
    frame, nothing = detector.design.frame, GroundTruth(torch.zeros(0, 4), torch.zeros(0).long())
    loss = detector.train().loss(Batch(torch.rand(2, 3, frame.height, frame.width), [nothing] * 2))
    loss.backward()
    assert 0 < loss < 10
    assert all(each.grad.isfinite().all() for each in detector.parameters() if each.grad is not None)


def test_csp_pans_loss_for_one_object(dataset):
    """With nothing predicted, each box is its anchor and each score is a half."""
    detector, _ = built(dataset, model="csp-pan", size=64)
    for each in detector.predictors.parameters():
        each.data.zero_()
    detector.centres, detector.sizes = torch.full_like(detector.centres, 900), torch.full_like(detector.sizes, 4)
    detector.centres[:, 0] = 2
    loss = detector.loss(
        Batch(torch.rand(1, 3, 64, 64), [GroundTruth(torch.tensor([[0.0, 0, 8, 4]]), torch.tensor([1]))])
    )
    # IoU 1/2. The centres are 2 apart in an 8 by 4 hull. The shapes differ by v, which counts v / (1 − IoU + v) times.
    v = 4 / np.pi**2 * (np.arctan(2) - np.arctan(1)) ** 2
    ciou = 1 - 0.5 + 4 / 80 + v * v / (0.5 + v)
    # The matched score equals its IoU and costs nothing. Each other costs (1/2)² ln 2.
    assert loss.item() == pytest.approx(2 * ciou + (3 * detector.sizes.shape[1] - 1) * np.log(2) / 4, rel=1e-6)


def test_the_ssds_loss_for_one_object(dataset):
    detector, _ = built(dataset, backbone="test_resnet", size=64)
    for each in detector.predictors.parameters():
        each.data.zero_()
    detector.centres, detector.sizes = torch.full_like(detector.centres, 900), torch.full_like(detector.sizes, 20)
    detector.centres[:, 0] = 10
    loss = detector.loss(
        Batch(torch.rand(1, 3, 64, 64), [GroundTruth(torch.tensor([[1.0, 4, 21, 24]]), torch.tensor([1]))])
    )
    # The offsets are 0.5 and 2 tenths: smooth L1 gives 0.125 and 1.5. Four anchors count, each at one in four.
    assert loss.item() == pytest.approx(0.125 + 1.5 + 4 * np.log(4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "csp"}, 'did you mean "csp-pan"'),
        ({"backbone": "resnet81"}, 'unknown backbone "resnet81"; did you mean "resnet'),
        ({"backbone": "resnet18.imagenet"}, "has no such weights; use resnet18.a1_in1k"),
        ({"two_stream": True}, "add --model csp-pan"),
        ({"minutes": 0}, "minutes: it should be greater than 0"),
        ({"device": "cuda:77"}, "is not available"),
        ({"classes": ["disc", "square"]}, "unknown class"),
    ],
)
def test_bad_settings_are_refused(options, message, shapes, tmp_path):
    with pytest.raises(InputError, match=message):
        compression.train(shapes, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
