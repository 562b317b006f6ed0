"""What every search does to a model: copy it, tune it, time it, and keep it."""

import copy
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

from layerplan.compression.clock import Clock, Progress
from layerplan.compression.exporting import Example, as_inputs
from layerplan.compression.pruning.channels import Importance, prune_channels
from layerplan.compression.pruning.limits import Bar
from layerplan.compression.pruning.records import Edit, Journal, Settings, Stage, Step
from layerplan.compression.pruning.store import Store
from layerplan.compression.pruning.tracing import flops_of, outputs_of, widths_of
from layerplan.compression.safeguards import statistics_renewed, strides_made_safe
from layerplan.compression.sessions import Session, latencies
from layerplan.compression.tuning import Tuning
from layerplan.core.errors import InputError, quoted

Train = Callable[[nn.Module, Tuning], object]
Evaluate = Callable[[nn.Module], float]
TIMING_SECONDS = 0.05
SLICE = 0.06
FASTER = 0.95
"""A model must take less than this share of its parent's time. Nearer than that, it may be noise."""


@dataclass(frozen=True)
class Subject:
    """The user's model and functions."""

    model: nn.Module
    example: Example
    train: Train
    evaluate: Evaluate
    export: Callable[[nn.Module], bytes]
    importance: Importance | None
    protect: Collection[str]


@dataclass
class Draft:
    """A model on its way from its parent to being a step."""

    model: nn.Module
    parent: Step
    edits: list[Edit]
    accuracy: float
    latency_ms: float


@dataclass
class Workshop:
    subject: Subject
    settings: Settings
    store: Store
    journal: Journal
    clock: Clock
    on_progress: Progress
    closing: Callable[[int], float] = lambda steps: 0.0
    """The seconds that handing out so many steps will take."""
    overhead: float = 0.0
    """The seconds that measuring and keeping a step last took."""
    _models: dict[int, nn.Module] = field(default_factory=dict)

    def start(self) -> None:
        self.tell("measuring the reference")
        subject, began = self.subject, self.clock.spent
        self.inputs = [each.detach().cpu().contiguous().numpy() for each in as_inputs(subject.example)]
        with torch.no_grad():
            expected = outputs_of(subject.model, subject.example)
        self.shapes = [output.shape for output in expected]
        if not self.steps:
            exported = _checked_export(subject, self.inputs, expected)
            self._reference = Session(exported)
            [latency] = latencies([self._reference], self.inputs, 4 * TIMING_SECONDS)
            self._record(subject.model, exported, "reference", None, [], self.accuracy_of(subject.model), latency)
        self._reference = Session(self.store.onnx("reference"))
        self.overhead = self.clock.spent - began

    @property
    def steps(self) -> list[Step]:
        return self.journal.steps

    @property
    def bar(self) -> Bar:
        return Bar(self.settings, self.steps[0])

    @property
    def left(self) -> float:
        """Seconds for surgery and tuning, if one more step is to be kept and handed out."""
        return self.clock.left - self.closing(len(self.steps) + 1) - 1.5 * self.overhead

    @property
    def slice(self) -> float:
        """Seconds for an ordinary tuning."""
        return SLICE * self.clock.seconds

    def tell(self, doing: str) -> None:
        self.on_progress(doing, self.clock.spent / self.clock.seconds if self.settings.minutes else None)

    def once(self, part: str, work: Callable[["Workshop"], object]) -> None:
        """Do a part of the search, unless an earlier run finished it."""
        if part not in self.journal.finished:
            work(self)
            self.journal.finished.append(part)
            self.save()

    def save(self) -> None:
        self.journal.seconds = self.clock.spent
        self.store.write(self.journal)

    def draft(self, step: Step) -> Draft:
        if step.number not in self._models:
            self._models[step.number] = self.store.rebuilt(self.subject.model, self.subject.example, step.name)
        return Draft(copy.deepcopy(self._models[step.number]), step, list(step.edits), step.accuracy, step.latency_ms)

    def narrow(self, draft: Draft, ratio: float | None = None, threshold: float | None = None) -> bool:
        """Cut channels, and time what is left. False if there were none to cut."""
        self.tell("choosing channels")
        subject = self.subject
        draft.model, cut = prune_channels(
            draft.model,
            subject.example,
            ratio=ratio,
            threshold=threshold,
            importance=subject.importance or self.settings.importance,
            multiple=self.settings.multiple,
            protect=subject.protect,
        )
        if cut.channels:
            draft.edits.append(cut)
            self.time(draft)
        return bool(cut.channels)

    def time(self, draft: Draft) -> None:
        draft.latency_ms = self._latency(self.subject.export(draft.model))

    def _latency(self, exported: bytes) -> float:
        """As a share of the reference's, side by side, so that figures taken minutes apart can be compared."""
        reference, own = latencies([self._reference, Session(exported)], self.inputs, TIMING_SECONDS)
        return self.steps[0].latency_ms * own / reference

    def tune(self, model: nn.Module, doing: str, epochs: float, seconds: float, rate: float) -> None:
        tuning = Tuning(epochs, max(0.0, min(seconds, self.left)), rate, now=self.clock.now)
        tuning.after_step = lambda: self.tell(doing)
        torch.manual_seed(self.settings.seed + len(self.steps))
        with statistics_renewed(model), strides_made_safe(model), torch.enable_grad():
            self.subject.train(model.train(), tuning)
        model.eval().zero_grad()

    def accuracy_of(self, model: nn.Module) -> float:
        if not math.isfinite(accuracy := float(self.subject.evaluate(model.eval()))):
            raise InputError(f"`evaluate` returned {accuracy}; if training diverged, lower its rate")
        return accuracy

    def keep(self, draft: Draft, stage: Stage, tunings: int = 1) -> Step:
        """Score the draft, and make it a step."""
        began = self.clock.spent
        exported, accuracy = self.subject.export(draft.model), self.accuracy_of(draft.model)
        step = self._record(
            draft.model, exported, stage, draft.parent.number, draft.edits, accuracy, draft.latency_ms, tunings
        )
        self.overhead = self.clock.spent - began
        return step

    def _record(
        self,
        model: nn.Module,
        exported: bytes,
        stage: Stage,
        parent: int | None,
        edits: list[Edit],
        accuracy: float,
        latency_ms: float,
        tunings: int = 1,
    ) -> Step:
        step = Step(
            number=len(self.steps),
            stage=stage,
            parent=parent,
            edits=list(edits),
            accuracy=accuracy,
            latency_ms=latency_ms,
            parameters=parameters_of(model),
            flops=flops_of(model, self.subject.example),
            widths=widths_of(model),
            tunings=tunings,
        )
        self.store.keep(step, model, exported)
        self._models[step.number] = copy.deepcopy(model)
        self.steps.append(step)
        self.save()
        return step


def parameters_of(model: nn.Module) -> int:
    return sum(each.numel() for each in model.parameters())


def _checked_export(subject: Subject, inputs: list[np.ndarray], expected: list[torch.Tensor]) -> bytes:
    try:
        outputs = Session(exported := subject.export(subject.model))(*inputs)
    except Exception as error:  # the exporter and the runtime raise many kinds
        raise InputError(f"the model cannot be exported to ONNX and run there: {quoted(str(error))}") from error
    for own, wanted in zip(outputs, (each.cpu().numpy() for each in expected), strict=True):
        # Loose enough for a GPU's TF32.
        if own.shape != wanted.shape or not np.allclose(own, wanted, 0, 0.02 * np.abs(wanted).max() + 1e-4):
            raise InputError(
                "the model gives other outputs in ONNX Runtime than in PyTorch; is it random in eval mode?"
            )
    return exported
