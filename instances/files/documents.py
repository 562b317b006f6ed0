"""YAML and JSON files as plain dicts, lists and scalars."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from layerplan.instances.errors import InputError, quoted
from layerplan.instances.files.text import read_text

Document = dict[str, Any]


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file's name, or a place in it, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_document(path: Path) -> Document:
    text = read_text(path)
    if path.suffix.lower() == ".json":
        document = _parse_json(text)
    else:
        from layerplan.instances.files.yaml_text import parse_yaml

        document = parse_yaml(text)
    if not isinstance(document, dict):
        raise InputError(f"holds {quoted(document)}; it should hold `key: value` pairs")
    return document


def _parse_json(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        here, before = text[error.pos : error.pos + 1], text[: error.pos].rstrip()[-1:]
        cause = error.msg
        if here in ("/", "#"):
            cause = "JSON allows no comments; remove this one"
        elif here in ("]", "}") and before == ",":
            cause = "JSON allows no comma after the last item; remove it"
        raise InputError(f"line {error.lineno}, column {error.colno}: {cause}") from None
    except RecursionError:
        raise InputError("is nested too deeply") from None
    except ValueError as error:  # a duplicate key, or an integer of thousands of digits
        raise InputError(str(error)) from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Document:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f" of {quoted(mapping['name'])}" if "name" in mapping else ""
        raise InputError(f"duplicate key {quoted(key)}{owner}; keep one")
    return mapping
