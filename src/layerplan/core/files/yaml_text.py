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
    """How many values the file held before it, with aliases expanded."""
    is_list: bool = True
    keys: tuple[str, ...] = ()
    """The path of keys that leads to it."""
    capacity: float = math.inf
    """How many items it may hold. In a mapping, a key and its value are two."""
    items: list[Any] = field(default_factory=list)
    """What has been read of it. In a mapping, keys and values alternate."""


def parse_yaml(text: str, most: limits.ListLimits | None = None) -> object:
    """Return the value that YAML text holds, or raise `InputError`. `most` limits the lengths of its lists."""
    # Web pages and word processors put no-break spaces where YAML needs plain ones.
    text = text.replace("\u00a0", " ")
    try:
        return _assemble(text, most or {})
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        line = mark.line
        column = mark.column
        cause = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
        if "\t" in "".join(text.splitlines()[line : line + 1])[: column + 1]:
            cause = "YAML allows no tab here; indent with spaces"
        raise InputError(f"line {line + 1}, column {column + 1}: {cause}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"holds a control character near position {error.position}; remove it") from None


def _assemble(text: str, most: limits.ListLimits) -> object:
    """Build the document from the parser's events.

    Lists are counted on the way, since parsing a whole file that is far past a limit would take half a minute.
    """
    documents = _Collection(anchor=None, line=0, values_before=0)  # the file, as a list of its YAML documents
    unfinished = [documents]  # a stack, with the innermost collection last
    inner = documents
    items = inner.items
    anchors: dict[str, tuple[object, int]] = {}  # each anchor's value, and how many values that holds
    counts = dict.fromkeys(most, 0)  # the items in the finished lists at each limited path
    values = 0  # all values so far, with aliases expanded
    aliased = 0  # how many of those values came from aliases
    event: Any
    # An event that completes a value sets `value`, its `anchor` and its `size`, the number of values in it. The end of
    # the loop's body then adds that value to the innermost collection.
    for event in iter(yaml.CBaseLoader(text).get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = event.value
            anchor = event.anchor
            size = 1
            values += 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            limits.require_at_most(len(unfinished), limits.NESTING, "levels of nesting")
            keys = inner.keys
            is_list = kind is yaml.SequenceStartEvent
            if not inner.is_list:
                # After an odd number of items, the last is the key whose value starts here.
                keys += (items[-1] if len(items) % 2 and type(items[-1]) is str else "",)
            inner = _Collection(event.anchor, event.start_mark.line + 1, values, is_list, keys)
            if keys in most and not unfinished[-1].is_list:
                inner.capacity = (most[keys] - counts[keys]) * (1 if is_list else 2)
            unfinished.append(inner)
            items = inner.items
            values += 1
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            ended = unfinished.pop()
            value = ended.items if ended.is_list else _mapping(ended)
            anchor = ended.anchor
            size = values - ended.values_before
            inner = unfinished[-1]
            items = inner.items
            if ended.capacity != math.inf:
                counts[ended.keys] += len(value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise InputError(f"line {event.start_mark.line + 1}: no &{event.anchor} ends above this alias")
            value, size = anchors[event.anchor]
            anchor = None
            values += size
            aliased += size
            limits.require_at_most(aliased, limits.ALIASED_VALUES, "values behind its aliases")
        else:
            continue
        if anchor:
            anchors[anchor] = value, size
        items.append(value)
        if len(items) > inner.capacity:
            # This call always raises, with the usual message for a limit.
            limits.require_at_most(counts[inner.keys] + len(items), most[inner.keys], limits.list_name(inner.keys))
    found = [document for document in documents.items if document != ""]
    if len(found) != 1:
        raise InputError(f"holds {len(found)} YAML documents; it should hold one")
    return found[0]


def _mapping(collection: _Collection) -> dict[str, Any]:
    """Pair up a finished mapping's keys and values, and apply its merge key."""
    mapping: dict[str, Any] = {}
    for key, value in zip(collection.items[::2], collection.items[1::2], strict=True):
        if not isinstance(key, str):
            raise InputError(f"line {collection.line}: a key is {quoted(key)}; it should be a name")
        if key in mapping:
            raise InputError(f"duplicate key {quoted(key)} in the mapping from line {collection.line}; keep one")
        if value == "" and key.isdigit():  # YAML reads {cpu: 4,1} as `cpu: 4` and a key `1` with no value
            raise InputError(f"line {collection.line}: the comma before {key} splits a number; use a decimal point")
        mapping[key] = value
    merged = mapping.pop(MERGE_KEY, [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise InputError(f"line {collection.line}: {MERGE_KEY} needs a mapping, not {quoted(defaults)}")
        mapping = defaults | mapping
    return mapping
