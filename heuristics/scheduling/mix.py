"""The search's parameters."""

from typing import NamedTuple

LAYER_WISE, AT_HOME, MAY_MOVE_HOME = 0, 1, 2


class Mix(NamedTuple):
    """The probability of each choice in a move, and how far it goes."""

    whole_networks: int = LAYER_WISE
    layer_by_layer: bool = False
    """Give each layer the device where it ends first, without the dynamic programme."""
    from_the_top: float = 0.3
    fined_lead: float = 0.5
    first_rival: float = 0.9
    one_more_rival: float = 0.65
    first_meeting: float = 0.5
    rival_from_the_top: float = 0.1
    interleave: float = 0.4
    shift: float = 0.5
    coarse_grain: float = 0.5
    disorder: float = 1.0
    lead_first: float = 0.2
    keep_devices: float = 0.3
    keep_devices_interleaved: float = 0.6
    force_device: float = 0.3
    shorter_run: float = 2.5
    new_toll: float = 0.3
    no_toll: float = 0.3
    highest_toll: float = 1.0
    hold_back: float = 0.02
    reorder: float = 0.5
    new_phase: float = 0.4
    all_jobs: float = 0.1
    fine_step: float = 0.1


PUBLISHED = Mix(layer_by_layer=True, new_toll=0.0, coarse_grain=0.0)
