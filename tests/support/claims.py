"""Whether a result's status and bound are true, given the best valid answer that is known."""

ROUNDING = 1e-9
"""The share of an objective by which a bound may be off, as both are floating-point sums."""
GAP = 1e-4
"""What `optimal` allows."""


def false_claims(result, best):
    """What is untrue in `result`, given the objective of the best valid answer known, or None."""
    if best is None:
        return []
    if result.status == "infeasible":
        return [f"infeasible, though {best} is valid"]
    sign, claims = 1 if result.sense == "min" else -1, []
    if result.bound is not None and sign * (result.bound - best) > ROUNDING * abs(best):
        claims.append(f"the bound {result.bound} is beaten by {best}")
    if result.status == "optimal" and sign * (result.objective - best) > GAP * abs(result.objective):
        claims.append(f"the optimum {result.objective} is beaten by {best}")
    return claims
