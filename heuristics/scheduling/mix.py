"""The search's parameters."""

from typing import NamedTuple

LAYER_WISE, AT_HOME, MAY_MOVE_HOME = 0, 1, 2


class Mix(NamedTuple):
    """The probability of each choice in a move, and how far it goes."""

    whole_networks: int = LAYER_WISE
    layer_by_layer: bool = False
    """Give each layer the device where it ends first, without the dynamic programme."""
    from_the_top: float = 0.6
    fined_lead: float = 0.5
    first_rival: float = 0.96
    one_more_rival: float = 0.94
    first_meeting: float = 0.35
    rival_from_the_top: float = 0.25
    interleave: float = 0.12
    shift: float = 0.5
    coarse_grain: float = 0.5
    disorder: float = 1.0
    lead_first: float = 0.35
    keep_devices: float = 0.03
    keep_devices_interleaved: float = 0.4
    force_device: float = 0.2
    shorter_run: float = 2.5
    new_toll: float = 0.3
    no_toll: float = 0.3
    highest_toll: float = 0.55
    hold_back: float = 0.01
    reorder: float = 0.5
    new_phase: float = 0.4
    all_jobs: float = 0.1
    pessimism: float = 0.42
    """The share of its former delay that a task is expected to have again."""
    fine_step: float = 0.1


PUBLISHED = Mix(
    layer_by_layer=True,
    one_more_rival=0.65,
    keep_devices=0.3,
    force_device=0.5,
    new_toll=0.0,
    pessimism=0.0,
    coarse_grain=0.0,
)
