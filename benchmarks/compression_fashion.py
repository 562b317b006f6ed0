"""Pruning ResNets on Fashion-MNIST: against Torch-Pruning's magnitude pruner, and the importance criteria.

Training runs on one thread and is counted in CPU time. Each finished run is kept in out/bench/fashion, so the benchmark
can be stopped and started. Remove that folder for fresh figures.
"""

import argparse
import copy
import functools
import gzip
import json
import time
from pathlib import Path

import numpy as np
import pydantic
import torch
import torch_pruning
from compression_criteria import CRITERIA, compare
from protocol import OUT, show
from torch import nn
from torchvision.models.resnet import BasicBlock

from layerplan import compression
from layerplan.compression import checkpoints
from layerplan.compression.exporting import to_onnx
from layerplan.compression.pruning.records import DEFAULT_CRITERION
from layerplan.compression.pruning.tracing import flops_of
from layerplan.compression.safeguards import statistics_renewed, strides_made_safe
from layerplan.compression.sessions import OnnxSession, latencies

HERE = OUT / "fashion"
EXAMPLE = torch.rand(1, 1, 28, 28, generator=torch.Generator().manual_seed(0))
RATE = 0.1
BATCH = 128
VALIDATION = 5000
BASE_EPOCHS = {20: 8, 56: 5}
DROP = 0.01
PEERS = {20: ["local-8-0.5", "local-4-0.55", "local-4-0.65"], 56: ["local-8-0.5", "global-4-0.5", "local-4-0.55"]}
"""Scope, rounding and ratio. They bracket the floor. With widths in eights, no ratio gives a faster model than 0.5."""


class Base(pydantic.BaseModel):
    """The record in the unpruned network's checkpoint: the share of its training that is over."""

    done: float


def resnet(depth):
    """He's networks for small images: three stages, 16, 32 and 64 wide."""
    layers = [nn.Conv2d(1, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()]
    before = 16
    for width in sorted([16, 32, 64] * (depth // 6)):
        shortcut = nn.Sequential(nn.Conv2d(before, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        layers.append(BasicBlock(before, width, 2, shortcut) if width != before else BasicBlock(width, width))
        before = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


class Fashion:
    """Fashion-MNIST as a loader of augmented batches, with the functions that train and score a model on it."""

    def __init__(self, folder):
        def read(name, header):
            return torch.tensor(np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header))

        def part(prefix):
            images = read(f"{prefix}-images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28) / 255
            return (images - 0.286) / 0.353, read(f"{prefix}-labels-idx1-ubyte.gz", 8).long()

        images, labels = part("train")
        self.images = images[VALIDATION:]
        self.labels = labels[VALIDATION:]
        self.splits = {"validation": (images[:VALIDATION], labels[:VALIDATION]), "test": part("t10k")}
        self.mixed_precision = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def __len__(self):
        return len(self.images) // BATCH

    def __iter__(self):
        for rows in torch.randperm(len(self.images))[: len(self) * BATCH].view(-1, BATCH):
            images = self.images[rows]
            images[: BATCH // 2] = images[: BATCH // 2].flip(3)
            yield images.roll(torch.randint(-1, 2, (2,)).tolist(), (2, 3)), self.labels[rows]

    def train(self, model, tuning):
        model.to(memory_format=torch.channels_last).train()
        optimiser = torch.optim.SGD(model.parameters(), RATE, 0.9, weight_decay=5e-4, nesterov=True)
        for (images, labels), factor in tuning.over(self):
            optimiser.param_groups[0]["lr"] = RATE * factor
            with torch.autocast("cpu", enabled=self.mixed_precision):
                loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    def tune(self, model, tuning):
        """Train with the safeguards that our own search puts around a training function."""
        with statistics_renewed(model), strides_made_safe(model):
            self.train(model, tuning)

    @torch.no_grad()
    def accuracy(self, model, split="validation"):
        images, labels = self.splits[split]
        guesses = torch.cat([model.eval()(part).argmax(1) for part in images.split(100)])
        return round(float((guesses == labels).float().mean()), 4)


class Runs:
    """The pruning runs on one ResNet, whose results are cached in its folder."""

    def __init__(self, data, depth, options):
        self.data = data
        self.depth = depth
        self.minutes = options.minutes
        self.importance = options.importance
        self.folder = HERE / f"resnet{depth}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.base = self._trained()

    def _trained(self):
        torch.manual_seed(0)
        model = resnet(self.depth)
        path = self.folder / "base.safetensors"
        tuning = compression.Tuning(BASE_EPOCHS[self.depth])

        def save():
            if round(tuning.done * tuning.epochs * len(self.data)) % 20 == 0 or tuning.done == 1:
                checkpoints.save(path, model.state_dict(), Base(done=tuning.done))

        if path.exists():
            weights, record = checkpoints.load(path, Base)
            model.load_state_dict(weights)
            torch.manual_seed(round(1000 * record.done))
            tuning.done = record.done
        tuning.after_step = save
        self.data.train(model, tuning)
        return model.eval()

    def cached(self, name, work, *arguments):
        """The result of `work`, from its JSON file if it has been computed before."""
        if not (path := self.folder / f"{name}.json").exists():
            path.write_text(json.dumps(work(*arguments)))
        return json.loads(path.read_text())

    def scored(self, name):
        return self.cached(name, self._scores, name)

    def _scores(self, name):
        kind, _, rest = name.partition("-")
        model = (
            self.base if kind == "base" else self._ours(int(rest)) if kind == "ours" else self._peer(*name.split("-"))
        )
        (self.folder / f"{name}.onnx").write_bytes(to_onnx(model, EXAMPLE))
        return {split: self.data.accuracy(model, split) for split in self.data.splits} | {
            "flops": flops_of(model, EXAMPLE)
        }

    def _ours(self, seed):
        """Prune with our search. The minutes cover all of it, with its scoring, exporting and timing."""
        folder = self.folder / f"ours-{seed}"
        clock = compression.Clock(time.process_time)
        settings = {
            "minutes": self.minutes,
            "max_drop": DROP,
            "lighter": 0,
            "epochs": 100,
            "seed": seed,
            "importance": self.importance,
            "clock": clock,
        }
        ladder = compression.prune(
            self.base, self.data.images[:1], self.data.train, self.data.accuracy, folder, restart=True, **settings
        )
        return compression.load_variant(self.base, EXAMPLE, folder, ladder.chosen.step.name)

    def _peer(self, scope, multiple, ratio):
        """Prune with Torch-Pruning, and tune for all the minutes.

        Unlike ours, it may narrow the first convolution too.
        """
        model = copy.deepcopy(self.base)
        torch_pruning.pruner.MagnitudePruner(
            model,
            EXAMPLE,
            torch_pruning.importance.GroupMagnitudeImportance(),
            global_pruning=scope == "global",
            pruning_ratio=float(ratio),
            round_to=int(multiple),
            ignored_layers=[model[-1]],
        ).step()
        torch.manual_seed(0)
        self.data.tune(model, compression.Tuning(100, 60 * self.minutes, rate=0.5, now=time.process_time))
        return model


def against_the_peer(data, options):
    """Print the accuracy and latency of our pruned ResNets and of Torch-Pruning's."""
    for depth in BASE_EPOCHS:
        runs = Runs(data, depth, options)
        scores = {
            name: runs.scored(name)
            for name in ["base", *(f"ours-{seed}" for seed in range(options.seeds)), *(options.peers or PEERS[depth])]
        }
        times = latencies([OnnxSession(runs.folder / f"{name}.onnx") for name in scores], [EXAMPLE.numpy()], 5)
        rows = []
        for (name, run), ms in zip(scores.items(), times, strict=True):
            lost = [f"{100 * (scores['base'][split] - run[split]):.2f}" for split in data.splits]
            speed = f"{run['flops'] / 1e6:.1f}", f"{1000 * ms:.0f}", f"{times[0] / ms:.2f}"
            rows.append([name, f"{run['test']:.2%}", *lost, *speed])
        columns = ["model", "test accuracy", "points lost, validation", "points lost, test", "MFLOPs", "µs", "speed-up"]
        show(f"ResNet-{depth} against Torch-Pruning", columns, rows)


MIXTURES = {
    "independence alone": compression.EntropyImportance(0, "mean"),
    "independence alone, range": compression.EntropyImportance(0, "range"),
    **{
        f"{'high' if high else 'low'} entropy stays, weight {weight}, {scaling}": compression.EntropyImportance(
            weight, scaling, high
        )
        for weight, scaling in [(0.25, "mean"), (0.25, "range"), (0.5, "range"), (0.75, "range"), (1, "range")]
        for high in (True, False)
    },
}


def compare_on_resnet(criteria, data, options):
    """Compare importance criteria on ResNet-20, by validation accuracy."""

    def tune(model, steps, rate):
        data.tune(model, compression.Tuning(steps / len(data), rate=rate))

    runs = Runs(data, 20, options)
    compare("ResNet-20", criteria, runs.base, EXAMPLE, tune, data.accuracy, 0.2, options.seeds, runs.folder)


def main():
    sections = {
        "peer": against_the_peer,
        "criteria": functools.partial(compare_on_resnet, CRITERIA),
        "mixtures": functools.partial(compare_on_resnet, MIXTURES),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--only", choices=sections, action="append")
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--peers", nargs="*", metavar="SCOPE-MULTIPLE-RATIO")
    parser.add_argument("--importance", default=DEFAULT_CRITERION, help="for our search against the peer")
    options = parser.parse_args()
    torch.set_num_threads(1)
    data = Fashion(options.folder)
    for name in options.only or sections:
        sections[name](data, options)


if __name__ == "__main__":
    main()
