"""Infeasibility certificates about one chain, whose limit is too short even with the board to its tasks alone."""

from layerplan.core.errors import quoted
from layerplan.instances.scheduling.chain_rows import least_work
from layerplan.instances.scheduling.compiled import CompiledWorkload


def chain_past_limit(compiled: CompiledWorkload) -> str | None:
    """Say which chain cannot keep a limit, if the lower bound on its age or its reaction shows that."""
    chains = compiled.relaxed.chains
    measures = ("age", chains.least_age, chains.max_age), ("reaction", chains.least_reaction, chains.max_reaction)
    for index, chain in enumerate(compiled.chains):
        for measure, least, limit in measures:
            if least[index] <= limit[index]:
                continue
            work = least_work(compiled.relaxed, index)
            parts = "its tasks take that long one after another"
            remedies = "or use lighter networks"
            if least[index] > work:
                parts = (
                    f"its tasks take {compiled.show(work)} one after another, and at their rates data can wait "
                    f"{compiled.show(least[index] - work)} for the next job"
                )
                remedies = "raise the slowest task's rate, or use lighter networks"
            return (
                f"The {measure} of the chain {quoted(chain.name)} is at least {compiled.show(least[index])}, and its "
                f"`max_{measure}` is {compiled.show(limit[index])}: {parts}. Lengthen the limit, {remedies}."
            )
    return None
