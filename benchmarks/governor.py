"""The governor against three rules on every kind of board, what each of its stages adds, and what a sample costs."""

import argparse
import pickle
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
from governor_scenarios import BOARDS, LOADS, USUAL, play, scenario
from protocol import SEED, show

from layerplan import Governor
from layerplan.runtime.governor.learning.hazard import HazardEstimator
from layerplan.runtime.governor.learning.lag import LagEstimator
from layerplan.runtime.governor.replay.rules import BackoffRule, ThresholdRule, WindowRule
from layerplan.runtime.governor.stages.jumps import JumpMonitor
from layerplan.runtime.governor.stages.release import StagedRelease
from layerplan.runtime.governor.stages.reversals import ReversalDetector
from layerplan.runtime.governor.stages.suppression import Suppression
from layerplan.runtime.governor.stages.swing import SwingIndex

BANDS = [(low, low + band) for low, band in product((0, 0.03), (0.08, 0.15, 0.3))]
RULES = {
    "thresholds": [partial(ThresholdRule, low=low, high=high) for low, high in [*BANDS, (0.06, 0.3), (0, 0.45)]],
    "back-off": [
        partial(BackoffRule, low=low, high=high, wait=wait) for (low, high), wait in product(BANDS, (5, 15, 60))
    ],
    "window": [
        partial(WindowRule, reserve=reserve, seconds=seconds)
        for reserve, seconds in product((-0.03, 0, 0.03), (2, 5, 15, 40, 120, 400))
    ],
}


def _never_jumps(monitor, *_):
    monitor.episode = False


NO_JUMPS = [(JumpMonitor, "update", _never_jumps)]
NO_HAZARD = [
    (HazardEstimator, "hazard", lambda _: 1e-3),
    (HazardEstimator, "brief_share", lambda _: 0.0),
    (HazardEstimator, "use", lambda *_, **__: None),
]
NO_SWING = [(SwingIndex, "add", lambda *_: None)]
NO_SUPPRESSION = [("layerplan.runtime.governor.governor.suppression", lambda _, levels, __: Suppression(levels, 0, 0))]
NO_RELEASE = [(StagedRelease, "granted", lambda _, instability, most: most)]
REMOVALS = {
    "nothing": [],
    "1 jump monitor": NO_JUMPS,
    "2 reversal detector": [(ReversalDetector, "switched", lambda *_: False)],
    "3 swing index, and so 4 and 5": NO_SWING,
    "4 suppression": NO_SUPPRESSION,
    "5 staged release": NO_RELEASE,
    "lag estimator": [(LagEstimator, "begin", lambda *_: None)],
    "hazard estimator": NO_HAZARD,
    "hazard estimator, and 3 to 5": NO_HAZARD + NO_SWING,
    "hazard estimator, and 4": NO_HAZARD + NO_SUPPRESSION,
    "hazard estimator, and 5": NO_HAZARD + NO_RELEASE,
}


@contextmanager
def removed(parts):
    """Take parts out of the governor by patching them, for an ablation."""
    with ExitStack() as stack:
        for part in parts:
            stack.enter_context(patch(*part) if len(part) == 2 else patch.object(*part))
        yield


def governor_for(ladder):
    return Governor(ladder.footprints, ladder.scores, ladder.overload_cost, ladder.switch_cost)


def cases_on(board, seeds):
    return [scenario(board, kind, SEED + seed) for kind, seed in product(LOADS, range(seeds))]


def boards(options):
    """Compare the governor with the three rules on every board.

    Each rule gets the settings that turn out best on these very runs. The governor keeps its own.
    """
    rows = []
    by_load = []
    for name in BOARDS:
        cases = cases_on(BOARDS[name], options.seeds)
        ours = np.array([play(governor_for(case.ladder), case) for case in cases])
        rules = [
            min(
                (np.array([play(make(x.ladder.footprints), x) for x in cases]) for make in grid),
                key=lambda y: y[:, 0].sum(),
            )
            for grid in RULES.values()
        ]
        ratios = [f"{ours[:, 0].sum() / rule[:, 0].sum():.2f}" for rule in rules]
        rows.append([name, f"{ours[:, 0].mean():.3f}", *ratios, *(f"{x[:, 1].mean():.0f}" for x in (ours, *rules))])
        by_load.append([x[:, 0].reshape(len(LOADS), -1).mean(axis=1) for x in (ours, *rules)])
    columns = ["board", "regret", *(f"over {rule}" for rule in RULES), "switches", *(f"of {rule}" for rule in RULES)]
    show("The governor and the tuned rules", columns, rows)
    means = np.mean(by_load, axis=0).T
    show(
        "Regret by load",
        ["load", "governor", *RULES],
        [[x, *(f"{y:.3f}" for y in row)] for x, row in zip(LOADS, means, strict=True)],
    )


def stages(options):
    """Measure what each part adds, by taking it out."""
    cases = [case for board in BOARDS.values() for case in cases_on(board, 1)]
    rows = []
    for name in REMOVALS:
        with removed(REMOVALS[name]):
            regret, switches, overload = np.mean([play(governor_for(case.ladder), case) for case in cases], axis=0)
        rows.append([name, f"{regret:.4f}", f"{switches:.1f}", f"{overload:.1f}"])
    show("With a part taken out", ["without", "regret", "switches", "overload (s)"], rows)


def _samples(case, governor, count):
    """Readings of the closed loop, from the scenario played again and again."""
    for sample in range(count):
        index = sample % len(case.seconds)
        yield sample * case.board.interval, *(1 - case.load[index, governor.level] + case.noise[index]).tolist()


def speed(options):
    """Measure the CPU time of one sample."""
    rows = []
    for name in "3 levels", "6 levels, 2 Hz", "12 levels":
        taken = []
        for case in cases_on(BOARDS[name], 3):
            governor = governor_for(case.ladder)
            for sample in _samples(case, governor, len(case.seconds)):
                start = time.thread_time()
                governor.observe(*sample)
                taken.append(1e6 * (time.thread_time() - start))
        rows.append([name, *(f"{x:.1f}" for x in (np.mean(taken), *np.percentile(taken, (50, 99, 99.9))))])
    show("Microseconds of CPU for observe", ["board", "mean", "median", "99%", "99.9%"], rows)


def memory(options):
    """Show that the governor's state does not grow."""
    case = scenario(USUAL, "storms", SEED)
    governor = governor_for(case.ladder)
    rows = []
    for count, sample in enumerate(_samples(case, governor, 10**6), start=1):
        governor.observe(*sample)
        if count in (10**4, 10**5, 10**6):
            rows.append([f"{count:,}", len(pickle.dumps(governor))])
    show("The governor's whole state", ["samples", "bytes pickled"], rows)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (boards, stages, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sections, action="append", help="Run just this section.")
    parser.add_argument("--seeds", type=int, default=4, help="Runs of each load on each board.")
    arguments = parser.parse_args()
    for chosen in arguments.only or sections:
        sections[chosen](arguments)
