"""Infeasibility certificates from periods whose greatest common divisor is too small for layers to share a device.

A period class is one distinct period, and `arrays.gcd[a, b]` is the gcd of the periods of the classes a and b.
"""

from collections.abc import Iterator

import numpy as np

from layerplan.core.errors import listed, quoted
from layerplan.core.vectors import Ints
from layerplan.formulations.scheduling.certificates.choices import LayerChoices, task_names
from layerplan.formulations.scheduling.period_advice import describe_clash, suggest_period
from layerplan.instances.scheduling.arrays import ScheduleArrays
from layerplan.instances.scheduling.compiled import CompiledWorkload

MOST_PERIODS_COMPARED = 50
"""With more distinct periods, `crowded_out_tasks` is skipped, since its time grows with their cube."""


def clashing_layers(compiled: CompiledWorkload, choices: LayerChoices) -> Iterator[str]:
    """Describe two layers that must share a device, yet outlast the gcd of their periods (Korst's condition)."""
    if len(compiled.periods) == 1:
        return
    arrays = compiled.relaxed
    for device, name in enumerate(compiled.workload.device_names()):
        longest = _longest_of_each_period(arrays, choices.forced_onto(device), choices.quickest)
        period_classes = arrays.period_class[arrays.job[longest]]
        times = choices.quickest[longest]
        gcds = arrays.gcd[np.ix_(period_classes, period_classes)]
        clashes = np.argwhere(np.triu(times[:, None] + times[None, :] > gcds, k=1))
        if not clashes.size:
            continue
        pair = longest[clashes[0]]
        first, second = sorted(pair.tolist())
        need = int(choices.quickest[pair].sum())
        gcd = int(gcds[tuple(clashes[0])])
        jobs = arrays.job[first], arrays.job[second]
        suggestion = suggest_period(compiled, *jobs, need * compiled.tick)
        yield (
            f"{compiled.label(first)} and {compiled.label(second)} must share {quoted(name)} and take "
            f"{compiled.show(need, gcd)} together, but {describe_clash(compiled, *jobs)}. "
            f"{suggestion.text if suggestion else 'Lengthen the periods, or split the layers.'}"
        )


def crowded_out_tasks(compiled: CompiledWorkload, choices: LayerChoices) -> Iterator[str]:
    """Describe a long layer that leaves too little of its device for the tasks of other periods.

    Another task's layers must avoid the long one modulo the gcd of their two periods. So if it takes the time c, all
    tasks whose gcd with it divides g have only g − c of every g to share.
    """
    arrays = compiled.arrays
    num_periods = len(compiled.periods)
    is_rounded = compiled.relaxed is not arrays  # times were rounded to ticks, so the gcds do not divide each other
    if is_rounded or not 1 < num_periods <= MOST_PERIODS_COMPARED:
        return
    quickest = choices.quickest
    period_class = arrays.period_class[arrays.job]
    for device, name in enumerate(compiled.workload.device_names()):
        forced = choices.forced_onto(device)
        loads = np.bincount(period_class[forced], quickest[forced], num_periods) / arrays.period
        for layer in _longest_of_each_period(arrays, forced, quickest).tolist():
            gcds = arrays.gcd[period_class[layer]]
            # Each class a gives one g to try, `gcds[a]`. `blocked[a, b]` says that class b has to share what is left of
            # that g. `left[a]` is that share of the device, and `need[a]` is the load of those classes.
            blocked = (gcds[:, None] % gcds == 0) & (np.arange(num_periods) != period_class[layer])
            left = 1 - quickest[layer] / gcds
            need = blocked @ loads
            worst = np.argmax(need - left)
            if need[worst] > max(0.0, left[worst]) + 1e-9:
                tasks = task_names(compiled, forced[blocked[worst, period_class[forced]]])
                yield (
                    f"{compiled.label(layer)} takes {compiled.show(quickest[layer])} on {quoted(name)}, and their "
                    f"periods make {listed(tasks)} leave it that much of every {compiled.show(gcds[worst])}. "
                    f"That leaves {100 * left[worst]:.6g}% of the device for a load of {100 * need[worst]:.6g}%. "
                    "Split the layer, or use periods that share a larger divisor."
                )


def _longest_of_each_period(arrays: ScheduleArrays, layers: Ints, times: Ints) -> Ints:
    """Return the longest of these layers in each period class. `times` covers all layers of the workload."""
    layers = layers[np.argsort(-times[layers], kind="stable")]
    longest: Ints = layers[np.unique(arrays.period_class[arrays.job[layers]], return_index=True)[1]]
    return longest
