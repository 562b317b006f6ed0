"""The HTML report on a ladder: a model and its pruned variants, which trade quality for speed."""

import base64
import io
from pathlib import Path

from layerplan.compression.pruning.records import Ladder, LadderVariant
from layerplan.reports.compression import view
from layerplan.reports.shell import Gallery, Page, write_page

PICTURE_WIDTH = 420
"""The width in pixels of a sample image in the report. A larger value makes a larger file."""


def report_ladder(ladder: Ladder, path: Path | str) -> None:
    """Write an HTML report on a ladder to `path`.

    It plots quality against latency, and the channels that each variant keeps. For a detector, it also shows sample
    detections by the unpruned, the chosen and the fastest variant.
    """
    # The variants go from the unpruned model to the fastest.
    shown = [ladder.variants[0], ladder.chosen, ladder.variants[-1]] if ladder.samples else []
    galleries = [
        Gallery(f"Detections of {variant.step.name} on test images", _pictures(ladder, variant))
        for variant in ladder.variants
        if variant in shown
    ]
    footer = ["The search and the limits go by the validation data."]
    if ladder.tested:
        footer.append("The other qualities are measured on each ONNX file, with data that the search never saw.")
    footer.append("A pruned model is left out when another is faster and no worse.")
    page = Page(
        title=f"The ladder in {ladder.folder.resolve().name}",
        tone="bad" if ladder.chosen.missed else "warning" if ladder.chosen == ladder.variants[0] else "good",
        message=view.verdict(ladder),
        notes=ladder.notes,
        parts=[view.trade_off(ladder), view.table(ladder), *galleries, view.widths(ladder)],
        footer=" ".join(footer),
    )
    write_page(page, path, [ladder.folder / "ladder.json", *map(ladder.model_of, ladder.variants)])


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
