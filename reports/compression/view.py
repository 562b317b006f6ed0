"""Presenting a ladder of pruned variants as a sentence, a table and figures.

The ladder's first variant is the reference, which is the unpruned model. A variant's `quality` is measured on the test
data if there is any, and its `step.accuracy` on the validation data. `missed` lists the limits that it breaks.
"""

from layerplan.compression.pruning.records import Ladder, LadderVariant
from layerplan.reports.figures.figure import MUTED, LegendKey, colour
from layerplan.reports.figures.grid import Grid, GridCell, GridRow
from layerplan.reports.figures.plot import LOG, Plot, Trace, curve, level_line
from layerplan.reports.parts import Cell, Table


def verdict(ladder: Ladder) -> str:
    """The sentence that names the fastest variant within the limits, or says why there is none."""
    chosen = ladder.chosen
    reference = ladder.variants[0]
    if chosen.missed:
        text = f"No model meets the limits. The nearest is {chosen.step.name}: {', and '.join(chosen.missed)}."
    elif chosen == reference:
        text = f"No pruned model reaches the floor of {ladder.floor:.3f} {ladder.measure} on the validation data."
    else:
        text = (
            f"{chosen.step.name} is the fastest within the limits: {chosen.speedup:.1f} times as fast as the "
            f"reference, with {ladder.measure} {chosen.quality:.3f} against {reference.quality:.3f}."
        )
    if chosen not in ladder.variants:
        dominating = [
            each for each in ladder.variants if each.speedup >= chosen.speedup and each.quality >= chosen.quality
        ]
        why = (
            f"{dominating[-1].step.name} measured faster and no worse"
            if dominating
            else "it timed no faster than its parent"
        )
        text += f" It stays in search/{ladder.model_of(chosen).name}, out of the ladder, as {why}."
    return text


def table(ladder: Ladder) -> Table:
    """The table of each variant's quality, speed and size."""
    others = [metric for metric in ("precision", "recall") if metric in ladder.variants[0].metrics]

    def row(variant: LadderVariant) -> list[Cell]:
        shares = [variant.quality] if ladder.tested else []
        shares += [*(variant.metrics[metric] for metric in others), variant.step.accuracy]
        speed = f"{variant.latency_ms:#.3g}", f"{1000 / variant.latency_ms:.0f}", f"{variant.speedup:.1f}×"
        size = f"{variant.step.parameters:,}", f"{variant.step.flops / 1e6:,.1f}", variant.step.blocks_removed
        return [
            variant.step.name,
            *(f"{share:.3f}" for share in shares),
            *speed,
            *size,
            "no" if variant.missed else "yes",
        ]

    test_columns = [ladder.measure] if ladder.tested else []
    columns = ["variant", *test_columns, *others, "validation", "ms", "FPS", "speed-up"]
    return Table(
        "Variants", [*columns, "parameters", "MFLOPs", "blocks cut", "in limits"], list(map(row, ladder.variants))
    )


def trade_off(ladder: Ladder) -> Plot:
    """The figure of quality against latency, with the accuracy floor."""
    legend: list[LegendKey] = []
    traces: list[Trace] = []

    def add(key: LegendKey, variants: list[LadderVariant], values: list[float]) -> None:
        legend.append(key)
        points = curve(legend, len(traces), (variant.latency_ms for variant in variants), values)
        traces.append(points | {"text": [variant.step.name for variant in variants]})

    kept = ladder.variants
    add(LegendKey("in the ladder", colour(0), dash="solid", symbol="circle"), kept, [each.quality for each in kept])
    traces[0] |= {"mode": "lines+markers+text", "textposition": "bottom center"}
    if ladder.left_out:
        qualities = [variant.quality for variant in ladder.left_out]
        add(LegendKey("left out", MUTED, symbol="x-thin-open"), ladder.left_out, qualities)
    if ladder.tested:
        every = kept + ladder.left_out
        accuracies = [variant.step.accuracy for variant in every]
        add(LegendKey("on validation data", colour(1), symbol="diamond-open"), every, accuracies)
    caption = "Latency is measured in ONNX Runtime on one thread. The dotted line is the floor for the validation data."
    return Plot(
        title="Quality against measured latency",
        caption=caption,
        legend=legend,
        traces=traces,
        x_title="latency (ms)",
        y_title=ladder.measure,
        layout={"xaxis": LOG, "shapes": [level_line(ladder.floor, MUTED, "dot")]},
        height=340,
    )


def widths(ladder: Ladder) -> Grid:
    """The heat map of the channels that each variant keeps in each layer."""
    rows = []
    for layer, whole in ladder.variants[0].step.widths.items():
        kept = [variant.step.widths.get(layer, 0) for variant in ladder.variants]
        rows.append(GridRow(layer, [GridCell(width / whole, [str(width or "–")]) for width in kept]))
    return Grid(
        title="Widths kept per layer",
        caption="Output channels. A dash marks a layer that went with its block.",
        rows=rows,
        headings=[variant.step.name for variant in ladder.variants],
    )
