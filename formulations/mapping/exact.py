"""Size the mapping MIP, solve it in the solver process, or write it to a file."""

from pathlib import Path

import numpy as np

from layerplan.formulations.process import MOST_ROWS, POLL_SECONDS, HighsJob, notes_on
from layerplan.instances.budget import Budget
from layerplan.instances.errors import InputError
from layerplan.instances.mapping.arrays import sizes_of
from layerplan.instances.mapping.site import Site
from layerplan.instances.solver import Outcome
from layerplan.instances.vectors import Ints

TERMS_PER_ROW = 12
"""A row of this many terms takes as long to build as the usual one, by which time and memory are estimated."""


def estimate_rows(site: Site) -> float:
    """Long rows count as several."""
    graph, reach, ground = site.arrays
    choices = sizes_of(ground.fits)[ground.kind]
    rows = float(choices @ np.diff(graph.first)) * (1 + (reach.limit - 1) / 2) + float(choices.sum()) / 2
    return rows * (1 + site.crowd / TERMS_PER_ROW)


def run_highs(site: Site, start: tuple[Ints, float] | None, budget: Budget) -> Outcome[Ints]:
    best = Outcome(start[0], "ullmann") if start else Outcome[Ints]()
    arguments = site.arrays, site.shape.floor, best.solution
    builder = "layerplan.formulations.mapping.model:MappingModel"
    with HighsJob(builder, arguments, budget.remaining, budget.workers, budget.seed) as job:
        while job.running and not budget.spent and not (site.first and best.solution is not None):
            for message in job.news(min(POLL_SECONDS, max(0.0, budget.remaining))):
                if message.kind == "bound":
                    budget.record_bound(message.value)
                elif budget.record_objective(site.cost(message.value)):
                    best = Outcome(message.value, "highs")
    notes = notes_on(job)
    return Outcome(best.solution, best.found_by, infeasible=job.infeasible and best.solution is None, notes=notes)


def export(site: Site, path: Path) -> None:
    from layerplan.formulations.export import write_model
    from layerplan.formulations.mapping.model import MappingModel

    if (rows := estimate_rows(site)) > MOST_ROWS:
        raise InputError(f"the MIP would have about {rows:,.0f} rows, and the limit is {MOST_ROWS:,}; fuse nodes")
    remarks = [
        "on(u_e) puts node u on element e, both counted from 0 in the file's order.",
        f"The hop limit is {site.hops}.",
    ]
    write_model(MappingModel(site.arrays, site.shape.floor).model, path, remarks)
