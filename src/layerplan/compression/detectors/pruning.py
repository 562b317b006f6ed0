"""`prune` for the built-in detectors."""

import hashlib
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.data.dataset import read_dataset, read_for_resuming
from layerplan.compression.data.pictures import Pictures
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.detecting import OnnxDetector
from layerplan.compression.detectors.detector import Detector, restore_norms
from layerplan.compression.detectors.run import CHECKPOINT, load_trained
from layerplan.compression.detectors.settings import Recipe
from layerplan.compression.pruning.records import Ladder, Settings
from layerplan.compression.pruning.searching import search
from layerplan.compression.pruning.store import JOURNAL, Store
from layerplan.compression.pruning.workshop import Subject
from layerplan.compression.tuning import Tuning
from layerplan.core.validation import validated, validated_options

MOST_STEERING = 500
"""Validation images. More would cost the search more time than they save it in noise."""
EPOCHS_SHARE = 0.1
SAMPLES = 4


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
    """Make faster variants of the detector that `train` left in `base`. `options` are the fields of `Settings`."""
    clock, settings = clock or Clock(), validated_options(Settings, options)
    clock.allow(settings.minutes)
    where = fitting.choose_device(device, workers)
    trained, state = load_trained(Path(base))
    recipe = validated(Recipe, {key: state.settings.get(key) for key in Recipe.model_fields})
    on_progress("checking the dataset", None)
    classes = state.design.classes
    if (Path(folder) / JOURNAL).exists() and not restart:
        fingerprint = Store(Path(folder)).read().asked.get("dataset", "")
        data = read_for_resuming(dataset, classes, classes, fingerprint, state.trained_on)
    else:
        data = read_dataset(dataset, classes, state.trained_on)
    splits = data.train, data.validation[:MOST_STEERING], data.test
    training, validation, test = (Pictures(each, state.design.frame, clock, on_progress) for each in splits)
    if "epochs" not in settings.model_fields_set:
        former = state.steps / math.ceil(len(state.trained_on) / recipe.batch)
        epochs = state.settings["epochs"] if settings.minutes else max(1, EPOCHS_SHARE * former)
        settings = settings.model_copy(update={"epochs": epochs})

    def tune(model: nn.Module, tuning: Tuning) -> None:
        detector = cast(Detector, model)
        batches = fitting.batches_for(detector, training, recipe, torch.initial_seed())
        fitting.fit(detector, fitting.optimiser_for(detector, recipe), batches, recipe.rate, tuning)

    reference = trained.deployed().to(where)
    restore_norms(reference, fitting.inputs_of(training, 0, fitting.SCORING_BATCH, where))
    subject = Subject(
        model=reference,
        example=fitting.inputs_of(training, 0, 1, where).contiguous(),
        train=tune,
        evaluate=lambda model: fitting.quality_in_torch(cast(Detector, model), validation).map,
        export=lambda model: fitting.exported(cast(Detector, model)),
        importance=None,
        protect=protect,
    )
    digest = hashlib.sha256((Path(base) / CHECKPOINT).read_bytes()).hexdigest()[:16]
    identity = {"model": digest, "dataset": data.fingerprint()}

    def judge(path: Path) -> dict[str, float]:
        return OnnxDetector(path).quality(test).model_dump()

    ladder = search(subject, settings, Path(folder), identity, judge, name, restart, clock, on_progress)
    samples = [sample.image for sample in data.test if len(sample.boxes)][:SAMPLES]
    return ladder.model_copy(update={"measure": "mAP50", "samples": samples, "notes": data.notes + ladder.notes})
