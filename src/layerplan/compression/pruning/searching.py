"""`prune`: from a PyTorch module, and the user's functions that train and score it, to a ladder.

A ladder is a list of variants of one model that trade accuracy for speed.
"""

import copy
import functools
import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from layerplan.compression.clock import Clock, Progress, silent
from layerplan.compression.exporting import Example, as_inputs, to_onnx
from layerplan.compression.pruning.channels import Importance, require_names
from layerplan.compression.pruning.context import Evaluate, PruningTarget, SearchContext, Train
from layerplan.compression.pruning.iterative import prune_iteratively
from layerplan.compression.pruning.ladder import TestScorer, publish, timing_seconds
from layerplan.compression.pruning.records import DEFAULT_CRITERION, Criterion, Ladder, PruningSettings
from layerplan.compression.pruning.speed_first import prune_speed_first
from layerplan.compression.pruning.store import JOURNAL, LADDER, SearchStore
from layerplan.compression.sessions import BURST, LEAST_ROUNDS, OnnxSession
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import require_writable
from layerplan.core.validation import validated, validated_options
from layerplan.instances.selection.problem import Variant

LEAVING_SECONDS = 1.8
"""The time kept back for writing a report, and for Python to unload PyTorch."""
_SECONDS_PER_VARIANT = 0.02
"""The time kept back for publishing each pruned model, beyond timing and scoring it."""


class OnnxModule(nn.Module):
    """An ONNX file wrapped as a PyTorch module.

    It takes a batch of any size, and runs it in pieces of the file's size.
    """

    def __init__(self, path: Path, batch: int) -> None:
        super().__init__()
        self.session = OnnxSession(path)
        self.batch = batch

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        """Run the file on a batch. The last piece is padded with copies of the last row, whose outputs are dropped."""
        count = len(inputs[0])
        pieces = []
        for first in range(0, count, self.batch):
            rows = torch.arange(first, first + self.batch).clamp(max=count - 1)
            pieces.append(self.session(*(each.detach()[rows].cpu().contiguous().numpy() for each in inputs)))
        outputs = [torch.cat(list(map(torch.from_numpy, parts)))[:count] for parts in zip(*pieces, strict=True)]
        outputs = [output.to(inputs[0].device) for output in outputs]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def prune(
    model: nn.Module,
    example: Example,
    train: Train,
    evaluate: Evaluate,
    folder: Path | str,
    *,
    test: Evaluate | None = None,
    importance: Importance | Criterion | None = None,
    protect: Collection[str] = (),
    name: str = "model",
    restart: bool = False,
    clock: Clock | None = None,
    on_progress: Progress = silent,
    **options: Any,
) -> Ladder:
    """Make faster variants of `model`, which is left as it is, or resume the search in `folder`.

    Args:
        model: The trained network. It must export to ONNX by tracing.
        example: A real input on the model's device, as a tensor or a tuple of them. Its shape is the ONNX files'.
        train: `train(model, tuning)` fine-tunes in place, for as long as `tuning` says.
        evaluate: `evaluate(model)` returns the accuracy that steers the search. More is better.
        folder: Where the ladder and the search's journal are written.
        test: `test(model)` scores each ONNX file, wrapped as a module, on data that the search has not seen.
        importance: What ranks the channels: "magnitude", "entropy" or any Torch-Pruning importance.
        protect: Names from `named_modules()` of layers that keep their width and their place.
        name: The task's name in ladder.json.
        restart: Replace a search that is already in `folder`, instead of resuming it.
        clock: Measures the time against `minutes`. By default, wall time from now.
        on_progress: Is called with what is being done, and the fraction of the time that is spent.
        **options: The fields of `PruningSettings`, such as `minutes` and `max_drop`.
    """
    clock = clock or Clock()
    own_importance = importance if callable(importance) else None
    settings = validated_options(PruningSettings, options | {"importance": None if own_importance else importance})
    export = functools.partial(to_onnx, example=example)
    target = PruningTarget(copy.deepcopy(model).eval(), example, train, evaluate, export, own_importance, protect)
    batch = len(as_inputs(example)[0])
    test_scorer: TestScorer | None = (lambda path: float(test(OnnxModule(path, batch)))) if test else None
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    shapes = [list(each.shape) for each in as_inputs(example)]
    identity = {"model": digest.hexdigest()[:16], "example": shapes}
    return search(target, settings, Path(folder), identity, test_scorer, name, restart, clock, on_progress)


def search(
    target: PruningTarget,
    settings: PruningSettings,
    folder: Path,
    identity: dict[str, Any],
    test_scorer: TestScorer | None,
    task: str,
    restart: bool,
    clock: Clock,
    on_progress: Progress,
) -> Ladder:
    """Run or resume the search that `settings` names, and publish its ladder.

    `identity` tells this model and data from others, so that another search is never resumed as this one. `test_scorer`
    scores on the test data. The search never sees its results, only how long it takes.
    """
    clock.allow(settings.minutes)
    require_extension(folder, FOLDER)
    require_writable([folder / LADDER, folder / JOURNAL], [])
    validated(Variant, {"name": task, "score": 0})  # a bad name is refused now, and not after the search
    require_names(target.model, target.protect)
    store = SearchStore(folder)
    if settings.importance is None:
        begun_with = None if restart else store.criterion()
        settings = settings.model_copy(update={"importance": begun_with or DEFAULT_CRITERION})
    journal = store.open(settings.model_dump() | identity | {"protect": sorted(target.protect)}, restart)
    resumed_at = len(journal.steps)
    clock.carry_over(journal.seconds)
    context = SearchContext(target, settings, store, journal, clock, on_progress)
    context.start()
    began = clock.spent
    # Score the unpruned model now, to learn how long scoring takes. The cache keeps that score for the ladder.
    test_scorer = test_scorer and functools.cache(test_scorer)
    if test_scorer:
        test_scorer(store.onnx("reference"))
    scoring_seconds = clock.spent - began

    def publishing_seconds(steps: int) -> float:
        """Estimate how long finishing will take with `steps` recorded models, of which the first is already scored."""
        least_timing = LEAST_ROUNDS * BURST * sum(step.latency_ms for step in context.steps) / 1000
        timing = max(least_timing, timing_seconds(context))
        return LEAVING_SECONDS + timing + (steps - 1) * (scoring_seconds + _SECONDS_PER_VARIANT)

    context.publishing_seconds = publishing_seconds
    context.once("search", prune_speed_first if settings.method == "speed-first" else prune_iteratively)
    ladder = publish(context, test_scorer, task)
    notes = [] if len(context.steps) > 1 else [_why_none(context)]
    return ladder.model_copy(update={"resumed_at_step": resumed_at, "notes": notes})


def _why_none(context: SearchContext) -> str:
    """The note that explains why a search made no pruned model."""
    if context.seconds_left <= 0:
        return "The time ran out before any model was pruned; give more minutes."
    return "No block or channel that may go makes this model any faster."
