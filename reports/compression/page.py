"""A ladder as one HTML file."""

import base64
import io
from pathlib import Path

from layerplan.compression.pruning.records import Ladder, Rung
from layerplan.core.files.extensions import HTML, require_extension
from layerplan.core.files.output import require_writable, write_text
from layerplan.reports.compression import view
from layerplan.reports.page import render

PICTURE_WIDTH = 420


def report_ladder(ladder: Ladder, path: Path | str) -> None:
    """Draw quality against latency, the widths kept, and for a detector some of its detections."""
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
        pictures={rung.step.name: _pictures(ladder, rung) for rung in ladder.variants if rung in shown},
        plotly_url=None,
    )
    write_text(Path(path), page)


def _pictures(ladder: Ladder, rung: Rung) -> list[tuple[str, str]]:
    """Each sample's name, and its JPEG in base 64."""
    from layerplan.compression.detectors.detecting import OnnxDetector
    from layerplan.reports.compression.drawing import drawn

    detector, pictures = OnnxDetector(ladder.model_of(rung)), []
    for image in ladder.samples:
        drawn(detector.detect(image), detector.card.classes, PICTURE_WIDTH).save(
            file := io.BytesIO(), "JPEG", quality=85
        )
        pictures.append((image.name, base64.b64encode(file.getvalue()).decode()))
    return pictures
