"""Quick proofs that there is no placement, each with what would help, in the user's own names."""

from itertools import combinations

import numpy as np

from layerplan.formulations.bounds.mapping.cycles import neighbours_of, odd_cycles
from layerplan.instances.errors import listed, quoted
from layerplan.instances.mapping.arrays import packed, sizes_of
from layerplan.instances.mapping.filling import capacity
from layerplan.instances.mapping.pacing import OutOfTimeError
from layerplan.instances.mapping.site import Site

MOST_KINDS_COMBINED = 6
MORE_HOPS = "Raise max_hops, or set it to auto."


def shortage(site: Site) -> str | None:
    """Too few elements for some kinds of node, which no hop limit mends."""
    nodes, kinds = len(site.shape.names), range(len(site.shape.kinds))
    if nodes > site.fabric.size:
        return f"The task has {nodes} nodes, and the accelerator only {site.fabric.size} elements. {_fuse(site)}"
    sizes = range(1, len(kinds) + 1) if len(kinds) <= MOST_KINDS_COMBINED else (1, len(kinds))
    wanted = np.bincount(site.shape.kind)
    for group in (list(group) for size in sizes for group in combinations(kinds, size)):
        if (available := _available(site, group)) < wanted[group].sum():
            return _explain_shortage(site, group, int(wanted[group].sum()), available)
    return None


def _available(site: Site, kinds: list[int]) -> int:
    ground = site.arrays.ground
    return capacity(ground._replace(fits=ground.fits[kinds]), np.zeros(len(ground.quota), int))


def _explain_shortage(site: Site, group: list[int], wanted: int, available: int) -> str:
    fabric, problem, kinds = site.fabric, site.problem, [site.shape.kinds[kind] for kind in group]
    everything = packed(np.ones(fabric.size, np.bool_))
    suitable = np.bitwise_or.reduce([fabric.fitting(kind, everything) for kind in kinds])
    needs = " or ".join(
        " and ".join([*map(quoted, needs), *["a link to itself"] * looped]) or "any element" for needs, looped in kinds
    )
    if not (total := int(sizes_of(suitable))):
        node = site.shape.names[site.shape.kind.tolist().index(group[0])]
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
    advice = f"{', or '.join(remedies)}. {_fuse(site) if available else ''}".rstrip()
    return f"{demand} {needs}, but only {available} such elements can be had{detail}. {advice}"


def _fuse(site: Site) -> str:
    stages = min(_available(site, list(range(len(site.shape.kinds)))), len(site.shape.names) * 3 // 4)
    return f"`layerplan fuse --stages {max(1, stages)}` fuses neighbouring nodes into fewer, balanced stages."


def misfit(site: Site) -> str | None:
    """A part of the task's shape that the accelerator cannot hold within the hop limit."""
    (graph, reach, _), names = site.arrays, site.shape.names
    node_of, within = np.repeat(np.arange(len(names)), np.diff(graph.first)), np.diff(reach.first)
    for side, verb in enumerate(("sends to", "receives from") if reach.back else ("is joined to",)):
        degrees = np.bincount(node_of[graph.side[: len(node_of)] == side], minlength=1)
        most = within[side * reach.back :][: site.fabric.size].max()
        if degrees.max() > most:
            return (
                f"Node {quoted(names[degrees.argmax()])} {verb} {degrees.max()} others (its degree), "
                f"but no element has more than {most} within {site.hops} hop{'s' * (site.hops > 1)}."
            )
    if reach.limit == 1 and site.fabric.is_bipartite and (cycle := _odd_cycle(site)):
        return (
            f"Nodes {listed(names[node] for node in cycle[:-1])} form an odd cycle of {len(cycle) - 1} edges, "
            "but every cycle of the accelerator's links is even."
        )
    return None


def _odd_cycle(site: Site) -> list[int] | None:
    try:
        return next(odd_cycles(neighbours_of(site), site.budget), None)
    except OutOfTimeError:
        return None
