"""Pruning the built-in detectors, by handing their training loop, mAP and export to the general pruning search.

The result is a ladder: a list of variants of one model that trade accuracy for speed.
"""

import hashlib
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.data.dataset import read_dataset, read_for_resuming
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.detecting import OnnxDetector
from layerplan.compression.detectors.detector import Detector, restore_norms
from layerplan.compression.detectors.run import CHECKPOINT, load_trained
from layerplan.compression.detectors.settings import Hyperparameters
from layerplan.compression.pruning.context import PruningTarget
from layerplan.compression.pruning.records import Ladder, PruningSettings
from layerplan.compression.pruning.searching import search
from layerplan.compression.pruning.store import JOURNAL, SearchStore
from layerplan.compression.tuning import Tuning
from layerplan.core.validation import validated, validated_options

MOST_VALIDATION_IMAGES = 500
"""The most validation images that steer the search.

More images would cost more time than their lower noise is worth.
"""
EPOCHS_SHARE = 0.1
"""The default length of a fine-tuning without a time limit, as a fraction of the epochs of the first training."""
SAMPLES = 4
"""The number of test images that the report draws detections on."""


def prune_detector(
    base: Path | str,
    dataset: Path | str,
    folder: Path | str,
    *,
    protect: Collection[str] = (),
    name: str = "detector",
    restart: bool = False,
    device: str | None = None,
    workers: int | None = None,
    clock: Clock | None = None,
    on_progress: Progress = silent,
    **options: Any,
) -> Ladder:
    """Make faster variants of a trained detector, or resume the search in `folder`.

    Args:
        base: The folder that `train` wrote.
        dataset: The labelled images, as `read_dataset` takes them.
        folder: Where the ladder and the search's journal are written.
        protect: Names from `named_modules()` of layers that keep their width and their place.
        name: The task's name in ladder.json.
        restart: Replace a search that is already in `folder`, instead of resuming it.
        device: The PyTorch device to train on. By default, an accelerator if there is one.
        workers: The number of PyTorch's threads.
        clock: Measures the time against `minutes`. By default, wall time from now.
        on_progress: Is called with what is being done, and the fraction that is over.
        **options: The fields of `PruningSettings`, such as `minutes` and `max_drop`.
    """
    clock = clock or Clock()
    settings = validated_options(PruningSettings, options)
    clock.allow(settings.minutes)
    torch_device = fitting.choose_device(device, workers)
    trained, state = load_trained(Path(base))
    hyperparameters = validated(Hyperparameters, {key: state.settings.get(key) for key in Hyperparameters.model_fields})
    on_progress("checking the dataset", None)
    classes = state.design.classes
    if (Path(folder) / JOURNAL).exists() and not restart:
        fingerprint = SearchStore(Path(folder)).read().asked.get("dataset", "")
        data = read_for_resuming(dataset, classes, classes, fingerprint, state.trained_on)
    else:
        data = read_dataset(dataset, classes, state.trained_on)
    splits = data.train, data.validation[:MOST_VALIDATION_IMAGES], data.test
    training, validation, test = (ImageCache(each, state.design.frame, clock, on_progress) for each in splits)
    if "epochs" not in settings.model_fields_set:
        trained_epochs = state.steps / math.ceil(len(state.trained_on) / hyperparameters.batch)
        # Under a time limit the clock ends each fine-tuning, so the epochs are only a generous cap.
        epochs = state.settings["epochs"] if settings.minutes else max(1, EPOCHS_SHARE * trained_epochs)
        settings = settings.model_copy(update={"epochs": epochs})

    def tune(model: nn.Module, tuning: Tuning) -> None:
        detector = cast(Detector, model)
        batches = fitting.batches_for(detector, training, hyperparameters, torch.initial_seed())
        fitting.fit(detector, fitting.optimiser_for(detector, hyperparameters), batches, hyperparameters.rate, tuning)

    # The unpruned model: each block's parallel branches merged into one convolution, with batch norms for fine-tuning.
    reference = trained.deployed().to(torch_device)
    restore_norms(reference, fitting.inputs_of(training, 0, fitting.SCORING_BATCH, torch_device))
    target = PruningTarget(
        model=reference,
        example=fitting.inputs_of(training, 0, 1, torch_device).contiguous(),
        train=tune,
        evaluate=lambda model: fitting.quality_in_torch(cast(Detector, model), validation).map,
        export=lambda model: fitting.exported(cast(Detector, model)),
        importance=None,
        protect=protect,
    )
    digest = hashlib.sha256((Path(base) / CHECKPOINT).read_bytes()).hexdigest()[:16]
    identity = {"model": digest, "dataset": data.fingerprint()}

    def score_on_test(path: Path) -> dict[str, float]:
        return OnnxDetector(path).quality(test).model_dump()

    ladder = search(target, settings, Path(folder), identity, score_on_test, name, restart, clock, on_progress)
    samples = [sample.image for sample in data.test if len(sample.boxes)][:SAMPLES]
    return ladder.model_copy(update={"measure": "mAP50", "samples": samples, "notes": data.notes + ladder.notes})
