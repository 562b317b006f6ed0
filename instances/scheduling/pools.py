"""Writing out pools: wherever a layer names a pool of devices, it gets an entry for each member instead."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from layerplan.core import limits

if TYPE_CHECKING:
    from layerplan.instances.scheduling.problem import Layer

Pools = dict[str, list[str]]
"""The members of each pool, by the pool's name."""
TABLES = ("time", "transfer", "power")
"""The keys of a layer that hold a value for each device."""
MOST_WRITTEN_OUT = 10_000_000
"""The limit on the entries that layers gain from pools, which take about 0.5 GB."""


def require_few_entries(layers: Iterable["Layer"], pools: Pools) -> None:
    """Refuse layers that would be too large with their pools written out."""
    count = sum(_entries(table, pools) for layer in layers for table in (layer.time, layer.transfer, layer.power))
    limits.require_at_most(count, MOST_WRITTEN_OUT, "times, transfers and watts once its pools are written out")


def _entries(table: dict[str, Any], pools: Pools) -> int:
    """How many numbers a table by device holds once its pools are written out."""
    return sum(
        len(pools.get(device, [device])) * (_entries(value, pools) if type(value) is dict else 1)
        for device, value in table.items()
    )


def with_members(layers: list["Layer"], pools: Pools) -> list["Layer"]:
    """The layers with each pool's name replaced by its members' names."""
    return [
        layer.model_copy(update={key: _written_out(getattr(layer, key), pools) for key in TABLES}) for layer in layers
    ]


def _written_out(table: dict[str, Any], pools: Pools) -> dict[str, Any]:
    """The table with each pool replaced by its members: {cpu: 4, cpu1: 5} becomes {cpu0: 4, cpu1: 5} for two cores.

    A member's own entry overrides its pool's. If both are transfers by source, it does so source by source.
    """
    values = {device: _written_out(value, pools) if type(value) is dict else value for device, value in table.items()}
    written = {member: value for device, value in values.items() for member in pools.get(device, ())}
    for device, value in values.items():
        from_pool = written.get(device)
        if isinstance(value, dict) and isinstance(from_pool, dict):
            written[device] = dict(sorted((from_pool | value).items()))
        elif device not in pools:
            written[device] = value
    return dict(sorted(written.items()))
