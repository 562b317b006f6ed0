"""The kinds of problem: workload, selection, plan and mapping. Each module here describes one in a record, `KIND`."""

import importlib
import pkgutil

from layerplan.api.kind import Kind
from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document

_RECORDS: list[Kind] = [
    importlib.import_module(f"{__name__}.{module.name}").KIND for module in pkgutil.iter_modules(__path__)
]
KINDS = {kind.name: kind for kind in _RECORDS}
_BY_TYPE = {kind.problem: kind for kind in _RECORDS}


def kind_of_class(problem_class: type[Problem]) -> Kind:
    """Return the record for one of the problem classes, such as `Workload`."""
    if problem_class not in _BY_TYPE:
        classes = ", ".join(known.__name__ for known in _BY_TYPE)
        raise InputError(f"{problem_class!r} is no class of problem; use one of {classes}")
    return _BY_TYPE[problem_class]


def kind_of(problem: Problem) -> Kind:
    """Return the record of a problem's kind, or raise `InputError` if it is no problem."""
    for ancestor in type(problem).__mro__:
        if ancestor in _BY_TYPE:
            return _BY_TYPE[ancestor]
    raise InputError(f"expected a problem, such as `layerplan.load` returns, and got a {type(problem).__name__}")


def kind_of_document(document: Document, expected: str = "workload") -> Kind:
    """Return the kind of problem that a document's keys are most typical of.

    A file too broken to tell is read as the `expected` kind, whose messages will then help most.
    """
    return max(_RECORDS, key=lambda kind: (kind.format_score(document), kind.name == expected))
