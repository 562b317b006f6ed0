"""Compare a value, and all that it holds, with its declared type."""

import dataclasses
import types
import typing
from collections import abc

from pydantic import BaseModel

PLAIN = (str, int, float, bool, type(None))


def faults(value):
    """The places where an instance of one of our classes holds something of another type than it declares."""
    return type_faults(value, type(value))


def type_faults(value, declared, place="value"):
    """Each place where the value is not exactly of its type. A NumPy scalar is no float, and no look-alike a list."""
    origin, arguments = typing.get_origin(declared), typing.get_args(declared)
    wrong = [f"{place} is {type(value).__name__}, not {declared}"]
    if origin is typing.Annotated:
        return type_faults(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        return min(
            (type_faults(value, member, place) for member in arguments), key=lambda x: (len(x) > 0, -len(str(x)))
        )
    if origin is typing.Literal:
        return [] if type(value) in PLAIN and value in arguments else wrong
    if declared is typing.Any:
        is_container = type(value) in (list, tuple, dict)
        return _faults_in_items(value, (), place) if is_container else [] if type(value) in PLAIN else wrong
    if origin in (abc.Sequence, abc.Mapping):
        return _faults_in_items(value, arguments, place) if isinstance(value, origin) else wrong
    if origin in (list, tuple, dict, set, frozenset):
        return _faults_in_items(value, arguments, place) if type(value) is origin else wrong
    if declared in PLAIN:
        return [] if type(value) is declared or (declared, type(value)) == (float, int) else wrong
    if not isinstance(value, origin or declared):
        return wrong
    return [
        fault
        for name, member in _members(type(value)).items()
        for fault in type_faults(getattr(value, name), member, f"{place}.{name}")
    ]


def _faults_in_items(container, arguments, place):
    if isinstance(container, abc.Mapping):
        keys, values = arguments or (typing.Any, typing.Any)
        items = [(key, keys, f"a key of {place}") for key in container]
        items += [(item, values, f"{place}[{key!r}]") for key, item in container.items()]
    else:
        is_record = type(container) is tuple and arguments and ... not in arguments
        members = arguments if is_record else [arguments[0] if arguments else typing.Any] * len(container)
        items = [(x, member, f"{place}[{n}]") for n, (x, member) in enumerate(zip(container, members, strict=True))]
    return [fault for item in items for fault in type_faults(*item)]


def _members(kind):
    """The declared types of the public fields and properties of one of our classes."""
    if not kind.__module__.startswith("layerplan"):
        return {}
    if issubclass(kind, BaseModel):
        members = {name: field.annotation for name, field in kind.model_fields.items()}
    elif dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
        members = typing.get_type_hints(kind)
    else:
        members = {}
    for name in dir(kind):
        member = getattr(kind, name, None) if name not in members else None
        if isinstance(member, property) and member.fget.__module__.startswith("layerplan"):
            declared = typing.get_type_hints(member.fget).get("return", typing.Any)
            members |= {} if declared is typing.Any else {name: declared}
    return {name: declared for name, declared in members.items() if not name.startswith("_")}
