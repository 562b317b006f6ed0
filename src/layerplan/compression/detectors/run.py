"""A training run, and the checkpoint that it can resume from."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from layerplan.compression import checkpoints
from layerplan.compression.clock import Clock, Progress
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.design import Design
from layerplan.compression.detectors.detector import Detector
from layerplan.compression.detectors.settings import TrainingSettings
from layerplan.compression.tuning import Tuning
from layerplan.core.errors import InputError
from layerplan.core.fields import Data, Version

CHECKPOINT = "checkpoint.safetensors"
SECONDS_BETWEEN_SAVES = 2.0
"""The shortest time between two checkpoints. A smaller value loses less to a kill, and writes more."""
SAVING_SHARE = 0.02
"""The largest fraction of the time that writing checkpoints may take. A large model is saved less often."""


class TrainingState(Data):
    """What a checkpoint records beside the weights: the run's settings, its data and how far it got."""

    version: Version = 1
    settings: dict[str, Any]
    design: Design
    dataset: str
    """The dataset's fingerprint."""
    trained_on: list[str]
    """The digests of the training images, which pruning must never score on."""
    done: float = 0.0
    """The fraction of the training that is over."""
    steps: int = 0
    """The number of batches trained on so far."""
    seconds: float = 0.0
    """The time spent so far, which a resumed run counts against its limit."""


class TrainingRun:
    """The training loop, with its checkpoints."""

    def __init__(
        self,
        folder: Path,
        detector: Detector,
        settings: TrainingSettings,
        state: TrainingState,
        clock: Clock,
        on_progress: Progress,
    ) -> None:
        self.folder = folder
        self.detector = detector
        self.settings = settings
        self.state = state
        self.clock = clock
        self.on_progress = on_progress
        self.optimiser = fitting.optimiser_for(detector, settings)
        self.steps = state.steps
        self.next_save = 0.0

    def fit(self, image_cache: ImageCache, reserved_seconds: float) -> None:
        """Train until the epochs are over or only `reserved_seconds` are left, saving checkpoints on the way."""

        def after_step() -> None:
            self.steps += 1
            self.on_progress(f"training, epoch {1 + self.steps // len(batches)}", tuning.done)
            if tuning.done < 1 and time.monotonic() >= self.next_save:
                self.save(tuning.done)

        batches = fitting.batches_for(self.detector, image_cache, self.settings, self.settings.seed, self.steps)
        seconds = max(self.clock.left - reserved_seconds, 1e-3)  # one step at least
        tuning = Tuning(self.settings.epochs, seconds, done=self.state.done, now=self.clock.now, after_step=after_step)
        fitting.fit(self.detector, self.optimiser, batches, self.settings.rate, tuning)
        self.save(1.0)

    def save(self, done: float) -> None:
        """Write the checkpoint, with the optimiser's state if training will go on, and set the time of the next."""
        start = time.monotonic()
        tensors = {f"model.{name}": tensor for name, tensor in self.detector.state_dict().items()}
        if done < 1:
            for index, moments in self.optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{index}.{name}": tensor for name, tensor in moments.items()}
        progress = {"done": done, "steps": self.steps, "seconds": self.clock.spent}
        checkpoints.save(self.folder / CHECKPOINT, tensors, self.state.model_copy(update=progress))
        self.next_save = time.monotonic() + max(SECONDS_BETWEEN_SAVES, (time.monotonic() - start) / SAVING_SHARE)

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Load a checkpoint's weights and optimiser state. With no tensors, the run starts afresh."""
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
    """The tensors whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _load_weights(detector: Detector, tensors: dict[str, Tensor], folder: Path) -> None:
    try:
        detector.load_state_dict(_under("model.", tensors))
    except RuntimeError:
        raise InputError(f"{folder / CHECKPOINT}: its weights do not fit its network; train it again") from None


def load_trained(folder: Path) -> tuple[Detector, TrainingState]:
    """Load the detector that `train` left in a folder, and its record. An unfinished training is refused."""
    if not (folder / CHECKPOINT).is_file():
        raise InputError(f"{folder}: holds no {CHECKPOINT}; give the folder that `layerplan train` wrote")
    tensors, state = checkpoints.load(folder / CHECKPOINT, TrainingState)
    if state.done < 1:
        raise InputError(f"{folder}: its training stopped at {state.done:.0%}; run the same `train` again to finish")
    detector = fitting.build(state.design, two_stream=bool(state.settings.get("two_stream")))
    _load_weights(detector, tensors, folder)
    return detector.eval(), state
