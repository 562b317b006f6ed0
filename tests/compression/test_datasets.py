"""The three layouts, as people really have them."""

import numpy as np
import pytest
from PIL import Image

from layerplan import InputError
from layerplan.compression import read_dataset
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.data.images import Frame, upright
from support.datasets import BOX, change, coco, picture, sample_named, stems, voc, write, xml, yolo


@pytest.mark.parametrize("layout", [voc, coco, yolo])
def test_every_layout_gives_the_same_dataset(layout, tmp_path):
    dataset = read_dataset(layout(tmp_path))
    assert (dataset.classes, dataset.notes) == (["café"], [])
    assert [stems(each) for each in (dataset.train, dataset.validation, dataset.test)] == [[*"0123"], [*"45"], ["6"]]
    for sample in dataset.train + dataset.test:
        assert sample.boxes == pytest.approx(np.array([BOX]))


def test_yolo_without_a_yaml_with_outlines_and_with_empty_images(tmp_path):
    (yolo(tmp_path) / "data.yaml").unlink()
    write(tmp_path / "classes.txt", "café\n")
    write(tmp_path / "train/labels/0.txt", "0 0.25 0.5 0.75 0.1 0.5 0.9")
    write(tmp_path / "train/labels/1.txt", "")
    (tmp_path / "train/labels/2.txt").unlink()
    dataset = read_dataset(tmp_path)
    assert sample_named(dataset, "0").boxes == pytest.approx(np.array([[10, 3, 30, 27]]))
    assert [len(sample_named(dataset, stem).boxes) for stem in "123"] == [0, 0, 1]
    assert stems(dataset.test) == ["6"]


def test_boxes_without_area_are_dropped_and_others_clipped(tmp_path):
    boxes = [("café", box) for box in ([5, 5, 5, 9], [50, 0, 60, 9], [-4, 20, 44, 99])]
    write(voc(tmp_path) / "Annotations/0.xml", xml(*boxes))
    dataset = read_dataset(tmp_path)
    assert sample_named(dataset, "0").boxes.tolist() == [[0, 20, 40, 30]]
    assert dataset.notes == ['Boxes with no area inside their image are left out: 2, the first in "0.jpg".']


def test_boxes_follow_an_image_that_was_resized_after_labelling(tmp_path):
    write(voc(tmp_path) / "Annotations/0.xml", xml(("café", [2 * at for at in BOX]), size=(80, 60)))
    assert sample_named(read_dataset(tmp_path), "0").boxes.tolist() == [BOX]


@pytest.mark.parametrize("turn", [3, 5, 6, 7, 8])
@pytest.mark.parametrize("tool_obeyed_exif", [True, False])
def test_boxes_sit_on_their_objects_in_a_rotated_image(turn, tool_obeyed_exif, tmp_path):
    exif, path = Image.Exif(), voc(tmp_path) / "JPEGImages/0.jpg"
    exif[0x0112] = turn
    stored = Image.new("L", (40, 30))
    stored.paste(255, (2, 4, 12, 20))
    stored.save(path, exif=exif, quality=100)
    shown = upright(path)
    seen = list(shown.convert("L").point(lambda value: 255 * (value > 128)).getbbox())
    assert seen != [2, 4, 12, 20]
    # A half turn keeps the size, so nothing tells of a tool that ignored it.
    mark = (seen, shown.size) if tool_obeyed_exif or turn == 3 else ([2, 4, 12, 20], (40, 30))
    write(tmp_path / "Annotations/0.xml", xml(("café", mark[0]), size=mark[1]))
    sample = sample_named(read_dataset(tmp_path), "0")
    assert (sample.size, sample.boxes.tolist()) == (shown.size, [seen])


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "1", "I;16"])
def test_every_colour_mode_gives_the_same_pixels(mode, tmp_path):
    values = np.zeros((30, 40), np.uint8)
    values[:, 20:], values[:, 30:] = (0 if mode == "1" else 102), 255
    deep = Image.fromarray(values.astype(np.uint16) * 257)
    (deep if mode == "I;16" else Image.fromarray(values).convert(mode)).save(tmp_path / "a.png")
    pixels = Frame(40, 30, False).pixels(tmp_path / "a.png", (40, 30))
    assert np.abs(pixels.astype(int) - values[..., None]).max() <= 1


def truncate(path):
    path.write_bytes(path.read_bytes()[:-60])


FAULTS = [
    (voc, lambda root: (root / "JPEGImages/6.jpg").unlink(), r'6.xml: its image "6" is missing'),
    (coco, lambda root: (root / "val2017/4.jpg").unlink(), r'val2017.json: images\[0\]: the image "4.jpg" is missing'),
    (yolo, lambda root: (root / "train/images/1.jpg").unlink(), r'1.txt: its image "1" is missing'),
    (voc, lambda root: write(root / "JPEGImages/2.jpg", "text"), r"2.jpg: is not a JPEG"),
    (voc, lambda root: truncate(root / "JPEGImages/6.jpg"), r"6.jpg: the image cannot be read"),
    (voc, lambda root: write(root / "Annotations/5.xml", xml(("cafe", BOX))), r'5.xml: .*"cafe"; did you mean "café"'),
    (voc, lambda root: write(root / "Annotations/1.xml", xml(("Café", BOX))), r'1.xml: unknown class "Café"'),
    (coco, lambda root: change(root / "annotations/instances_val2017.json", '_id": 7', '_id": 8'), r'class id "8"'),
    (yolo, lambda root: write(root / "val/labels/4.txt", "\n3 .5 .5 .1 .1"), r"4.txt: line 2: unknown class 3"),
    (yolo, lambda root: write(root / "val/labels/4.txt", "0 20 15 20 20"), r"line 1: 20 is more than 1"),
    (yolo, lambda root: write(root / "val/labels/4.txt", "0 0,5 .5 .1 .1"), r"use a decimal point"),
    (voc, lambda root: write(root / "Annotations/1.xml", "<annotation>"), r"1.xml: is not valid XML"),
    (voc, lambda root: write(root / "Annotations/1.xml", xml(("café", [9, 1, 2, 5]))), r"runs backwards"),
    (voc, lambda root: write(root / "Annotations/1.xml", xml(("café", [1, 1, "nan", 5]))), r'object 1: "nan" is not'),
    (voc, lambda root: write(root / "Annotations/1.xml", xml(("café", BOX), size=(30, 40))), r"is 30×40, but it is"),
    (voc, lambda root: write(root / "ImageSets/Main/val.txt", "4\n9"), r'line 2: "9" has no XML file'),
    (voc, lambda root: write(root / "Annotations/6.xml", xml()), r"no test image has a box"),
    (lambda root: root, lambda root: picture(root / "a.jpg"), r"is not a dataset"),
]


@pytest.mark.parametrize(("layout", "spoil", "message"), FAULTS)
def test_a_fault_is_named_before_training_starts(layout, spoil, message, tmp_path):
    from layerplan.compression import train

    spoil(layout(tmp_path))
    with pytest.raises(InputError, match=message):
        train(tmp_path, tmp_path / "out", size=32, epochs=1)
    assert not (tmp_path / "out").exists()


def test_missing_splits_are_held_out_and_the_same_each_time(tmp_path):
    for index in range(20):
        picture(tmp_path / f"{index}.png", index)
        write(tmp_path / f"{index}.xml", xml(("café", BOX)))
    dataset = read_dataset(tmp_path)
    splits = [stems(each) for each in (dataset.train, dataset.validation, dataset.test)]
    assert list(map(len, splits)) == [14, 3, 3]
    assert len({stem for split in splits for stem in split}) == 20
    assert stems(read_dataset(tmp_path).test) == splits[2]
    # More images would move the boundaries, but nothing that was trained on may cross them.
    for index in range(20, 31):
        picture(tmp_path / f"{index}.png", index)
        write(tmp_path / f"{index}.xml", xml(("café", BOX)))
    grown = read_dataset(tmp_path, trained_on=[sample.digest for sample in dataset.train])
    assert set(splits[0]) <= set(stems(grown.train))


def test_a_copy_of_a_training_image_is_never_a_test_image(tmp_path):
    (voc(tmp_path) / "JPEGImages/6.jpg").write_bytes((tmp_path / "JPEGImages/0.jpg").read_bytes())
    dataset = read_dataset(tmp_path)
    assert stems(dataset.train) == [*"0123"]
    assert sorted(stems(dataset.validation) + stems(dataset.test)) == [*"45"]


def test_augmented_boxes_stay_on_their_objects(tmp_path):
    import torch

    from layerplan.compression.data.batches import Batches

    pictures = ImageCache(read_dataset(voc(tmp_path)).train, Frame(96, 96, True))
    batches = Batches(pictures, 4, 0, torch.device("cpu"), mosaic=0.5, flip="both")
    seen = 0
    for batch in (batch for _ in range(15) for batch in batches):
        for image, truth in zip(batch.images, batch.truths, strict=True):
            for x1, y1, x2, y2 in truth.boxes.round().long().tolist():
                assert image[1, y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].min() > 0.55
                seen += 1
    assert seen > 40


@pytest.mark.slow
def test_bccd(shared):
    dataset = read_dataset(shared / "data/bccd")
    assert dataset.classes == ["Platelets", "RBC", "WBC"]
    assert [len(each) for each in (dataset.train, dataset.validation, dataset.test)] == [205, 87, 72]
    assert "left out: 2," in dataset.notes[0]
