"""A detector in PyTorch: building it, fitting its weights, scoring it and exporting it."""

import numpy as np
import torch
from torch import Tensor, nn

from layerplan.compression.data.batches import Batches
from layerplan.compression.data.pictures import Pictures
from layerplan.compression.detectors.csp_pan import CspPan
from layerplan.compression.detectors.design import Design
from layerplan.compression.detectors.detecting import METADATA_KEY, Card
from layerplan.compression.detectors.detector import Detector
from layerplan.compression.detectors.quality import LEAST_SCORE, Quality, quality_of
from layerplan.compression.detectors.settings import Recipe
from layerplan.compression.detectors.ssd import Ssd
from layerplan.compression.exporting import to_onnx
from layerplan.compression.safeguards import strides_made_safe
from layerplan.compression.tuning import Tuning
from layerplan.core.errors import InputError, quoted

LARGEST_GRADIENT = 10.0
SCORING_BATCH = 16


def build(design: Design, pretrained: bool = False, two_stream: bool = False) -> Detector:
    return CspPan(design, pretrained, two_stream) if design.model == "csp-pan" else Ssd(design, pretrained)


def choose_device(name: str | None, workers: int | None) -> torch.device:
    if workers is not None:
        if not 1 <= workers <= 1024:
            raise InputError(f"--workers should be from 1 to 1024, not {workers}")
        torch.set_num_threads(workers)
    try:
        return torch.zeros(1, device=name or torch.accelerator.current_accelerator(check_available=True)).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"the device {quoted(name)} is not available; use cpu, or leave --device out") from None


def _gains_from_bfloat16(model: nn.Module, device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # On a CPU, depthwise convolutions lose more than the others gain.
    depthwise = sum(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in model.modules())
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16")) and depthwise <= 4


def optimiser_for(detector: Detector, recipe: Recipe) -> torch.optim.Optimizer:
    detector.to(memory_format=torch.channels_last)
    groups = [
        {"params": [each for each in detector.parameters() if each.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [each for each in detector.parameters() if each.ndim <= 1], "weight_decay": 0.0},
    ]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(groups, recipe.rate, recipe.momentum)
    return torch.optim.AdamW(groups, recipe.rate, (recipe.momentum, 0.99), fused=True)


def batches_for(detector: Detector, pictures: Pictures, recipe: Recipe, seed: int, step: int = 0) -> Batches:
    device = detector.centres.device
    return Batches(pictures, recipe.batch, seed, device, recipe.augment, detector.mosaic, recipe.flip, step)


def fit(detector: Detector, optimiser: torch.optim.Optimizer, batches: Batches, rate: float, tuning: Tuning) -> None:
    halved = _gains_from_bfloat16(detector, batches.device)
    detector.train()
    for batch, factor in tuning.over(batches):
        for group in optimiser.param_groups:
            group["lr"] = rate * factor
        with torch.autocast(batches.device.type, torch.bfloat16, enabled=halved), strides_made_safe(detector):
            loss = detector.loss(batch)
        loss.backward()  # type: ignore[no-untyped-call]
        if not nn.utils.clip_grad_norm_(detector.parameters(), LARGEST_GRADIENT).isfinite():
            raise InputError(f"training diverged at a rate of {rate:g}; give a lower --rate, and --restart")
        optimiser.step()
        optimiser.zero_grad()
    detector.eval()


def card_of(detector: Detector) -> Card:
    return Card(classes=detector.design.classes, weighted_nms=detector.weighted_nms, **detector.design.frame._asdict())


def inputs_of(pictures: Pictures, first: int, count: int, device: torch.device) -> Tensor:
    pixels = np.stack([pictures[at] for at in range(first, min(first + count, len(pictures)))])
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255


@torch.no_grad()
def quality_in_torch(detector: Detector, pictures: Pictures) -> Quality:
    card, found = card_of(detector), []
    for first in range(0, len(pictures), SCORING_BATCH):
        outputs = detector.eval()(inputs_of(pictures, first, SCORING_BATCH, detector.centres.device))
        for sample, corners, scores in zip(pictures.samples[first:], *outputs, strict=False):
            found.append(card.found(corners.cpu().numpy(), scores.cpu().numpy(), sample.size, LEAST_SCORE))
    return quality_of(found, pictures.samples)


def exported(detector: Detector) -> bytes:
    """Of a deployed detector."""
    card = card_of(detector)
    example = torch.zeros(1, 3, card.height, card.width)
    return to_onnx(detector, example, ["images"], ["boxes", "scores"], {METADATA_KEY: card.model_dump_json()})
