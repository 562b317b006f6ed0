"""Dominance between variants: where a lighter one has no schedule, neither has one that is at least as hard."""

from layerplan.instances.planning.problem import Plan, PlanVariant
from layerplan.instances.scheduling.problem import POWER, Layer, watts_of


def at_least_as_hard(plan: Plan, heavy: PlanVariant, light: PlanVariant) -> bool:
    """Say whether every schedule with `heavy` gives one with `light`.

    For that, `light` must have the same graph, be nowhere slower, and under a cap on power draw no more.
    """
    if heavy is light:
        return True
    if len(heavy.layers) != len(light.layers) or _graph(heavy.layers) != _graph(light.layers):
        return False
    if POWER in plan.capacity and not _draws_no_less(heavy, light, plan.device_power()):
        return False
    devices = plan.device_names()
    return all(_no_quicker(*pair, devices) for pair in zip(heavy.layers, light.layers, strict=True))


def _graph(layers: list[Layer]) -> list[set[int] | None]:
    """Each layer's `after`, by position and not by name, so that two variants can be compared."""
    number = {layer.name: index for index, layer in enumerate(layers)}
    return [None if layer.after is None else {number[name] for name in layer.after} for layer in layers]


def _draws_no_less(heavy: PlanVariant, light: PlanVariant, device_power: dict[str, float]) -> bool:
    """Whether `heavy` uses at least the watts of `light`, both constantly and in each layer on each of its devices."""
    return heavy.uses.get(POWER, 0.0) >= light.uses.get(POWER, 0.0) and all(
        watts_of(heavy_layer, device, device_power) >= watts_of(light_layer, device, device_power)
        for heavy_layer, light_layer in zip(heavy.layers, light.layers, strict=True)
        for device in heavy_layer.time
    )


def _no_quicker(heavy: Layer, light: Layer, devices: list[str]) -> bool:
    """Whether `light` can run wherever `heavy` can, with no longer time or transfer."""
    return all(
        device in light.time
        and time >= light.time[device]
        and all(_delay(heavy, source, device) >= _delay(light, source, device) for source in devices)
        for device, time in heavy.time.items()
    )


def _delay(layer: Layer, source: str, device: str) -> float:
    """Return the time that the layer's input takes to move from the device `source` to `device`."""
    delay = layer.transfer.get(device, 0.0)
    return delay.get(source, 0.0) if isinstance(delay, dict) else delay
