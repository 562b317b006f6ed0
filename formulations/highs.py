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

from layerplan.formulations.messages import Line, Message
from layerplan.formulations.process import Settings
from layerplan.instances.memory import without_collection
from layerplan.instances.result import OPTIMALITY_GAP

Status = highspy.HighsModelStatus


class Formulation(Protocol):
    model: Any
    """A Pyomo model. Its variables hold a starting solution, or else none has a value."""

    def decode(self) -> object | None:
        """The exact solution that the variables' values stand for, if there is one."""


def run_highs(line: Line, builder: str, arguments: tuple[Any, ...], settings: Settings) -> bool:
    """Build a model, and solve it until proven, stopped or out of time. Returns whether it is infeasible."""
    with without_collection():
        return _solve(pkgutil.resolve_name(builder)(*arguments), line, settings)


def _solve(formulation: Formulation, line: Line, settings: Settings) -> bool:
    form = LinearStandardFormCompiler().write(
        formulation.model, format=StandardFormFormat.MIXED_STANDARD_FORM, set_sense=None
    )
    highs, scale = _load(form)
    for option, value in settings.items():
        highs.setOptionValue(option, value)
    highspy.Highs.resetGlobalScheduler(True)  # or a change of threads silently gives no solution
    start = [variable.value for variable in form.columns]
    sign = int(form.objectives[0].sense)
    best_bound = -math.inf

    def report_solution(values: Any) -> None:
        for variable, value in zip(form.columns, values, strict=True):
            variable.set_value(round(value) if variable.is_integer() else float(value), skip_validation=True)
        if (solution := formulation.decode()) is not None:
            line.send(Message("solution", solution))

    def report_bound(bound: float) -> None:
        nonlocal best_bound
        if best_bound < sign * bound < math.inf:
            best_bound = sign * bound
            line.send(Message("bound", bound * scale))

    def on_interrupt(event: Any) -> None:
        report_bound(event.data_out.mip_dual_bound)
        if line.stop.is_set():
            event.interrupt()

    highs.cbMipImprovingSolution.subscribe(lambda event: report_solution(event.data_out.mip_solution))
    highs.cbMipInterrupt.subscribe(on_interrupt)
    # Presolve is known to call feasible big-M models infeasible, so that verdict needs a second run without it.
    for presolve in ("on", "off"):
        highs.setOptionValue("presolve", presolve)
        highs.setOptionValue("time_limit", max(line.deadline - time.monotonic(), 1e-3))
        if None not in start:
            highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), np.array(start, dtype=float))
        highs.run()
        if highs.getModelStatus() not in (Status.kInfeasible, Status.kUnboundedOrInfeasible):
            break
        highs.clearSolver()
    else:
        return True
    info = highs.getInfo()
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        report_solution(highs.getSolution().col_value)
    ended = highs.getModelStatus() in (Status.kOptimal, Status.kTimeLimit, Status.kInterrupt)
    if ended and any(column.is_integer() for column in form.columns):  # for a plain LP, this bound stays at 0
        report_bound(info.mip_dual_bound)
    return False


def _load(form: Any) -> tuple[highspy.Highs, float]:
    """HiGHS holding the model, and the factor by which its costs were divided to lie around 1."""
    cost = form.c.toarray()[0]
    sizes = np.abs(cost[cost != 0])
    scale = math.sqrt(sizes.min() * sizes.max()) if sizes.size else 1.0
    side, rhs = np.array([int(row.bound_type) for row in form.rows]), np.array(form.rhs, dtype=float)
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = form.A.shape
    lp.sense_ = highspy.ObjSense(int(form.objectives[0].sense))
    lp.col_cost_, lp.offset_ = cost / scale, form.c_offset[0] / scale
    lp.col_lower_ = [-math.inf if column.lb is None else column.lb for column in form.columns]
    lp.col_upper_ = [math.inf if column.ub is None else column.ub for column in form.columns]
    lp.integrality_ = [highspy.HighsVarType(int(column.is_integer())) for column in form.columns]
    lp.row_lower_, lp.row_upper_ = np.where(side > 0, -math.inf, rhs), np.where(side < 0, math.inf, rhs)
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = form.A.indptr, form.A.indices, form.A.data
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", OPTIMALITY_GAP / 10)
    highs.setOptionValue("mip_abs_gap", 0.0)
    if highs.passModel(lp) == highspy.HighsStatus.kError:
        raise ValueError("it refused the model, whose numbers are too far apart")
    return highs, scale
