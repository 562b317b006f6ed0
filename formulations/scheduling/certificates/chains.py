"""Infeasibility certificates about one chain, whose limit is too short even if its tasks have the board alone.

A chain is a path of tasks from a sensor to an output. Its *age* is how old the data behind an output can be, and its
*reaction* is how long an event can take to reach an output.
"""

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.chain_rows import least_work
from layerplan.instances.scheduling.compiled import CompiledWorkload


def chain_past_limit(compiled: CompiledWorkload) -> str | None:
    """Say which chain cannot keep a limit, if the lower bound on its age or its reaction shows that."""
    chains = compiled.relaxed.chains
    for index in range(chains.num_chains):
        if chains.least_age[index] > chains.max_age[index]:
            return _describe(compiled, index, "age", chains.least_age[index], chains.max_age[index])
        if chains.least_reaction[index] > chains.max_reaction[index]:
            return _describe(compiled, index, "reaction", chains.least_reaction[index], chains.max_reaction[index])
    return None


def _describe(compiled: CompiledWorkload, chain: int, measure: str, least: int, limit: int) -> str:
    """Word the certificate for a chain whose age or reaction, the `measure`, is at least `least` ticks."""
    work = least_work(compiled.relaxed, chain)
    parts = "its tasks take that long one after another"
    remedies = "or use lighter networks"
    if least > work:
        parts = (
            f"its tasks take {compiled.show(work)} one after another, and at their rates data can wait "
            f"{compiled.show(least - work)} for the next job"
        )
        remedies = "raise the slowest task's rate, or use lighter networks"
    return (
        f"The {measure} of the chain {quoted(compiled.chains[chain].name)} is at least {compiled.show(least, limit)}, "
        f"and its `max_{measure}` is {compiled.show(limit, least)}: {parts}. Lengthen the limit, {remedies}."
    )
