"""The rows of YOLO's label files: a class, and then a box or an outline, in fractions of the image."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from layerplan.compression.data.entries import Annotation, lines_of, number
from layerplan.core.errors import InputError, quoted
from layerplan.core.files.documents import naming

LARGEST_SHARE = 1.5
"""The largest coordinate that passes for a fraction of the image. Tools let a box cross the edge a little."""
BOX_COLUMNS = 4
"""The numbers that give a box after its class: the centre's x and y, the width and the height."""
LEAST_OUTLINE_COLUMNS = 6
"""The fewest numbers that give a polygon outline, which are the x and y of three points."""
VISIBILITIES = (0, 1, 2)
"""The values of a keypoint's visibility. A keypoint takes three columns: x, y and visibility."""


class LabelRow(NamedTuple):
    """A line of a label file, as numbers."""

    place: str
    """The file and the line, for messages."""
    class_number: float
    values: list[float]


def rows_of(file: Path) -> list[LabelRow]:
    """The rows of a label file. An image with no objects needs no file."""
    rows = []
    for count, line in lines_of(file) if file.is_file() else []:
        place = f"{file}: line {count}"
        with naming(place):
            class_number, *values = map(number, line.split())
            if len(values) < BOX_COLUMNS:
                raise InputError(f"{quoted(line)} should be `class x y width height`, or a class and an outline")
        rows.append(LabelRow(place, class_number, values))
    return rows


def all_start_with_a_box(rows: Iterable[LabelRow]) -> bool:
    """Whether a dataset's long rows are boxes with more columns, and not outlines.

    One row cannot tell, since an outline that touches the image's edge has whole numbers too.
    """
    long_rows = [row.values for row in rows if len(row.values) >= LEAST_OUTLINE_COLUMNS]
    return all(map(_has_keypoints, long_rows)) or all(map(_has_confidence_and_track, long_rows))


def _has_keypoints(values: list[float]) -> bool:
    after_box = values[BOX_COLUMNS:]
    return len(after_box) % 3 == 0 and all(value in VISIBILITIES for value in after_box[2::3])


def _has_confidence_and_track(values: list[float]) -> bool:
    """Whether the box is followed by just a confidence and a tracker's object number, which counts from 1."""
    return len(values) == BOX_COLUMNS + 2 and values[-1].is_integer() and values[-1] >= 1


def annotation_of(row: LabelRow, names: list[str], starts_with_a_box: bool) -> Annotation:
    """The object in a row. Keypoints, a confidence or a track number after its box or outline are passed over."""
    is_box = starts_with_a_box or len(row.values) < LEAST_OUTLINE_COLUMNS
    # An outline is pairs of x and y, so an odd last column is not part of it.
    values = row.values[: BOX_COLUMNS if is_box else len(row.values) // 2 * 2]
    with naming(row.place):
        if row.class_number not in range(len(names)):
            raise InputError(f"unknown class {row.class_number:g}; the classes are numbered from 0 to {len(names) - 1}")
        if max(values) > LARGEST_SHARE:
            raise InputError(f"{max(values):g} is more than 1; divide pixels by the image's width and height")
    name = names[int(row.class_number)]
    if is_box:
        x, y, width, height = values
        return Annotation(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return Annotation(name, (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])))
