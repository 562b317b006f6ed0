"""The one HiGHS driver. It runs in the solver process, and reports each improvement as it comes.

Pyomo compiles the model to a sparse matrix, which HiGHS takes in one call. That is several times quicker than Pyomo's
own interface, and gives access to HiGHS's callbacks.
"""

import math
import pkgutil
import time
from typing import Any, Protocol

import highspy
import numpy as np
import scipy.sparse  # noqa: F401 (both would otherwise load on first use, within a time limit)
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat

from layerplan.core.memory import gc_paused
from layerplan.core.processes.messages import Channel, Message
from layerplan.core.result import OPTIMALITY_GAP
from layerplan.formulations.conditioning import Matrix, conditioned
from layerplan.formulations.highs_job import Finding, Settings

Status = highspy.HighsModelStatus
ERRORS = (Status.kLoadError, Status.kModelError, Status.kPresolveError, Status.kPostsolveError, Status.kMemoryLimit)


class Formulation(Protocol):
    """What the driver needs of a problem's MIP: the model, and the way back from its variables to a solution."""

    model: Any
    """A Pyomo model. Its variables hold a starting solution, or else none has a value."""

    def decode(self) -> object | None:
        """The exact solution that the variables' values stand for, if there is one."""


def run_highs(channel: Channel, builder: str, arguments: tuple[Any, ...], settings: Settings) -> Finding:
    """Build a model, and solve it until proven, stopped or out of time."""
    with gc_paused():
        return _solve(pkgutil.resolve_name(builder)(*arguments), channel, settings)


def _solve(formulation: Formulation, channel: Channel, settings: Settings) -> Finding:
    """Run HiGHS on the model, and send each better solution and bound through the channel."""
    form = LinearStandardFormCompiler().write(
        formulation.model, format=StandardFormFormat.MIXED_STANDARD_FORM, set_sense=None
    )
    matrix = conditioned(form)
    highs = _load(matrix, int(form.objectives[0].sense))
    for option, value in settings.items():
        highs.setOptionValue(option, value)
    highspy.Highs.resetGlobalScheduler(True)  # or a change of threads silently gives no solution
    start = [variable.value for variable in form.columns]
    sign = int(form.objectives[0].sense)  # 1 to minimise, -1 to maximise
    best_bound = -math.inf  # times `sign`, so that higher is always tighter
    supports_proofs = matrix.supports_proofs()
    bound_error = matrix.bound_error()

    def report_solution(values: Any) -> None:
        for variable, value in zip(form.columns, values, strict=True):
            variable.set_value(round(value) if variable.is_integer() else float(value), skip_validation=True)
        if (solution := formulation.decode()) is not None:
            channel.send(Message("solution", solution))

    def report_bound(bound: float) -> None:
        nonlocal best_bound
        if supports_proofs and best_bound < sign * bound < math.inf:
            best_bound = sign * bound
            channel.send(Message("bound", (bound - sign * bound_error) * matrix.cost_scale))

    def on_interrupt(event: Any) -> None:
        report_bound(event.data_out.mip_dual_bound)
        if channel.stop.is_set():
            event.interrupt()

    highs.cbMipImprovingSolution.subscribe(lambda event: report_solution(event.data_out.mip_solution))
    highs.cbMipInterrupt.subscribe(on_interrupt)
    # Presolve is known to call feasible big-M models infeasible, so that verdict needs a second run without it.
    for presolve in ("on", "off"):
        highs.setOptionValue("presolve", presolve)
        highs.setOptionValue("time_limit", max(channel.deadline - time.monotonic(), 1e-3))
        if None not in start:
            highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), np.array(start, dtype=float))
        highs.run()
        if highs.getModelStatus() not in (Status.kInfeasible, Status.kUnboundedOrInfeasible):
            break
        highs.clearSolver()
    else:
        return "infeasible" if supports_proofs else "ill-conditioned"
    if highs.getModelStatus() in ERRORS:
        raise RuntimeError(f"HiGHS ended with the status {highs.modelStatusToString(highs.getModelStatus())!r}")
    info = highs.getInfo()
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        report_solution(highs.getSolution().col_value)
    ended = highs.getModelStatus() in (Status.kOptimal, Status.kTimeLimit, Status.kInterrupt)
    if ended and matrix.is_integer.any():  # for a plain LP, this bound stays at 0
        report_bound(info.mip_dual_bound)
    # HiGHS reports a solve error when its answer fails its own last check of the tolerances.
    return None if supports_proofs and highs.getModelStatus() != Status.kSolveError else "ill-conditioned"


def _load(matrix: Matrix, sense: int) -> highspy.Highs:
    """Create a HiGHS instance that holds the matrix."""
    lp = highspy.HighsLp()
    entries = matrix.coefficients
    lp.num_row_, lp.num_col_ = entries.shape
    lp.sense_ = highspy.ObjSense(sense)
    lp.col_cost_ = matrix.cost
    lp.offset_ = matrix.offset
    lp.col_lower_ = matrix.lower
    lp.col_upper_ = matrix.upper
    lp.integrality_ = [highspy.HighsVarType(int(flag)) for flag in matrix.is_integer]
    lp.row_lower_ = matrix.row_lower
    lp.row_upper_ = matrix.row_upper
    lp.a_matrix_.start_ = entries.indptr
    lp.a_matrix_.index_ = entries.indices
    lp.a_matrix_.value_ = entries.data
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", OPTIMALITY_GAP / 10)
    highs.setOptionValue("mip_abs_gap", 0.0)
    if highs.passModel(lp) == highspy.HighsStatus.kError:
        raise ValueError("it refused the model, whose numbers are too far apart")
    return highs
