"""YAML and JSON files as plain dicts, lists and scalars."""

import re
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from layerplan.core.errors import InputError, quoted
from layerplan.core.files.json_text import parse_json
from layerplan.core.files.text import read_text
from layerplan.core.limits import ListLimits, list_name, require_at_most

Document = dict[str, Any]
"""The content of a file before validation."""
OPENS_AS_JSON = re.compile(r'\s*{\s*"')


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file's name, or a place in it, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_document(path: Path, most: ListLimits | None = None) -> Document:
    """Read a YAML or JSON file of `key: value` pairs. `most` limits the lengths of the lists in it."""
    document = _parse(read_text(path), path.suffix.lower(), most or {})
    if not isinstance(document, dict):
        raise InputError(f"holds {quoted(document)}; it should hold `key: value` pairs")
    for keys, limit in (most or {}).items():
        require_at_most(sum(map(len, _lists_at(document, keys))), limit, list_name(keys))
    return document


def _parse(text: str, suffix: str, most: ListLimits) -> object:
    """Parse JSON or YAML. Text that is valid JSON is read as JSON under any name, as after `-o result.txt`."""
    if suffix == ".json":
        return parse_json(text)
    if OPENS_AS_JSON.match(text):
        with suppress(InputError):
            return parse_json(text)
    from layerplan.core.files.yaml_text import parse_yaml

    return parse_yaml(text, most)


def _lists_at(document: Document, keys: tuple[str, ...]) -> list[Sized]:
    """Return every list or mapping at the path `keys`. For ("tasks", "layers"), that is each task's list of layers."""
    found: list[Any] = [document]
    for key in keys:
        owners = (owner for item in found for owner in (item if isinstance(item, list) else [item]))
        found = [owner[key] for owner in owners if isinstance(owner, dict) and key in owner]
    return [item for item in found if isinstance(item, list | dict)]
