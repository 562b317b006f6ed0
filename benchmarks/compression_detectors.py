"""The detectors on a dataset such as BCCD: from images to a ladder, with their own backbones, and importance criteria.

Runs are kept in out/bench/detectors and resume. Remove that folder for fresh figures.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from compression_criteria import CRITERIA, compare
from protocol import OUT, show

from layerplan import compression
from layerplan.compression.data.image_cache import ImageCache
from layerplan.compression.detectors import fitting
from layerplan.compression.detectors.detector import restore_norms
from layerplan.compression.detectors.run import load_trained
from layerplan.compression.detectors.settings import MODELS, Hyperparameters
from layerplan.compression.pruning.moves import CHANNELS_RATE
from layerplan.compression.pruning.records import DEFAULT_CRITERION
from layerplan.compression.safeguards import statistics_renewed
from layerplan.reports.compression import view

HERE = OUT / "detectors"
OWN = {
    "mobileone-ssd": {},
    "csp-pan": {"model": "csp-pan"},
    "csp-pan, two-stream": {"model": "csp-pan", "two_stream": True},
}


def timed(*arguments):
    """Run a layerplan command, and return its JSON output and its seconds."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "layerplan", *map(str, arguments), "--json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return printed, time.perf_counter() - start


def ladder(options):
    """Time the real `train` and `prune` commands on all cores, and print the ladder."""
    backbone = ["--backbone", "resnet18.a1_in1k", "--size", 160]
    printed, seconds = timed("train", options.dataset, *backbone, "--minutes", 4, "-o", HERE / "base")
    trained = json.loads(printed)
    print(f"train: {seconds:.0f} s, {trained['epochs']} epochs, mAP50 {trained['test']['map']} on the test split\n")
    search = ["--minutes", 12, "--importance", options.importance]
    printed, seconds = timed("prune", HERE / "base", "--data", options.dataset, *search, "-o", HERE / "ladder")
    made = compression.Ladder.model_validate_json(printed)
    print(f"prune: {seconds:.0f} s. {view.verdict(made)}\n")
    table = view.table(made)
    show(table.title, table.columns, table.rows)


def trained_from_random_weights(name, seed, options):
    """Train one of `OWN` on one thread, unless that is done. Returns its folder and its summary."""
    folder = HERE / f"{name} {seed}"
    hyperparameters = {"size": 160, "optimizer": "adamw", "epochs": options.epochs, "seed": seed}
    return folder, compression.train(options.dataset, folder, workers=1, **hyperparameters, **OWN[name])


def own_backbones(options):
    """Compare the detectors, trained from random weights for equal epochs on one thread."""
    rows = []
    for name in OWN:
        maps = [trained_from_random_weights(name, seed, options)[1].test.map for seed in range(options.seeds)]
        rows.append([name, f"{statistics.mean(maps):.3f}", ", ".join(f"{each:.3f}" for each in maps)])
    show(f"After {options.epochs} epochs", ["detector", "test mAP50", "each seed"], rows)


def criteria(options):
    """Compare importance criteria on both detectors, by validation mAP50."""
    for name in MODELS:
        folder, _ = trained_from_random_weights(name, 0, options)
        compare_on_detector(folder, options)


def compare_on_detector(folder, options):
    """Compare importance criteria on the detector in `folder`, prepared and tuned as `prune` does it."""
    trained, state = load_trained(folder)
    hyperparameters = Hyperparameters(**{key: state.settings[key] for key in Hyperparameters.model_fields})
    data = compression.read_dataset(options.dataset)
    training = ImageCache(data.train, state.design.frame)
    validation = ImageCache(data.validation, state.design.frame)
    images = fitting.inputs_of(training, 0, fitting.SCORING_BATCH, "cpu")
    base = trained.deployed()
    restore_norms(base, images)

    def tune(model, steps, rate):
        batches = fitting.batches_for(model, training, hyperparameters, torch.initial_seed())
        tuning = compression.Tuning(steps / len(batches), rate=rate)
        with statistics_renewed(model):
            fitting.fit(model, fitting.optimiser_for(model, hyperparameters), batches, hyperparameters.rate, tuning)

    def score(model):
        return fitting.quality_in_torch(model, validation).map

    example = images[:1].contiguous()
    compare(state.design.model, CRITERIA, base, example, tune, score, CHANNELS_RATE, options.seeds, folder)


def main():
    sections = {"ladder": ladder, "own": own_backbones, "criteria": criteria}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--only", choices=sections, action="append")
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--importance", default=DEFAULT_CRITERION, help="for the ladder")
    options = parser.parse_args()
    for name in options.only or sections:
        sections[name](options)


if __name__ == "__main__":
    main()
