"""Running an exported detector. None of this needs PyTorch."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from layerplan.compression.data.entries import IMAGE_SUFFIXES, files_under
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.data.images import Frame, Pixels, Size, size_and_orientation
from layerplan.compression.detectors.quality import LEAST_SCORE, WORKING_SCORE, Quality, quality_of
from layerplan.compression.detectors.suppression import Predictions, suppressed
from layerplan.compression.sessions import Floats, OnnxSession
from layerplan.core.errors import InputError
from layerplan.core.fields import Data, Name, Version

METADATA_KEY = "layerplan.detector"


class DetectorMetadata(Data):
    """The metadata in a detector's ONNX file, so that the file alone is enough to use it."""

    version: Version = 1
    classes: list[Name]
    width: int
    height: int
    letterbox: bool
    """Whether an image keeps its aspect ratio and is padded, in place of being stretched."""
    weighted_nms: bool
    """Whether non-maximum suppression averages overlapping boxes, in place of keeping only the best."""

    @property
    def frame(self) -> Frame:
        """The size of the detector's input, and how images are fitted to it."""
        return Frame(self.width, self.height, self.letterbox)

    def found(self, corners: Floats, scores: Floats, size: Size, min_score: float) -> Predictions:
        """Turn one image's raw outputs into boxes in its own pixels.

        `corners` is 4 × anchors, `scores` is classes × anchors, and `size` is the image's width and height. A box that
        lies wholly in the padding is dropped.
        """
        boxes, scores, labels = suppressed(corners, scores, min_score, self.weighted_nms)
        boxes = self.frame.outward(boxes, size)
        inside = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return Predictions(boxes[inside], scores[inside], labels[inside])


@dataclass(frozen=True)
class Box:
    """One detected object: its class, its score from 0 to 1, and where it is."""

    label: str
    score: float
    box: tuple[float, ...]
    """The corners x1, y1, x2, y2, in the pixels of the image as a viewer shows it."""


@dataclass(frozen=True)
class Detections:
    """The objects found in one image file, highest score first."""

    image: str
    boxes: list[Box]


class OnnxDetector:
    """A detector that `train` or `prune` exported, loaded in ONNX Runtime on one thread."""

    def __init__(self, model: Path | str | bytes) -> None:
        """Load the detector from an ONNX file, or from that file's bytes."""
        name = "the model" if isinstance(model, bytes) else model
        if not isinstance(model, bytes) and not Path(model).is_file():
            raise InputError(f"{name!s}: is not a file; give an ONNX file that `train` or `prune` wrote")
        try:
            self._session = OnnxSession(model if isinstance(model, bytes) else Path(model))
        except (InputError, OSError):
            raise InputError(f"{name!s}: is damaged, or is not an ONNX model") from None
        try:
            self.metadata = DetectorMetadata.model_validate_json(self._session.metadata.get(METADATA_KEY, ""))
        except ValidationError:
            raise InputError(f"{name!s}: is not a detector that `train` or `prune` wrote") from None

    def find(self, pixels: Pixels, size: Size, min_score: float) -> Predictions:
        """Detect objects in pixels that are already fitted to the input. `size` is that of the original image."""
        # The pixels are height × width × RGB bytes, and the model takes 1 × RGB × height × width, from 0 to 1.
        corners, scores = self._session(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / 255)
        return self.metadata.found(corners[0], scores[0], size, min_score)

    def detect(self, image: Path | str, min_score: float = WORKING_SCORE) -> Detections:
        """Find the objects in an image file that score at least `min_score`."""
        if not 0 <= min_score <= 1:
            raise InputError(f"--min-score should be from 0 to 1, not {min_score:g}")
        size, _ = size_and_orientation(Path(image))
        found = self.find(self.metadata.frame.pixels(Path(image), size), size, min_score)
        boxes = [
            Box(self.metadata.classes[label], round(float(score), 6), tuple(round(float(edge), 2) for edge in box))
            for box, score, label in zip(*found, strict=True)
        ]
        return Detections(str(image), boxes)

    def quality(self, image_cache: ImageCache) -> Quality:
        """Measure precision, recall and mAP on labelled images."""
        found = [
            self.find(image_cache[index], sample.size, LEAST_SCORE) for index, sample in enumerate(image_cache.samples)
        ]
        return quality_of(found, image_cache.samples)


def image_files(paths: Iterable[Path | str]) -> list[Path]:
    """The image files that these paths name. A folder stands for the images under it."""
    files = []
    for path in map(Path, paths):
        found = files_under(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: holds no images")
        files += found
    return files


def detect(model: Path | str, images: Iterable[Path | str], min_score: float = WORKING_SCORE) -> list[Detections]:
    """Run the detector in the ONNX file `model` on image files or folders, keeping boxes of at least `min_score`."""
    detector = OnnxDetector(model)
    return [detector.detect(image, min_score) for image in image_files(images)]
