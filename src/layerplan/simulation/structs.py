"""Arrays of structs, for the simulation's kernels.

The kernels use several fields of one item at a time. An array for each field is much slower, since each access then
loads the array's address and tests for a negative index.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Structs = NDArray[Any]
"""An array of structs. In a kernel an item is a reference, so setting one of its fields changes the array."""


def structs(layout: type, length: int, **columns: ArrayLike) -> Structs:
    """Make an array with the `int` and `float` fields that `layout` declares. Those not in `columns` are 0."""
    array = np.zeros(length, dtype=np.dtype(list(layout.__annotations__.items()), align=True))
    for name, column in columns.items():
        array[name] = column
    return array
