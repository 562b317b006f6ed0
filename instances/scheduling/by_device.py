"""The fields of a layer that give a number for each device: its times, transfers and power."""

import functools
import math
from typing import Annotated, Any

from pydantic import PlainValidator, SerializeAsAny

from layerplan.core.errors import quoted
from layerplan.core.fields import clean_name, is_blank, not_a_number


def read_amount(value: Any) -> float:
    """Read a time or a power, which must be a finite number of zero or more."""
    try:
        amount = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise ValueError(f"{amount:g} is negative; write zero or more" if amount < 0 else not_a_number(value))
    return amount + 0.0  # without the sign of -0.0


@functools.lru_cache(maxsize=256)
def _in_order(keys: tuple[object, ...]) -> list[str] | None:
    """The keys in sorted order, or None if any is not a plain name and so needs cleaning."""
    names = [key for key in keys if type(key) is str and key.isascii() and key.isidentifier()]
    return sorted(names) if len(names) == len(keys) else None


def _by_device(given: object, nested: bool = False) -> dict[str, Any]:
    """Read a number for each device, sorted by name and without the blank ones. With `nested`, each may be a table."""
    times: dict[str, Any] = {}
    # A fast path for the usual table: positive floats for the same few devices. Sending those through the general loop
    # below would take half the time of loading a large workload.
    if type(given) is dict and (order := _in_order(tuple(given))):
        for device in order:
            time = given[device]
            if type(time) is not float or not 0 < time < math.inf:
                break
            times[device] = time
        else:
            return times
        times.clear()
    if not isinstance(given, dict):
        raise ValueError(f"expected a time per device, such as {{cpu: 4.1}}, not {quoted(given)}")
    for key, value in given.items():
        if type(value) is not float and is_blank(value):
            continue
        device = clean_name(key)
        if device in times:
            raise ValueError(f"duplicate key {quoted(device)}; keep one")
        try:
            times[device] = _by_device(value) if nested and isinstance(value, dict) else read_amount(value)
        except ValueError as error:
            raise ValueError(f"for {quoted(device)}, {error}") from None
    return dict(sorted(times.items()))


def _transfers(given: object) -> dict[str, Any]:
    """Read transfers by target device, each of which is a number or a table by source device."""
    return _by_device(given, nested=True)


def _watts(given: object) -> dict[str, Any]:
    """Read watts by device."""
    if not isinstance(given, dict):
        raise ValueError(f"expected watts per device, such as {{gpu: 9.5}}, not {quoted(given)}")
    return _by_device(given)


Times = Annotated[SerializeAsAny[dict[str, float]], PlainValidator(_by_device)]
Transfers = Annotated[SerializeAsAny[dict[str, float | dict[str, float]]], PlainValidator(_transfers)]
Watts = Annotated[SerializeAsAny[dict[str, float]], PlainValidator(_watts)]
