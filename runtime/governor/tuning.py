"""The governor's constants. `benchmarks/governor_tuning.py` chose those that a measurement can choose."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tuning:
    # Following the load. Loads are shares of a resource.
    memory_seconds: float = 20.0
    """How far back a steady load is averaged."""
    noise_samples: float = 200.0
    first_noise: float = 0.02
    first_ripple: float = 0.015
    believable_noise: float = 0.03
    """Scatter between samples that is well above this is put down to the load, and not to the sensor."""
    ripple_samples: float = 4.0
    """How many samples of a rippling load count as one independent sample."""
    creep_weight: float = 0.25
    creep_deviations: float = 3.2
    lag_doubt: float = 0.12

    # Learning footprints: the standard error of those declared, all together and each alone.
    scale_error: float = 0.12
    level_error: float = 0.03

    # Learning how long room lasts. The prior is so many failures in so many seconds.
    history_seconds: float = 600.0
    prior_failures: float = 0.3
    prior_seconds: float = 60.0
    regime_change: float = 0.05
    """The chance, whenever a level fits again, that its past failures say nothing about the future."""

    # Prices.
    horizon: float = 20.0
    """How far ahead a climb is valued, in units of the time that the whole ladder takes to pay for a failure."""
    landing_horizon: float = 5.0
    failure_price: float = 1.0
    mistake_price: float = 1.3
    ripple_margin: float = 0.3
    """Standard deviations of ripple that a new level must clear beyond those at which it breaks even."""
    relief_debt: float = 0.8
    """The expected loss, in switches, that is run up before stepping down."""
    recent_weight: float = 0.3

    # The five stages.
    grade_deviations: float = 1.4
    episode_samples: int = 3
    settle_samples: int = 3
    window_samples: int = 5
    swing_seconds: float = 100.0
    swing_grade: float = 3.0
    recover_step: float = 0.015
    lighten_step: float = 0.002
    release_samples: int = 6

    # Promises, which hold whatever the prices.
    relief_seconds: float = 3.0
    patience_seconds: float = 120.0
