"""The tuning parameters of one move of the large neighbourhood search for schedules.

A move picks a *seed job* and some *related jobs*, which run at the same time as it. It removes their layers from some
point on (destroy), and places them again (repair). Simulated annealing decides whether to keep the result.

A *chain* is a path of tasks from a sensor to an output, on which a *reader* uses the latest output of a *producer*.
"""

from typing import NamedTuple

LAYER_WISE = 0
"""A value of `whole_networks`: each layer may take any device."""
FIXED_HOME = 1
"""A value of `whole_networks`: each job runs whole on a given device, its home."""
FREE_HOME = 2
"""A value of `whole_networks`: each job runs whole on one device, which the search may change."""


class MoveParameters(NamedTuple):
    """The probability of each random choice in a move, and how far the choice goes.

    A field that says "Probability" lies in [0, 1]. The *span* is the time that the removed part of the seed job took.
    """

    # What the repair may do.
    whole_networks: int = LAYER_WISE
    """LAYER_WISE, FIXED_HOME or FREE_HOME. The last two give the baselines."""
    layer_by_layer: bool = False
    """Give each layer the device where it ends first, instead of placing runs of layers by dynamic programming."""

    # Which jobs are removed.
    late_seed: float = 0.5
    """Probability of looking for a penalised job as the seed. Higher repairs lateness sooner and polishes less."""
    remove_whole_seed: float = 0.6
    """Probability of removing the seed from its first layer on, and not from a random one."""
    first_related: float = 0.96
    """Probability of removing at least one related job."""
    another_related: float = 0.94
    """Probability of removing one more related job after each. Higher makes moves larger and slower."""
    first_overlap: float = 0.35
    """Probability of cutting a related job at its first overlap with the seed, and not at a random one."""
    remove_whole_related: float = 0.25
    """Probability of removing a related job from its first layer on, and not from the overlap on."""
    all_jobs: float = 0.1
    """Probability that the other jobs of the seed's task are removed too, and then copy the seed's devices."""
    new_phase: float = 0.4
    """Probability of moving the seed's release, if the solver is free to choose it."""

    # In which order they are placed again.
    interleave: float = 0.12
    """Probability that the removed jobs take turns layer by layer, and do not go back one after another."""
    seed_shift: float = 0.5
    """When interleaving: the most by which the seed's turns come earlier or later, as a share of the span."""
    nonzero_quantum: float = 0.5
    """When interleaving: probability that a job may get ahead of the others by a random time before it yields."""
    order_noise: float = 1.0
    """One after another: the noise on the order of the jobs' ends, as a share of the span. At 0 the order stays."""
    seed_first: float = 0.35
    """One after another: probability that the seed goes back first."""
    delay_seed: float = 0.01
    """Probability of making the seed start later than it could."""
    reorder: float = 0.5
    """Probability of changing the order of the seed's layers, if its network branches."""

    # On which devices.
    keep_devices: float = 0.03
    """One after another: probability that a removed job keeps all its devices."""
    keep_devices_interleaved: float = 0.4
    """When interleaving: probability that a removed job keeps all its devices."""
    force_device: float = 0.2
    """Probability of pinning a run of the seed's layers to one random device."""
    forced_run_exponent: float = 2.5
    """The pinned run's share of the removed layers is a uniform draw to this power. Higher gives shorter runs."""
    new_price: float = 0.3
    """Probability of changing a removed job's device prices, which make it leave a device to other jobs."""
    reset_prices: float = 0.3
    """Probability that such a change sets all the job's prices to zero."""
    price_scale: float = 0.55
    """The scale of a new random price, which is at most ten times this. Higher pushes jobs off devices more often."""
    new_watt_price: float = 0.4
    """Probability of changing a removed job's price for power, if power is capped or minimised."""

    # Along chains.
    chain_seed: float = 0.7
    """Probability of taking the seed from a chain's worst path, if one is past a limit or has a weight."""
    with_readers: float = 0.77
    """Probability that a move also removes the readers of its jobs, so that they can follow where those go."""
    each_reader: float = 0.92
    """In a move that removes readers: probability of removing each one."""
    follow_producer: float = 0.35
    """Probability that a removed reader aims to move as far as its producer does, and not to stay where it was."""
    just_in_time: float = 0.5
    """Probability that a new release makes the seed end where a reader starts, or start where a producer ends."""
    with_producers: float = 0.55
    """Probability that a new release also shifts the seed's producers, and theirs, where their releases are free."""
    each_producer: float = 0.85
    """In a move that shifts producers: probability of shifting each one."""
    chains_first: float = 0.55
    """Probability that the removed jobs on chains go back before all the others."""
    no_wait: float = 0.03
    """Probability that a removed reader does not wait for its producers."""
    usual_reach: float = 0.85
    """How much later than before a reader is usually willing to start, as a fraction of its producer's period."""
    new_wait_of_seed: float = 0.35
    """Probability that the seed aims up to a producer's period earlier or later, and so reads other jobs."""
    new_wait: float = 0.08
    """As `new_wait_of_seed`, for any other removed reader. Higher undoes good waits more often."""
    first_wait: float = 0.8
    """In a construction: probability that a reader waits for the producers that are already placed."""

    # Acceptance.
    expected_delay: float = 0.42
    """The share of its former delay that a removed job is expected to have again.

    Higher abandons hopeless repairs sooner, and more good ones with them. At 0 no acceptable repair is abandoned.
    """
    penalty_step: float = 0.1
    """The share by which a late job's penalty weight grows at each update. Higher insists on deadlines sooner."""
    chain_penalty_step: float = 0.6
    """As `penalty_step`, for a chain that is past a limit, and for power over its cap."""
