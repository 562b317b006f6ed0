"""Infeasibility certificates from utilisation: the layers need more time than the devices have."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from layerplan.core.errors import listed
from layerplan.formulations.scheduling.certificates.choices import LayerChoices, task_names
from layerplan.formulations.scheduling.certificates.loads import confined_layers, priced_load
from layerplan.formulations.scheduling.option_costs import option_loads
from layerplan.instances.scheduling.compiled import CompiledWorkload

PRICE_STEPS = 30
"""The most updates of the devices' prices. A larger value can prove slighter overloads, and takes longer."""


def overloaded_devices(compiled: CompiledWorkload, choices: LayerChoices) -> Iterator[str]:
    """Describe each set of devices that has too little time for the layers that can run nowhere else."""
    arrays = compiled.relaxed
    quickest = choices.quickest
    period_class = arrays.period_class[arrays.job]  # by layer: the index of its period
    for group, confined in confined_layers(arrays, choices):  # a bit mask of devices, and its layers
        # A sum in floating point shows that most groups have room. Only the others are summed exactly.
        if (quickest[confined] / arrays.period[period_class[confined]]).sum() < group.bit_count() - 1e-6:
            continue
        work = (
            sum(quickest[confined[period_class[confined] == index]].tolist()) / period
            for index, period in enumerate(compiled.periods)
        )
        load = sum(work, Fraction(0)) * compiled.tick
        if load > group.bit_count():
            devices = [name for device, name in enumerate(compiled.workload.device_names()) if group >> device & 1]
            yield _describe_overload(devices, task_names(compiled, confined), float(100 * load / len(devices)))


def _describe_overload(devices: list[str], tasks: list[str], percent: float) -> str:
    verb, pronoun = ("is", "its") if len(devices) == 1 else ("are", "their")
    need = "needs" if len(tasks) == 1 else "need"
    digits = 4 if percent > 100.1 else 12  # enough to show that it is over 100
    return (
        f"{listed(devices)} {verb} overloaded: {listed(tasks)} {need} at least {percent:.{digits}g}% of {pronoun} "
        "time. Lengthen a period, use a lighter network, or let layers run on another device."
    )


def overloaded_board(compiled: CompiledWorkload, choices: LayerChoices) -> str | None:
    """Say that some device is overloaded however the layers are shared out, if a Lagrangian bound shows it."""
    arrays = compiled.relaxed
    priced = priced_load(arrays, option_loads(arrays), choices.viable, PRICE_STEPS, enough=1.0)
    bound = priced.bound
    if bound <= 1 + 1e-9:
        return None
    tasks = task_names(compiled, np.flatnonzero(priced.cheapest))
    digits = 4 if bound > 1.001 else 12  # enough to show that it is over 100%
    return (
        f"The board is overloaded: however the layers of {listed(tasks)} are shared "
        f"out, some device needs at least {100 * bound:.{digits}g}% of its time. "
        "Lengthen a period, or use a lighter network."
    )
