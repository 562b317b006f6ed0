"""Other tools' files as ours.

Each module here is one format of `layerplan import`, named as the module is, with hyphens for underscores. It has
`read(paths: list[Path]) -> Document`, and the first line of its docstring is its help.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Protocol, cast

from layerplan.instances.errors import InputError, unknown
from layerplan.instances.files.documents import Document


class Importer(Protocol):
    def read(self, paths: list[Path]) -> Document: ...


def formats() -> list[str]:
    return [found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def importer(name: str) -> Importer:
    if name not in formats():
        raise InputError(unknown("format", name, formats()))
    return cast(Importer, importlib.import_module(f"{__name__}.{name.replace('-', '_')}"))
