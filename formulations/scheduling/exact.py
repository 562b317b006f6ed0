"""Starting HiGHS on a compiled workload, reading its outcome, and writing the MIP to a file."""

import math
from dataclasses import replace
from pathlib import Path
from typing import cast

from layerplan.core.budget import Budget
from layerplan.core.solver import Outcome
from layerplan.core.vectors import Ints
from layerplan.formulations.exact import ExactRun
from layerplan.formulations.highs_job import Settings, require_exportable, start_highs_job
from layerplan.formulations.scheduling.bounds import no_worse_than, rounded_up
from layerplan.formulations.scheduling.mip_input import MipInput
from layerplan.formulations.scheduling.size import Form, estimate_rows, jobs_per_hyperperiod
from layerplan.instances.scheduling.arrays import Placement, latest_starts
from layerplan.instances.scheduling.compiled import CompiledWorkload
from layerplan.instances.scheduling.hardware import PER_SECOND
from layerplan.instances.scheduling.symmetry import in_order_of_first_use

JUST_BRANCH: Settings = {
    "mip_pscost_minreliable": 0,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_allow_restart": False,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
"""HiGHS's settings for plain branching.

Strong branching, cuts and sub-MIPs all rely on the LP relaxation, which says little about the order of layers.
"""


def mip_input_for(
    compiled: CompiledWorkload, form: Form, start: Placement | None = None, windows: tuple[Ints, Ints] | None = None
) -> MipInput:
    """Gather the input of the MIP.

    `start` is an incumbent: it is HiGHS's first solution, and tightens the deadlines. `windows` narrows the first and
    the last start of each option (a layer on one device).
    """
    arrays = compiled.arrays
    relaxed = compiled.relaxed if start is None else no_worse_than(compiled, start)
    head, latest = windows or (relaxed.head, latest_starts(relaxed))
    if windows:
        arrays = arrays._replace(head=head)
        relaxed = relaxed._replace(head=head)
    # The MIP breaks symmetry, so it accepts a start only if a pool's equal devices are first used in file order.
    start = start and in_order_of_first_use(arrays, start)
    jobs = jobs_per_hyperperiod(relaxed, compiled.periods) if form == "hyperperiod" else None
    seconds = compiled.tick / PER_SECOND[compiled.workload.unit]
    return MipInput(arrays, relaxed, latest, seconds, float(compiled.tick), compiled.constant, jobs, start)


def outcome_of(
    run: ExactRun[Placement], name: str, compiled: CompiledWorkload, earlier: Outcome[Placement]
) -> Outcome[Placement]:
    """The better of a run's schedule and an earlier one. A schedule outweighs a claim that there is none."""
    best = best_of(compiled, earlier, Outcome(run.best, name))
    return replace(best, infeasible=run.infeasible and not best.solution, notes=run.notes)


def best_of(compiled: CompiledWorkload, *outcomes: Outcome[Placement]) -> Outcome[Placement]:
    """The outcome with the best schedule. A tie goes to the first."""
    found = (outcome for outcome in outcomes if outcome.solution)
    return min(found, key=lambda outcome: compiled.objective(cast(Placement, outcome.solution)), default=Outcome())


def start_highs(
    compiled: CompiledWorkload,
    mip_input: MipInput,
    budget: Budget,
    seconds: float,
    threads: int,
    ceiling: float = math.inf,
) -> ExactRun[Placement]:
    """Start HiGHS in its own process.

    A `ceiling` says that the model holds only the schedules up to that objective, so no bound above it is reported.
    """
    builder = "layerplan.formulations.scheduling.model:ScheduleModel"
    job = start_highs_job(builder, (mip_input,), seconds, threads, budget.seed, **JUST_BRANCH)
    return ExactRun(job, budget, compiled.objective, lambda bound: rounded_up(compiled, min(bound, ceiling)))


def export(compiled: CompiledWorkload, form: Form, path: Path) -> None:
    """Write the MIP to an MPS or LP file."""
    from layerplan.formulations.export import write_model
    from layerplan.formulations.scheduling.model import ScheduleModel

    require_exportable(estimate_rows(compiled.relaxed, compiled.periods, form), "merge layers")
    formulation = ScheduleModel(mip_input_for(compiled, form))
    remarks = [
        f"The objective is in {'W' if compiled.goal.objective == 'power' else compiled.workload.unit}.",
        f"Starts and responses count from the release, in units of {float(formulation.core.unit_seconds):g} s.",
    ]
    write_model(formulation.model, path, remarks)
