"""Find the chains and the capacities that keep some tasks from having a schedule, if they would have one without.

A conflict is a set of tasks that has no schedule. It is `proven` if that is known, and not just that a search failed.
"""

from typing import NamedTuple

from layerplan.core.budget import Budget
from layerplan.core.errors import listed, quoted
from layerplan.instances.scheduling.compiled import CompiledWorkload, compile_workload
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.result import Conflict
from layerplan.strategies.deletion_filter import minimal_failing_subset
from layerplan.strategies.scheduling.conflict import prove_infeasible
from layerplan.strategies.scheduling.quick_search import quick_search

SEARCH_SHARE = 0.4
"""The share of the time left that the search gets for one set of limits."""


class Limit(NamedTuple):
    """The limits of one chain, or the capacity of one resource."""

    is_chain: bool
    name: str


def keeping(workload: Workload, kept: list[Limit]) -> Workload:
    """The workload without the chains and the capacities that are not `kept`."""
    chains = [chain for chain in workload.chains if Limit(True, chain.name) in kept]
    capacity = {name: amount for name, amount in workload.capacity.items() if Limit(False, name) in kept}
    return workload.model_copy(update={"chains": chains, "capacity": capacity})


def with_binding_limits(compiled: CompiledWorkload, conflict: Conflict, budget: Budget) -> Conflict:
    """Add to a conflict as few chains and capacities as still leave its tasks without a schedule.

    Nothing is added unless the tasks get a schedule once all limits are lifted. A proven conflict stays proven with
    only the limits that are added.
    """
    names = frozenset(conflict.tasks)
    limits = [Limit(False, name) for name in compiled.workload.capacity]
    limits += [Limit(True, chain.name) for chain in compiled.chains if chain.limits() and names.issuperset(chain.path)]

    def compiled_with(kept: list[Limit]) -> CompiledWorkload:
        return compile_workload(keeping(compiled.workload, kept), compiled.goal, only=names)

    def still_fail(kept: list[Limit]) -> bool:
        rest = compiled_with(kept)
        if quick_search(rest, budget, SEARCH_SHARE) is not None:
            return False
        return bool(prove_infeasible(rest, budget)) if conflict.proven else not budget.spent

    if not limits or quick_search(compiled_with([]), budget, SEARCH_SHARE) is None:
        return conflict
    binding = minimal_failing_subset(limits, still_fail, budget)
    chains = [limit.name for limit in binding if limit.is_chain]
    capacities = [limit.name for limit in binding if not limit.is_chain]
    return conflict.model_copy(update={"chains": chains, "capacities": capacities})


def describe_binding_limits(conflict: Conflict) -> str:
    """Say which chains and capacities a conflict is due to."""
    parts = []
    if conflict.chains:
        parts.append(f"the limits of the chain{'s' * (len(conflict.chains) > 1)} {listed(conflict.chains)}")
    parts += [f"the capacity of {quoted(name)}" for name in conflict.capacities]
    verdict = "no schedule also keeps" if conflict.proven else "no schedule was found that also keeps"
    return f"The deadlines can be met, but {verdict} {' and '.join(parts)}."
