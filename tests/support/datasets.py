"""Seven small images with one box each, in the three dataset layouts."""

import json

from PIL import Image

BOX = [10, 5, 30, 25]
SPLITS = ["train"] * 4 + ["val", "val", "test"]


def picture(path, index=0, **saving):
    """Write an image of 40 by 30 pixels that is dark but for BOX."""
    image = Image.new("RGB", (40, 30), (8 * index, 0, 0))
    image.paste((255, 255, 255), BOX)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **saving)


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding)


def xml(*objects, size=(40, 30)):
    """A Pascal VOC annotation of these (name, corners) objects."""
    rows = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax><ymax>{d}</ymax></bndbox>"
        "</object>"
        for name, (a, b, c, d) in objects
    )
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{rows}</annotation>"


def voc(root):
    """Write the dataset in Pascal VOC layout."""
    for index in range(len(SPLITS)):
        picture(root / f"JPEGImages/{index}.jpg", index)
        write(root / f"Annotations/{index}.xml", xml(("café", BOX)))
    for split in set(SPLITS):
        names = "".join(f"{index}\r\n" for index, each in enumerate(SPLITS) if each == split)
        write(root / f"ImageSets/Main/{split}.txt", names, "utf-8-sig")
    return root


def coco(root):
    """Write the dataset in COCO layout."""
    for split in set(SPLITS):
        members = [index for index, each in enumerate(SPLITS) if each == split]
        for index in members:
            picture(root / f"{split}2017/{index}.jpg", index)
        document = {
            "images": [{"id": index, "file_name": f"{index}.jpg", "width": 40, "height": 30} for index in members],
            "annotations": [{"image_id": index, "category_id": 7, "bbox": [10, 5, 20, 20]} for index in members],
            "categories": [{"id": 7, "name": "café"}],
        }
        write(root / f"annotations/instances_{split}2017.json", json.dumps(document))
    return root


def yolo(root):
    """Write the dataset in YOLO layout, as Roboflow exports it."""
    for index, split in enumerate(SPLITS):
        picture(root / f"{split}/images/{index}.jpg", index)
        write(root / f"{split}/labels/{index}.txt", "0 0.5 0.5 0.5 0.6666667\n\n", "utf-16")
    write(root / "data.yaml", "".join(f"{split}: ../{split}/images\n" for split in set(SPLITS)) + "names: {0: café}")
    return root


def stems(samples):
    return sorted(sample.image.stem for sample in samples)


def sample_named(dataset, stem):
    return next(each for each in dataset.train + dataset.validation + dataset.test if each.image.stem == stem)


def change(path, old, new):
    path.write_text(path.read_text().replace(old, new))
