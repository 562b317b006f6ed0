"""How Python and kernels call each other."""

from typing import NamedTuple

import numpy as np
import pytest

from layerplan.core.jit.decorators import entry_point, kernel


class Totals(NamedTuple):
    sums: np.ndarray
    factor: int


class Work(NamedTuple):
    values: np.ndarray
    first: Totals
    second: Totals


@kernel
def add_up(values, totals):
    for value in values:
        totals.sums[0] += totals.factor * value


@entry_point
def add_up_twice(work, use_second):
    add_up(work.values, work.first)
    add_up(work.values, work.second if use_second else work.first)


def test_calling_a_kernel_from_python_is_an_ordinary_error():
    with pytest.raises(TypeError, match="only other kernels can call add_up"):
        add_up(np.ones(1), Totals(np.zeros(1), 1))


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
@pytest.mark.parametrize(("use_second", "expected"), [(True, [6, 60]), (False, [12, 0])])
def test_kernels_write_through_nested_tuples_of_any_field_types(dtype, use_second, expected):
    sums = np.zeros(2, dtype)
    add_up_twice(Work(np.array([1, 2, 3], dtype), Totals(sums[:1], 1), Totals(sums[1:], 10)), use_second)
    assert sums.tolist() == expected


def test_tuples_may_share_an_array():
    sums = np.ones(1, np.int64)
    add_up_twice(Work(sums, Totals(sums, 1), Totals(sums, 10)), True)
    assert sums.tolist() == [22]
