"""Shaving: rule out an element for a node if even the nodes around it cannot be placed with it there.

What is left guides the other searches, and nodes with too little left prove that there is no placement.

An element is one processing element of the accelerator. `fits[node]` is the node's *domain*: a bitset of the elements
that it may take, 64 to a word. A *part* is a node with the nodes nearest to it in the task's graph. Work counts
operations on words, and stands in for time.
"""

from collections.abc import Iterator

import numpy as np

from layerplan.core.vectors import csr_offsets
from layerplan.heuristics.mapping.all_different import filter_domains
from layerplan.heuristics.mapping.backtracker import Backtracker
from layerplan.heuristics.mapping.portfolio import SteppedSearch
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.arrays import Graph, MappingArrays, sizes_of, unpacked
from layerplan.instances.mapping.compiled import CompiledMapping

FIRST_PART = 12
"""How many nodes around a node are placed at first. A larger value rules out more elements, more slowly."""
GROWTH = 1.4
"""The factor by which the part and its work grow after a pass that ruled out little."""
STALLED_SHARE = 0.85
"""A pass that leaves more than this fraction of the elements has ruled out little.

A smaller value grows the part sooner.
"""
WORK_PER_NODE = 8_000
"""The work that one element's test may take for each node of a part.

If that decides nothing, the element is left in.
"""
MOST_WORK_PER_NODE = 200_000
"""The most that this work grows to."""
MOST_KINDS = 16
"""How many kinds of node are tested on their own for having too few elements."""
WORK_PER_CALL = 3_000
"""What one call from Python costs, in the search's units of work."""


class Shaver(SteppedSearch):
    """A search that finds no placements, but removes elements from its own copy of the domains, `fits`."""

    name = "ullmann"
    work_per_iteration = 25_000

    def __init__(self, compiled: CompiledMapping, seed: int) -> None:
        """Copy the domains of a mapping that has a row of `fits` for each node."""
        super().__init__(compiled)
        self.fits = compiled.arrays.static.fits.copy()
        self._rng = new_rng(seed, 2)

    def steps(self) -> Iterator[int]:
        """Shave the nodes of high degree, filter all domains, and test Hall's condition, pass after pass."""
        degrees = np.diff(self.compiled.arrays.graph.first)
        # The nodes where the network forks or joins, or all those of the highest degree if it never does.
        junctions = np.flatnonzero(degrees >= min(3, degrees.max())).tolist()
        size = float(FIRST_PART)
        work = WORK_PER_NODE
        while True:
            before = sizes_of(self.fits[junctions]).sum()
            for node in junctions:
                yield from self._shave(self._around(node, int(size)), work)
                self.exhausted = not self.fits[node].any()
                yield 30 * WORK_PER_CALL
            yield from filter_domains(
                self.compiled.arrays._replace(static=self.compiled.arrays.static._replace(fits=self.fits))
            )
            self.exhausted = self._breaks_halls_condition()
            yield 30 * WORK_PER_CALL + self.fits.size
            junctions.reverse()  # so that what was learnt travels back along the network
            if sizes_of(self.fits[junctions]).sum() > STALLED_SHARE * before:
                size = min(size * GROWTH, len(degrees))
                work = min(int(work * GROWTH), MOST_WORK_PER_NODE)

    def _breaks_halls_condition(self) -> bool:
        """Whether some k nodes have fewer than k elements between them.

        For each k it tries the k nodes with the smallest domains: among all nodes, and among those of each kind.
        """
        order = np.argsort(sizes_of(self.fits), kind="stable")
        kind = self.compiled.pattern.kind
        groups = order, *(order[kind[order] == one] for one in range(min(len(self.compiled.pattern.kinds), MOST_KINDS)))
        return any(
            (sizes_of(np.bitwise_or.accumulate(self.fits[group])) <= np.arange(len(group))).any() for group in groups
        )

    def _around(self, node: int, size: int) -> list[int]:
        """Return `node` and the nodes nearest to it, about `size` in all."""
        graph = self.compiled.arrays.graph
        part = [node]
        for member in part:
            if len(part) < size:
                part += sorted(
                    set(graph.other[graph.first[member] : graph.first[member + 1]].tolist()).difference(part)
                )
        return part

    def _shave(self, part: list[int], work: int) -> Iterator[int]:
        """Try each element for the part's first node, and rule out each with which the part cannot be placed."""
        graph, reach, static = self.compiled.arrays
        fits = self.fits[part]
        arrays = MappingArrays(_induced(graph, part), reach, static._replace(kind=np.arange(len(part)), fits=fits))
        backtracker = Backtracker(self.compiled, self._rng, arrays)
        # Both are views. `row` narrows the search's copy of the domain to one element, and is unsigned so that it can
        # hold bit 63. `kept` is the real domain.
        row = fits[0].view(np.uint64)
        kept = self.fits[part[0]]
        for element in np.flatnonzero(unpacked(kept, len(static.owner))).tolist():
            row[:] = 0
            before = backtracker.work
            row[element >> 6] = 1 << (element & 63)
            backtracker.restart()
            for _ in part:  # one share of `work` for each node
                found = backtracker.next_placement(work)
                if found or backtracker.exhausted:
                    break
                yield backtracker.work - before
                before = backtracker.work
            if backtracker.exhausted:
                kept &= ~fits[0]
            yield backtracker.work - before + WORK_PER_CALL


def _induced(graph: Graph, part: list[int]) -> Graph:
    """Return the subgraph of these nodes, numbered by their positions in `part`."""
    number = np.full(len(graph.first) - 1, -1)
    number[part] = np.arange(len(part))
    rows = [np.arange(graph.first[node], graph.first[node + 1]) for node in part]
    rows = [row[number[graph.other[row]] >= 0] for row in rows]
    entries = np.concatenate(rows)
    return Graph(
        csr_offsets(list(map(len, rows))), number[graph.other[entries]], graph.side[entries], graph.traffic[entries]
    )
