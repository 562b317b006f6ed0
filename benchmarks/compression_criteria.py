"""The comparison of importance criteria that both compression benchmarks run.

Each criterion ranks all of a network's channels together, and the least important go until half of the FLOPs are gone.
Tuning is counted in steps, so the load on the machine does not change the figures.
"""

import copy
import json
import statistics

import torch
import torch_pruning
from protocol import show

from layerplan import compression
from layerplan.compression.pruning.tracing import flops_of

CRITERIA = {
    "random": torch_pruning.importance.RandomImportance(),
    "magnitude": "magnitude",
    "FPGM": torch_pruning.importance.FPGMImportance(),
    "entropy": "entropy",
    "entropy alone": compression.EntropyImportance(1, "range"),
}
RENEWING_STEPS = 10
"""At a learning rate of zero, which only renews the statistics of the batch norms."""
TUNING_STEPS = 60
BISECTIONS = 7


def with_half_the_flops(base, example, importance, seed):
    """The mildest cut that leaves at most half of the FLOPs, found by bisection on the share of channels."""
    low = 0.0
    high = 0.9
    half = flops_of(base, example) / 2
    for _ in range(BISECTIONS):
        torch.manual_seed(seed)
        ratio = (low + high) / 2
        model, _ = compression.prune_channels(base, example, ratio=ratio, importance=importance, multiple=2)
        if flops_of(model, example) > half:
            low = ratio
        else:
            high = ratio
            cut = model
    return cut


def compare(title, criteria, base, example, tune, score, rate, seeds, folder):
    """Print each criterion's score before and after tuning. Each trial is kept in `folder`, and not run again.

    `tune(model, steps, rate)` trains in place, at a share of the first learning rate. `score(model)` is from 0 to 1.
    """

    def trial(name, seed):
        path = folder / f"{name} {seed}.json"
        if not path.exists():
            tuned = with_half_the_flops(base, example, criteria[name], seed)
            untuned = copy.deepcopy(tuned)
            tune(untuned, RENEWING_STEPS, 0)
            tune(tuned, TUNING_STEPS, rate)
            flops_left = flops_of(tuned, example) / flops_of(base, example)
            path.write_text(json.dumps([flops_left, score(untuned), score(tuned)]))
        return json.loads(path.read_text())

    rows = []
    for name in criteria:
        flops, untuned, tuned = zip(*(trial(name, seed) for seed in range(seeds)), strict=True)
        means = (f"{100 * statistics.mean(each):.1f}" for each in (flops, untuned, tuned))
        rows.append([name, *means, f"{100 * min(tuned):.1f} to {100 * max(tuned):.1f}"])
    columns = ["criterion", "FLOPs left %", "untuned %", f"after {TUNING_STEPS} steps %", "over the seeds"]
    show(f"{title}, from {100 * score(base):.1f}%", columns, rows)
