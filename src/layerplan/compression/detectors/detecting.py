"""Running an exported detector. None of this needs PyTorch."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from layerplan.compression.data.entries import IMAGE_SUFFIXES, files_under
from layerplan.compression.data.images import Frame, Pixels, Size, size_and_turn
from layerplan.compression.data.pictures import Pictures
from layerplan.compression.detectors.quality import LEAST_SCORE, WORKING_SCORE, Quality, quality_of
from layerplan.compression.detectors.suppression import Found, suppressed
from layerplan.compression.sessions import Floats, Session
from layerplan.core.errors import InputError
from layerplan.core.fields import Data, Name, Version

METADATA_KEY = "layerplan.detector"


class Card(Data):
    """What a detector's ONNX file says of itself, so that the file alone is enough to use it."""

    version: Version = 1
    classes: list[Name]
    width: int
    height: int
    letterbox: bool
    weighted_nms: bool

    @property
    def frame(self) -> Frame:
        return Frame(self.width, self.height, self.letterbox)

    def found(self, corners: Floats, scores: Floats, size: Size, min_score: float) -> Found:
        """One image's outputs as boxes in its own pixels. A box that lies wholly in the padding is dropped."""
        boxes, scores, labels = suppressed(corners, scores, min_score, self.weighted_nms)
        boxes = self.frame.outward(boxes, size)
        inside = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return Found(boxes[inside], scores[inside], labels[inside])


@dataclass(frozen=True)
class Box:
    label: str
    score: float
    box: tuple[float, ...]
    """x1, y1, x2, y2 in the pixels of the image as a viewer shows it."""


@dataclass(frozen=True)
class Detections:
    image: str
    boxes: list[Box]


class OnnxDetector:
    def __init__(self, model: Path | str | bytes) -> None:
        """From an ONNX file, or from its bytes."""
        name = "the model" if isinstance(model, bytes) else model
        if not isinstance(model, bytes) and not Path(model).is_file():
            raise InputError(f"{name!s}: is not a file; give an ONNX file that `train` or `prune` wrote")
        try:
            self._session = Session(model if isinstance(model, bytes) else Path(model))
        except (InputError, OSError):
            raise InputError(f"{name!s}: is damaged, or is not an ONNX model") from None
        try:
            self.card = Card.model_validate_json(self._session.metadata.get(METADATA_KEY, ""))
        except ValidationError:
            raise InputError(f"{name!s}: is not a detector that `train` or `prune` wrote") from None

    def find(self, pixels: Pixels, size: Size, min_score: float) -> Found:
        corners, scores = self._session(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / 255)
        return self.card.found(corners[0], scores[0], size, min_score)

    def detect(self, image: Path | str, min_score: float = WORKING_SCORE) -> Detections:
        if not 0 <= min_score <= 1:
            raise InputError(f"--min-score should be from 0 to 1, not {min_score:g}")
        size, _ = size_and_turn(Path(image))
        found = self.find(self.card.frame.pixels(Path(image), size), size, min_score)
        boxes = [
            Box(self.card.classes[label], round(float(score), 6), tuple(round(float(at), 2) for at in box))
            for box, score, label in zip(*found, strict=True)
        ]
        return Detections(str(image), boxes)

    def quality(self, pictures: Pictures) -> Quality:
        found = [self.find(pictures[at], sample.size, LEAST_SCORE) for at, sample in enumerate(pictures.samples)]
        return quality_of(found, pictures.samples)


def image_files(paths: Iterable[Path | str]) -> list[Path]:
    """A folder stands for the images under it."""
    files = []
    for path in map(Path, paths):
        if not (found := files_under(path, IMAGE_SUFFIXES) if path.is_dir() else [path]):
            raise InputError(f"{path}: holds no images")
        files += found
    return files


def detect(model: Path | str, images: Iterable[Path | str], min_score: float = WORKING_SCORE) -> list[Detections]:
    detector = OnnxDetector(model)
    return [detector.detect(image, min_score) for image in image_files(images)]
