"""The typed values that accelerators and tasks share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, SerializeAsAny

from layerplan.core.errors import quoted
from layerplan.core.fields import Name, clean_name


def _names(given: object) -> tuple[str, ...]:
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    return tuple(map(clean_name, given if isinstance(given, list | tuple) else [given]))


def _pair(given: object) -> tuple[str, str]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        found = f"a list of {len(given)}" if isinstance(given, list | tuple) else quoted(given)
        raise ValueError(f"a link is two elements' names, such as [p0, p1], not {found}")
    return clean_name(given[0]), clean_name(given[1])


def _a_list(given: object) -> object:
    if isinstance(given, str | dict | int | float):
        raise ValueError(f"expected a list such as [a, b], not {quoted(given)}")
    return given


def is_graph(given: Any) -> bool:
    """Return whether this is a NetworkX graph, without importing NetworkX."""
    return hasattr(given, "is_directed") and hasattr(given, "nodes")


def attributes(found: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Pick the given keys from the attributes of a NetworkX graph or node, and ignore any others."""
    return {key: found[key] for key in keys if key in found}


Names = Annotated[SerializeAsAny[tuple[str, ...]], PlainValidator(_names)]
"""A list of names, or one name alone."""
Link = Annotated[SerializeAsAny[tuple[Name, Name]], PlainValidator(_pair)]
A_LIST = BeforeValidator(_a_list)
"""Refuses a single value where a list belongs. Lists are kept as tuples, so that cached results stay true."""
