"""Quick proofs that there is no placement, each with what would help, in the user's own names."""

from itertools import combinations

import numpy as np

from layerplan.core.errors import OutOfTimeError, listed, quoted
from layerplan.formulations.mapping.cycles import neighbours_of, odd_cycles
from layerplan.instances.mapping.arrays import packed, sizes_of
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.filling import capacity

MOST_KINDS_COMBINED = 6
MORE_HOPS = "Raise max_hops, or set it to auto."


def shortage(compiled: CompiledMapping) -> str | None:
    """Too few elements for some kinds of node, which no hop limit mends."""
    nodes, kinds = len(compiled.shape.names), range(len(compiled.shape.kinds))
    if nodes > compiled.fabric.size:
        return (
            f"The task has {nodes} nodes, and the accelerator only {compiled.fabric.size} elements. {_fuse(compiled)}"
        )
    sizes = range(1, len(kinds) + 1) if len(kinds) <= MOST_KINDS_COMBINED else (1, len(kinds))
    wanted = np.bincount(compiled.shape.kind)
    for group in (list(group) for size in sizes for group in combinations(kinds, size)):
        if (available := _available(compiled, group)) < wanted[group].sum():
            return _explain_shortage(compiled, group, int(wanted[group].sum()), available)
    return None


def _available(compiled: CompiledMapping, kinds: list[int]) -> int:
    ground = compiled.arrays.ground
    return capacity(ground._replace(fits=ground.fits[kinds]), np.zeros(len(ground.quota), int))


def _explain_shortage(compiled: CompiledMapping, group: list[int], wanted: int, available: int) -> str:
    fabric, problem, kinds = compiled.fabric, compiled.problem, [compiled.shape.kinds[kind] for kind in group]
    everything = packed(np.ones(fabric.size, np.bool_))
    suitable = np.bitwise_or.reduce([fabric.fitting(kind, everything) for kind in kinds])
    needs = " or ".join(
        " and ".join([*map(quoted, needs), *["a link to itself"] * looped]) or "any element" for needs, looped in kinds
    )
    if not (total := int(sizes_of(suitable))):
        node = compiled.shape.names[compiled.shape.kind.tolist().index(group[0])]
        offered = listed(sorted({need for supports in set(fabric.chip.supports) for need in supports or ()}))
        lack = f"Node {quoted(node)} needs {needs}, which no element offers"
        return f"{lack}{f' (they support {offered})' if offered else ''}. Add such an element, or change the node."
    hot = total - int(sizes_of(suitable & fabric.cool(problem.max_temperature)))
    held = total - hot - available
    causes, remedies = [f"{total} suit"], ["Add elements"]
    if hot:
        causes.append(f"{hot} of those {'is' if hot == 1 else 'are'} over {problem.max_temperature:g} degrees")
        remedies.append("raise max_temperature")
    if held:
        causes.append(f"running tasks cannot spare {held}")
        remedies.append("raise the task's priority or the running tasks' slack")
    demand = f"{wanted} nodes need" if wanted > 1 else "1 node needs"
    detail = f" ({'; '.join(causes)})" if hot or held else ""
    advice = f"{', or '.join(remedies)}. {_fuse(compiled) if available else ''}".rstrip()
    return f"{demand} {needs}, but only {available} such elements can be had{detail}. {advice}"


def _fuse(compiled: CompiledMapping) -> str:
    stages = min(_available(compiled, list(range(len(compiled.shape.kinds)))), len(compiled.shape.names) * 3 // 4)
    return f"`layerplan fuse --stages {max(1, stages)}` fuses neighbouring nodes into fewer, balanced stages."


def misfit(compiled: CompiledMapping) -> str | None:
    """A part of the task's shape that the accelerator cannot hold within the hop limit."""
    (graph, reach, _), names = compiled.arrays, compiled.shape.names
    node_of, within = np.repeat(np.arange(len(names)), np.diff(graph.first)), np.diff(reach.first)
    for side, verb in enumerate(("sends to", "receives from") if reach.back else ("is joined to",)):
        degrees = np.bincount(node_of[graph.side[: len(node_of)] == side], minlength=1)
        most = within[side * reach.back :][: compiled.fabric.size].max()
        if degrees.max() > most:
            return (
                f"Node {quoted(names[degrees.argmax()])} {verb} {degrees.max()} others (its degree), "
                f"but no element has more than {most} within {compiled.hops} hop{'s' * (compiled.hops > 1)}."
            )
    if reach.limit == 1 and compiled.fabric.is_bipartite and (cycle := _odd_cycle(compiled)):
        return (
            f"Nodes {listed(names[node] for node in cycle[:-1])} form an odd cycle of {len(cycle) - 1} edges, "
            "but every cycle of the accelerator's links is even."
        )
    return None


def _odd_cycle(compiled: CompiledMapping) -> list[int] | None:
    try:
        return next(odd_cycles(neighbours_of(compiled), compiled.budget), None)
    except OutOfTimeError:
        return None
