"""Size the mapping MIP, solve it in the solver process, or write it to a file."""

from pathlib import Path

import numpy as np

from layerplan.core.budget import Budget
from layerplan.core.vectors import Ints
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import require_exportable, start_highs_job
from layerplan.instances.mapping.arrays import sizes_of
from layerplan.instances.mapping.compiled import CompiledMapping

TERMS_PER_ROW = 12
"""This many terms take as long to build as one typical row, the unit in which time and memory are estimated."""


def estimate_rows(compiled: CompiledMapping) -> float:
    """Estimate the number of the MIP's rows without building it. Long rows count as several."""
    graph, reach, static = compiled.arrays
    choices = sizes_of(static.fits)[static.kind]  # by node: how many elements it may take
    # Each choice at either end of an edge has one row, and at one end another for each hop past the first.
    rows = float(choices @ np.diff(graph.first)) * (1 + (reach.limit - 1) / 2) + float(choices.sum()) / 2
    # Each row has a term for every element within the hop limit of one element.
    return rows * (1 + compiled.mean_reach / TERMS_PER_ROW)


def start_highs(compiled: CompiledMapping, start: Ints | None, budget: Budget) -> ExactRun[Ints]:
    """Start HiGHS on the mapping, from the placement `start` if there is one."""
    builder = "layerplan.formulations.mapping.model:MappingModel"
    arguments = compiled.arrays, compiled.pattern.base_cost, start
    job = start_highs_job(builder, arguments, budget.remaining, budget.workers, budget.seed)
    return ExactRun(job, budget, compiled.cost)


def export(compiled: CompiledMapping, path: Path) -> None:
    """Write the MIP to a file, in the format that its suffix names."""
    from layerplan.formulations.export import write_model
    from layerplan.formulations.mapping.model import MappingModel

    require_exportable(estimate_rows(compiled), "fuse nodes")
    remarks = [
        "on(u_e) puts node u on element e, both counted from 0 in the file's order.",
        f"The hop limit is {compiled.hops}.",
    ]
    write_model(MappingModel(compiled.arrays, compiled.pattern.base_cost).model, path, remarks)
