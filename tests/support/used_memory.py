"""Memory with leftovers in it, which shows whether code reads an array before it has written to it."""

import numpy as np


def _with_leftovers(allocate):
    def allocate_used(*arguments, **keywords):
        array = allocate(*arguments, **keywords)
        if not array.dtype.hasobject:
            array.ravel(order="K").view(np.uint8)[:] = 0xC5
        return array

    return allocate_used


def allocate_used_memory(monkeypatch):
    """Make `numpy.empty` and `empty_like` return large negative numbers until the test ends."""
    monkeypatch.setattr(np, "empty", _with_leftovers(np.empty))
    monkeypatch.setattr(np, "empty_like", _with_leftovers(np.empty_like))
