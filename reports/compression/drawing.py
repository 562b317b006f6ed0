"""Drawing a detector's boxes on their image."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from layerplan.compression.data.images import upright
from layerplan.compression.detectors.detecting import Detections
from layerplan.core.files.output import replacing
from layerplan.reports.figures.figure import colour


def drawn(detections: Detections, classes: Sequence[str], width: int | None = None) -> Image.Image:
    """The image with its labelled boxes drawn on it, scaled to `width` pixels if that is given."""
    image = upright(Path(detections.image))
    scale = width / image.width if width else 1
    image = image.resize((round(image.width * scale), max(1, round(image.height * scale))))
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(max(10, max(image.size) // 50))
    for detection in reversed(detections.boxes):  # the highest score on top
        ink = colour(classes.index(detection.label))
        corners = [scale * coordinate for coordinate in detection.box]
        pen.rectangle(corners, outline=ink, width=max(2, max(image.size) // 320))
        text = f"{detection.label} {detection.score:.2f}"
        place = (corners[0] + 2, corners[1])
        left, _, right, bottom = pen.textbbox(place, text, font)
        pen.rectangle((left - 2, corners[1], right + 2, bottom + 2), ink)
        pen.text(place, text, "white", font)
    return image


def places_in(folder: Path, images: Iterable[Path]) -> list[Path]:
    """The path in `folder` for each image's drawing. It keeps the image's name, with a number where two would clash."""
    taken: dict[str, Path] = {}
    for image in images:
        suffix = image.suffix if image.suffix.lower() in (".jpg", ".jpeg", ".png") else ".png"
        name = image.stem + suffix
        count = 1
        while name.casefold() in taken:
            count += 1
            name = f"{image.stem}-{count}{suffix}"
        taken[name.casefold()] = folder / name
    return list(taken.values())


def save_drawing(detections: Detections, classes: Sequence[str], path: Path) -> None:
    """Draw the boxes on their image, and save it as a PNG or JPEG file by the suffix of `path`."""
    with replacing(path) as scratch:
        drawn(detections, classes).save(scratch, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90)
