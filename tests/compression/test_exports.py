"""Datasets as labelling tools export them. Each holds images 0 to 3 to train on, 4 and 5 to validate and 6 to test."""

import json
import shutil

import numpy as np
import pytest

from layerplan import InputError, compression
from layerplan.compression import read_dataset
from layerplan.compression.detectors.quality import quality_of
from layerplan.compression.detectors.suppression import Predictions
from support.datasets import BOX, SPLITS, change, coco, picture, sample_named, stems, voc, write, xml, yolo

ROW = "0 0.5 0.5 0.5 0.6666667"
OUTLINE = "0 0.25 0.1666667 0.75 0.1666667 0.75 0.8333333 0.25 0.8333333"
EXPECTED = [[*"0123"], [*"45"], ["6"]]
USUAL = {"train": "train", "val": "val", "test": "test"}


def splits_of(dataset):
    return [stems(each) for each in (dataset.train, dataset.validation, dataset.test)]


def members(split):
    return [index for index, each in enumerate(SPLITS) if each == split]


def coco_file(path, file_names, categories=({"id": 1, "name": "nut"},)):
    images = [{"id": index, "file_name": name} for index, name in enumerate(file_names)]
    boxes = [{"image_id": image["id"], "category_id": 1, "bbox": [10, 5, 20, 20]} for image in images]
    write(path, json.dumps({"images": images, "annotations": boxes, "categories": categories}))


def cvat_voc(root, names=USUAL, line="{index}"):
    for split, name in names.items():
        for index in members(split):
            picture(root / f"JPEGImages/{index}.png", index)
            write(root / f"Annotations/{index}.xml", xml(("nut", BOX)))
        write(root / f"ImageSets/Main/{name}.txt", "\n".join(line.format(index=index) for index in members(split)))


def cvat_coco(root, names=USUAL, line="{index}.png"):
    for split, name in names.items():
        for index in members(split):
            picture(root / f"images/{name}/{index}.png", index)
        file_names = [line.format(index=index, name=name) for index in members(split)]
        coco_file(root / f"annotations/instances_{name}.json", file_names)


def cvat_yolo(root, names=USUAL, line="data/images/{name}/{index}.png"):
    for split, name in names.items():
        for index in members(split):
            picture(root / f"images/{name}/{index}.png", index)
            write(root / f"labels/{name}/{index}.txt", ROW)
        write(root / f"{name}.txt", "\n".join(line.format(index=index, name=name) for index in members(split)))
    write(root / "data.yaml", "".join(f"{name}: {name}.txt\n" for name in names.values()) + "names: [nut]\npath: .")


def darknet_lists(root, names=USUAL):
    for split, name in names.items():
        for index in members(split):
            picture(root / f"obj/{index}.png", index)
            write(root / f"obj/{index}.txt", ROW)
        write(root / f"{name}.txt", "\n".join(f"data/obj/{index}.png" for index in members(split)))
    write(root / "obj.names", "nut")


def roboflow_darknet(root, names=USUAL):
    for index, split in enumerate(SPLITS):
        picture(root / f"{names[split]}/{index}.png", index)
        write(root / f"{names[split]}/{index}.txt", ROW)
        write(root / f"{names[split]}/_darknet.labels", "nut")


def fiftyone_voc(root, names=USUAL):
    for index, split in enumerate(SPLITS):
        picture(root / f"{names[split]}/data/{index}.png", index)
        write(root / f"{names[split]}/labels/{index}.xml", xml(("nut", BOX)))


def one_coco_file(root, names=USUAL):
    file_names = [f"{names[split]}/{index}.png" for index, split in enumerate(SPLITS)]
    for index, name in enumerate(file_names):
        picture(root / name, index)
    coco_file(root / "result.json", file_names)


EXPORTS = [cvat_voc, cvat_coco, cvat_yolo, darknet_lists, roboflow_darknet, fiftyone_voc, one_coco_file]


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    "names", ["Train Validation Test", "TRAINING VALID TESTING", "trainset dev hold-out", "my_train my_val myTest2"]
)
def test_splits_are_known_by_any_usual_name(export, names, tmp_path):
    export(tmp_path, dict(zip(USUAL, names.split(), strict=True)))
    dataset = read_dataset(tmp_path)
    assert (splits_of(dataset), dataset.classes, dataset.notes) == (EXPECTED, ["nut"], [])
    assert dataset.test[0].boxes == pytest.approx(np.array([BOX]))


@pytest.mark.parametrize("export", EXPORTS)
def test_a_split_of_an_unknown_name_is_not_trained_on(export, tmp_path):
    export(tmp_path, USUAL | {"test": "benchmark"})
    dataset = read_dataset(tmp_path)
    assert stems(dataset.train) == [*"0123"]
    assert "are left out: 1" in dataset.notes[0]


@pytest.mark.parametrize("export", EXPORTS)
def test_test_images_stay_held_out_when_there_is_no_train_split(export, tmp_path):
    export(tmp_path, {"train": "val", "val": "validation", "test": "test"})
    assert stems(read_dataset(tmp_path).test) == ["6"]


@pytest.mark.parametrize("export", [cvat_voc, cvat_yolo, roboflow_darknet, fiftyone_voc])
def test_a_folder_around_the_dataset_hides_no_split(export, tmp_path):
    export(tmp_path / "export")
    assert splits_of(read_dataset(tmp_path)) == EXPECTED


@pytest.mark.parametrize("export", [cvat_voc, cvat_coco, cvat_yolo])
@pytest.mark.parametrize(
    "line", ["/home/me/test/images/{index}.png", "C:\\Data\\Images\\{index}.png", "../../upload/3/{index}.png"]
)
def test_stale_prefixes_are_passed_over(export, line, tmp_path):
    export(tmp_path, line=line.replace("{index}", "{name}/{index}") if export is cvat_yolo else line)
    assert splits_of(read_dataset(tmp_path)) == EXPECTED


def test_a_missing_image_is_not_replaced_by_its_namesake_in_another_split(tmp_path):
    for export in (cvat_coco, cvat_yolo):
        export(root := tmp_path / export.__name__)
        (root / "images/val/4.png").rename(root / "images/train/4.png")
        with pytest.raises(InputError, match=r'4.png" is missing'):
            read_dataset(root)


@pytest.mark.parametrize("place", ["/content/set-1/{}/images", "D:\\set\\{}\\Images", "set-1/{}/images"])
def test_stale_folders_in_a_yaml(place, tmp_path):
    places = "".join(f"{split}: {place.format(split)}\n" for split in USUAL)
    write(yolo(tmp_path) / "data.yaml", f"path: /gone\n{places}names: [nut]")
    dataset = read_dataset(tmp_path)
    assert (splits_of(dataset), dataset.notes) == (EXPECTED, [])


def test_a_listed_folder_that_was_never_made(tmp_path):
    shutil.rmtree(yolo(tmp_path) / "test")
    (tmp_path / "val").rename(tmp_path / "valid")
    dataset = read_dataset(tmp_path)
    assert stems(dataset.train) == [*"0123"]
    assert sorted(stems(dataset.validation + dataset.test)) == [*"45"]
    assert 'test: "../test/images" is missing, and is left out.' in dataset.notes
    shutil.rmtree(tmp_path / "train")
    with pytest.raises(InputError, match=r'train: "../train/images" is missing'):
        read_dataset(tmp_path)


def test_darknets_description_decides_what_a_list_is_for(tmp_path):
    darknet_lists(tmp_path, {"train": "a", "val": "test", "test": "b"})
    (tmp_path / "obj.names").rename(tmp_path / "parts.names")
    lines = "classes= 1", "train  = data/a.txt", "valid = data/test.txt", "test=b.txt", "names = data/parts.names"
    write(tmp_path / "cfg/parts.data", "\n".join([*lines, "eval=coco"]))
    dataset = read_dataset(tmp_path)
    assert (splits_of(dataset), dataset.classes, dataset.notes) == (EXPECTED, ["nut"], [])


def test_held_out_images_inside_the_training_split_stay_held_out(tmp_path):
    cvat_yolo(tmp_path / "yolo")
    change(tmp_path / "yolo/data.yaml", "train.txt", "images")
    cvat_coco(tmp_path / "coco", USUAL | {"train": "trainval"})
    shutil.copytree(tmp_path / "coco/images/val", tmp_path / "coco/images/trainval", dirs_exist_ok=True)
    coco_file(tmp_path / "coco/annotations/instances_trainval.json", [f"{index}.png" for index in range(6)])
    for root in tmp_path.iterdir():
        assert splits_of(read_dataset(root)) == EXPECTED


def test_vocs_lists_for_each_class_are_not_splits(tmp_path):
    cvat_voc(tmp_path, line="JPEGImages/{index}.png Annotations/{index}.xml")
    for split in USUAL:
        write(tmp_path / f"ImageSets/Main/test_tube_{split}.txt", "\n".join(f"{each} -1" for each in members(split)))
    assert splits_of(read_dataset(tmp_path)) == EXPECTED


def test_voc_files_of_one_name_in_several_folders(tmp_path):
    for index, split in enumerate(USUAL):
        picture(tmp_path / f"JPEGImages/camera{index}/frame.png", index)
        write(tmp_path / f"Annotations/camera{index}/frame.xml", xml(("nut", BOX)))
        write(tmp_path / f"ImageSets/Main/{split}.txt", f"camera{index}/frame")
    dataset = read_dataset(tmp_path)
    found = [each.image.parent.name for each in dataset.train + dataset.validation + dataset.test]
    assert (found, dataset.notes) == (["camera0", "camera1", "camera2"], [])


@pytest.mark.parametrize(
    ("row", "description"),
    [
        (f"{ROW} 0.3 0.3 0.6 0.7", "kpt_shape: [2, 2]"),
        (f"{ROW} 0.3 0.3 2 0 0 0", "kpt_shape: [2, 3]"),
        (f"{ROW} 0.3 0.3 0.91", "kpt_shape: [1, 3]"),
        (f"{ROW} 0.3 0.3 1 0.6 0.7 1", ""),
        (f"{ROW} 0.87", ""),
        (f"{ROW} 17", ""),
        (f"{ROW} 0.87 17", ""),
        (OUTLINE, ""),
        (f"{OUTLINE} 0.99", ""),
        (f"{OUTLINE} 17", ""),
    ],
)
def test_columns_after_a_box_or_an_outline_are_not_part_of_it(row, description, tmp_path):
    change(yolo(tmp_path) / "data.yaml", "names", f"{description}\nnames")
    write(tmp_path / "train/labels/0.txt", row)
    assert sample_named(read_dataset(tmp_path), "0").boxes == pytest.approx(np.array([BOX]), abs=1e-4)


def test_an_outline_at_the_edge_is_not_taken_for_keypoints(tmp_path):
    write(yolo(tmp_path) / "train/labels/0.txt", f"0 0.5 0.5 0.6 0.5 0.9 0.6 1 0.9 0.5 1\n{OUTLINE}")
    assert sample_named(read_dataset(tmp_path), "0").boxes[0].tolist() == [20, 15, 40, 30]


def test_splits_that_number_their_classes_differently(tmp_path):
    roboflow_darknet(tmp_path)
    write(tmp_path / "test/_darknet.labels", "bolt\nnut")
    dataset = read_dataset(tmp_path)
    assert [dataset.classes[each[0].labels[0]] for each in (dataset.train, dataset.test)] == ["nut", "bolt"]


@pytest.mark.parametrize(
    ("first", "parent", "classes"),
    [
        ("hardware", "hardware", ["nut", "bolt"]),
        ("nut", "nut", ["nut", "bolt"]),
        ("__background__", "", ["nut", "bolt"]),
        ("washer", "", ["washer", "nut", "bolt"]),
    ],
)
def test_an_empty_parent_is_no_class_but_one_absent_from_training_is(first, parent, classes, tmp_path):
    categories = [{"id": 0, "name": first, "supercategory": "none"}]
    categories += [{"id": at, "name": name, "supercategory": parent} for at, name in enumerate(["nut", "bolt"], 1)]
    for split in USUAL:
        for index in members(split):
            picture(tmp_path / f"{split}/{index}.png", index)
        coco_file(tmp_path / split / "_annotations.coco.json", [f"{each}.png" for each in members(split)], categories)
    change(tmp_path / "test/_annotations.coco.json", '"category_id": 1', '"category_id": 2')
    dataset = read_dataset(tmp_path)
    assert dataset.classes == classes
    assert [classes[each[0].labels[0]] for each in (dataset.train, dataset.test)] == ["nut", "bolt"]
    change(tmp_path / "val/_annotations.coco.json", '"category_id": 1', '"category_id": 0')
    assert first in read_dataset(tmp_path).classes


def test_a_voc_class_that_only_held_out_images_have(tmp_path):
    cvat_voc(tmp_path)
    write(tmp_path / "Annotations/6.xml", xml(("bolt", BOX)))
    dataset = read_dataset(tmp_path)
    assert dataset.classes == ["bolt", "nut"]
    assert dataset.notes == ['Classes with no box in the training images cannot be learned: "bolt".']


def with_a_large_ignored_box(layout, flag, root):
    """The test image, with a box over its left quarter beside its ordinary one."""
    if layout is voc:
        text = xml(("café", [0, 0, 10, 30]), ("café", BOX)).replace("</name>", f"</name><{flag}>1</{flag}>", 1)
        write(voc(root) / "Annotations/6.xml", text)
    else:
        extra = json.dumps({"image_id": 6, "category_id": 7, "bbox": [0, 0, 10, 30], flag: 1})
        change(coco(root) / "annotations/instances_test2017.json", '"annotations": [', f'"annotations": [{extra},')
    return read_dataset(root).test


@pytest.mark.parametrize("layout", [voc, coco])
@pytest.mark.parametrize(("flag", "expected"), [("difficult", 0.1), ("iscrowd", 1.0)])
def test_boxes_inside_a_crowd_are_excused_but_not_inside_a_difficult_object(layout, flag, expected, tmp_path):
    samples = with_a_large_ignored_box(layout, flag, tmp_path)
    inside = [[1, 3 * at, 4, 3 * at + 3] for at in range(9)]
    twice_on_it = [[0, 0, 10, 30], [0, 1, 10, 29]]
    boxes = np.array([*twice_on_it, *inside, BOX], np.float32)
    quality = quality_of([Predictions(boxes, np.linspace(0.9, 0.5, 12), np.zeros(12, int))], samples)
    assert (quality.map, quality.precision, quality.recall) == (expected, expected, 1)


@pytest.mark.parametrize("name", ["yolo-pose", "cvat-voc", "cvat-yolo", "roboflow-no-test", "roboflow-coco"])
def test_the_shared_exports(name, shared):
    dataset = read_dataset(shared / "faults/datasets" / name)
    assert (list(map(len, splits_of(dataset))), dataset.classes) == ([12, 4, 4], ["bolt", "nut"])
    [first] = [sample for sample in dataset.train if sample.image.name.startswith("p0")]
    assert first.boxes[0] == pytest.approx([42, 33, 57, 49])


@pytest.mark.slow
def test_a_stored_run_keeps_its_classes_and_splits_when_it_resumes(tmp_path):
    """It began with a parent category as a class, and with splits of its own making."""
    data = tmp_path / "data"
    for index in range(10):
        picture(data / f"images/{index}.png", index)
    categories = [{"id": 0, "name": "hardware"}, {"id": 1, "name": "nut"}]
    names = [f"{index}.png" for index in range(10)]
    coco_file(data / "all.json", names, categories)
    training = {"model": "csp-pan", "size": 32, "epochs": 1, "width": 0.1}
    pruning = {"method": "iterative", "steps": 1, "epochs": 1}
    trained = compression.train(data, tmp_path / "base", **training)
    compression.prune_detector(tmp_path / "base", data, tmp_path / "ladder", **pruning)

    (data / "all.json").unlink()
    categories[1]["supercategory"] = "hardware"
    coco_file(data / "train.json", names[:4], categories)
    coco_file(data / "val.json", names[4:], categories)
    assert read_dataset(data).classes == ["nut"]
    again = compression.train(data, tmp_path / "base", **training)
    assert (again.classes, again.images, again.resumed_at_step) == (["hardware", "nut"], trained.images, trained.steps)
    assert "keeps the classes and splits" in again.notes[-1]
    assert compression.prune_detector(tmp_path / "base", data, tmp_path / "ladder", **pruning).resumed_at_step > 0

    change(data / "train.json", "[10, 5, 20, 20]", "[11, 5, 20, 20]")
    with pytest.raises(InputError, match="differs in its dataset"):
        compression.train(data, tmp_path / "base", **training)
