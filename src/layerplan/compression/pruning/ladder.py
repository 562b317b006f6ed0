"""The last stage of a pruning search, which times and scores its models and writes the best ones as a ladder.

A ladder is the reference (the unpruned model), followed by the pruned variants on the Pareto front of latency and
quality. A step is the search's record of one model.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from layerplan.compression.pruning.context import SearchContext
from layerplan.compression.pruning.records import Ladder, LadderVariant, SearchStep
from layerplan.compression.pruning.store import LADDER
from layerplan.compression.sessions import OnnxSession, latencies
from layerplan.core.files.output import replacing, write_text
from layerplan.instances.selection.problem import Scoring, Selection, SelectionTask, Variant

Scores = float | Mapping[str, float]
"""A model's quality: an accuracy, or a detector's metrics, which include `map` (mean average precision)."""
TestScorer = Callable[[Path], Scores]
"""A function that scores an ONNX file on the test data."""
TIMING_SHARE = 0.015
"""The largest fraction of the time limit that the final timing may take.

A larger value gives steadier latencies and a shorter search.
"""
TIMING_RUNS = 40
"""The final timing lasts as long as this many runs of the reference for each model, plus `LEAST_TIMING_SECONDS`."""
LEAST_TIMING_SECONDS = 0.3
"""The seconds added to the final timing, so that very fast models are still timed over many runs."""


def timing_seconds(context: SearchContext) -> float:
    """Return the seconds to spend on the final timing of all the models."""
    wanted = TIMING_RUNS * context.steps[0].latency_ms / 1000 * len(context.steps) + LEAST_TIMING_SECONDS
    return min(TIMING_SHARE * context.clock.seconds, wanted)


def publish(context: SearchContext, test_scorer: TestScorer | None, task: str) -> Ladder:
    """Time and score every model again, and write the ONNX files and ladder.json, whose task is named `task`."""
    context.report_progress("measuring the ONNX files")
    chosen = context.constraints.best(context.steps)
    store = context.store
    # Steps with equal edits are one network, fine-tuned several times. The dict keeps the last of each in this order:
    # the chosen step, or else the one with the best validation accuracy.
    by_accuracy = sorted(context.steps, key=lambda step: (step is chosen, step.accuracy))
    steps = sorted({str(step.edits): step for step in by_accuracy}.values(), key=lambda step: step.number)
    times = latencies([OnnxSession(store.onnx(step.name)) for step in steps], context.inputs, timing_seconds(context))
    variants = []
    for step, latency in zip(steps, times, strict=True):
        scores = test_scorer(store.onnx(step.name)) if test_scorer else step.accuracy
        variant = LadderVariant(
            step=step,
            latency_ms=latency,
            speedup=times[0] / latency,
            quality=scores["map"] if isinstance(scores, Mapping) else scores,
            metrics={**scores, "fps": round(1000 / latency, 2)} if isinstance(scores, Mapping) else {},
            missed=list(context.constraints.misses(step)),
        )
        variants.append(variant)
    kept = pareto_front(variants, context.steps)
    ladder = Ladder(
        folder=store.folder,
        variants=kept,
        left_out=[variant for variant in variants if variant not in kept],
        chosen=variants[steps.index(chosen)],
        floor=context.constraints.floor,
        tested=test_scorer is not None,
    )
    for variant in kept:
        with replacing(ladder.model_of(variant)) as scratch:
            shutil.copyfile(store.onnx(variant.step.name), scratch)
    write_text(store.folder / LADDER, as_selection(ladder, task).to_json() + "\n")
    for variant in ladder.left_out:  # an earlier run, with other timings, may have published it
        (store.folder / ladder.model_of(variant).name).unlink(missing_ok=True)
    return ladder


def pareto_front(variants: Sequence[LadderVariant], steps: Sequence[SearchStep]) -> list[LadderVariant]:
    """Return the reference, followed by the variants on the Pareto front from the slowest to the fastest.

    A variant is kept if it is faster than every model that it was pruned from, and has a higher quality than every
    faster variant that is kept.
    """
    # By edits and not by step, since an ancestor may be in `variants` only as another fine-tuning of the same network.
    latency = {str(variant.step.edits): variant.latency_ms for variant in variants}

    def beats_its_ancestors(variant: LadderVariant) -> bool:
        step = variant.step
        while step.parent is not None:
            step = steps[step.parent]
            if latency[str(step.edits)] <= variant.latency_ms:
                return False
        return True

    kept: list[LadderVariant] = []
    for variant in sorted(
        filter(beats_its_ancestors, variants[1:]), key=lambda variant: (variant.latency_ms, -variant.quality)
    ):
        if not kept or variant.quality > kept[-1].quality:
            kept.append(variant)
    return [variants[0], *reversed(kept)]


def as_selection(ladder: Ladder, task: str) -> Selection:
    """Return the ladder as a selection problem with one task.

    A variant's score is its quality alone. Speed is a cost, which `layerplan profile` and `layerplan plan` account for.
    """
    variants = [
        Variant(
            name=variant.step.name,
            model=ladder.model_of(variant).name,
            score=None if variant.metrics else variant.quality,
            metrics=variant.metrics,
        )
        for variant in ladder.variants
    ]
    origin = {
        "made_by": "layerplan prune",
        "quality_measured_on": "the test split" if ladder.tested else "the search's own validation data",
        "variants": {
            variant.step.name: {
                "latency_ms": round(variant.latency_ms, 4),
                "validation": variant.step.accuracy,
                "parameters": variant.step.parameters,
                "flops": variant.step.flops,
                "missed": variant.missed,
            }
            for variant in ladder.variants
        },
    }
    scoring = Scoring(weights={"map": 1}) if variants[0].metrics else Scoring()
    return Selection(origin=origin, scoring=scoring, tasks=[SelectionTask(name=task, variants=variants)])
