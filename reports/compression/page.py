"""The HTML report on a ladder: a model and its pruned variants, which trade quality for speed."""

import base64
import io
from pathlib import Path

from layerplan.compression.pruning.records import Ladder, LadderVariant
from layerplan.core.files.extensions import HTML, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.reports.compression import view
from layerplan.reports.page import render

PICTURE_WIDTH = 420
"""The width in pixels of a sample image in the report. A larger value makes a larger file."""


def report_ladder(ladder: Ladder, path: Path | str) -> None:
    """Write an HTML report on a ladder to `path`.

    It plots quality against latency, and the channels that each variant keeps. For a detector, it also shows sample
    detections by the unpruned, the chosen and the fastest variant.
    """
    require_extension(Path(path), HTML)
    require_writable([Path(path)], [ladder.folder / "ladder.json", *map(ladder.model_of, ladder.variants)])
    shown = [ladder.variants[0], ladder.chosen, ladder.variants[-1]] if ladder.samples else []
    page = render(
        "ladder.html",
        title=f"The ladder in {ladder.folder.resolve().name}",
        ladder=ladder,
        verdict=view.verdict(ladder),
        table=view.table(ladder),
        figures=[view.trade_off(ladder), view.widths(ladder)],
        pictures={variant.step.name: _pictures(ladder, variant) for variant in ladder.variants if variant in shown},
        plotly_url=None,
    )
    write_text(Path(path), page)


def _pictures(ladder: Ladder, variant: LadderVariant) -> list[tuple[str, str]]:
    """Return each sample image's name, and the image with the variant's detections as a JPEG in base 64."""
    from layerplan.compression.detectors.detecting import OnnxDetector
    from layerplan.reports.compression.drawing import drawn

    detector = OnnxDetector(ladder.model_of(variant))
    pictures = []
    for image in ladder.samples:
        file = io.BytesIO()
        drawn(detector.detect(image), detector.metadata.classes, PICTURE_WIDTH).save(file, "JPEG", quality=85)
        pictures.append((image.name, base64.b64encode(file.getvalue()).decode()))
    return pictures
