"""Limits on chains and power that a planted schedule only just meets.

A planted schedule is one that the generator makes together with its workload, so that the workload is known to fit.
"""

import math

from layerplan.core.files.documents import Document
from layerplan.instances.scheduling.checker import check_schedule
from layerplan.instances.scheduling.problem import POWER, Workload
from layerplan.instances.scheduling.result import ScheduleResult

STEPS_PER_UNIT = 1000
"""Limits are rounded up to whole microseconds and milliwatts."""


def tighten_limits(document: Document, planted: Document, slack: float) -> None:
    """Set each chain's limit, and a cap on any power, to the planted schedule's figure plus the fraction `slack`."""
    figures = check_schedule(Workload.model_validate(document), ScheduleResult.model_validate(planted)).figures

    def limit(figure: float) -> float:
        return math.ceil(figure * (1 + slack) * STEPS_PER_UNIT) / STEPS_PER_UNIT

    for chain, measured in zip(document.get("chains", ()), figures.get("chains", ()), strict=True):
        measure = "age" if "max_age" in chain else "reaction"
        chain[f"max_{measure}"] = limit(measured[measure])
    if POWER in figures:
        document["capacity"] = document.get("capacity", {}) | {POWER: limit(figures[POWER])}
