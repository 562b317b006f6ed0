"""The part of a move that steers the removed jobs towards other devices, by pins and by prices.

Left alone, the repair gives each job the devices on which it ends first, whatever that costs the others. A *pin* forces
a layer onto one device. A *price* makes a device look slower to one job, so that the job leaves it to others.

A *step* is a position in the order in which a job's layers are placed, and a job's *cut* is its first removed step. In
the baselines that keep networks whole, a job's *home* is the one device for all its layers.
"""

from layerplan.core.jit.decorators import kernel
from layerplan.heuristics.rng import Rng, between, chance, uniform
from layerplan.heuristics.scheduling.move import ScheduleMove
from layerplan.heuristics.scheduling.parameters import FREE_HOME, LAYER_WISE, MoveParameters
from layerplan.heuristics.scheduling.placing import UNPINNED, PlacingWorkspace
from layerplan.heuristics.scheduling.state import WorkingSchedule
from layerplan.heuristics.scheduling.structure import WorkloadStructure
from layerplan.instances.scheduling.arrays import NEVER, ScheduleArrays
from layerplan.instances.scheduling.windows import options_of

NEW_HOME = 0.5
"""The probability that a wholly removed job draws a new device, when networks are kept whole but may move."""
PRICE_SEGMENTS = 0.5
"""The probability that a new price is for opening a segment and not for a device, when segments are capped."""
PRICE_GROUP = 0.3
"""The probability that a device's new price also goes to its twins, and to the devices that conflict with it.

Twins are equal members of a pool. A price on one core of a pool only moves the job to the next core, so it takes a
price on all of them to make the job leave the pool.
"""


@kernel
def steer_devices(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    move: ScheduleMove,
    keep_probability: float,
    rng: Rng,
    parameters: MoveParameters,
) -> None:
    """Set the pins and prices of the move's jobs, before they are removed. Some are pinned to their present devices."""
    for index in range(move.size[0]):
        job = move.removed[index]["job"]
        cut = move.removed[index]["cut"]
        if parameters.whole_networks != LAYER_WISE:
            if parameters.whole_networks == FREE_HOME and cut == arrays.first_layer[job] and chance(rng, NEW_HOME):
                schedule.home[job] = _random_device(arrays, between(rng, cut, arrays.first_layer[job + 1]), rng)
            pin_to_home(arrays, schedule, workspace, job)
            continue
        keeps_devices = chance(rng, keep_probability)
        for step in range(cut, arrays.first_layer[job + 1]):
            layer = schedule.order[step]
            stays = keeps_devices and step < schedule.next_step[job]
            workspace.pin[layer] = arrays.device[schedule.option[layer]] if stays else UNPINNED
        if not keeps_devices and chance(rng, parameters.new_price):
            _change_price(arrays, structure, schedule, job, rng, parameters)
        # Entry 0 is the seed, the job around which the move was chosen.
        if index == 0 and chance(rng, parameters.force_device):
            _force_device(arrays, schedule, workspace, job, cut, rng, parameters)


@kernel
def _random_device(arrays: ScheduleArrays, layer: int, rng: Rng) -> int:
    """Draw a device that can run this layer."""
    device: int = arrays.device[between(rng, arrays.first_option[layer], arrays.first_option[layer + 1])]
    return device


@kernel
def pin_to_home(arrays: ScheduleArrays, schedule: WorkingSchedule, workspace: PlacingWorkspace, job: int) -> None:
    """Pin a job's layers to its home device. A layer that cannot run there takes its own fastest device."""
    for layer in range(arrays.first_layer[job], arrays.first_layer[job + 1]):
        least = NEVER
        for option in options_of(arrays, layer):
            # With -1, the home beats any duration.
            time = -1 if arrays.device[option] == schedule.home[job] else arrays.duration[option]
            if time < least:
                workspace.pin[layer] = arrays.device[option]
                least = time


@kernel
def _change_price(
    arrays: ScheduleArrays,
    structure: WorkloadStructure,
    schedule: WorkingSchedule,
    job: int,
    rng: Rng,
    parameters: MoveParameters,
) -> None:
    """Reset all of a job's prices, or draw one anew. Most new prices are small, and a few are large."""
    if chance(rng, parameters.reset_prices):
        for column in range(arrays.num_devices + 1):
            schedule.price[job, column] = 0.0
    elif structure.capped and chance(rng, PRICE_SEGMENTS):
        schedule.price[job, arrays.num_devices] = uniform(rng) ** 3  # the last column prices opening a segment
    else:
        price = parameters.price_scale * uniform(rng) / (1.1 - uniform(rng))  # at most 10 times the scale
        device = between(rng, 0, arrays.num_devices)
        schedule.price[job, device] = price
        if structure.has_device_groups and chance(rng, PRICE_GROUP):
            for other in range(arrays.num_devices):
                if arrays.twin[other] == arrays.twin[device]:
                    schedule.price[job, other] = price
            for other in structure.conflict[structure.first_conflict[device] : structure.first_conflict[device + 1]]:
                schedule.price[job, other] = price


@kernel
def _force_device(
    arrays: ScheduleArrays,
    schedule: WorkingSchedule,
    workspace: PlacingWorkspace,
    job: int,
    cut: int,
    rng: Rng,
    parameters: MoveParameters,
) -> None:
    """Pin a run of layers from step `cut` on to one device, even a slower one that the repair would never choose."""
    device = _random_device(arrays, schedule.order[cut], rng)
    length = 1 + int((arrays.first_layer[job + 1] - cut) * uniform(rng) ** parameters.forced_run_exponent)
    for step in range(cut, cut + length):
        layer = schedule.order[step]
        for option in options_of(arrays, layer):
            if arrays.device[option] == device:
                workspace.pin[layer] = device
