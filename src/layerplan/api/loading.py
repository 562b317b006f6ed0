"""Problems and results from files."""

import os
from pathlib import Path
from typing import Any

from layerplan.api.kinds import kind_of, kind_of_document
from layerplan.core import limits
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import NUMBER, Problem
from layerplan.core.files.documents import Document, naming, read_document
from layerplan.core.memory import without_collection
from layerplan.core.result import Result
from layerplan.core.validation import validated

FilePath = str | os.PathLike[str]


def load(path: FilePath, expected: str = "workload") -> Any:
    """Read a YAML or JSON problem file. Raises `InputError` with the place and the fix of any mistake in it.

    The file's keys tell its kind. If they do not, it is read as the `expected` kind.
    """
    path = Path(path)
    with naming(path), without_collection():
        document = read_document(path, limits.PROBLEM_LISTS)
        if "problem_hash" in document:
            raise InputError("is a result; give the problem's file here")
        problem = kind_of_document(document, expected).parse(document, path.parent)
    problem.read_from(path)
    return problem


def load_result(problem: Problem, source: Result | Document | FilePath) -> Result:
    """A result for `problem`, from a file or a dict. Of another tool's result, only the solution key is needed."""
    if isinstance(source, Result):
        return source
    if isinstance(source, dict):
        return _parse_result(problem, source)
    with naming(source), without_collection():
        return _parse_result(problem, read_result(problem, Path(source)))


def read_result(problem: Problem, path: Path) -> Document:
    """A result's file or a dispatch table, not yet validated."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return read_document(path)
    if not (read_table := kind_of(problem).read_table):
        raise InputError(f"a table holds too little of a {kind_of(problem).name}'s answer; give the JSON result")
    return read_table(problem, path)


def _is_figure(value: object) -> bool:
    """In YAML, a number is text too."""
    return isinstance(value, int | float) or (isinstance(value, str) and bool(NUMBER.fullmatch(value)))


def _parse_result(problem: Problem, document: Document) -> Result:
    model = kind_of(problem).result
    if "problem_hash" in document:
        if document.get("kind") == kind_of(problem).name:
            return validated(model, document)
        # Such as a plan's result for its workload, of which only the solution applies.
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
