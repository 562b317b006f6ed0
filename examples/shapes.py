"""Draw a toy detection dataset in YOLO layout: python examples/shapes.py DIR [--images N]"""

import argparse
import random
from pathlib import Path

from PIL import Image, ImageDraw

CLASSES = ("disc", "square", "triangle")
WIDTH = 160
HEIGHT = 120


def scene(rng):
    """An image with up to three shapes that do not touch, and their classes and corners."""
    image = Image.new("RGB", (WIDTH, HEIGHT), tuple(rng.randrange(10, 80) for _ in range(3)))
    pen = ImageDraw.Draw(image)
    shapes = []
    for _ in range(6):
        ends = [rng.randrange(side) for side in (WIDTH, HEIGHT, WIDTH, HEIGHT)]
        pen.line(ends, tuple(rng.randrange(30, 140) for _ in range(3)))
    for _ in range(3):
        kind = rng.randrange(len(CLASSES))
        side = rng.randrange(28, 56)
        x = rng.randrange(WIDTH - side)
        y = rng.randrange(HEIGHT - side)
        if any(x < x2 and x1 < x + side and y < y2 and y1 < y + side for _, (x1, y1, x2, y2) in shapes):
            continue
        # Each class leans to a colour, so that a few seconds of training show something.
        colour = tuple(rng.randrange(160, 256) if channel == kind else rng.randrange(60, 190) for channel in range(3))
        corners = (x, y, x + side, y + side)
        if CLASSES[kind] == "triangle":
            pen.polygon([(x, y + side), (x + side, y + side), (x + side / 2, y)], colour)
        else:
            (pen.ellipse if CLASSES[kind] == "disc" else pen.rectangle)(corners, colour)
        shapes.append((kind, corners))
    return image, shapes


def row(kind, corners):
    """A shape as a line of a YOLO label file: its class, then its centre and size as shares of the image."""
    x1, y1, x2, y2 = corners
    shares = (x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT
    return f"{kind} {' '.join(f'{share:.6f}' for share in shares)}\n"


def draw(folder, images=200, seed=0):
    """Write the images, their labels and data.yaml.

    Of every seven images, one is for the test and one for validation.
    """
    rng = random.Random(seed)
    for index in range(images):
        image, shapes = scene(rng)
        split = {0: "test", 1: "val"}.get(index % 7, "train")
        for part in ("images", "labels"):
            (folder / part / split).mkdir(parents=True, exist_ok=True)
        image.save(folder / "images" / split / f"{index:04}.png")
        (folder / "labels" / split / f"{index:04}.txt").write_text("".join(row(*shape) for shape in shapes))
    places = "".join(f"{split}: images/{split}\n" for split in ("train", "val", "test"))
    (folder / "data.yaml").write_text(f"{places}names: [{', '.join(CLASSES)}]\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--images", type=int, default=200, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.images < 3:
        parser.error("--images should be at least 3, one for each split")
    if options.folder.is_file() or any(options.folder.glob("*")):
        parser.error(f"{options.folder} is not an empty folder; choose another")
    draw(options.folder, options.images, options.seed)
    print(f"drew {options.images} images in {options.folder}")
