"""Cache what is derived from a part of a problem on the part itself. That is safe because no part can change."""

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
    read = Memoizing.__dict__["_memo"].__get__

    @functools.wraps(function)
    def recall(part: Part) -> Value:
        try:
            known: Value = read(part)[function]
            return known
        except AttributeError:
            object.__setattr__(part, "_memo", {})
        except KeyError:
            pass
        known = read(part)[function] = function(part)
        return known

    return recall


@memoized
def digest(part: Memoizing) -> bytes:
    """Return the SHA-256 of the model's content, leaving out defaults."""
    return hashlib.sha256(part.model_dump_json(exclude_defaults=True).encode()).digest()
