"""`train`: from a dataset to a checkpoint and an ONNX file."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from layerplan.compression import checkpoints
from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.data.dataset import read_dataset, read_for_resuming
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.design import fitted
from layerplan.compression.detectors.detecting import OnnxDetector
from layerplan.compression.detectors.detector import Detector
from layerplan.compression.detectors.quality import Quality
from layerplan.compression.detectors.run import CHECKPOINT, TrainingRun, TrainingState
from layerplan.compression.detectors.settings import QUICK, TrainingSettings
from layerplan.core.fields import Data, Version
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import replacing, require_writable, write_text
from layerplan.core.validation import validated_options

MODEL = "model.onnx"
SUMMARY = "training.json"
RESERVED_SECONDS = 1.5
"""The fixed time kept back for the end of a run. Raise it, or the next three values, if runs overrun --minutes."""
RESERVED_SHARE = 0.003
"""The fraction of the time limit that is also kept back for the end of a run."""
EXPORT_MARGIN = 1.5
"""The time kept back for the final export, as a multiple of the time that a trial export took."""
SCORING_MARGIN = 1.2
"""The time kept back for the final scoring, as a multiple of an estimate from a few images."""


class Trained(Data):
    """The result of `train`, which training.json holds. Both qualities are measured on the ONNX file."""

    version: Version = 1
    model: str
    """The name of the ONNX file in the run's folder."""
    classes: list[str]
    images: dict[str, int]
    """The number of images in each split."""
    steps: int
    """The number of batches trained on."""
    epochs: float
    resumed_at_step: int
    """The steps that an earlier run had made, or 0 if this one started afresh."""
    validation: Quality
    test: Quality
    notes: list[str]


def train(
    dataset: Path | str,
    folder: Path | str,
    *,
    restart: bool = False,
    device: str | None = None,
    workers: int | None = None,
    clock: Clock | None = None,
    on_progress: Progress = silent,
    **options: Any,
) -> Trained:
    """Train a detector, or resume the run in `folder`.

    Args:
        dataset: The labelled images, as `read_dataset` takes them.
        folder: Where the checkpoint, model.onnx and training.json are written.
        restart: Replace a run that is already in `folder`, instead of resuming it.
        device: The PyTorch device to train on. By default, an accelerator if there is one.
        workers: The number of PyTorch's threads.
        clock: Measures the time against `minutes`. By default, wall time from now.
        on_progress: Is called with what is being done, and the fraction that is over.
        **options: The fields of `TrainingSettings`, such as `model`, `size` and `minutes`.
    """
    clock = clock or Clock()
    folder = Path(folder)
    # AdamW has other defaults, `QUICK`, and is itself the default under a time limit.
    quick = options.get("optimizer", "adamw" if options.get("minutes") else "sgd") == "adamw"
    settings = validated_options(TrainingSettings, (QUICK if quick else {}) | options)
    clock.allow(settings.minutes)
    require_extension(folder, FOLDER)
    require_writable([folder / name for name in (CHECKPOINT, MODEL, SUMMARY)], [Path(dataset)])
    torch_device = fitting.choose_device(device, workers)
    on_progress("checking the dataset", None)
    tensors: dict[str, Tensor] = {}
    former = None
    if (folder / CHECKPOINT).exists() and not restart:
        tensors, former = checkpoints.load(folder / CHECKPOINT, TrainingState)
        data = read_for_resuming(dataset, settings.classes, former.design.classes, former.dataset)
    else:
        data = read_dataset(dataset, settings.classes)
    state = TrainingState(
        settings=settings.model_dump(),
        design=fitted(settings, data),
        dataset=data.fingerprint(),
        trained_on=[sample.digest for sample in data.train],
    )
    if former:
        state = _resumed(folder, former, state)
    elif not restart:
        checkpoints.require_absent(folder / MODEL, folder / SUMMARY)
    splits = {"train": data.train, "validation": data.validation, "test": data.test}
    caches = {name: ImageCache(each, state.design.frame, clock, on_progress) for name, each in splits.items()}
    clock.carry_over(state.seconds)

    on_progress("building the network", None)
    torch.manual_seed(settings.seed + state.steps)
    detector = fitting.build(state.design, settings.downloads and not tensors, settings.two_stream).to(torch_device)
    run = TrainingRun(folder, detector, settings, state, clock, on_progress)
    run.restore(tensors)
    checkpoints.sweep(folder)  # removes half-written files
    if state.done < 1:
        for stale in (MODEL, SUMMARY):
            (folder / stale).unlink(missing_ok=True)
        run.fit(caches["train"], _finishing_seconds(detector, caches["validation"], len(data.test), clock))

    on_progress("measuring the ONNX file", None)
    with replacing(folder / MODEL) as scratch:
        scratch.write_bytes(fitting.exported(detector.deployed()))
    finished = OnnxDetector(folder / MODEL)
    trained = Trained(
        model=MODEL,
        classes=state.design.classes,
        images={name: len(each) for name, each in splits.items()},
        steps=run.steps,
        epochs=round(run.steps / math.ceil(len(data.train) / settings.batch), 1),
        resumed_at_step=state.steps,
        validation=finished.quality(caches["validation"]),
        test=finished.quality(caches["test"]),
        notes=data.notes,
    )
    write_text(folder / SUMMARY, trained.model_dump_json(indent=1) + "\n")
    return trained


def _resumed(folder: Path, former: TrainingState, asked: TrainingState) -> TrainingState:
    """The stored state to resume from. Its settings must match those asked, except an unfinished run's time limit."""
    may_differ = {"minutes": None} if former.done < 1 else {}
    checkpoints.require_same(
        folder, *(each.settings | may_differ | {"dataset": each.dataset} for each in (former, asked))
    )
    return former.model_copy(update={"settings": asked.settings})


def _finishing_seconds(detector: Detector, validation: ImageCache, tests: int, clock: Clock) -> float:
    """Estimate the seconds that saving, exporting and measuring will take, from a rehearsal on a few images.

    `tests` is the number of test images.
    """
    if clock.seconds == math.inf:
        return 0.0
    start = clock.now()
    few = ImageCache(validation.samples[:4], validation.frame)
    rehearsal = OnnxDetector(fitting.exported(detector.deployed()))
    exported = clock.now()
    for index, sample in enumerate(few.samples):
        rehearsal.find(few[index], sample.size, 0.0)
    per_image = (clock.now() - exported) / len(few)
    exporting = EXPORT_MARGIN * (exported - start)
    scoring = SCORING_MARGIN * per_image * (len(validation) + tests)
    return RESERVED_SECONDS + RESERVED_SHARE * clock.seconds + exporting + scoring
