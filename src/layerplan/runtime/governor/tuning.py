"""The governor's constants, most of them chosen by a search over closed-loop runs. docs/governor.md has the method."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tuning:
    # Following the load. Loads are shares of a resource.
    memory_seconds: float = 8.0
    """How far back a steady load is averaged."""
    noise_samples: float = 200.0
    first_noise: float = 0.02
    first_ripple: float = 0.015
    believable_noise: float = 0.077
    """Scatter between samples that is well above this is put down to the load, and not to the sensor."""
    instant_trust: float = 1.2
    """For a sensor without lag, the believable noise is divided by one plus this. More leaves a boundary sooner."""
    hidden_ripple: float = 0.025
    """The ripple that is assumed behind a very slow sensor. More keeps further from a thermal limit."""
    hidden_drift: float = 0.45
    """How much faster the load is taken to wander for each sample of the sensor's time constant."""
    slope_doubt: float = 0.75
    """The drift to allow for in a sensor's response to a switch, over the slope that it had before."""
    ripple_samples: float = 2.8
    """How many samples of a rippling load count as one independent sample."""
    creep_weight: float = 0.11
    creep_deviations: float = 3.1
    """A change too small to be a jump is noticed once a running mean of the surprises is this far out."""
    lag_doubt: float = 0.058
    """The least error allowed for in a sensor's speed."""
    speed_caution: float = 1.05
    """Sensors are taken to be this much quicker than measured, since the opposite error overshoots each jump."""
    slow_speed_caution: float = 0.8
    """The same for very slow sensors. Their speed is measured too high, from the first few readings of a response."""
    settled_share: float = 0.15
    """Of a switch's step: a sensor with more than this still to show is not at rest."""
    hidden_overdraw: float = 0.99
    """A sensor that stops at full hides the overdraw. It is guessed as this share of the rise that did show."""
    jump_doubt: float = 2.4
    """The variance of the load after a jump, over the square of the jump."""
    slowest_jump_speed: float = 0.13
    largest_hidden_jump: float = 0.2
    """A slow sensor shows only the start of a jump. These two limit how much is read into what may be an outlier."""

    # Learning footprints: the standard error of those declared, all together and each alone.
    scale_error: float = 0.14
    level_error: float = 0.072
    scale_drift: float = 0.12
    """The share of the first doubt about the scale that each jump brings back: the board may have been throttled."""
    disturbed_doubt: float = 0.68
    """How much of a surprise is put down to others when they were seen to move during a switch."""
    late_doubt: float = 1.0
    """The doubt about a measured step, as a share of it, for each further window that its sensor needs to show it."""

    # Learning how long room lasts. The prior is so many failures in so many seconds.
    prior_failures: float = 0.22
    prior_seconds: float = 37.0
    spell_weight: float = 1.9
    """Of the last spell of fitting against the prior. More keeps off a level for longer after one failure."""
    spell_decay: float = 0.79
    """The weight of each spell against the one after it."""
    history_seconds: float = 90.0
    """A spell's weight has halved this long after its end."""
    outlasting_factor: float = 1.6
    """It has also halved once the present spell is this many times as long. Less comes back sooner after bursts."""
    spell_padding: float = 2.8
    """Seconds added to each spell's length, so that a very short one does not suggest an unbounded rate."""
    fail_ripples: float = 1.2
    fail_doubts: float = 0.69
    refit_ripples: float = 1.8
    """A level ceases to fit, and fits again, when its headroom is so many standard deviations of ripple."""

    # Prices.
    horizon: float = 6.1
    """How far ahead a climb is valued, in units of the time that the whole ladder takes to pay for a failure."""
    landing_horizon: float = 25.0
    landing_price: float = 1.0
    landing_doubt: float = 0.57
    stay_doubt: float = 0.26
    """The weight of our doubt about the load when choosing where to land, and whether to leave."""
    reaction_seconds: float = 0.099
    """The overload that a failure brings, beyond one sample and the sensor's delay."""
    reaction_lags: float = 0.25
    """The share of a sensor's time constant that passes before it shows an overload."""
    failure_price: float = 0.8
    mistake_price: float = 2.5
    """Factors on the plain cost of a level that fails later, and of one that proves too heavy at once."""
    ripple_margin: float = 0.19
    """Standard deviations of ripple that a new level must clear beyond those at which it breaks even."""
    relief_debt: float = 1.2
    """The expected loss, in switches, that is run up before stepping down."""
    recent_weight: float = 0.76
    """Of the latest readings' departure from the mean, when deciding whether to leave."""
    departure_weight: float = 0.78
    """The same for the last reading alone. More leaves sooner when single readings are overdrawn."""

    # The five stages.
    grade_deviations: float = 1.4
    """The slope that earns one jump grade, in standard deviations."""
    episode_samples: int = 3
    shortest_episode: float = 0.53
    longest_episode: float = 5.0
    """In seconds of quiet, where samples come very often or very seldom."""
    hold_samples: float = 3.5
    """Between any switch and a climb. With fewer, a second climb comes before a late sensor has shown the first."""
    settle_samples: int = 3
    window_samples: int = 5
    swing_seconds: float = 30.0
    swing_grade: float = 4.5
    """The swing index that earns one grade of instability. The next three are for each such grade."""
    recover_step: float = 0.011
    lighten_step: float = 0.0016
    release_samples: int = 6

    # Promises, which hold whatever the prices.
    relief_seconds: float = 3.0
    relief_samples: int = 6
    patience_seconds: float = 120.0
    longest_wait: float = 4.0
    """For a level that keeps failing soon after we take it, in units of the patience."""
