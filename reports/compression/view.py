"""A ladder as a sentence, a table and figures."""

from layerplan.compression.pruning.records import Ladder, Rung
from layerplan.reports.parts import Cell, Figure, Table, colour, plain


def verdict(ladder: Ladder) -> str:
    chosen, reference = ladder.chosen, ladder.variants[0]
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
        rivals = [each for each in ladder.variants if each.speedup >= chosen.speedup and each.quality >= chosen.quality]
        why = f"{rivals[-1].step.name} measured faster and no worse" if rivals else "it timed no faster than its parent"
        text += f" It stays in search/{ladder.model_of(chosen).name}, out of the ladder, as {why}."
    return text


def table(ladder: Ladder) -> Table:
    others = [metric for metric in ("precision", "recall") if metric in ladder.variants[0].metrics]

    def row(rung: Rung) -> list[Cell]:
        shares = [rung.quality] * ladder.tested + [rung.metrics[metric] for metric in others] + [rung.step.accuracy]
        speed = f"{rung.latency_ms:#.3g}", f"{1000 / rung.latency_ms:.0f}", f"{rung.speedup:.1f}×"
        size = f"{rung.step.parameters:,}", f"{rung.step.flops / 1e6:,.1f}", rung.step.blocks_removed
        return [rung.step.name, *(f"{share:.3f}" for share in shares), *speed, *size, "no" if rung.missed else "yes"]

    columns = ["variant", *[ladder.measure] * ladder.tested, *others, "validation", "ms", "FPS", "speed-up"]
    return Table(
        "Variants", [*columns, "parameters", "MFLOPs", "blocks cut", "in limits"], list(map(row, ladder.variants))
    )


def trade_off(ladder: Ladder) -> Figure:
    def points(rungs: list[Rung], name: str, values: list[float]) -> dict[str, object]:
        names = [rung.step.name for rung in rungs]
        return {"name": name, "x": [rung.latency_ms for rung in rungs], "y": values, "text": names}

    kept, every = ladder.variants, ladder.variants + ladder.left_out
    data = [
        points(kept, "in the ladder", [rung.quality for rung in kept])
        | {"mode": "lines+markers+text", "textposition": "top center", "cliponaxis": False}
        | {"line": {"color": colour(0)}, "marker": {"size": 9}},
        points(ladder.left_out, "left out", [rung.quality for rung in ladder.left_out])
        | {"mode": "markers", "marker": {"color": "#9aa3ad", "symbol": "x", "size": 8}},
        points(every, "on validation data", [rung.step.accuracy for rung in every])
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
    whole = ladder.variants[0].step.widths
    kept = [[rung.step.widths.get(layer, 0) for rung in ladder.variants] for layer in whole]
    heat = {
        "type": "heatmap",
        "x": [rung.step.name for rung in ladder.variants],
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
