"""What is worked out once about a part of a problem, and kept with it. That is safe because no part can change."""

import functools
import hashlib
from collections.abc import Callable
from typing import TypeVar

from layerplan.core.fields import Data

Part = TypeVar("Part", bound="Remembering")
Value = TypeVar("Value")


class Remembering(Data):
    # A slot, since pydantic would copy, compare and pickle anything kept in the fields' dict or a private attribute.
    __slots__ = ("_memo",)


def remembered(function: Callable[[Part], Value]) -> Callable[[Part], Value]:
    read = Remembering.__dict__["_memo"].__get__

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


@remembered
def digest(part: Remembering) -> bytes:
    return hashlib.sha256(part.model_dump_json(exclude_defaults=True).encode()).digest()
