"""The governor in a closed loop: what docs/reference-governor.md promises."""

import dataclasses
import math
import pickle
import random
import subprocess
import sys
from functools import partial
from itertools import accumulate, pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layerplan import Governor, InputError
from layerplan.runtime.governor.replay.rules import WindowRule

FOOTPRINTS = [(0.1, 0.05, 0.1), (0.25, 0.1, 0.2), (0.4, 0.15, 0.3), (0.6, 0.25, 0.45)]
IDLE, TOP = (0.1, 0.1, 0.1), 3
few = settings(max_examples=25)


class Loop:
    def __init__(self, footprints=FOOTPRINTS, interval=0.5, noise=0.0, real=None, **options):
        self.governor = Governor(footprints, **options)
        self.real, self.interval, self.noise = real or footprints, interval, noise
        self.now, self.rng = 0.0, random.Random(0)

    def run(self, others, seconds):
        """The level after each sample."""
        levels = []
        for _ in range(math.ceil(seconds / self.interval)):
            self.now += self.interval
            ours = self.real[self.governor.level]
            free = [1 - a - b + self.rng.gauss(0, self.noise) for a, b in zip(others, ours, strict=True)]
            levels.append(self.governor.observe(self.now, *free))
        return levels

    def shake(self):
        """Swings that come too fast to learn from, so that suppression sets in."""
        for _ in range(12):
            self.run(IDLE, self.rng.uniform(2, 4))
            self.run((0.95, 0.1, 0.1), 1)


def switches(levels):
    return sum(a != b for a, b in pairwise(levels))


@st.composite
def ladders(draw):
    """Of any length and scale of scores, with neighbours that may be all but equal, and perhaps only compute."""
    count = draw(st.integers(2, 20))
    rises = [
        list(accumulate(draw(st.lists(st.sampled_from([0.001, 0.3, 1]), min_size=count, max_size=count)))) for _ in "fs"
    ]
    top, others = draw(st.floats(0.2, 0.8)), draw(st.sampled_from([0, 0.5]))
    footprints = [(share := top * rise / rises[0][-1], others * share, others * share) for rise in rises[0]]
    scale = draw(st.sampled_from([None, 1e-6, 1, 1e6]))
    return {"footprints": footprints, "scores": scale and [scale * (5 + rise) for rise in rises[1]]}


intervals, noises = st.sampled_from([0.25, 0.5, 1.0]), st.sampled_from([0, 0.005, 0.02])


@few
@given(ladders(), st.floats(0, 1), intervals, st.floats(0.7, 1.5))
@pytest.mark.slow
def test_under_constant_load_it_settles_where_there_is_no_overload(ladder, others, interval, error):
    real = [tuple(error * share for share in footprint) for footprint in ladder["footprints"]]
    loop = Loop(**ladder, interval=interval, real=real)
    loop.run((others, 0.2, 0.2), 500)
    levels = loop.run((others, 0.2, 0.2), 400)
    assert switches(levels) == 0
    assert levels[0] == 0 or others + real[levels[0]][0] <= 1


@pytest.mark.parametrize("others", [0.385, 0.4, 0.415, 0.6])
def test_noise_on_a_boundary_does_not_keep_it_switching(others):
    assert switches(Loop(noise=0.015).run((others, 0.2, 0.2), 1800)) <= 7


@few
@given(ladders(), intervals, st.integers(0, 2), st.floats(0.001, 1), st.sampled_from([0, 1, 1e9]), st.booleans())
def test_lasting_overload_brings_a_step_down_whatever_the_costs(
    ladder, interval, resource, depth, overload_cost, shaken
):
    loop = Loop(**ladder, interval=interval, overload_cost=overload_cost)
    if shaken:
        loop.shake()
    loop.run(IDLE, 30)
    free, governor = [0.5, 0.5, 0.5], loop.governor
    free[resource] = -depth
    promised, before = max(6, math.ceil(3 / interval)), governor.level
    levels = [governor.observe(loop.now + interval * sample, *free) for sample in range(1, 20 * before + 21)]
    assert levels[promised - 1] < before or before == 0
    assert levels == sorted(levels, reverse=True)
    assert levels[-1] == 0  # since nothing that it does helps


def test_the_first_sample_of_a_slight_overload_counts_towards_the_three_seconds():
    loop = Loop([(0.25, 0, 0), (0.5, 0, 0)], interval=0.25, overload_cost=0)
    loop.run(IDLE, 30)
    levels = [loop.governor.observe(loop.now + 0.25 * sample, 0.5, -0.0078125, 0.5) for sample in range(1, 13)]
    assert levels == [1] * 11 + [0]


def test_suppression_holds_back_climbs_but_never_a_step_down():
    loop = Loop(switch_cost=0.0, overload_cost=0.05)
    while loop.governor.explain().instability == 0 or loop.governor.level == 0:
        assert loop.now < 100
        loop.run((0.95, 0.1, 0.1) if loop.governor.level else IDLE, 0.5)
    assert loop.governor.explain().released_steps == 0
    assert loop.run((0.95, 0.1, 0.1), 1)[-1] == 0
    loop.run(IDLE, 2)
    assert (loop.governor.level, loop.governor.explain().cause.name) == (0, "HELD")
    assert loop.run(IDLE, 60)[-1] == TOP


@few
@given(ladders(), intervals, noises, st.floats(0.3, 1.2), st.booleans())
def test_when_the_load_goes_it_returns_to_the_top(ladder, interval, noise, others, shaken):
    loop = Loop(**ladder, interval=interval, noise=noise)
    loop.run(IDLE, 10)
    if shaken:
        loop.shake()
    loop.run((others, 0.1, 0.1), 60)
    assert loop.run((0.05, 0.1, 0.1), loop.governor.patience + 15)[-1] == len(ladder["footprints"]) - 1


@pytest.mark.parametrize("seconds", [2, 10, 300])
def test_after_one_overload_it_is_back_within_seconds(seconds):
    loop = Loop([(share, 0, 0) for share, _, _ in FOOTPRINTS], interval=0.25, noise=0.02)
    assert loop.run(IDLE, 4)[-1] == TOP
    assert loop.run((0.7, 0.1, 0.1), seconds)[1] == 1
    assert loop.run(IDLE, 3)[-1] == TOP


def test_it_returns_to_the_top_once_a_throttled_board_has_cooled():
    loop = Loop(real=[(2.5 * compute, memory, power) for compute, memory, power in FOOTPRINTS])
    assert loop.run((0.2, 0.1, 0.1), 300)[-1] == 1
    loop.real = FOOTPRINTS
    assert loop.run((0.2, 0.1, 0.1), 200)[-1] == TOP


def test_a_level_that_heats_the_board_is_tried_ever_more_seldom():
    loop, heat, tries = Loop(interval=1.0), 0.0, []
    for second in range(3600):
        before = loop.governor.level
        heat += ((before == TOP) - heat) / 20  # none of it shows until the board throttles
        if loop.run((0.5 if heat > 0.4 else 0.1, 0.1, 0.1), 1)[0] == TOP > before:
            tries.append(second)
    assert 8 <= len(tries) <= 15
    assert 480 <= tries[-1] - tries[-2] <= 540


def cost_behind_a_heat_sensor(policy, lag_seconds, seed):
    """Lost score, overload and switches at the default costs, while others' power changes every two minutes."""
    rng, level, heat, cost = random.Random(seed), 0, 0.4, 0.0
    for sample in range(1440):
        if sample % 240 == 0:
            others = rng.uniform(0.4, 0.85)
        power = others + FOOTPRINTS[level][2]
        heat += (power - heat) * 0.5 / lag_seconds
        ours, before = FOOTPRINTS[level], level
        level = policy.observe(sample / 2, 0.9 - ours[0], 0.9 - ours[1], 1 - heat + rng.gauss(0, 0.003))
        cost += 0.5 * (1 - before / TOP + 10 * (power > 1)) + 10 / 3 * (level != before)
    return cost


@pytest.mark.parametrize("lag_seconds", [10, 40])
@pytest.mark.slow
def test_behind_a_slow_heat_sensor_it_costs_less_than_any_window(lag_seconds):
    def cost(make):
        return sum(cost_behind_a_heat_sensor(make(), lag_seconds, seed) for seed in range(16))

    windows = [partial(WindowRule, FOOTPRINTS, *settings) for settings in product((0, 0.03), (15, 40, 120, 400))]
    assert cost(partial(Governor, FOOTPRINTS)) < min(map(cost, windows))


@pytest.mark.parametrize("lag_seconds", [10, 40])
@pytest.mark.parametrize("others", [0.45, 0.5, 0.6, 0.65, 0.75])
@pytest.mark.slow
def test_behind_a_slow_heat_sensor_a_constant_load_settles(lag_seconds, others):
    governor, rng, heat, levels = Governor(FOOTPRINTS), random.Random(0), others + 0.1, []
    for sample in range(2400):
        ours = FOOTPRINTS[governor.level]
        heat += (others + ours[2] - heat) * 0.5 / lag_seconds
        levels.append(governor.observe(sample / 2, 0.9 - ours[0], 0.9 - ours[1], 1 - heat + rng.gauss(0, 0.003)))
    assert switches(levels[600:]) <= 4  # within a few percent of the limit, it tries the level now and then
    assert 0.8 <= others + FOOTPRINTS[levels[-1]][2] <= 1


def test_it_waits_out_a_square_wave_on_the_level_that_always_fits():
    loop, levels = Loop(noise=0.01), []
    for _ in range(40):
        levels += loop.run((0.5, 0.1, 0.1), 5) + loop.run(IDLE, 8)
    assert set(levels[200:]) == {2}


def test_a_sensor_that_stops_at_full_still_brings_a_step_down():
    governor, levels = Governor(FOOTPRINTS), []
    for sample in range(60):
        others = 0.1 if sample < 20 else 0.85
        levels.append(governor.observe(sample / 2, max(0.0, 1 - others - FOOTPRINTS[governor.level][0])))
    assert (levels[19], set(levels[26:])) == (TOP, {0})


readings = st.one_of(st.none(), st.just(math.nan), st.floats(-1e9, 1), st.just(0.9))


@settings(max_examples=60)
@given(
    ladders(), st.lists(st.tuples(st.floats(-5, 1e6), readings, readings, readings, st.integers(1, 12)), max_size=20)
)
def test_missing_readings_never_cause_a_climb_and_any_samples_can_be_explained(ladder, samples):
    governor, now = Governor(**ladder), 0.0
    governor.observe(now, 0.9, 0.9, 0.9)
    for step, *free, repeats in samples:
        for _ in range(repeats):
            before, now = governor.level, now + step
            level = governor.observe(now, *free)
            assert level <= before or all(x is not None and x > 0 for x in free)
        decision = governor.explain()
        assert (decision.level, decision.previous_level) == (level, before)
        assert all(map(math.isfinite, (*decision.headroom, decision.swing_index, decision.expected_seconds)))


def test_a_sensor_that_never_reports_is_absent_unless_it_is_compute():
    def level_after(*free):
        governor = Governor(FOOTPRINTS)
        return [governor.observe(second, *free) for second in range(300)][-1], governor.explain().reason

    assert level_after(0.9, None, None)[0] > 0
    assert (
        level_after(None, 0.9, 0.9)
        == level_after(None, None, None)
        == (0, "compute has no reading, so there is no climb")
    )


def test_a_pause_or_a_clock_set_back_changes_nothing():
    def levels(jump):
        loop = Loop(noise=0.01)
        before = loop.run((0.5, 0.1, 0.1), 30)
        loop.now += jump
        return before + loop.run((0.5, 0.1, 0.1), 30) + loop.run((0.85, 0.1, 0.1), 10)

    assert levels(86_400) == levels(-3600) == levels(0)


def test_the_scale_of_the_scores_does_not_matter():
    def levels(scale, offset):
        loop = Loop(noise=0.01, scores=[offset + scale * score for score in (1, 5, 7, 8)])
        return [level for others in (0.1, 0.7, 0.3, 0.5, 0.9, 0.1) for level in loop.run((others, 0.1, 0.1), 40)]

    assert levels(1, 0) == levels(2**-20, 0) == levels(2**20, -(2**30))
    assert set(levels(1, 0)) == {0, 1, 2, 3}


def test_one_level_equal_levels_and_a_worse_heavier_one():
    assert set(Loop(FOOTPRINTS[:1]).run((0.99, 0.1, 0.1), 10)) == {0}
    assert Loop([(0, 0, 0)] * 3, scores=[1, 1, 1]).run(IDLE, 130)[-1] == 2
    assert Loop(scores=[1, 2, 4, 3]).run(IDLE, 300)[-1] == 2


def test_a_top_level_that_all_but_fills_an_idle_board_is_reached():
    assert Loop([(0.3, 0, 0), (0.7, 0, 0), (0.98, 0, 0)]).run((0, 0.3, 0), 200)[-1] == 2


def test_a_decision_names_its_reason_and_is_frozen():
    loop = Loop()
    assert str(loop.governor.explain()) == "level 0: there is no reading yet"
    loop.run(IDLE, 20)
    loop.run((0.1, 0.78, 0.1), 0.5)
    decision = loop.governor.explain()
    assert str(decision) == "level 3 -> 2: memory is short, and staying costs more than a switch"
    assert (decision.jump_grade, decision.episode) == (3, True)
    assert decision.headroom == pytest.approx((0.5, 0.07, 0.6), abs=0.04)
    assert decision.reversals[0].own == pytest.approx(0.5, abs=0.02)
    loop.run((0.1, 0.78, 0.1), 20)
    assert loop.governor.explain().reason == "memory has no room for level 3"
    with pytest.raises(dataclasses.FrozenInstanceError):
        decision.level = 0


@pytest.mark.slow
def test_its_state_does_not_grow():
    loop, sizes = Loop(noise=0.01, switch_cost=0.0, overload_cost=0.05), []
    for _ in range(300):
        loop.shake()
        sizes.append(len(pickle.dumps(loop.governor)))
    assert max(sizes[150:]) < 1.2 * max(sizes[:20])


def test_it_takes_arrays():
    governor = Governor(np.array(FOOTPRINTS), np.arange(4))
    assert [governor.observe(np.float32(second), *np.full(3, 0.8, np.float32)) for second in range(9)][-1] == TOP


def test_it_imports_no_library():
    script = "import sys; old = set(sys.modules); from layerplan import Governor; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"layerplan"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "there are 0 levels"),
        (([0.1, 0.2],), r"footprints\[0\]: expected a list"),
        (([(0.1, 0.2)],), "give three"),
        (([(10, 5, 8)],), "write 0.4 for 40%"),
        (([(0.1, math.nan, 0)],), "not a finite number"),
        (([(0.1, "0.2", 0)],), "not a finite number"),
        ((FOOTPRINTS[::-1],), "lightest first"),
        ((FOOTPRINTS, [1, 2]), "4 footprints but 2 scores"),
        ((FOOTPRINTS, None, -1), "overload_cost: -1 is negative"),
    ],
)
def test_bad_ladders_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Governor(*arguments)


@pytest.mark.parametrize(
    ("sample", "message"), [((0, 0.5, 45), "memory: 45 is not a free share"), ((math.nan, 0.5), "not a time")]
)
def test_bad_samples_are_named(sample, message):
    with pytest.raises(InputError, match=message):
        Governor(FOOTPRINTS).observe(*sample)
