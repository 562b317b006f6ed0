"""A cache for functions of one part of a problem, such as its accelerator or its task.

Each result is stored on the part that it was computed from, and lives as long as that part. Parts are immutable, so a
result never goes stale.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import TypeVar

from layerplan.core.fields import Data

Part = TypeVar("Part", bound="Memoizing")
Value = TypeVar("Value")


class Memoizing(Data):
    """An immutable model on which `memoized` functions can keep their results."""

    # A slot, since pydantic would copy, compare and pickle anything kept in the fields' dict or a private attribute.
    __slots__ = ("_memo",)


def memoized(function: Callable[[Part], Value]) -> Callable[[Part], Value]:
    """Decorate a function of one model, so that it runs once for each instance."""
    # `memo_of(part)` is `part._memo`, read through the slot's descriptor. While the slot is empty, the plain spelling
    # would go through pydantic's slow `__getattr__` before it raised `AttributeError`.
    memo_of = Memoizing.__dict__["_memo"].__get__

    @functools.wraps(function)
    def recall(part: Part) -> Value:
        try:
            known: Value = memo_of(part)[function]
            return known
        except AttributeError:  # nothing is cached on this part yet
            object.__setattr__(part, "_memo", {})
        except KeyError:  # only other functions' results are
            pass
        known = memo_of(part)[function] = function(part)
        return known

    return recall


@memoized
def digest(part: Memoizing) -> bytes:
    """Return the SHA-256 of the model's content, leaving out defaults."""
    return hashlib.sha256(part.model_dump_json(exclude_defaults=True).encode()).digest()
