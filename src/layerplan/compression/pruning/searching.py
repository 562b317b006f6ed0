"""`prune`: from a module and its user's functions to a ladder."""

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
from layerplan.compression.pruning.iterative import prune_iteratively
from layerplan.compression.pruning.ladder import Judge, publish, timing_seconds
from layerplan.compression.pruning.records import DEFAULT_CRITERION, Criterion, Ladder, Settings
from layerplan.compression.pruning.speed_first import prune_speed_first
from layerplan.compression.pruning.store import JOURNAL, LADDER, Store
from layerplan.compression.pruning.workshop import Evaluate, Subject, Train, Workshop
from layerplan.compression.sessions import BURST, LEAST_ROUNDS, Session
from layerplan.core.files.extensions import FOLDER, require_extension
from layerplan.core.files.output import require_writable
from layerplan.core.validation import validated, validated_options
from layerplan.instances.selection.problem import Variant

LEAVING_SECONDS = 1.8
"""For a report, and for Python to unload PyTorch."""


class OnnxModule(nn.Module):
    """An ONNX file where a module is expected. It takes a batch of any size, in pieces of the file's own."""

    def __init__(self, path: Path, batch: int) -> None:
        super().__init__()
        self.session, self.batch = Session(path), batch

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        count, pieces = len(inputs[0]), []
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

    `train(model, tuning)` fine-tunes in place, and `evaluate(model)` returns the accuracy that steers the search.
    `test(model)` scores each ONNX file, dressed as a module, on data that neither has seen. `options` are the fields of
    `Settings`.
    """
    clock = clock or Clock()
    own_importance = importance if callable(importance) else None
    settings = validated_options(Settings, options | {"importance": None if own_importance else importance})
    export = functools.partial(to_onnx, example=example)
    subject = Subject(copy.deepcopy(model).eval(), example, train, evaluate, export, own_importance, protect)
    batch = len(as_inputs(example)[0])
    judge: Judge | None = (lambda path: float(test(OnnxModule(path, batch)))) if test else None
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    shapes = [list(each.shape) for each in as_inputs(example)]
    identity = {"model": digest.hexdigest()[:16], "example": shapes}
    return search(subject, settings, Path(folder), identity, judge, name, restart, clock, on_progress)


def search(
    subject: Subject,
    settings: Settings,
    folder: Path,
    identity: dict[str, Any],
    judge: Judge | None,
    task: str,
    restart: bool,
    clock: Clock,
    on_progress: Progress,
) -> Ladder:
    """The search itself never sees `judge`, only how long it takes."""
    clock.allow(settings.minutes)
    require_extension(folder, FOLDER)
    require_writable([folder / LADDER, folder / JOURNAL], [])
    validated(Variant, {"name": task, "score": 0})  # a bad name is refused now, and not after the search
    require_names(subject.model, subject.protect)
    store = Store(folder)
    if settings.importance is None:
        begun_with = None if restart else store.criterion()
        settings = settings.model_copy(update={"importance": begun_with or DEFAULT_CRITERION})
    journal = store.open(settings.model_dump() | identity | {"protect": sorted(subject.protect)}, restart)
    resumed_at = len(journal.steps)
    clock.carry_over(journal.seconds)
    shop = Workshop(subject, settings, store, journal, clock, on_progress)
    shop.start()
    began, judge = clock.spent, judge and functools.cache(judge)
    if judge:
        judge(store.onnx("reference"))
    judging = clock.spent - began

    def closing(steps: int) -> float:
        timing = LEAST_ROUNDS * BURST * sum(step.latency_ms for step in shop.steps) / 1000
        return LEAVING_SECONDS + max(timing, timing_seconds(shop)) + (steps - 1) * (judging + 0.02)

    shop.closing = closing
    shop.once("search", prune_speed_first if settings.method == "speed-first" else prune_iteratively)
    ladder = publish(shop, judge, task)
    notes = [] if len(shop.steps) > 1 else [_why_none(shop)]
    return ladder.model_copy(update={"resumed_at_step": resumed_at, "notes": notes})


def _why_none(shop: Workshop) -> str:
    if shop.left <= 0:
        return "The time ran out before any model was pruned; give more minutes."
    return "No block or channel that may go makes this model any faster."
