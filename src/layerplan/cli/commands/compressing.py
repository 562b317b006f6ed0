"""The commands that train, prune and try out models: `layerplan train`, `prune` and `detect`.

A ladder is a list of variants of one model that trade accuracy for speed.
"""

import atexit
import gc
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from layerplan.cli import options

INTERRUPTED = 130
"""The shell's exit status for Ctrl-C."""
STARTING_SECONDS = 0.2
"""The time that Python takes to start, which counts against `--minutes` though no clock of ours has seen it."""

Folder = Annotated[
    Path, Option("-o", "--output", metavar="DIR", help="The folder to write to. A run that is already there resumes.")
]
Minutes = Annotated[float | None, Option(metavar="M", help="Wall time for the whole command.")]
Restart = Annotated[bool, Option("--restart", help="Replace the run in DIR, and do not resume it.")]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="The device to train on: cpu, cuda, cuda:1 or mps.  [default: a GPU if there is one]"),
]
Seed = Annotated[
    int, Option(metavar="N", help="The random seed for the images' order and augmentation, and any new weights.")
]


def train(
    dataset: Annotated[Path, Argument(metavar="DATASET", help="A folder in Pascal VOC, COCO or YOLO layout.")],
    output: Folder,
    model: Annotated[str, Option(metavar="NAME", help="The detector: mobileone-ssd or csp-pan.")] = "mobileone-ssd",
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="A backbone from timm, in place of the model's own.")
    ] = None,
    pretrained: Annotated[
        bool | None,
        Option(help="Download the backbone's weights.  [default: if the name has a tag, as resnet18.a1_in1k]"),
    ] = None,
    size: Annotated[int, Option(metavar="PIXELS", help="The input's longer side.")] = 300,
    minutes: Minutes = None,
    epochs: Annotated[float | None, Option(metavar="N", help="The most epochs.  [default: 700]")] = None,
    classes: Annotated[str | None, Option(metavar="A,B", help="All the classes.  [default: the dataset's]")] = None,
    first_stride: Annotated[
        int | None,
        Option(metavar="N", help="The stride of SSD's finest feature map.  [default: 16, or 8 for small objects]"),
    ] = None,
    width: Annotated[float | None, Option(metavar="X", help="Scales csp-pan's channels.  [default: 0.25]")] = None,
    depth: Annotated[float | None, Option(metavar="X", help="Scales csp-pan's blocks.  [default: 0.33]")] = None,
    branches: Annotated[
        int | None,
        Option(
            metavar="N", help="The number of parallel branches in an untrained MobileOne.  [default: 4, or 1 for adamw]"
        ),
    ] = None,
    two_stream: Annotated[bool, Option("--two-stream", help="Add csp-pan's image-level term to the loss.")] = False,
    optimizer: Annotated[
        str | None, Option(metavar="NAME", help="The optimiser: sgd or adamw.  [default: sgd, or adamw with --minutes]")
    ] = None,
    batch: Annotated[int | None, Option(metavar="N", help="The batch size.  [default: 32, or 16 for adamw]")] = None,
    rate: Annotated[
        float | None, Option(metavar="X", help="The peak learning rate.  [default: 0.01, or 0.002 for adamw]")
    ] = None,
    momentum: Annotated[float | None, Option(metavar="X", help="The optimiser's momentum.  [default: 0.9]")] = None,
    weight_decay: Annotated[
        float | None, Option(metavar="X", help="The optimiser's weight decay.  [default: 0.0001, or 0.05 for adamw]")
    ] = None,
    augment: Annotated[bool, Option(help="Zoom, shift, flip and tint the images.")] = True,
    flip: Annotated[str, Option(metavar="NAME", help="How to flip images: horizontal, both or none.")] = "horizontal",
    seed: Seed = 0,
    device: Device = None,
    workers: options.Workers = None,
    restart: Restart = False,
    as_json: options.AsJson = False,
) -> None:
    """Train a detector on your images.

    Writes checkpoint.safetensors, model.onnx and training.json.
    """
    from layerplan import compression
    from layerplan.core.errors import listed
    from layerplan.reports.parts import Cell, Table, counted

    clock = compression.Clock(spent=STARTING_SECONDS)
    settings = options.given(model=model, backbone=backbone, pretrained=pretrained, size=size, minutes=minutes)
    settings |= options.given(epochs=epochs, first_stride=first_stride, width=width, depth=depth, two_stream=two_stream)
    settings |= options.given(optimizer=optimizer, batch=batch, rate=rate, momentum=momentum, weight_decay=weight_decay)
    settings |= options.given(augment=augment, flip=flip, seed=seed, classes=classes and classes.split(","))
    settings |= options.given(branches=branches, device=device, workers=workers, restart=restart)
    with _resumable() as progress:
        trained = compression.train(dataset, output, clock=clock, on_progress=progress, **settings)
    if as_json:
        print(trained.model_dump_json())
        return
    resumed = f", resumed at step {trained.resumed_at_step}" if trained.resumed_at_step else ""
    work = f"{trained.epochs:g} epochs ({counted(trained.steps, 'step')}{resumed})"
    print(f"mAP50 {trained.test.map:.3f} on the test split, after {work}.\nClasses: {listed(trained.classes)}.")
    rows: list[list[Cell]] = [
        [split, trained.images[split], *(f"{share:.3f}" for share in (each.map, each.precision, each.recall))]
        for split, each in (("validation", trained.validation), ("test", trained.test))
    ]
    _print_table_and_notes(Table("", ["split", "images", "mAP50", "precision", "recall"], rows), trained.notes)
    print(f"\nwrote {output / trained.model}")


def prune(
    base: Annotated[Path, Argument(metavar="BASE", help="The folder that `train` wrote.")],
    data: Annotated[Path, Option(metavar="DATASET", help="The dataset to tune and measure on.")],
    output: Folder,
    minutes: Minutes = None,
    method: Annotated[
        str, Option(metavar="NAME", help="The search: speed-first, or iterative for channels alone.")
    ] = "speed-first",
    max_drop: Annotated[
        float, Option(metavar="MAP", min=0, max=1, help="How far mAP50 may fall below the unpruned model's.")
    ] = 0.02,
    min_map: Annotated[
        float | None,
        Option(metavar="MAP", min=0, max=1, help="The lowest mAP50 to accept, from 0 to 1, in place of --max-drop."),
    ] = None,
    max_latency: Annotated[
        float | None, Option(metavar="MS", help="The highest latency to accept, on one thread of this machine.")
    ] = None,
    min_speedup: Annotated[
        float | None, Option(metavar="X", help="The least speed-up over the unpruned model.")
    ] = None,
    max_parameters: Annotated[
        float | None, Option(metavar="N", help="The most parameters to accept, as in 2e6.")
    ] = None,
    max_flops: Annotated[
        float | None, Option(metavar="N", help="The most FLOPs to accept. A multiply-add counts as two.")
    ] = None,
    protect: Annotated[
        list[str] | None, Option(metavar="LAYER", help="Do not prune this layer. The report lists the names.")
    ] = None,
    multiple: Annotated[
        int | None,
        Option(metavar="N", help="Round channel counts to a multiple of this.  [default: 8, or 16 with AVX-512]"),
    ] = None,
    importance: Annotated[
        str | None, Option(metavar="NAME", help="What ranks channels: magnitude or entropy.  [default: magnitude]")
    ] = None,
    epochs: Annotated[float | None, Option(metavar="N", help="The most epochs for each fine-tuning.")] = None,
    recovery_epochs: Annotated[
        float | None,
        Option(
            metavar="N",
            help="For speed-first, the most epochs of fine-tuning that score a block's removal.  [default: 1]",
        ),
    ] = None,
    step: Annotated[
        float | None,
        Option(
            metavar="X",
            help="For speed-first, the fraction of its parent's latency that a variant aims at.  [default: 0.7]",
        ),
    ] = None,
    lighter: Annotated[
        int | None,
        Option(
            metavar="N",
            help="For speed-first, how many variants to add below the lowest accepted mAP50.  [default: 2]",
        ),
    ] = None,
    ratio: Annotated[
        float | None,
        Option(
            metavar="X", help="The fraction of the remaining channels that each iterative step cuts.  [default: 0.25]"
        ),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="X", help="In the iterative search, cut channels below this importance.")
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="The number of steps of the iterative search.  [default: 5]")
    ] = None,
    name: Annotated[str, Option("--name", metavar="NAME", help="The task's name in ladder.json.")] = "detector",
    seed: Seed = 0,
    device: Device = None,
    workers: options.Workers = None,
    restart: Restart = False,
    as_json: options.AsJson = False,
) -> None:
    """Make a ladder of faster variants of a trained detector.

    Writes ladder.json, an ONNX file for each variant, and report.html.
    """
    from layerplan import compression
    from layerplan.core.files.output import require_writable

    clock = compression.Clock(spent=STARTING_SECONDS)
    report = output / "report.html"
    settings = options.given(minutes=minutes, method=method, max_drop=max_drop, min_accuracy=min_map, seed=seed)
    settings |= options.given(max_latency=max_latency, min_speedup=min_speedup, max_parameters=max_parameters)
    settings |= options.given(max_flops=max_flops, multiple=multiple, epochs=epochs, recovery_epochs=recovery_epochs)
    settings |= options.given(step=step, lighter=lighter, ratio=ratio, threshold=threshold, steps=steps)
    settings |= options.given(importance=importance)
    settings |= {"protect": protect or (), "name": name, "device": device, "workers": workers, "restart": restart}
    require_writable([report], [])
    with _resumable() as progress:
        ladder = compression.prune_detector(base, data, output, clock=clock, on_progress=progress, **settings)
    from layerplan.reports.compression import page, view

    page.report_ladder(ladder, report)
    if as_json:
        print(ladder.model_dump_json())
    else:
        print(view.verdict(ladder))
        _print_table_and_notes(view.table(ladder), ladder.notes)
        print(f"\nwrote {output / 'ladder.json'} and {report}")
    raise typer.Exit(1 if ladder.chosen.missed else 0)  # 1 if even the best variant misses one of the user's limits


def detect(
    model: Annotated[Path, Argument(metavar="MODEL.onnx", help="A detector that `train` or `prune` wrote.")],
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Image files, or folders of them.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Save copies of the images here, with the boxes drawn."),
    ] = None,
    min_score: Annotated[float, Option(metavar="X", help="Leave out boxes that score less.")] = 0.25,
    as_json: options.AsJson = False,
) -> None:
    """Find objects in images."""
    from layerplan import compression

    detector = compression.OnnxDetector(model)  # first, so that a missing extra is reported before an import fails
    from layerplan.cli.progress import count_bar
    from layerplan.compression.detectors.detecting import image_files
    from layerplan.core.files.output import require_writable
    from layerplan.reports.compression.drawing import places_in, save_drawing
    from layerplan.reports.parts import Cell, Table, counted

    files = image_files(images)
    found = []
    drawings = places_in(output, files) if output else []  # the path of each image's copy with boxes
    originals = {file.resolve(): file for file in files}
    for drawing in drawings:
        # The input to protect is the image at this very path if there is one, and otherwise the model.
        require_writable([drawing], [originals.get(drawing.resolve(), model)])
    with count_bar("images") as progress:
        for done, file in enumerate(files):
            found.append(detector.detect(file, min_score))
            if drawings:
                save_drawing(found[-1], detector.metadata.classes, drawings[done])
            progress(done + 1, len(files))
    if as_json:
        print(json.dumps([asdict(each) for each in found]))
        return
    print(f"{counted(sum(len(each.boxes) for each in found), 'object')} in {counted(len(files), 'image')}.")
    rows: list[list[Cell]] = [
        [each.image, ", ".join(f"{count} {label}" for label, count in Counter(box.label for box in each.boxes).items())]
        for each in found
    ]
    _print_table_and_notes(Table("", ["image", "found"], rows), [])
    print(f"\ndrew them in {output}" if output else "\nAdd -o DIR to draw the boxes, or --json to list them.")


def _print_table_and_notes(table: Any, notes: list[str]) -> None:
    from layerplan.reports.terminal import print_table

    print_table(table)
    if notes:
        print("".join(f"\nnote: {note}" for note in notes))


@contextmanager
def _resumable() -> Iterator[Callable[[str, float | None], None]]:
    """Show progress on a terminal, and on Ctrl-C say how to resume. Yields the callback for progress."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    # Undo the `gc.freeze` that ends every command, or Triton, which PyTorch loads, prints a page of leaks at exit.
    atexit.register(gc.unfreeze)
    columns = TimeElapsedColumn(), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    settings: dict[str, Any] = {"transient": True, "refresh_per_second": 2, "disable": not sys.stderr.isatty()}
    try:
        with Progress(*columns, console=Console(stderr=True), **settings) as display:
            bar = display.add_task("loading PyTorch", total=None)
            yield lambda doing, share: display.update(
                bar, description=doing, completed=share, total=None if share is None else 1
            )
    except KeyboardInterrupt:
        print("stopped; the same command resumes from the last checkpoint", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


COMMANDS = [train, prune, detect]
