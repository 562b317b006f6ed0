"""The kinds of problem: each module here holds one record, `KIND`."""

import importlib
import pkgutil

from layerplan.api.kind import Kind
from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document

_RECORDS: list[Kind] = [importlib.import_module(f"{__name__}.{x.name}").KIND for x in pkgutil.iter_modules(__path__)]
KINDS = {kind.name: kind for kind in _RECORDS}
_BY_TYPE = {kind.problem: kind for kind in _RECORDS}


def kind_of(problem: Problem) -> Kind:
    for ancestor in type(problem).__mro__:
        if ancestor in _BY_TYPE:
            return _BY_TYPE[ancestor]
    raise InputError(f"expected a problem, such as `layerplan.load` returns, and got a {type(problem).__name__}")


def kind_of_document(document: Document, expected: str = "workload") -> Kind:
    """A file too broken to tell is read as the `expected` kind, whose messages will then help most."""
    return max(_RECORDS, key=lambda kind: (kind.likeness(document), kind.name == expected))
