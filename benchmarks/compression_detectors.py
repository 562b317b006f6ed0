"""The detectors on a dataset such as BCCD: the whole way from images to a ladder, and each one with its own backbone.

Runs are kept in out/bench/detectors and resume. Remove that folder for fresh figures.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from protocol import OUT, show

from layerplan import compression
from layerplan.reports.compression import view

HERE = OUT / "detectors"
OWN = {
    "mobileone-ssd": {},
    "csp-pan": {"model": "csp-pan"},
    "csp-pan, two-stream": {"model": "csp-pan", "two_stream": True},
}


def timed(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "layerplan", *map(str, arguments), "--json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return printed, time.perf_counter() - start


def ladder(options):
    """The real commands, on all cores and in wall time."""
    backbone = ["--backbone", "resnet18.a1_in1k", "--size", 160]
    printed, seconds = timed("train", options.dataset, *backbone, "--minutes", 4, "-o", HERE / "base")
    trained = json.loads(printed)
    print(f"train: {seconds:.0f} s, {trained['epochs']} epochs, mAP50 {trained['test']['map']} on the test split\n")
    printed, seconds = timed("prune", HERE / "base", "--data", options.dataset, "--minutes", 12, "-o", HERE / "ladder")
    made = compression.Ladder.model_validate_json(printed)
    print(f"prune: {seconds:.0f} s. {view.verdict(made)}\n")
    table = view.table(made)
    show(table.title, table.columns, table.rows)


def own_backbones(options):
    """From random weights, for equal epochs on one thread."""
    rows = []
    for name, settings in OWN.items():
        maps = []
        for seed in range(options.seeds):
            recipe = {"size": 160, "optimizer": "adamw", "epochs": options.epochs, "seed": seed}
            maps.append(
                compression.train(options.dataset, HERE / f"{name} {seed}", workers=1, **recipe, **settings).test.map
            )
        rows.append([name, f"{statistics.mean(maps):.3f}", ", ".join(f"{each:.3f}" for each in maps)])
    show(f"After {options.epochs} epochs", ["detector", "test mAP50", "each seed"], rows)


def main():
    sections = {"ladder": ladder, "own": own_backbones}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--only", choices=sections, action="append")
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    for name in options.only or sections:
        sections[name](options)


if __name__ == "__main__":
    main()
