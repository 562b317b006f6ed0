"""The array types that compiled instances and kernels use, and helpers for lists of lists in flat arrays.

A list of lists is stored as in a compressed sparse row (CSR) matrix: all members end to end in one array, and an
array `first` such that group `g` holds the positions from `first[g]` up to `first[g + 1]`.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def ints(values: ArrayLike) -> Ints:
    """Copy the values into an array of 64-bit integers, the one integer type that kernels are compiled for."""
    return np.array(values, dtype=np.int64)


def csr_offsets(counts: ArrayLike) -> Ints:
    """Return the CSR offsets of groups of these sizes: `[2, 3]` gives `[0, 2, 5]`."""
    return np.concatenate((ints([0]), np.cumsum(ints(counts))))


def csr_members(first: Ints, groups: Ints) -> Ints:
    """Return the positions of the members of each of `groups` in turn, given the CSR offsets `first`.

    With the offsets `[0, 2, 5]`, the groups `[1, 0]` give `[2, 3, 4, 0, 1]`.
    """
    sizes = np.diff(first)[groups]
    starts_in_result = np.cumsum(sizes) - sizes
    members: Ints = np.repeat(first[groups] - starts_in_result, sizes) + np.arange(sizes.sum())
    return members
