"""The operations that every pruning search shares: copy a model, cut it, fine-tune it, time it and record it.

A step is one model that the pruning search made and measured. The journal is the file that lists the steps, from which
a search resumes. The search ends by publishing a ladder: the steps that best trade accuracy for speed.
"""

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
from layerplan.compression.pruning.constraints import PruningConstraints
from layerplan.compression.pruning.records import Edit, PruningSettings, SearchJournal, SearchStep, Stage
from layerplan.compression.pruning.store import SearchStore
from layerplan.compression.pruning.tracing import flops_of, outputs_of, widths_of
from layerplan.compression.safeguards import statistics_renewed, strides_made_safe
from layerplan.compression.sessions import OnnxSession, latencies
from layerplan.compression.tuning import Tuning
from layerplan.core.errors import InputError, quoted

Train = Callable[[nn.Module, Tuning], object]
"""The user's function that fine-tunes a model in place."""
Evaluate = Callable[[nn.Module], float]
"""The user's function that returns a model's accuracy. More is better."""
TIMING_SECONDS = 0.05
"""The time spent measuring one candidate's latency. A larger value is steadier, but leaves less for fine-tuning."""
TUNING_TIME_SHARE = 0.06
"""The fraction of the time limit that an ordinary fine-tuning gets.

A larger value gives fewer, better-trained variants.
"""
OVERHEAD_MARGIN = 1.5
"""The time kept back for recording a step, as a multiple of what the last one took. Raise it if searches overrun."""
EXPORT_TOLERANCE = 0.02
"""How far ONNX Runtime may differ from PyTorch, as a fraction of the largest output. It must allow a GPU's TF32."""
MEASURABLY_FASTER = 0.95
"""A model counts as faster only under this fraction of its parent's latency. Nearer to 1, noise would pass."""


@dataclass(frozen=True)
class PruningTarget:
    """The model to prune, with the user's functions that train, score and export it."""

    model: nn.Module
    example: Example
    train: Train
    evaluate: Evaluate
    export: Callable[[nn.Module], bytes]
    importance: Importance | None
    """The user's own ranking of channels. None means the criterion that the settings name."""
    protect: Collection[str]
    """The names of modules that must keep their width and their place."""


@dataclass
class PruningCandidate:
    """A working copy of a recorded model, which is being pruned and has not been recorded itself yet."""

    model: nn.Module
    parent: SearchStep
    """The recorded step that this copy was made from."""
    edits: list[Edit]
    """Every edit since the unpruned model, in order."""
    accuracy: float
    """The accuracy when it was last scored, or NaN after a block was removed without a trial."""
    latency_ms: float


@dataclass
class SearchContext:
    """The state of one pruning search: its model, settings, clock, and the steps recorded so far.

    A step is a model that has been measured and saved. Step 0 is the reference, which is the unpruned model.
    """

    target: PruningTarget
    settings: PruningSettings
    store: SearchStore
    journal: SearchJournal
    clock: Clock
    on_progress: Progress
    publishing_seconds: Callable[[int], float] = lambda steps: 0.0
    """Estimates the seconds that publishing a ladder of so many steps will take."""
    overhead: float = 0.0
    """The seconds that scoring and saving the latest step took."""
    _models: dict[int, nn.Module] = field(default_factory=dict)

    def start(self) -> None:
        """Measure the reference and record it as step 0, unless a resumed search already has it."""
        self.report_progress("measuring the reference")
        target = self.target
        began = self.clock.spent
        self.inputs = [each.detach().cpu().contiguous().numpy() for each in as_inputs(target.example)]
        with torch.no_grad():
            expected = outputs_of(target.model, target.example)
        self.shapes = [output.shape for output in expected]  # which every pruned model's outputs must still have
        if not self.steps:
            exported = _checked_export(target, self.inputs, expected)
            self._reference = OnnxSession(exported)
            # It is timed for longer than other models, since every later latency is scaled by this one.
            [latency] = latencies([self._reference], self.inputs, 4 * TIMING_SECONDS)
            self._record(target.model, exported, "reference", None, [], self.accuracy_of(target.model), latency)
        self._reference = OnnxSession(self.store.onnx("reference"))
        self.overhead = self.clock.spent - began

    @property
    def steps(self) -> list[SearchStep]:
        """The models recorded so far. A step's number is its index here."""
        return self.journal.steps

    @property
    def constraints(self) -> PruningConstraints:
        """The user's limits, made absolute by the reference's accuracy and latency."""
        return PruningConstraints(self.settings, self.steps[0])

    @property
    def seconds_left(self) -> float:
        """The seconds left for pruning and fine-tuning, after those needed to record one more step and to publish."""
        return self.clock.left - self.publishing_seconds(len(self.steps) + 1) - OVERHEAD_MARGIN * self.overhead

    @property
    def tuning_seconds(self) -> float:
        """The seconds that an ordinary fine-tuning may take. It is infinite without a time limit."""
        return TUNING_TIME_SHARE * self.clock.seconds

    def report_progress(self, doing: str) -> None:
        """Tell the progress callback what is being done, and what fraction of the time limit is spent."""
        self.on_progress(doing, self.clock.spent / self.clock.seconds if self.settings.minutes else None)

    def once(self, part: str, work: Callable[["SearchContext"], object]) -> None:
        """Call `work` and note in the journal that the `part` of this name is finished, unless it already is."""
        if part not in self.journal.finished:
            work(self)
            self.journal.finished.append(part)
            self.save()

    def save(self) -> None:
        """Write the journal, so that the search can resume from here."""
        self.journal.seconds = self.clock.spent
        self.store.write(self.journal)

    def candidate_from(self, step: SearchStep) -> PruningCandidate:
        """A fresh copy of a step's model, to prune further."""
        if step.number not in self._models:
            self._models[step.number] = self.store.rebuilt(self.target.model, self.target.example, step.name)
        return PruningCandidate(
            copy.deepcopy(self._models[step.number]), step, list(step.edits), step.accuracy, step.latency_ms
        )

    def narrow(self, candidate: PruningCandidate, ratio: float | None = None, threshold: float | None = None) -> bool:
        """Cut the candidate's least important channels and time it again. Returns False if there were none to cut."""
        self.report_progress("choosing channels")
        target = self.target
        candidate.model, cut = prune_channels(
            candidate.model,
            target.example,
            ratio=ratio,
            threshold=threshold,
            importance=target.importance or self.settings.importance,
            multiple=self.settings.multiple,
            protect=target.protect,
        )
        if cut.channels:
            candidate.edits.append(cut)
            self.measure_latency(candidate)
        return bool(cut.channels)

    def measure_latency(self, candidate: PruningCandidate) -> None:
        """Export the candidate, and set its latency to what ONNX Runtime takes."""
        candidate.latency_ms = self._latency(self.target.export(candidate.model))

    def _latency(self, exported: bytes) -> float:
        """Measure an ONNX model's latency in milliseconds.

        It is timed beside the reference and scaled by that, so that figures taken minutes apart can be compared.
        """
        reference, own = latencies([self._reference, OnnxSession(exported)], self.inputs, TIMING_SECONDS)
        return self.steps[0].latency_ms * own / reference

    def tune(self, model: nn.Module, doing: str, epochs: float, seconds: float, rate: float) -> None:
        """Fine-tune `model` in place for at most `epochs` and `seconds`, at `rate` times its first learning rate."""
        tuning = Tuning(epochs, max(0.0, min(seconds, self.seconds_left)), rate, now=self.clock.now)
        tuning.after_step = lambda: self.report_progress(doing)
        torch.manual_seed(self.settings.seed + len(self.steps))
        with statistics_renewed(model), strides_made_safe(model), torch.enable_grad():
            self.target.train(model.train(), tuning)
        model.eval().zero_grad()

    def accuracy_of(self, model: nn.Module) -> float:
        """Score a model with the user's `evaluate`, and refuse a result that is not finite."""
        accuracy = float(self.target.evaluate(model.eval()))
        if not math.isfinite(accuracy):
            raise InputError(f"`evaluate` returned {accuracy}; if training diverged, lower its rate")
        return accuracy

    def keep(self, candidate: PruningCandidate, stage: Stage, tunings: int = 1) -> SearchStep:
        """Score the candidate and record it as the next step. `tunings` is 1, plus 1 for each long fine-tuning."""
        began = self.clock.spent
        exported = self.target.export(candidate.model)
        accuracy = self.accuracy_of(candidate.model)
        step = self._record(
            candidate.model,
            exported,
            stage,
            candidate.parent.number,
            candidate.edits,
            accuracy,
            candidate.latency_ms,
            tunings,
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
    ) -> SearchStep:
        """Save a measured model's weights and ONNX file, and add it to the journal."""
        step = SearchStep(
            number=len(self.steps),
            stage=stage,
            parent=parent,
            edits=list(edits),
            accuracy=accuracy,
            latency_ms=latency_ms,
            parameters=parameters_of(model),
            flops=flops_of(model, self.target.example),
            widths=widths_of(model),
            tunings=tunings,
        )
        self.store.keep(step, model, exported)
        self._models[step.number] = copy.deepcopy(model)
        self.steps.append(step)
        self.save()
        return step


def parameters_of(model: nn.Module) -> int:
    """The number of weights in a model."""
    return sum(each.numel() for each in model.parameters())


def _checked_export(target: PruningTarget, inputs: list[np.ndarray], expected: list[torch.Tensor]) -> bytes:
    """Export the model to ONNX, and refuse it unless ONNX Runtime gives the outputs that PyTorch does."""
    try:
        exported = target.export(target.model)
        outputs = OnnxSession(exported)(*inputs)
    except Exception as error:  # the exporter and the runtime raise many kinds
        raise InputError(f"the model cannot be exported to ONNX and run there: {quoted(str(error))}") from error
    for own, wanted in zip(outputs, (each.cpu().numpy() for each in expected), strict=True):
        if own.shape != wanted.shape or not np.allclose(
            own, wanted, rtol=0, atol=EXPORT_TOLERANCE * np.abs(wanted).max() + 1e-4
        ):
            raise InputError(
                "the model gives other outputs in ONNX Runtime than in PyTorch; is it random in eval mode?"
            )
    return exported
