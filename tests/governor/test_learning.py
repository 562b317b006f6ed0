"""What the governor learns, against sensors and loads whose truth is known."""

import random

import pytest

from layerplan.runtime.governor.learning.hazard import HazardEstimator
from layerplan.runtime.governor.learning.kalman import LoadTracker
from layerplan.runtime.governor.learning.lag import LagEstimator
from layerplan.runtime.governor.tuning import GovernorTuning


@pytest.mark.parametrize(("delay", "speed"), [(0, 1.0), (0, 0.5), (0, 0.15), (2, 0.95), (3, 0.6)])
def test_lag_is_learnt_from_one_switch_of_a_wrongly_declared_size(delay, speed):
    lag = LagEstimator()
    lag.begin(start=0.2, step=0.4, step_variance=0.05**2)
    for sample in range(1, 9):
        lag.add_reading(1.0, 0.2 + 0.45 * (1 - (1 - speed) ** max(0, sample - delay)), noise=1e-4)
    assert (lag.delay, lag.speed) == (delay, pytest.approx(speed, abs=0.05))


@pytest.mark.parametrize("speed", [0.05, 0.012])
def test_a_slow_sensor_that_is_still_rising_is_not_taken_for_a_quick_one(speed):
    lag = LagEstimator()
    lag.begin(start=0.5, step=0.1, step_variance=0.03**2, slope=0.015)
    for sample in range(1, 9):
        lag.add_reading(1.0, 0.5 + 0.015 * sample + 0.1 * (1 - (1 - speed) ** sample), noise=0.003**2)
    assert lag.delay == 0
    assert lag.speed < 0.1


def follow(readings):
    tracker = LoadTracker(GovernorTuning())
    for reading in readings:
        tracker.predict(reading, 0.5, 0.5)
        tracker.correct(jumped=False, disturbed=False)
    return tracker


def test_sensor_noise_is_told_from_load_deviation_of_the_same_size():
    rng = random.Random(1)
    excursion = 0.0
    fluctuating = []
    for _ in range(2000):
        excursion = 0.8 * excursion + rng.gauss(0, 0.6 * 0.02)
        fluctuating.append(0.5 + excursion)
    noisy = follow(rng.gauss(0.5, 0.02) for _ in range(2000))
    assert noisy.load == pytest.approx(0.5, abs=0.01)
    assert noisy.deviation < 0.01 < 0.014 < follow(fluctuating).deviation


def estimator_after(*stretches):
    estimator = HazardEstimator(GovernorTuning(), patience=120.0)
    for fits, seconds in stretches:
        for _ in range(seconds):
            estimator.record(fits, 1.0, brief=2.0)
    return estimator


def test_a_level_that_keeps_failing_is_expected_to_last_as_long_as_before():
    assert 1 / estimator_after(*[(True, 10), (False, 5)] * 40, (True, 1)).hazard() == pytest.approx(12, abs=3)


def test_an_interval_that_outlasts_the_others_is_a_fresh_start():
    assert 1 / estimator_after(*[(True, 10), (False, 5)] * 40, (True, 200)).hazard() > 300


def test_bursts_after_a_long_calm_are_learnt_at_once():
    assert 1 / estimator_after((True, 600), *[(False, 5), (True, 8)] * 3, (False, 5), (True, 1)).hazard() < 25


def test_bursts_are_disregarded_soon_after_they_stop():
    assert 1 / estimator_after(*[(True, 8), (False, 5)] * 20, (True, 50)).hazard() > 100


def test_brief_overloads_are_told_from_long_ones():
    assert estimator_after(*[(True, 10), (False, 1)] * 20).brief_share() > 0.8
    assert estimator_after(*[(True, 10), (False, 9)] * 20).brief_share() == 0
