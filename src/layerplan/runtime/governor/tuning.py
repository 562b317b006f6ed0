"""The governor's constants, most of them tuned on closed-loop runs. docs/measurements-governor.md says how.

A level is one variant for each task, and its footprint is the fraction of each resource that it takes. A climb is a
switch to a heavier level. Headroom is the free fraction of a resource, and an overdraw is a negative headroom. A
sensor's speed is the fraction of the remaining change that it shows in one sample.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class GovernorTuning:
    """The constants of the governor's estimators, its cost model and its five stages.

    Loads are fractions of a resource. The "load deviation" is the standard deviation of the true load about its mean.
    A "jump" is a sudden change in the load of other programs. A level "fails" when it stops fitting.
    """

    # The Kalman filter of each resource's load.
    memory_seconds: float = 8.0
    """How far back a steady load is averaged. A larger value gives a smoother estimate that follows changes later."""
    noise_samples: float = 200.0
    """How many samples the estimates of noise are averaged over. A smaller value adapts sooner."""
    initial_noise: float = 0.02
    """The first guess at the standard deviation of a sensor's noise."""
    initial_deviation: float = 0.015
    """The first guess at the load deviation. A larger value is more cautious at the start."""
    plausible_noise: float = 0.077
    """Variation between samples that is well above this is put down to the load, and not to the sensor."""
    instant_sensor_trust: float = 1.2
    """For a sensor without lag, the plausible noise is divided by one plus this.

    A larger value steps down sooner from a level that barely fits.
    """
    smoothed_deviation: float = 0.025
    """The load deviation that a very slow sensor is assumed to smooth away.

    A larger value keeps further from a thermal limit.
    """
    slow_process_noise: float = 0.45
    """How much the process noise grows for each sample of the sensor's time constant.

    A larger value follows readings sooner.
    """
    slope_error: float = 0.75
    """While a sensor's lag is measured, the load may be drifting by this many times its slope before the switch."""
    correlation_samples: float = 2.8
    """How many samples of a fluctuating load count as one independent sample.

    A larger value trusts each reading less.
    """
    drift_weight: float = 0.11
    """The weight of the latest innovation in their running mean, the drift.

    A larger value notices slow changes sooner.
    """
    drift_threshold: float = 3.1
    """The drift, in standard deviations, at which a change too small to be a jump is noticed."""
    speed_error: float = 0.058
    """The least standard error of a sensor's speed. A larger value trusts readings less just after a change."""
    speed_factor: float = 1.05
    """Sensors are taken to be this much quicker than measured, since the opposite error overshoots each jump."""
    slow_speed_factor: float = 0.8
    """The factor for very slow sensors, whose speed is measured too high from the first readings of a response."""
    settled_share: float = 0.15
    """A sensor has settled once it has less than this fraction of a switch's step still to show."""
    saturation_overdraw: float = 0.99
    """When a sensor saturates at 100%, the true load is guessed to be above that by this share of the visible rise."""
    jump_variance_factor: float = 2.4
    """The variance of the load after a jump, over the square of the jump.

    A larger value forgets the past more fully.
    """
    slowest_jump_speed: float = 0.13
    """The least sensor speed by which a jump's full size is extrapolated from its start.

    A larger value amplifies a single outlier less.
    """
    largest_extrapolated_jump: float = 0.2
    """A cap on that extrapolation: the estimated jump is at most `2 * observed + largest_extrapolated_jump`."""

    # Learning the real footprints. The "scale" is the factor by which all declared footprints are off.
    scale_error: float = 0.14
    """The relative standard error that all declared footprints share.

    A larger value climbs more warily and learns faster.
    """
    level_error: float = 0.072
    """The relative standard error of each declared footprint on its own."""
    scale_forgetting: float = 0.12
    """The fraction of the scale's prior variance that each jump brings back, as the board may have been throttled."""
    disturbed_variance_factor: float = 0.68
    """How much of an unexpected change is put down to other programs, when they were seen to move during a switch."""
    late_sensor_error: float = 1.0
    """How much less a switch's measured step is trusted if its sensor is slow.

    It is the step's relative error for each extra measuring window that the sensor would need to show all of it.
    """

    # The hazard estimator. An "interval" is a stretch of time throughout which a level fitted.
    prior_failures: float = 0.22
    """The failures that are assumed to have happened in `prior_seconds`. A larger value climbs less readily."""
    prior_seconds: float = 37.0
    """The time that the prior counts for. A larger value expects levels to last longer."""
    interval_weight: float = 1.9
    """The weight of the last interval against the prior.

    A larger value keeps off a level for longer after one failure.
    """
    interval_decay: float = 0.79
    """The weight of each interval against the one after it. A larger value remembers further back."""
    history_seconds: float = 90.0
    """An interval's weight has halved this long after its end."""
    outlasting_factor: float = 1.6
    """An interval's weight halves once the present one is this many times as long. A smaller value recovers sooner."""
    interval_padding: float = 2.8
    """Seconds added to each interval's length, so that a very short one does not suggest an unbounded rate."""
    fail_deviations: float = 1.2
    """A level stops fitting when its headroom falls below this many load deviations. A larger value fails it sooner."""
    fail_standard_errors: float = 0.69
    """The standard errors of the load's estimate that count in a fitting level's favour.

    A larger value fails it later.
    """
    refit_deviations: float = 1.8
    """A level fits again when its headroom is this many load deviations. A larger value widens the hysteresis."""

    # The cost model.
    horizon: float = 6.1
    """How far ahead a climb is valued.

    The unit is `max(1 s, cost of a failure / (best level's score - worst level's score))`.
    """
    step_down_horizon: float = 25.0
    """How far ahead the target of a step down is valued, in the same units.

    A larger value gives the score more weight.
    """
    step_down_mistake_weight: float = 1.0
    """The factor on the cost of stepping down to a level that is still too heavy. A larger value steps further down."""
    step_down_variance_weight: float = 0.57
    """The weight of the variance of the load's estimate when choosing that target.

    A larger value steps further down.
    """
    stay_variance_weight: float = 0.26
    """The weight of the variance of the load's estimate when deciding whether to stay. A larger value leaves sooner."""
    reaction_seconds: float = 0.099
    """How long the overload of a failure lasts, beyond one sample and the sensor's delay."""
    reaction_lags: float = 0.25
    """The fraction of a sensor's time constant that passes before it shows an overload."""
    failure_weight: float = 0.8
    """The factor on the cost of a level that fails some time after a climb. A larger value prefers lighter levels."""
    mistake_weight: float = 2.5
    """The factor on the cost of a level that proves too heavy at once. A larger value climbs less readily."""
    deviation_margin: float = 0.19
    """The load deviations that a new level must clear beyond those at which it breaks even."""
    tolerated_loss: float = 1.2
    """The expected loss, in switch costs, that may accumulate before stepping down.

    A smaller value steps down sooner.
    """
    stay_drift_weight: float = 0.76
    """The weight of the drift when deciding whether to stay. A larger value leaves sooner when the load is rising."""
    stay_excursion_weight: float = 0.78
    """The weight of the last reading alone in that decision.

    A larger value leaves sooner when single readings are overdrawn.
    """

    # The five stages that damp oscillation: they grade jumps, detect reversals, sum those up, suppress switches, and
    # release the suppression in steps. An "episode" is the unsettled time after a jump, and a "reversal" is a switch
    # that undid the one before. The "swing index" sums up recent reversals, and "instability" grades it 0 to 3.
    grade_deviations: float = 1.4
    """The slope of the load, in standard deviations, by which jumps are graded. A smaller value finds more jumps."""
    episode_samples: int = 3
    """The quiet samples that end the episode after a jump."""
    shortest_episode: float = 0.53
    """The least seconds of quiet that end an episode, which matters where samples come very often."""
    longest_episode: float = 5.0
    """The most seconds of quiet that an episode needs to end, which matters where samples come seldom."""
    hold_samples: float = 3.5
    """The samples from any switch until a climb is allowed, so that a late sensor has time to show that switch."""
    settle_samples: int = 3
    """The samples after a switch that the reversal detector leaves out."""
    window_samples: int = 5
    """The samples that the reversal detector averages on each side of a switch."""
    swing_seconds: float = 30.0
    """How long a reversal counts towards the swing index."""
    swing_grade: float = 4.5
    """The swing index that earns one grade of instability. A smaller value suppresses climbs sooner."""
    recover_step: float = 0.011
    """The extra headroom that a climb must leave, for each grade of instability."""
    lighten_step: float = 0.0016
    """The overdraw that is tolerated, for each grade of instability."""
    release_samples: int = 6
    """The calm samples that a climb waits for, for each grade of instability."""

    # Guarantees, which hold whatever the costs.
    overdraw_seconds: float = 3.0
    """An overdraw forces a step down once it has lasted this long, and for `overdraw_samples` too."""
    overdraw_samples: int = 6
    """The overdrawn samples in a row that a forced step down needs."""
    patience_seconds: float = 120.0
    """The patience, after which a level that has clearly fitted is taken anyway. Costly switches make it longer."""
    longest_wait: float = 4.0
    """The longest back-off from a level that keeps failing soon after we take it, in units of the patience."""
