"""YAML with every scalar left a string, so that `no` and `1.10` stay names.

The document is assembled from the parser's events because PyYAML's own composer accepts duplicate keys, expands aliases
without limit and overflows the C stack on deep nesting.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import yaml

from layerplan.core import limits
from layerplan.core.errors import InputError, quoted

MERGE_KEY = "<<"


@dataclass(slots=True)
class _Collection:
    """A list or mapping whose end has not been read yet."""

    anchor: str | None
    line: int
    values_before: int
    is_list: bool = True
    keys: tuple[str, ...] = ()
    """Those that lead to it."""
    room: float = math.inf
    """How many items it may hold. In a mapping, a key and its value are two."""
    items: list[Any] = field(default_factory=list)


def parse_yaml(text: str, most: limits.ListLimits | None = None) -> object:
    # Web pages and word processors put no-break spaces where YAML needs plain ones.
    text = text.replace("\u00a0", " ")
    try:
        return _assemble(text, most or {})
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        line, column = mark.line, mark.column
        cause = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
        if "\t" in "".join(text.splitlines()[line : line + 1])[: column + 1]:
            cause = "YAML allows no tab here; indent with spaces"
        raise InputError(f"line {line + 1}, column {column + 1}: {cause}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"holds a control character near position {error.position}; remove it") from None


def _assemble(text: str, most: limits.ListLimits) -> object:
    """Lists are counted on the way, since parsing a whole file that is far past a limit would take half a minute."""
    documents = inner = _Collection(None, 0, 0)
    unfinished, items = [documents], documents.items
    anchors: dict[str, tuple[object, int]] = {}
    counts = dict.fromkeys(most, 0)
    values = aliased = 0
    event: Any
    for event in iter(yaml.CBaseLoader(text).get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value, anchor, size = event.value, event.anchor, 1
            values += 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            limits.require_at_most(len(unfinished), limits.NESTING, "levels of nesting")
            keys, is_list = inner.keys, kind is yaml.SequenceStartEvent
            if not inner.is_list:
                keys += (items[-1] if len(items) % 2 and type(items[-1]) is str else "",)
            inner = _Collection(event.anchor, event.start_mark.line + 1, values, is_list, keys)
            if keys in most and not unfinished[-1].is_list:
                inner.room = (most[keys] - counts[keys]) * (1 if is_list else 2)
            unfinished.append(inner)
            items, values = inner.items, values + 1
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            ended, inner = unfinished.pop(), unfinished[-1]
            value, items = items if ended.is_list else _mapping(ended), inner.items
            anchor, size = ended.anchor, values - ended.values_before
            if ended.room != math.inf:
                counts[ended.keys] += len(value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise InputError(f"line {event.start_mark.line + 1}: no &{event.anchor} ends above this alias")
            (value, size), anchor = anchors[event.anchor], None
            values, aliased = values + size, aliased + size
            limits.require_at_most(aliased, limits.ALIASED_VALUES, "values behind its aliases")
        else:
            continue
        if anchor:
            anchors[anchor] = value, size
        items.append(value)
        if len(items) > inner.room:
            limits.require_at_most(counts[inner.keys] + len(items), most[inner.keys], limits.list_name(inner.keys))
    found = [document for document in documents.items if document != ""]
    if len(found) != 1:
        raise InputError(f"holds {len(found)} YAML documents; it should hold one")
    return found[0]


def _mapping(collection: _Collection) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(collection.items[::2], collection.items[1::2], strict=True):
        if not isinstance(key, str):
            raise InputError(f"line {collection.line}: a key is {quoted(key)}; it should be a name")
        if key in mapping:
            raise InputError(f"duplicate key {quoted(key)} in the mapping from line {collection.line}; keep one")
        if value == "" and key.isdigit():  # what YAML makes of {cpu: 4,1}
            raise InputError(f"line {collection.line}: the comma before {key} splits a number; use a decimal point")
        mapping[key] = value
    merged = mapping.pop(MERGE_KEY, [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise InputError(f"line {collection.line}: {MERGE_KEY} needs a mapping, not {quoted(defaults)}")
        mapping = defaults | mapping
    return mapping
