"""How each kind of problem is shown."""

import importlib
from typing import TYPE_CHECKING, Any, Protocol, cast

from layerplan.api.kinds import KINDS
from layerplan.core.result import OPTIMALITY_GAP, ROUNDING, Result
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.result import MarginLimit, ScheduleResult
from layerplan.reports.parts import Table, percent, shown
from layerplan.reports.scheduling.tolerance import tolerance_sentence

if TYPE_CHECKING:
    from layerplan.reports.shell import Part


class View(Protocol):
    """What the module `reports/<problem>/view.py` provides, so that pages and the terminal can show its results.

    It may also have `figures_without_answer`, `as_schedule` for a dispatch table, `premise` for what the promise rests
    on, and `finding` for a sentence that only a page has.
    """

    def promise(self, problem: Any, result: Any) -> str:
        """The sentence that says what a valid answer guarantees, and its objective."""

    def tables(self, problem: Any, result: Any) -> list[Table]:
        """The answer's tables, for the terminal."""

    def parts(self, problem: Any, result: Any) -> "list[Part]":
        """The answer's figures and tables in the order of the page, which begins with the picture that shows why."""


def view_of(result: Result) -> View:
    """The module that shows this kind of result."""
    return cast(View, importlib.import_module(f"layerplan.reports.{KINDS[result.kind].family}.view"))


def verdict_line(problem: Any, result: Result) -> str:
    """Say what an answer guarantees and how near the best it is, with any tolerance on a second line."""
    if result.solution is None:
        return result.reason or "There is no answer."
    view = view_of(result)
    line = f"{view.promise(problem, result)}{_quality(result)}."
    if isinstance(result, ScheduleResult) and result.limit and result.limit_kind:
        line += f" {MarginLimit(result.limit_kind, result.limit).sentence()}"
    premise = view.premise(problem) if hasattr(view, "premise") else None
    if premise:
        line += f" {premise}"
    if isinstance(result, ScheduleResult | PlanResult):
        tolerance = tolerance_sentence(result.tolerance, result.fails_first)
        if tolerance:
            line += f"\n{tolerance}"
    return line


def _quality(result: Result) -> str:
    """How near the best the answer is proven to be."""
    if result.status == "optimal":
        return ", proven best" if (result.gap or 0.0) <= ROUNDING else f", proven best to within {OPTIMALITY_GAP:.2%}"
    return "" if result.gap is None else f"; no answer beats {shown(result.bound)} (gap {percent(result.gap)})"
