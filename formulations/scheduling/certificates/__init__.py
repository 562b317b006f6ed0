"""Infeasibility certificates: quick proofs that a workload has no schedule, each worded for the user.

Each tests a condition that every schedulable workload meets. Finding none proves nothing.
"""

import itertools

from layerplan.formulations.scheduling.certificates.capacities import exceeded_capacity, too_much_power
from layerplan.formulations.scheduling.certificates.chains import chain_past_limit
from layerplan.formulations.scheduling.certificates.choices import layer_choices
from layerplan.formulations.scheduling.certificates.overload import overloaded_board, overloaded_devices
from layerplan.formulations.scheduling.certificates.periods import clashing_layers, crowded_out_tasks
from layerplan.formulations.scheduling.certificates.segments import too_many_segments
from layerplan.formulations.scheduling.certificates.single_task import single_task_certificate
from layerplan.instances.scheduling.compiled import CompiledWorkload

__all__ = ["exceeded_capacity", "infeasibility_certificate", "single_task_certificate"]


def infeasibility_certificate(compiled: CompiledWorkload) -> str | None:
    """Say why the workload has no schedule, if a simple cause shows it. The most specific cause comes first."""
    if cause := exceeded_capacity(compiled) or single_task_certificate(compiled) or chain_past_limit(compiled):
        return cause
    choices = layer_choices(compiled.relaxed)
    causes = itertools.chain(
        overloaded_devices(compiled, choices),
        clashing_layers(compiled, choices),
        crowded_out_tasks(compiled, choices),
        too_many_segments(compiled, choices),
    )
    return next(causes, None) or overloaded_board(compiled, choices) or too_much_power(compiled)
