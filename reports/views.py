"""How each kind of problem is shown."""

import importlib
from typing import Any, Protocol, cast

from layerplan.api.kinds import KINDS
from layerplan.instances.result import Result
from layerplan.reports.parts import Figure, Table, percent, shown


class View(Protocol):
    """A kind's `view` module. It may also have `figures_without_answer`, and `as_schedule` for a dispatch table."""

    def promise(self, problem: Any, result: Any) -> str:
        """What a valid answer guarantees, and its objective."""

    def tables(self, problem: Any, result: Any) -> list[Table]: ...

    def figures(self, problem: Any, result: Any) -> list[Figure]: ...


def view_of(result: Result) -> View:
    return cast(View, importlib.import_module(f"layerplan.reports.{KINDS[result.kind].family}.view"))


def verdict_line(problem: Any, result: Result) -> str:
    """The whole answer in one line, less the status."""
    if result.solution is None:
        return result.reason or "There is no answer."
    line = view_of(result).promise(problem, result)
    if result.status == "optimal":
        return f"{line}, proven best."
    if result.gap is None:
        return f"{line}."
    return f"{line}; no answer beats {shown(result.bound)} (gap {percent(result.gap)})."
