"""The array types that array forms and kernels are made of."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def ints(values: ArrayLike) -> Ints:
    return np.array(values, dtype=np.int64)


def firsts(counts: ArrayLike) -> Ints:
    """Where each group starts when groups of these sizes are laid end to end, and then where the last one ends."""
    return np.concatenate((ints([0]), np.cumsum(ints(counts))))


def gathered(first: Ints, groups: Ints) -> Ints:
    """The members of each of `groups` in turn, where `first` says where each group starts."""
    sizes = np.diff(first)[groups]
    ends = np.cumsum(sizes)
    members: Ints = np.repeat(first[groups] - (ends - sizes), sizes) + np.arange(sizes.sum())
    return members
