"""YAML and JSON files as plain dicts, lists and scalars."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from layerplan.instances.errors import InputError, quoted
from layerplan.instances.files.text import read_text
from layerplan.instances.limits import ListLimits, list_name, require_at_most

Document = dict[str, Any]
SURROGATES = re.compile(r"\\(\\|ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)
"""JSON's escapes for them. Python reads one that is not in a pair, and then cannot write it."""
OPENS_AS_JSON = re.compile(r'\s*{\s*"')


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file's name, or a place in it, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_document(path: Path, most: ListLimits | None = None) -> Document:
    document = _parse(read_text(path), path.suffix.lower(), most or {})
    if not isinstance(document, dict):
        raise InputError(f"holds {quoted(document)}; it should hold `key: value` pairs")
    for keys, limit in (most or {}).items():
        require_at_most(sum(map(len, _lists_at(document, keys))), limit, list_name(keys))
    return document


def _parse(text: str, suffix: str, most: ListLimits) -> object:
    """JSON is JSON under any name, as after `-o result.txt` or through a pipe."""
    if suffix == ".json":
        return _parse_json(text)
    if OPENS_AS_JSON.match(text):
        with suppress(InputError):
            return _parse_json(text)
    from layerplan.instances.files.yaml_text import parse_yaml

    return parse_yaml(text, most)


def _lists_at(document: Document, keys: tuple[str, ...]) -> list[list[Any]]:
    found: list[Any] = [document]
    for key in keys:
        owners = (owner for item in found for owner in (item if isinstance(item, list) else [item]))
        found = [owner[key] for owner in owners if isinstance(owner, dict) and key in owner]
    return [item for item in found if isinstance(item, list)]


def _parse_json(text: str) -> object:
    if "\\u" in text and (half := next((x for x in SURROGATES.finditer(text) if x["half"]), None)):
        line = text.count("\n", 0, half.start()) + 1
        raise InputError(f"line {line}: {half[0]} is half of a character; remove it")
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        here, before = text[error.pos : error.pos + 1], text[: error.pos].rstrip()[-1:]
        cause = error.msg
        if not text[: error.pos].strip() and re.match(r"\s*(---|\w+:)", text):
            cause = "this looks like YAML, not JSON; rename the file to end in .yaml"
        elif here in ("/", "#"):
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
