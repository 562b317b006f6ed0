"""A detector in PyTorch: building it, fitting its weights, scoring it and exporting it."""

import numpy as np
import torch
from torch import Tensor, nn

from layerplan.compression.data.batches import Batches
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.detectors.csp_pan import CspPan
from layerplan.compression.detectors.design import Design
from layerplan.compression.detectors.detecting import METADATA_KEY, DetectorMetadata
from layerplan.compression.detectors.detector import Detector
from layerplan.compression.detectors.quality import LEAST_SCORE, Quality, quality_of
from layerplan.compression.detectors.settings import Hyperparameters
from layerplan.compression.detectors.ssd import Ssd
from layerplan.compression.exporting import to_onnx
from layerplan.compression.safeguards import strides_made_safe
from layerplan.compression.tuning import Tuning
from layerplan.core.errors import InputError, quoted

LARGEST_GRADIENT = 10.0
"""The norm that gradients are clipped to. A smaller value is more stable, and learns more slowly at first."""
SCORING_BATCH = 16
"""The number of images scored at once. A larger value needs more memory."""
_MOST_DEPTHWISE_LAYERS = 4
"""On a CPU, a model with more depthwise convolutions than this is not trained in bfloat16."""


def build(design: Design, pretrained: bool = False, two_stream: bool = False) -> Detector:
    """Make the network that a design describes. `pretrained` downloads its backbone's weights."""
    return CspPan(design, pretrained, two_stream) if design.model == "csp-pan" else Ssd(design, pretrained)


def choose_device(name: str | None, workers: int | None) -> torch.device:
    """The device of this name, or else an accelerator if there is one, or the CPU. `workers` sets PyTorch's threads."""
    if workers is not None:
        if not 1 <= workers <= 1024:
            raise InputError(f"--workers should be from 1 to 1024, not {workers}")
        torch.set_num_threads(workers)
    try:
        return torch.zeros(1, device=name or torch.accelerator.current_accelerator(check_available=True)).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"the device {quoted(name)} is not available; use cpu, or leave --device out") from None


def _gains_from_bfloat16(model: nn.Module, device: torch.device) -> bool:
    """Whether mixed precision would train this model faster on this device."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # On a CPU, bfloat16 slows depthwise convolutions down by more than it speeds up the other layers.
    depthwise = sum(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in model.modules())
    has_bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return has_bfloat16 and depthwise <= _MOST_DEPTHWISE_LAYERS


def optimiser_for(detector: Detector, hyperparameters: Hyperparameters) -> torch.optim.Optimizer:
    """Move the detector to channels-last layout, and make its optimiser. Biases and norms get no weight decay."""
    detector.to(memory_format=torch.channels_last)
    groups = [
        {
            "params": [each for each in detector.parameters() if each.ndim > 1],
            "weight_decay": hyperparameters.weight_decay,
        },
        {"params": [each for each in detector.parameters() if each.ndim <= 1], "weight_decay": 0.0},
    ]
    if hyperparameters.optimizer == "sgd":
        return torch.optim.SGD(groups, hyperparameters.rate, hyperparameters.momentum)
    return torch.optim.AdamW(groups, hyperparameters.rate, (hyperparameters.momentum, 0.99), fused=True)


def batches_for(
    detector: Detector, image_cache: ImageCache, hyperparameters: Hyperparameters, seed: int, step: int = 0
) -> Batches:
    """The training loader for a detector, starting at batch number `step`."""
    device = detector.centres.device
    return Batches(
        image_cache,
        hyperparameters.batch,
        seed,
        device,
        hyperparameters.augment,
        detector.mosaic,
        hyperparameters.flip,
        step,
    )


def fit(detector: Detector, optimiser: torch.optim.Optimizer, batches: Batches, rate: float, tuning: Tuning) -> None:
    """Train the detector in place for as long as `tuning` says, with `rate` as the base learning rate."""
    mixed_precision = _gains_from_bfloat16(detector, batches.device)
    detector.train()
    for batch, factor in tuning.over(batches):
        for group in optimiser.param_groups:
            group["lr"] = rate * factor
        with torch.autocast(batches.device.type, torch.bfloat16, enabled=mixed_precision), strides_made_safe(detector):
            loss = detector.loss(batch)
        loss.backward()  # type: ignore[no-untyped-call]
        if not nn.utils.clip_grad_norm_(detector.parameters(), LARGEST_GRADIENT).isfinite():
            raise InputError(f"training diverged at a rate of {rate:g}; give a lower --rate, and --restart")
        optimiser.step()
        optimiser.zero_grad()
    detector.eval()


def metadata_of(detector: Detector) -> DetectorMetadata:
    """The metadata to store in a detector's ONNX file."""
    return DetectorMetadata(
        classes=detector.design.classes, weighted_nms=detector.weighted_nms, **detector.design.frame._asdict()
    )


def inputs_of(image_cache: ImageCache, first: int, count: int, device: torch.device) -> Tensor:
    """Up to `count` images from index `first` on, as a batch of RGB from 0 to 1."""
    pixels = np.stack([image_cache[index] for index in range(first, min(first + count, len(image_cache)))])
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255


@torch.no_grad()
def quality_in_torch(detector: Detector, image_cache: ImageCache) -> Quality:
    """Measure precision, recall and mAP on labelled images, without exporting the detector."""
    metadata = metadata_of(detector)
    found = []
    for first in range(0, len(image_cache), SCORING_BATCH):
        outputs = detector.eval()(inputs_of(image_cache, first, SCORING_BATCH, detector.centres.device))
        for sample, corners, scores in zip(image_cache.samples[first:], *outputs, strict=False):
            found.append(metadata.found(corners.cpu().numpy(), scores.cpu().numpy(), sample.size, LEAST_SCORE))
    return quality_of(found, image_cache.samples)


def exported(detector: Detector) -> bytes:
    """The bytes of a detector's ONNX file, with its metadata. Pass the result of `Detector.deployed`."""
    metadata = metadata_of(detector)
    example = torch.zeros(1, 3, metadata.height, metadata.width)
    return to_onnx(detector, example, ["images"], ["boxes", "scores"], {METADATA_KEY: metadata.model_dump_json()})
