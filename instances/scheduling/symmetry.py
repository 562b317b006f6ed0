"""Symmetry between the members of a pool: *twins* are devices that could swap all their layers in any schedule.

A *pool* is several devices under one name. An *option* is one layer on one device that can run it.
"""

import numpy as np

from layerplan.core.vectors import Ints, csr_offsets, ints
from layerplan.instances.scheduling.arrays import Placement, ScheduleArrays, layer_of_option, twin_groups
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.layer_rows import LayerRows


def find_twins(hardware: Hardware, rows: LayerRows) -> Ints:
    """For each device, the number of its first twin, which may be the device itself.

    Two members of a pool are twins if they have the same times, transfers and watts, and the same devices list them
    in `occupies`.
    """
    number = {name: index for index, name in enumerate(hardware.device_names())}
    twin = ints(np.arange(len(number)))
    pools = hardware.pools()
    if not pools:
        return twin
    # Device d's options are `by_device[first[d] : first[d + 1]]`. `layer`, `figures` and `distinct_row` are by option.
    by_device = np.argsort(rows.device, kind="stable")
    first = csr_offsets(np.bincount(rows.device, minlength=len(number)))
    layer = np.repeat(np.arange(len(rows.num_options)), rows.num_options)
    figures = np.column_stack([layer, rows.role, rows.duration, rows.transfer, rows.watts])
    table = rows.transfer_table  # [an option's `transfer_row`, source device]
    # Equal rows of the table get the same number, so that they can be compared by it.
    distinct_row = np.unique(table, axis=0, return_inverse=True)[1].ravel()[rows.transfer_row]
    occupiers: dict[str, list[str]] = {name: [] for name in number}
    for name, occupied in hardware.occupied().items():
        for other in set(occupied) - {name}:
            occupiers[other].append(name)
    for members in pools.values():
        seen: dict[tuple[object, ...], int] = {}
        for name in members:
            member = number[name]
            options = by_device[first[member] : first[member + 1]]
            parts = figures[options], distinct_row[options], table[:, member]
            signature = (*(part.tobytes() for part in parts), *occupiers[name])
            twin[member] = seen.setdefault(signature, member)
    return twin


def in_order_of_first_use(arrays: ScheduleArrays, placement: Placement) -> Placement:
    """The same schedule with twins swapped, so that each one's first layer comes before that of the next twin."""
    device = arrays.device[placement.option]
    first_use = np.full(arrays.num_devices, arrays.num_layers)
    np.minimum.at(first_use, device, np.arange(arrays.num_layers))
    renamed = np.arange(arrays.num_devices)  # by device: the twin that takes over its layers
    for group in twin_groups(arrays):
        renamed[sorted(group, key=first_use.__getitem__)] = group
    layer = layer_of_option(arrays)
    # Each layer takes its option on the new device that has the same role (opening or continuing a segment) as before.
    is_chosen = (arrays.device == renamed[device][layer]) & (arrays.role == arrays.role[placement.option][layer])
    return Placement(ints(np.flatnonzero(is_chosen)), placement.start)
