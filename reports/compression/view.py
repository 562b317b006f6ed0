"""Presenting a ladder of pruned variants as a sentence, a table and figures."""

from layerplan.compression.pruning.records import Ladder, LadderVariant
from layerplan.reports.parts import Cell, Figure, Table, colour, plain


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


def trade_off(ladder: Ladder) -> Figure:
    """The figure of quality against latency, with the accuracy floor."""

    def points(variants: list[LadderVariant], name: str, values: list[float]) -> dict[str, object]:
        names = [variant.step.name for variant in variants]
        return {"name": name, "x": [variant.latency_ms for variant in variants], "y": values, "text": names}

    kept = ladder.variants
    every = ladder.variants + ladder.left_out
    data = [
        points(kept, "in the ladder", [variant.quality for variant in kept])
        | {"mode": "lines+markers+text", "textposition": "top center", "cliponaxis": False}
        | {"line": {"color": colour(0)}, "marker": {"size": 9}},
        points(ladder.left_out, "left out", [variant.quality for variant in ladder.left_out])
        | {"mode": "markers", "marker": {"color": "#9aa3ad", "symbol": "x", "size": 8}},
        points(every, "on validation data", [variant.step.accuracy for variant in every])
        | {"mode": "markers", "marker": {"color": colour(1), "symbol": "circle-open", "size": 8}},
    ]
    floor = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": ladder.floor, "y1": ladder.floor}
    layout = {
        "height": 400,
        "showlegend": True,
        "xaxis": {"title": {"text": "latency (ms)"}, "type": "log", "dtick": "D2", "minorloglabels": "complete"},
        "yaxis": {"title": {"text": ladder.measure}},
        "shapes": [floor | {"line": {"color": colour(1), "dash": "dot", "width": 1}}],
    }
    caption = "Latency is measured in ONNX Runtime on one thread. The dotted line is the floor for the validation data."
    return Figure(f"{ladder.measure} against measured latency", data if ladder.tested else data[:2], layout, caption)


def widths(ladder: Ladder) -> Figure:
    """The heat map of the channels that each variant keeps in each layer."""
    whole = ladder.variants[0].step.widths
    kept = [[variant.step.widths.get(layer, 0) for variant in ladder.variants] for layer in whole]
    heat = {
        "type": "heatmap",
        "x": [variant.step.name for variant in ladder.variants],
        "y": list(map(plain, whole)),
        "z": [[width / row[0] for width in row] for row in kept],
        "text": [[str(width or "–") for width in row] for row in kept],
        "texttemplate": "%{text}",
        "hovertemplate": "%{y} in %{x}: %{text}<extra></extra>",
        "colorscale": [[0, "#f4f6f8"], [1, "#7fbce0"]],
        **{"zmin": 0, "zmax": 1, "showscale": False, "xgap": 2, "ygap": 1},
    }
    axes = {
        "xaxis": {"side": "top", "showgrid": False},
        "yaxis": {"type": "category", "autorange": "reversed", "dtick": 1, "showgrid": False},
    }
    caption = "Output channels. A dash marks a layer that went with its block."
    return Figure("Widths kept per layer", [heat], {"height": 60 + 19 * len(whole), **axes}, caption)
