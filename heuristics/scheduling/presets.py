"""The parameters of the search as a whole, and their values for each of its uses.

A *trajectory* is one annealing run with its own schedule, which starts from a greedy *construction*. A *chain* is a
path of tasks from a sensor to an output.
"""

from typing import NamedTuple

from layerplan.heuristics.scheduling.parameters import MoveParameters
from layerplan.instances.scheduling.arrays import ScheduleArrays

TRAJECTORIES = 8
"""The usual number of trajectories. A larger value gives more diversity, and fewer moves to each."""
LEAST_SMITH_WEIGHT = 0.3
"""The weight at which Smith's rule (short and heavy jobs first) only orders jobs of about the same period."""


class AnnealingParameters(NamedTuple):
    """The cooling schedule and the restarts. An *epoch* runs from new constructions to the final temperature."""

    moves: MoveParameters = MoveParameters()
    """How the moves are drawn."""
    initial_temperature: float = 0.6
    """An epoch's first temperature, as a share of the mean job's cost on idle devices. Higher accepts worse moves."""
    final_temperature: float = 0.03
    """An epoch's last temperature, in the same unit. Cooling is geometric, and 0 for both is hill climbing."""
    replacements: float = 16
    """How often in an epoch the worst trajectory is replaced by a copy of the best. Higher loses diversity sooner."""
    first_epoch: float = 60
    """The length of the first epoch, in moves per layer. Higher gives a better first result, later."""
    epoch_growth: float = 3
    """The factor by which each epoch is longer than the one before."""
    most_smith_weight: float = 18.0
    """The constructions' weights of Smith's rule range from LEAST_SMITH_WEIGHT to this. Higher suits many tasks."""
    small_move_rate: float = 3
    """Divided by the number of tasks, this is the share of rounds that use `small_moves`."""
    trajectories: int = TRAJECTORIES
    """How many schedules are annealed side by side. A timed search has at least one for each worker."""


DEFAULT = AnnealingParameters()
"""The parameters for a workload without chains."""
WITH_CHAINS = AnnealingParameters(
    MoveParameters(
        late_seed=0.65,
        remove_whole_seed=0.4,
        first_related=0.5,
        another_related=0.85,
        new_phase=0.92,
        seed_first=0.6,
        force_device=0.07,
        price_scale=0.25,
        expected_delay=0.38,
        penalty_step=1.1,
    ),
    initial_temperature=2.2,
    final_temperature=0.04,
    replacements=3,
    first_epoch=200,
    small_move_rate=0,
    trajectories=2,
)
"""The parameters for a workload whose chains have limits or weights.

Such a schedule depends most on how the tasks' releases line up. So moves change a release more often and remove fewer
other jobs, and a few hot trajectories do better than many cool ones.
"""
PUBLISHED = AnnealingParameters(
    MoveParameters(
        layer_by_layer=True,
        another_related=0.65,
        keep_devices=0.3,
        force_device=0.5,
        new_price=0.0,
        expected_delay=0.0,
        nonzero_quantum=0.0,
    ),
    initial_temperature=0.0,
    final_temperature=0.0,
    replacements=0,
    first_epoch=20,
    epoch_growth=1,
    small_move_rate=0,
)
"""Plain GRASP: hill climbing with short restarts, by reordering and device flips, without dynamic programming."""
REPLANNING = AnnealingParameters(
    MoveParameters(first_related=0.7, another_related=0.7, penalty_step=1.0),
    first_epoch=10,
    epoch_growth=2,
    replacements=2,
    trajectories=2,
)
"""The parameters of a search from a former schedule: small moves, and penalties that soon outweigh a moved task."""
POLISHING = AnnealingParameters(initial_temperature=0.02, final_temperature=0.005, replacements=64)
"""The parameters that improve another search's schedule. They are cold, so that its order of jobs is not lost."""


def suited_to(arrays: ScheduleArrays) -> AnnealingParameters:
    """Return the parameters that do best on this kind of workload."""
    return WITH_CHAINS if arrays.chains.num_chains else DEFAULT


def small_moves(moves: MoveParameters) -> MoveParameters:
    """Return the variant of `moves` that removes few jobs and mostly interleaves them."""
    return moves._replace(
        remove_whole_seed=0.35,
        another_related=0.7,
        interleave=0.65,
        keep_devices=0.15,
        force_device=0.4,
        new_price=0.55,
        price_scale=1.3,
        delay_seed=0.15,
        expected_delay=0.15,
    )
