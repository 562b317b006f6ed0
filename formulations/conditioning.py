"""A MIP as a matrix that HiGHS can be trusted with.

HiGHS computes in floating point, with absolute tolerances of about 1e-6. A coefficient near that size makes it cut off
valid solutions, and then report a bound that is false. So every MIP is relaxed until it has no such coefficient, and
its bounds are weakened by what the tolerances could hide. Where even that leaves the numbers too far apart, HiGHS's
solutions are still used, since each is checked exactly, but its proofs are not.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from layerplan.core.vectors import Floats

FEASIBILITY_TOLERANCE = 1e-6
"""HiGHS's default for `mip_feasibility_tolerance`."""
DUAL_TOLERANCE = 1e-7
"""HiGHS's default for `dual_feasibility_tolerance`."""
SMALLEST_COEFFICIENT = 100 * FEASIBILITY_TOLERANCE
"""A term that moves its row by less is dropped. Raising this makes proofs safer and the relaxation looser."""
SMALLEST_COST = 100 * DUAL_TOLERANCE
"""HiGHS may take a smaller cost for zero, so its whole effect is taken off each bound."""
LARGEST_NUMBER = 1e6
"""Past this, HiGHS itself warns that bounds and costs are too large."""


class Matrix(NamedTuple):
    """Optimise `cost` @ x + `offset`, with `row_lower` ≤ `coefficients` @ x ≤ `row_upper` and `lower` ≤ x ≤ `upper`."""

    coefficients: Any
    """A SciPy sparse matrix, stored by column."""
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    is_integer: np.ndarray
    cost: Floats
    offset: float
    cost_scale: float
    """The model's own objective is this many times the matrix's."""

    def supports_proofs(self) -> bool:
        """Whether all numbers are in the range where HiGHS's bounds and its `infeasible` can be trusted."""
        sizes = np.abs(self.coefficients.data)
        limits = np.abs(np.concatenate((self.row_lower, self.row_upper, self.lower, self.upper)))
        largest = max(sizes.max(initial=0.0), limits[np.isfinite(limits)].max(initial=0.0))
        return bool(sizes.min(initial=1.0) >= SMALLEST_COEFFICIENT and largest <= LARGEST_NUMBER)

    def bound_error(self) -> float:
        """How far the tolerances can move a bound the wrong way, in the matrix's objective.

        HiGHS may treat a continuous variable as fixed where its range is within the tolerance, and a tiny cost as zero.
        """
        sizes = np.abs(self.cost)
        ranges = np.minimum(self.upper - self.lower, LARGEST_NUMBER)
        from_fixing = FEASIBILITY_TOLERANCE * (1 + sizes[~self.is_integer].sum())
        from_costs = np.where(sizes < SMALLEST_COST, sizes, 0.0) @ ranges
        return float(from_fixing + from_costs)


def conditioned(form: Any) -> Matrix:
    """The matrix of a model that Pyomo has compiled, with costs around 1 and without negligible coefficients."""
    cost = form.c.toarray()[0]
    sizes = np.abs(cost[cost != 0])
    # The geometric mean of the extreme costs, unless dividing by that would leave a cost over LARGEST_NUMBER.
    scale = max(math.sqrt(sizes.min()) * math.sqrt(sizes.max()), sizes.max() / LARGEST_NUMBER) if sizes.size else 1.0
    side = np.array([int(row.bound_type) for row in form.rows])  # 1 for ≤ rhs, -1 for ≥ rhs, 0 for = rhs
    rhs = np.array(form.rhs, dtype=float)
    matrix = Matrix(
        coefficients=form.A,
        row_lower=np.where(side > 0, -math.inf, rhs),
        row_upper=np.where(side < 0, math.inf, rhs),
        lower=np.array([-math.inf if column.lb is None else column.lb for column in form.columns], dtype=float),
        upper=np.array([math.inf if column.ub is None else column.ub for column in form.columns], dtype=float),
        is_integer=np.array([column.is_integer() for column in form.columns], dtype=bool),
        cost=cost / scale,
        offset=form.c_offset[0] / scale,
        cost_scale=scale,
    )
    _drop_negligible_terms(matrix)
    return matrix


def _drop_negligible_terms(matrix: Matrix) -> None:
    """Remove each term that can hardly move its row, and widen the row by as much. No solution is lost."""
    entries = matrix.coefficients
    entries.eliminate_zeros()
    columns = np.repeat(np.arange(len(matrix.cost)), np.diff(entries.indptr))  # by entry
    largest_value = np.maximum(np.abs(matrix.lower), np.abs(matrix.upper))
    negligible = np.flatnonzero(np.abs(entries.data) * largest_value[columns] < SMALLEST_COEFFICIENT)
    rows = entries.indices[negligible]
    variables = columns[negligible]
    # [2, term]: the value of each negligible term at its variable's lower and upper bound.
    extremes = entries.data[negligible] * np.array([matrix.lower[variables], matrix.upper[variables]])
    np.subtract.at(matrix.row_lower, rows, extremes.max(axis=0))
    np.subtract.at(matrix.row_upper, rows, extremes.min(axis=0))
    entries.data[negligible] = 0.0
    entries.eliminate_zeros()
