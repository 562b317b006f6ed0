"""Infeasibility certificates: quick proofs that there is no placement, each with what would help.

A placement gives each node of the task its own processing element of the accelerator, with the two ends of each edge
within the hop limit of each other. Nodes of one *kind* have the same needs, and so fit the same elements.
"""

from itertools import combinations

import numpy as np

from layerplan.core.errors import OutOfTimeError, listed, quoted
from layerplan.formulations.mapping.cycles import neighbours_of, odd_cycles
from layerplan.instances.mapping.arrays import packed, sizes_of
from layerplan.instances.mapping.compiled import CompiledMapping
from layerplan.instances.mapping.filling import capacity

MOST_KINDS_COMBINED = 6
"""With up to this many kinds of node every subset is tested, so each one more doubles the work."""
FUSED_SHARE = 0.75
"""The most stages that the advice to fuse suggests, as a share of the nodes.

It is below 1 so that the advice fuses some nodes even where only one kind of element is short.
"""
MORE_HOPS = "Raise max_hops, or set it to auto."


def shortage_certificate(compiled: CompiledMapping) -> str | None:
    """Explain that some kinds of node have too few elements (Hall's condition), or return None.

    No hop limit can cure a shortage.
    """
    nodes = len(compiled.pattern.names)
    kinds = range(len(compiled.pattern.kinds))
    if nodes > compiled.target_graph.size:
        return (
            f"The task has {nodes} nodes, and the accelerator only {compiled.target_graph.size} elements. "
            f"{_fusing_advice(compiled)}"
        )
    sizes = range(1, len(kinds) + 1) if len(kinds) <= MOST_KINDS_COMBINED else (1, len(kinds))
    wanted = np.bincount(compiled.pattern.kind)  # by kind: its number of nodes
    for group in (list(group) for size in sizes for group in combinations(kinds, size)):
        available = _available(compiled, group)
        if available < wanted[group].sum():
            return _explain_shortage(compiled, group, int(wanted[group].sum()), available)
    return None


def _available(compiled: CompiledMapping, kinds: list[int]) -> int:
    """Count the elements that nodes of these kinds could have at once: free ones, and those that tasks can spare."""
    domains = compiled.arrays.static
    of_these_kinds = domains._replace(fits=domains.fits[kinds])  # `fits` has a bitset of elements for each kind
    # `capacity` counts into this array. Like `quota`, it has an entry for the free elements and for each running task.
    usable_by_owner = np.zeros(len(domains.quota), int)
    return capacity(of_these_kinds, usable_by_owner)


def _explain_shortage(compiled: CompiledMapping, group: list[int], wanted: int, available: int) -> str:
    """Say how many elements a group of kinds lacks, why the others cannot be had, and what would help."""
    target_graph = compiled.target_graph
    problem = compiled.problem
    kinds = [compiled.pattern.kinds[kind] for kind in group]
    everything = packed(np.ones(target_graph.size, np.bool_))
    suitable = np.bitwise_or.reduce([target_graph.fitting(kind, everything) for kind in kinds])
    requirement = " or ".join(
        " and ".join([*map(quoted, needs), *(["a link to itself"] if looped else [])]) or "any element"
        for needs, looped in kinds
    )
    total = int(sizes_of(suitable))
    if not total:
        node = compiled.pattern.names[compiled.pattern.kind.tolist().index(group[0])]
        offered = listed(sorted({need for supports in set(target_graph.chip.supports) for need in supports or ()}))
        lack = f"Node {quoted(node)} needs {requirement}, which no element offers"
        return f"{lack}{f' (they support {offered})' if offered else ''}. Add such an element, or change the node."
    hot = total - int(sizes_of(suitable & target_graph.cool(problem.max_temperature)))
    held = total - hot - available
    causes = [f"{total} suit"]
    remedies = ["Add elements"]
    if hot:
        causes.append(f"{hot} of those {'is' if hot == 1 else 'are'} over {problem.max_temperature:g} degrees")
        remedies.append("raise max_temperature")
    if held:
        causes.append(f"running tasks cannot spare {held}")
        remedies.append("raise the task's priority or the running tasks' slack")
    demand = f"{wanted} nodes need" if wanted > 1 else "1 node needs"
    detail = f" ({'; '.join(causes)})" if hot or held else ""
    advice = f"{', or '.join(remedies)}. {_fusing_advice(compiled) if available else ''}".rstrip()
    return f"{demand} {requirement}, but only {available} such elements can be had{detail}. {advice}"


def _fusing_advice(compiled: CompiledMapping) -> str:
    all_kinds = list(range(len(compiled.pattern.kinds)))
    stages = min(_available(compiled, all_kinds), int(FUSED_SHARE * len(compiled.pattern.names)))
    return f"`layerplan fuse --stages {max(1, stages)}` fuses neighbouring nodes into fewer, balanced stages."


def structural_certificate(compiled: CompiledMapping) -> str | None:
    """Explain that a node's degree or an odd cycle cannot be held within the hop limit, or return None."""
    graph, reach, _ = compiled.arrays
    names = compiled.pattern.names
    # `graph` has an entry at each end of each edge. Its `side` is 1 at the receiving end if directions matter, else 0.
    node_of = np.repeat(np.arange(len(names)), np.diff(graph.first))  # by entry
    # Row e of `reach` lists the elements that e can send to, and row `reach.back + e` those that can send to e. If all
    # links are two-way, the two rows are one, and `reach.back` is 0.
    within = np.diff(reach.first)  # by row: how many elements it lists
    is_directed = reach.back > 0
    for side, verb in enumerate(("sends to", "receives from") if is_directed else ("is joined to",)):
        degrees = np.bincount(node_of[graph.side[: len(node_of)] == side], minlength=1)
        first_row = side * reach.back
        most = within[first_row : first_row + compiled.target_graph.size].max()
        if degrees.max() > most:
            return (
                f"Node {quoted(names[degrees.argmax()])} {verb} {degrees.max()} others (its degree), "
                f"but no element has more than {most} within {compiled.hops} hop{'s' if compiled.hops > 1 else ''}."
            )
    if reach.limit == 1 and compiled.target_graph.is_bipartite and (cycle := _odd_cycle(compiled)):
        return (
            f"Nodes {listed(names[node] for node in cycle[:-1])} form an odd cycle of {len(cycle) - 1} edges, "
            "but every cycle of the accelerator's links is even."
        )
    return None


def _odd_cycle(compiled: CompiledMapping) -> list[int] | None:
    """Return the nodes of an odd cycle, with the first repeated last, or None if none is found in time."""
    try:
        return next(odd_cycles(neighbours_of(compiled), compiled.budget), None)
    except OutOfTimeError:
        return None
