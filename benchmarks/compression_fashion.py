"""Pruning a ResNet-20 on Fashion-MNIST: against Torch-Pruning's magnitude pruner, and the importance criteria.

Training runs on one thread and is counted in CPU time. Each finished run is kept in out/bench/fashion, so the benchmark
can be stopped and started. Remove that folder for fresh figures.
"""

import argparse
import copy
import gzip
import json
import statistics
import time
from pathlib import Path

import numpy as np
import pydantic
import torch
import torch_pruning
from protocol import OUT, show
from torch import nn
from torchvision.models.resnet import BasicBlock

from layerplan import compression
from layerplan.compression import checkpoints
from layerplan.compression.exporting import to_onnx
from layerplan.compression.pruning.tracing import flops_of
from layerplan.compression.safeguards import statistics_renewed, strides_made_safe
from layerplan.compression.sessions import Session, latencies

HERE = OUT / "fashion"
EXAMPLE = torch.rand(1, 1, 28, 28, generator=torch.Generator().manual_seed(0))
RATE, BATCH, BASE_EPOCHS, VALIDATION = 0.1, 128, 8, 5000
DROP = 0.01


class Base(pydantic.BaseModel):
    done: float


def resnet20():
    layers, before = [nn.Conv2d(1, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()], 16
    for width in (16, 16, 16, 32, 32, 32, 64, 64, 64):
        shortcut = nn.Sequential(nn.Conv2d(before, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        layers.append(BasicBlock(before, width, 2, shortcut) if width != before else BasicBlock(width, width))
        before = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


class Fashion:
    def __init__(self, folder):
        def read(name, header):
            return torch.tensor(np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header))

        def part(prefix):
            images = read(f"{prefix}-images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28) / 255
            return (images - 0.286) / 0.353, read(f"{prefix}-labels-idx1-ubyte.gz", 8).long()

        images, labels = part("train")
        self.images, self.labels = images[VALIDATION:], labels[VALIDATION:]
        self.splits = {"validation": (images[:VALIDATION], labels[:VALIDATION]), "test": part("t10k")}
        self.halved = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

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
            with torch.autocast("cpu", enabled=self.halved):
                loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    def tune(self, model, tuning):
        """With the help that our own search gives a training function."""
        with statistics_renewed(model), strides_made_safe(model):
            self.train(model, tuning)

    @torch.no_grad()
    def accuracy(self, model, split="validation"):
        images, labels = self.splits[split]
        guesses = torch.cat([model.eval()(part).argmax(1) for part in images.split(100)])
        return round(float((guesses == labels).float().mean()), 4)


def kept(name, work):
    if not (path := HERE / f"{name}.json").exists():
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def base_model(data):
    torch.manual_seed(0)
    model, path, tuning = resnet20(), HERE / "base.safetensors", compression.Tuning(BASE_EPOCHS)

    def save():
        if round(tuning.done * BASE_EPOCHS * len(data)) % 50 == 0 or tuning.done == 1:
            checkpoints.save(path, model.state_dict(), Base(done=tuning.done))

    if path.exists():
        weights, record = checkpoints.load(path, Base)
        model.load_state_dict(weights)
        torch.manual_seed(round(1000 * record.done))
        tuning.done = record.done
    tuning.after_step = save
    data.train(model, tuning)
    return model.eval()


def scored(data, model, name):
    (HERE / f"{name}.onnx").write_bytes(to_onnx(model, EXAMPLE))
    return {split: data.accuracy(model, split) for split in data.splits} | {"flops": flops_of(model, EXAMPLE)}


def ours(data, base, minutes, seed):
    """The minutes cover the whole search, with its scoring, exporting and timing."""
    folder, clock = HERE / f"ours-{seed}", compression.Clock(time.process_time)
    settings = {"minutes": minutes, "max_drop": DROP, "lighter": 0, "epochs": 100, "seed": seed}
    ladder = compression.prune(base, EXAMPLE, data.train, data.accuracy, folder, clock=clock, restart=True, **settings)
    return scored(data, compression.load_variant(base, EXAMPLE, folder, ladder.chosen.step.name), f"ours-{seed}")


def peer(data, base, minutes, name):
    """The minutes are all for tuning this one model. Unlike ours, it may narrow the first convolution too."""
    scope, multiple, ratio = name.split("-")
    model = copy.deepcopy(base)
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
    data.tune(model, compression.Tuning(100, 60 * minutes, rate=0.5, now=time.process_time))
    return scored(data, model, name)


def against_the_peer(data, base, options):
    runs = {"base": kept("base", lambda: scored(data, base, "base"))}
    for seed in range(options.seeds):
        runs[f"ours-{seed}"] = kept(f"ours-{seed}", lambda seed=seed: ours(data, base, options.minutes, seed))
    for name in options.peers:
        runs[name] = kept(name, lambda name=name: peer(data, base, options.minutes, name))
    times = latencies([Session(HERE / f"{name}.onnx") for name in runs], [EXAMPLE.numpy()], 5)
    rows = []
    for (name, run), ms in zip(runs.items(), times, strict=True):
        lost = [f"{100 * (runs['base'][split] - run[split]):.2f}" for split in data.splits]
        rows.append(
            [name, f"{run['test']:.2%}", *lost, f"{run['flops'] / 1e6:.1f}", f"{1000 * ms:.0f}", f"{times[0] / ms:.2f}"]
        )
    columns = ["model", "test accuracy", "points lost, validation", "points lost, test", "MFLOPs", "µs", "speed-up"]
    show("Against Torch-Pruning", columns, rows)


CRITERIA = {
    "random": torch_pruning.importance.RandomImportance(),
    "magnitude": torch_pruning.importance.GroupMagnitudeImportance(),
    "FPGM": torch_pruning.importance.FPGMImportance(),
    "independence alone": compression.EntropyImportance(0),
    **{
        f"{'high' if high else 'low'} entropy stays, weight {weight}, {scaling}": compression.EntropyImportance(
            weight, scaling, high
        )
        for weight, scaling in [
            (0.25, "mean"),
            (0.5, "mean"),
            (0.9, "mean"),
            (1, "mean"),
            (0.25, "range"),
            (0.5, "range"),
        ]
        for high in (True, False)
    },
}


def criteria(data, base, options):
    """One global ranking, cut until half of the FLOPs are gone, and then a fixed number of steps."""

    def trial(importance, seed):
        torch.manual_seed(seed)
        low, high, whole = 0.0, 0.9, flops_of(base, EXAMPLE)
        for _ in range(7):
            torch.manual_seed(seed)
            ratio = (low + high) / 2
            model, _ = compression.prune_channels(base, EXAMPLE, ratio=ratio, importance=importance, multiple=2)
            if flops_of(model, EXAMPLE) > whole / 2:
                low = ratio
            else:
                high, cut = ratio, model
        still, tuned = copy.deepcopy(cut), cut
        data.tune(still, compression.Tuning(10 / len(data), rate=0))
        data.tune(tuned, compression.Tuning(60 / len(data), rate=0.2))
        return [flops_of(cut, EXAMPLE) / whole, data.accuracy(still), data.accuracy(tuned)]

    rows = []
    for name, importance in CRITERIA.items():
        runs = [kept(f"{name} {seed}", lambda x=importance, seed=seed: trial(x, seed)) for seed in range(options.seeds)]
        flops, still, tuned = zip(*runs, strict=True)
        means = (f"{100 * statistics.mean(each):.1f}" for each in (flops, still, tuned))
        rows.append([name, *means, f"{100 * min(tuned):.1f} to {100 * max(tuned):.1f}"])
    show("Importance criteria", ["criterion", "FLOPs left %", "untuned %", "after 60 steps %", "over the seeds"], rows)


def main():
    sections = {"peer": against_the_peer, "criteria": criteria}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--only", choices=sections, action="append")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--peers", nargs="*", default=["local-8-0.5"], metavar="SCOPE-MULTIPLE-RATIO")
    options = parser.parse_args()
    torch.set_num_threads(1)
    HERE.mkdir(parents=True, exist_ok=True)
    data = Fashion(options.folder)
    base = base_model(data)
    for name in options.only or sections:
        sections[name](data, base, options)


if __name__ == "__main__":
    main()
