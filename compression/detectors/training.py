"""`train`: from a dataset to a checkpoint and an ONNX file."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from layerplan.compression import checkpoints
from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.data.dataset import read_dataset
from layerplan.compression.data.pictures import Pictures
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.design import Design, fitted
from layerplan.compression.detectors.detecting import OnnxDetector
from layerplan.compression.detectors.detector import Detector
from layerplan.compression.detectors.quality import Quality
from layerplan.compression.detectors.settings import QUICK, Training
from layerplan.compression.tuning import Tuning
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Data, Version
from layerplan.instances.files.output import replacing, require_writable, write_text
from layerplan.instances.validation import validated_options

CHECKPOINT, MODEL, SUMMARY = "checkpoint.safetensors", "model.onnx", "training.json"
SECONDS_BETWEEN_SAVES = 2.0
SAVING_SHARE = 0.02


class State(Data):
    """The record in a checkpoint."""

    version: Version = 1
    settings: dict[str, Any]
    design: Design
    dataset: str
    trained_on: list[str]
    done: float = 0.0
    steps: int = 0
    seconds: float = 0.0


class Trained(Data):
    """What training.json holds. Both qualities are measured on the ONNX file."""

    version: Version = 1
    model: str
    classes: list[str]
    images: dict[str, int]
    steps: int
    epochs: float
    resumed_at_step: int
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
    """Train a detector, or resume the run in `folder`. `options` are the fields of `Training`."""
    clock, folder = clock or Clock(), Path(folder)
    quick = options.get("optimizer", "adamw" if options.get("minutes") else "sgd") == "adamw"
    settings = validated_options(Training, (QUICK if quick else {}) | options)
    clock.allow(settings.minutes)
    require_writable([folder / name for name in (CHECKPOINT, MODEL, SUMMARY)], [Path(dataset)])
    where = fitting.choose_device(device, workers)
    on_progress("checking the dataset", None)
    data = read_dataset(dataset, settings.classes)
    state = State(
        settings=settings.model_dump(),
        design=fitted(settings, data),
        dataset=data.fingerprint(),
        trained_on=[sample.digest for sample in data.train],
    )
    tensors: dict[str, Tensor] = {}
    if (folder / CHECKPOINT).exists() and not restart:
        tensors, state = _resumed(folder, state)
    elif not restart:
        checkpoints.require_absent(folder / MODEL, folder / SUMMARY)
    splits = {"train": data.train, "validation": data.validation, "test": data.test}
    pictures = {name: Pictures(each, state.design.frame, clock, on_progress) for name, each in splits.items()}
    clock.carry_over(state.seconds)

    on_progress("building the network", None)
    torch.manual_seed(settings.seed + state.steps)
    detector = fitting.build(state.design, settings.downloads and not tensors, settings.two_stream).to(where)
    run = Run(folder, detector, settings, state, clock, on_progress)
    run.restore(tensors)
    if state.done < 1:
        run.fit(pictures["train"], _closing_seconds(detector, pictures["validation"], len(data.test), clock))

    on_progress("measuring the ONNX file", None)
    with replacing(folder / MODEL) as scratch:
        scratch.write_bytes(fitting.exported(detector.deployed()))
    finished = OnnxDetector(folder / MODEL)
    trained = Trained(
        model=MODEL,
        classes=data.classes,
        images={name: len(each) for name, each in splits.items()},
        steps=run.steps,
        epochs=round(run.steps * min(1, settings.batch / len(data.train)), 1),
        resumed_at_step=state.steps,
        validation=finished.quality(pictures["validation"]),
        test=finished.quality(pictures["test"]),
        notes=data.notes,
    )
    write_text(folder / SUMMARY, trained.model_dump_json(indent=1) + "\n")
    return trained


def _resumed(folder: Path, asked: State) -> tuple[dict[str, Tensor], State]:
    """An unfinished run may be given another time."""
    tensors, former = checkpoints.load(folder / CHECKPOINT, State)
    free = {"minutes": None} if former.done < 1 else {}
    checkpoints.require_same(folder, *(each.settings | free | {"dataset": each.dataset} for each in (former, asked)))
    return tensors, former.model_copy(update={"settings": asked.settings})


def _closing_seconds(detector: Detector, validation: Pictures, tests: int, clock: Clock) -> float:
    """What saving, exporting and measuring will take, from a rehearsal on a few images."""
    if clock.seconds == float("inf"):
        return 0.0
    start, few = clock.now(), Pictures(validation.samples[:4], validation.frame)
    rehearsal = OnnxDetector(fitting.exported(detector.deployed()))
    exported = clock.now()
    for at, sample in enumerate(few.samples):
        rehearsal.find(few[at], sample.size, 0.0)
    each = (clock.now() - exported) / len(few)
    return 1.0 + 0.005 * clock.seconds + 1.5 * (exported - start) + 1.2 * each * (len(validation) + tests)


class Run:
    """The training loop, with its checkpoints."""

    def __init__(
        self, folder: Path, detector: Detector, settings: Training, state: State, clock: Clock, on_progress: Progress
    ) -> None:
        self.folder, self.detector, self.settings, self.state = folder, detector, settings, state
        self.clock, self.on_progress = clock, on_progress
        self.optimiser = fitting.optimiser_for(detector, settings)
        self.steps, self.next_save = state.steps, 0.0

    def fit(self, pictures: Pictures, closing: float) -> None:
        def after_step() -> None:
            self.steps += 1
            self.on_progress(f"training, epoch {1 + self.steps // len(batches)}", tuning.done)
            if tuning.done < 1 and time.monotonic() >= self.next_save:
                self.save(tuning.done)

        checkpoints.sweep(self.folder)
        for stale in (MODEL, SUMMARY):
            (self.folder / stale).unlink(missing_ok=True)
        batches = fitting.batches_for(self.detector, pictures, self.settings, self.settings.seed, self.steps)
        seconds = max(self.clock.left - closing, 1e-3)  # one step at least
        tuning = Tuning(self.settings.epochs, seconds, done=self.state.done, now=self.clock.now, after_step=after_step)
        fitting.fit(self.detector, self.optimiser, batches, self.settings.rate, tuning)
        self.save(1.0)

    def save(self, done: float) -> None:
        start = time.monotonic()
        tensors = {f"model.{name}": tensor for name, tensor in self.detector.state_dict().items()}
        if done < 1:
            for index, moments in self.optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{index}.{name}": tensor for name, tensor in moments.items()}
        progress = {"done": done, "steps": self.steps, "seconds": self.clock.spent}
        checkpoints.save(self.folder / CHECKPOINT, tensors, self.state.model_copy(update=progress))
        self.next_save = time.monotonic() + max(SECONDS_BETWEEN_SAVES, (time.monotonic() - start) / SAVING_SHARE)

    def restore(self, tensors: dict[str, Tensor]) -> None:
        if not tensors:
            return
        _load_weights(self.detector, tensors, self.folder)
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in _under("optimiser.", tensors).items():
            index, name = key.split(".")
            # A fused optimiser needs each moment laid out in memory as its weight is.
            laid_out = torch.empty_like(parameters[int(index)]).copy_(tensor) if tensor.ndim else tensor
            moments.setdefault(int(index), {})[name] = laid_out
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _load_weights(detector: Detector, tensors: dict[str, Tensor], folder: Path) -> None:
    try:
        detector.load_state_dict(_under("model.", tensors))
    except RuntimeError:
        raise InputError(f"{folder / CHECKPOINT}: its weights do not fit its network; train it again") from None


def load_trained(folder: Path) -> tuple[Detector, State]:
    if not (folder / CHECKPOINT).is_file():
        raise InputError(f"{folder}: holds no {CHECKPOINT}; give the folder that `layerplan train` wrote")
    tensors, state = checkpoints.load(folder / CHECKPOINT, State)
    if state.done < 1:
        raise InputError(f"{folder}: its training stopped at {state.done:.0%}; run the same `train` again to finish")
    detector = fitting.build(state.design, two_stream=bool(state.settings.get("two_stream")))
    _load_weights(detector, tensors, folder)
    return detector.eval(), state
