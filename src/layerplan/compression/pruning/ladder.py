"""From a search's steps to the files that are handed out."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from layerplan.compression.pruning.records import Ladder, Rung, Step
from layerplan.compression.pruning.store import LADDER
from layerplan.compression.pruning.workshop import Workshop
from layerplan.compression.sessions import Session, latencies
from layerplan.core.files.output import replacing, write_text
from layerplan.instances.selection.problem import Scoring, Selection, SelectionTask, Variant

Scores = float | Mapping[str, float]
"""An accuracy, or the selection's metrics with `map` among them."""
Judge = Callable[[Path], Scores]


def timing_seconds(shop: Workshop) -> float:
    return min(0.015 * shop.clock.seconds, 40 * shop.steps[0].latency_ms / 1000 * len(shop.steps) + 0.3)


def publish(shop: Workshop, judge: Judge | None, task: str) -> Ladder:
    shop.tell("measuring the ONNX files")
    chosen, store = shop.bar.best(shop.steps), shop.store
    # Of several tunings of one network, the search's own data picks one.
    by_accuracy = sorted(shop.steps, key=lambda step: (step is chosen, step.accuracy))
    steps = sorted({str(step.edits): step for step in by_accuracy}.values(), key=lambda step: step.number)
    times = latencies([Session(store.onnx(step.name)) for step in steps], shop.inputs, timing_seconds(shop))
    rungs = []
    for step, latency in zip(steps, times, strict=True):
        scores = judge(store.onnx(step.name)) if judge else step.accuracy
        rung = Rung(
            step=step,
            latency_ms=latency,
            speedup=times[0] / latency,
            quality=scores["map"] if isinstance(scores, Mapping) else scores,
            metrics={**scores, "fps": round(1000 / latency, 2)} if isinstance(scores, Mapping) else {},
            missed=list(shop.bar.misses(step)),
        )
        rungs.append(rung)
    kept = worth_keeping(rungs, shop.steps)
    ladder = Ladder(
        folder=store.folder,
        variants=kept,
        left_out=[rung for rung in rungs if rung not in kept],
        chosen=rungs[steps.index(chosen)],
        floor=shop.bar.floor,
        tested=judge is not None,
    )
    for rung in kept:
        with replacing(ladder.model_of(rung)) as scratch:
            shutil.copyfile(store.onnx(rung.step.name), scratch)
    write_text(store.folder / LADDER, as_selection(ladder, task).to_json() + "\n")
    for rung in ladder.left_out:  # an earlier run, with other timings, may have handed it out
        (store.folder / ladder.model_of(rung).name).unlink(missing_ok=True)
    return ladder


def worth_keeping(rungs: Sequence[Rung], steps: Sequence[Step]) -> list[Rung]:
    """The reference, and each model that is faster than its ancestors and better than everything faster."""
    latency = {str(rung.step.edits): rung.latency_ms for rung in rungs}

    def beats_its_ancestors(rung: Rung) -> bool:
        step = rung.step
        while step.parent is not None:
            step = steps[step.parent]
            if latency[str(step.edits)] <= rung.latency_ms:
                return False
        return True

    kept: list[Rung] = []
    for rung in sorted(filter(beats_its_ancestors, rungs[1:]), key=lambda rung: (rung.latency_ms, -rung.quality)):
        if not kept or rung.quality > kept[-1].quality:
            kept.append(rung)
    return [rungs[0], *reversed(kept)]


def as_selection(ladder: Ladder, task: str) -> Selection:
    """Quality alone makes the score. Speed is a cost, which `profile` and `plan` account for."""
    variants = [
        Variant(
            name=rung.step.name,
            model=ladder.model_of(rung).name,
            score=None if rung.metrics else rung.quality,
            metrics=rung.metrics,
        )
        for rung in ladder.variants
    ]
    origin = {
        "made_by": "layerplan prune",
        "quality_measured_on": "the test split" if ladder.tested else "the search's own validation data",
        "variants": {
            rung.step.name: {
                "latency_ms": round(rung.latency_ms, 4),
                "validation": rung.step.accuracy,
                "parameters": rung.step.parameters,
                "flops": rung.step.flops,
                "missed": rung.missed,
            }
            for rung in ladder.variants
        },
    }
    scoring = Scoring(weights={"map": 1}) if variants[0].metrics else Scoring()
    return Selection(origin=origin, scoring=scoring, tasks=[SelectionTask(name=task, variants=variants)])
