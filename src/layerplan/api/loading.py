"""Loading problems and results from files."""

import os
from pathlib import Path
from typing import TypeVar, overload

from layerplan.api.kinds import kind_of, kind_of_class, kind_of_document
from layerplan.core import limits
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import NUMBER, Problem
from layerplan.core.files.documents import Document, naming, read_document
from layerplan.core.memory import gc_paused
from layerplan.core.result import Result
from layerplan.core.validation import validated
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.result import MappingResult
from layerplan.instances.planning.problem import Plan
from layerplan.instances.planning.result import PlanResult
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.instances.selection.problem import Selection
from layerplan.instances.selection.result import SelectionResult

FilePath = str | os.PathLike[str]
AnyProblem = Workload | Selection | Plan | Mapping
"""A problem of any of the kinds that a file can hold."""
ProblemT = TypeVar("ProblemT", bound=Problem)


@overload
def load(path: FilePath, expected: type[ProblemT]) -> ProblemT: ...
@overload
def load(path: FilePath, expected: str = "workload") -> AnyProblem: ...
def load(path: FilePath, expected: type[Problem] | str = "workload") -> Problem:
    """Read a problem from a YAML or JSON file, whose keys tell its kind.

    Args:
        path: The file. Any tables or models that it names are found relative to it.
        expected: The class that the problem must have, as in `load(path, Workload)`. A workload is also accepted as
            a `Plan` with nothing to choose. A kind's name, such as `"selection"`, demands nothing: it only says how
            to read a file whose keys do not tell.

    Returns:
        A `Workload`, `Selection`, `Plan` or `Mapping`.

    Raises:
        InputError: The file cannot be read, has a mistake, or is not of the `expected` class. The message gives the
            place and the fix.
    """
    path = Path(path)
    if isinstance(expected, str):
        return _read_problem(path, expected)
    kind = kind_of_class(expected)
    problem = _read_problem(path, kind.name)
    if expected is Plan and isinstance(problem, Workload):
        return Plan.of(problem)
    if not isinstance(problem, expected):
        found = kind_of(problem)
        raise InputError(
            f"{path}: is a {found.name} file; load it as a {found.problem.__name__}, not a {expected.__name__}"
        )
    return problem


def _read_problem(path: Path, default_kind: str) -> Problem:
    """Read a problem of the kind that the file's keys show, or else of `default_kind`."""
    with naming(path), gc_paused():
        document = read_document(path, limits.PROBLEM_LISTS)
        if "problem_hash" in document:  # the key that marks one of layerplan's own results
            raise InputError("is a result; give the problem's file here")
        problem = kind_of_document(document, default_kind).parse(document, path.parent)
    problem.read_from(path)
    return problem


@overload
def load_result(problem: Workload, source: ScheduleResult | Document | FilePath) -> ScheduleResult: ...
@overload
def load_result(problem: Selection, source: SelectionResult | Document | FilePath) -> SelectionResult: ...
@overload
def load_result(problem: Plan, source: PlanResult | Document | FilePath) -> PlanResult: ...
@overload
def load_result(problem: Mapping, source: MappingResult | Document | FilePath) -> MappingResult: ...
@overload
def load_result(problem: Problem, source: Result | Document | FilePath) -> Result: ...
def load_result(problem: Problem, source: Result | Document | FilePath) -> Result:
    """Read a result for a problem. This validates its form only; `check` judges its solution.

    Args:
        problem: The problem that the result answers.
        source: A JSON or YAML file, a schedule's dispatch table as CSV, or a dict. Another tool's result needs only
            the solution key, such as `tasks`. A result object is returned as it is.

    Returns:
        A `ScheduleResult`, `SelectionResult`, `PlanResult` or `MappingResult`, to match the problem.

    Raises:
        InputError: The source cannot be read, or is not a result for this kind of problem.
    """
    if isinstance(source, Result):
        return source
    if isinstance(source, dict):
        return _parse_result(problem, source)
    with naming(source), gc_paused():
        return _parse_result(problem, read_result(problem, Path(source)))


def read_result(problem: Problem, path: Path) -> Document:
    """Read a result's file or a dispatch table, without validating it."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return read_document(path)
    kind = kind_of(problem)
    if kind.read_table is None:
        raise InputError(f"a table holds too little of a {kind.name}'s answer; give the JSON result")
    return kind.read_table(problem, path)


def _is_figure(value: object) -> bool:
    """Whether the value is a number, or the text of one, which is how YAML's numbers reach us."""
    return isinstance(value, int | float) or (isinstance(value, str) and bool(NUMBER.fullmatch(value)))


def _parse_result(problem: Problem, document: Document) -> Result:
    """Validate a result. Our own, which has a `problem_hash`, is kept whole. Any other keeps only what is checked."""
    model = kind_of(problem).result
    if "problem_hash" in document:
        if document.get("kind") == kind_of(problem).name:
            return validated(model, document)
        # It is our result for another kind, such as a plan's for its workload, so only the solution applies.
        document = {key: document[key] for key in (model.solution_key, "status") if key in document}
    # Another tool's other keys may mean anything, except for the figures that it claims.
    kept = {key: document[key] for key in ("objective", "bound") if _is_figure(document.get(key))}
    kept |= {key: document[key] for key in model.also_checked if key in document}
    status = document.get("status")
    if document.get(model.solution_key) is not None:
        kept |= {
            model.solution_key: document[model.solution_key],
            "status": "optimal" if status == "optimal" else "feasible",
        }
    elif status in ("infeasible", "unknown"):
        kept = {"status": status}
    else:
        raise InputError(f"the key {quoted(model.solution_key)} is missing; a result holds its solution there")
    return validated(model, kept)
