"""Each of the five stages alone, on cases worked by hand."""

import pytest

from layerplan.runtime.governor.ladder import GovernorLadder
from layerplan.runtime.governor.learning.footprints import FootprintEstimator
from layerplan.runtime.governor.stages.jumps import JumpMonitor
from layerplan.runtime.governor.stages.release import StagedRelease
from layerplan.runtime.governor.stages.reversals import Reversal, ReversalDetector
from layerplan.runtime.governor.stages.suppression import Suppression, suppression
from layerplan.runtime.governor.stages.swing import SwingIndex
from layerplan.runtime.governor.tuning import GovernorTuning

TUNING = GovernorTuning(
    grade_deviations=1.0,
    episode_samples=3,
    settle_samples=2,
    window_samples=3,
    swing_seconds=60.0,
    swing_grade=2.0,
    recover_step=0.02,
    lighten_step=0.01,
    release_samples=4,
)
FLAT = [0.0, 0.0, 0.0]


def quiet_monitor():
    monitor = JumpMonitor(TUNING)
    for _ in range(3):
        monitor.update(FLAT, 0.5)
    assert not monitor.episode
    return monitor


@pytest.mark.parametrize(
    ("slopes", "grade"),
    [
        ([0.9, -0.9, 0], 0),
        ([1.2, 2.2, 0], 2),  # the largest of the three
        ([0, 0, 40], 3),
        ([-2.2, -1.6, 0], 3),  # two fall together
        ([-1.6, -1.6, -1.6], 3),  # 1, raised twice
        ([2.2, 2.2, 2.2], 2),  # rising together raises nothing
    ],
)
def test_jump_grades(slopes, grade):
    monitor = quiet_monitor()
    monitor.update(slopes, 0.5)
    assert (monitor.grade, monitor.episode) == (grade, grade >= 3)


def test_an_episode_ends_after_three_samples_with_no_new_change_of_direction():
    monitor, episodes = quiet_monitor(), []
    for slope in -5, 0, 0, 2.5, 0, 2.5, 0:  # the first 2.5 turns round, and the second does not
        monitor.update([slope, 0, 0], 0.5)
        episodes.append(monitor.episode)
    assert episodes == [True] * 6 + [False]


def test_only_the_resources_that_moved_have_jumped():
    monitor = quiet_monitor()
    monitor.update([-5, 0.5, -1.2], 0.5)
    assert monitor.jumped == [True, False, True]
    monitor.update(FLAT, 0.5)
    assert monitor.jumped == [False] * 3


class Bench:
    """A detector for compute, with declared footprints 0.1, 0.3 and 0.6."""

    def __init__(self, load):
        self.footprints = FootprintEstimator(GovernorLadder.of([(0.1, 0, 0), (0.3, 0, 0), (0.6, 0, 0)]), 0, TUNING)
        self.detector = ReversalDetector(self.footprints, TUNING)
        self.read([load] * 3)

    def read(self, loads):
        return [self.detector.update(load, 1e-6, jumped=False, disturbed=False) for load in loads]

    def switch(self, old, new, load):
        self.detector.switched(old, new, 1e-6, calm=True)
        assert self.read([9.0, 9.0, load - 0.01, load, load + 0.01]) == [False] * 4 + [True]  # two are to settle
        return self.detector.last


def test_a_change_within_the_expected_difference_is_our_own_and_is_learnt():
    bench = Bench(0.3)
    reversal = bench.switch(0, 1, 0.55)
    assert (reversal.own, reversal.external, reversal.coefficient) == (pytest.approx(0.25), 0, 0)
    shares = bench.footprints.shares
    assert shares[1] - shares[0] == pytest.approx(0.25, abs=0.002)
    assert shares[2] - shares[0] > 0.55  # the level that was never run is taken to be heavier too


def test_the_rest_of_a_change_is_external():
    # 0.2 was expected, so up to 0.4 may be ours.
    reversal = Bench(0.3).switch(0, 1, 1.0)
    assert (reversal.own, reversal.external) == pytest.approx((0.4, 0.3))


def test_a_reversal_is_graded_by_how_it_grows():
    bench = Bench(0.3)
    moves = [(0, 1, 0.5), (1, 2, 0.8), (2, 1, 0.5), (1, 2, 0.8), (2, 0, 0.3), (0, 1, 0.5)]
    # +0.2, +0.3 (same way), -0.3 and +0.3 (as large), -0.5 (grown), +0.2 (shrunk)
    assert [bench.switch(*move).coefficient for move in moves] == [0, 0, 2, 2, 3, 1]


def test_a_switch_that_cuts_a_window_short_is_still_weighed():
    bench = Bench(0.3)
    bench.detector.switched(0, 2, 1e-6, calm=True)
    bench.read([1.05])
    assert bench.detector.switched(2, 1, 1e-6, calm=False)
    assert bench.detector.last.own == pytest.approx(0.75)


def test_a_jump_soon_after_a_switch_is_not_learnt_as_our_own():
    bench = Bench(0.3)
    bench.detector.switched(0, 1, 1e-6, calm=True)
    bench.read([0.5, 0.5])
    assert bench.detector.update(0.65, 1e-6, jumped=True, disturbed=True)
    bench.read([0.65] * 8)
    assert bench.footprints.shares[1] - bench.footprints.shares[0] == pytest.approx(0.2, abs=0.002)


def test_the_swing_index_rises_with_flips_and_falls_as_they_leave_the_window():
    swing, seen = SwingIndex(TUNING), []
    for now in 0, 10, 20, 30:
        swing.add(now, 1, Reversal(own=0.2, coefficient=3))
        swing.add(now, 0, Reversal(own=0.2, coefficient=1))
    for now in 30, 65, 85, 95:
        swing.update(now)
        seen.append((swing.dominant, swing.flips, swing.index, swing.instability))
    assert seen == [(1, 4, 4, 2), (1, 3, 3, 1), (1, 1, 1, 0), (None, 0, 0, 0)]


@pytest.mark.parametrize(
    ("reversals", "index"),
    [
        ([Reversal(own=0.2, coefficient=2)], 2 / 3),
        ([Reversal(own=0.2, coefficient=2)] * 2, 1),  # a tie raises the grade
        ([Reversal(own=-0.05, coefficient=3)], 0.75),  # half a large change
        ([Reversal(own=0.5)], 0),
    ],
)
def test_the_swing_index_of_one_flip(reversals, index):
    swing = SwingIndex(TUNING)
    for resource, reversal in enumerate(reversals):
        swing.add(0, resource, reversal)
    swing.update(0)
    assert swing.index == pytest.approx(index)


def test_suppression_shortens_steps_and_parts_the_boundaries():
    assert [suppression(instability, 9, TUNING) for instability in range(4)] == [
        Suppression(8, 0, 0),
        Suppression(4, -0.01, 0.02),
        Suppression(2, -0.02, 0.04),
        Suppression(1, -0.03, 0.06),
    ]
    assert suppression(2, 2, TUNING).steps == 1


def released(samples, instability=1):
    release = StagedRelease(TUNING)
    for sample in samples:
        release.update(*sample)
    return release.granted(instability, most=3)


def test_release_comes_in_stages():
    still, calm = (1.0, 0.0, False), (3.0, 0.0, False)
    assert released([still] * 3) == 0
    assert released([still] * 3 + [calm]) == 1
    assert released([still] * 4) == 3
    assert released([still] * 7, instability=2) == 0
    assert released([], instability=0) == 3


@pytest.mark.parametrize("upset", [(4.0, 0.0, False), (0.0, 2.5, False), (0.0, 0.0, True)])
def test_a_steep_slope_upward_drift_or_a_flip_starts_the_count_again(upset):
    still = (1.0, -3.0, False)
    assert released([still] * 9 + [upset] + [still] * 3) == 0
