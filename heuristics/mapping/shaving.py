"""Rule out elements for a node by trying to place only the nodes around it. If that part fails, so would the whole.

What is left guides the other searches, and nodes with too little left prove that there is no placement.
"""

from collections.abc import Iterator

import numpy as np

from layerplan.core.vectors import firsts
from layerplan.heuristics.mapping.descent import Descent
from layerplan.heuristics.mapping.rounds import SteppedStream, quick_rng
from layerplan.heuristics.mapping.sifting import sift
from layerplan.instances.mapping.arrays import Graph, MappingArrays, sizes_of, unpacked
from layerplan.instances.mapping.compiled import CompiledMapping

FIRST_PART, GROWTH = 12, 1.4
WORK_PER_NODE = 8_000
MOST_KINDS = 16
PYTHONS_WORK = 3_000
"""What a call costs, in the search's units."""


class Shaver(SteppedStream):
    name, work_per_iteration = "ullmann", 25_000

    def __init__(self, compiled: CompiledMapping, seed: int) -> None:
        """The site must have a row of `fits` for each node. This strikes from a copy."""
        super().__init__(compiled)
        self.fits, self._dice = compiled.arrays.ground.fits.copy(), quick_rng(seed, 2)

    def steps(self) -> Iterator[int]:
        degrees = np.diff(self.compiled.arrays.graph.first)
        junctions = np.flatnonzero(degrees >= min(3, degrees.max())).tolist()
        size, work = float(FIRST_PART), WORK_PER_NODE
        while True:
            before = sizes_of(self.fits[junctions]).sum()
            for node in junctions:
                yield from self._shave(self._around(node, int(size)), work)
                self.exhausted = not self.fits[node].any()
                yield 30 * PYTHONS_WORK
            yield from sift(self.compiled.arrays._replace(ground=self.compiled.arrays.ground._replace(fits=self.fits)))
            self.exhausted = self._is_overcrowded()
            yield 30 * PYTHONS_WORK + self.fits.size
            junctions.reverse()  # so that what was learnt travels back along the network
            if sizes_of(self.fits[junctions]).sum() > 0.85 * before:
                size, work = min(size * GROWTH, len(degrees)), min(int(work * GROWTH), 200_000)

    def _is_overcrowded(self) -> bool:
        """Whether some k nodes have fewer than k elements between them. The tightest of each kind are tried."""
        order, kind = np.argsort(sizes_of(self.fits), kind="stable"), self.compiled.shape.kind
        groups = order, *(order[kind[order] == one] for one in range(min(len(self.compiled.shape.kinds), MOST_KINDS)))
        return any((sizes_of(np.bitwise_or.accumulate(self.fits[x])) <= np.arange(len(x))).any() for x in groups)

    def _around(self, node: int, size: int) -> list[int]:
        graph, part = self.compiled.arrays.graph, [node]
        for member in part:
            if len(part) < size:
                part += sorted(
                    set(graph.other[graph.first[member] : graph.first[member + 1]].tolist()).difference(part)
                )
        return part

    def _shave(self, part: list[int], work: int) -> Iterator[int]:
        """Try each element for the part's first node."""
        graph, reach, ground = self.compiled.arrays
        fits = self.fits[part]
        arrays = MappingArrays(_induced(graph, part), reach, ground._replace(kind=np.arange(len(part)), fits=fits))
        descent, row, kept = Descent(self.compiled, self._dice, arrays), fits[0].view(np.uint64), self.fits[part[0]]
        for element in np.flatnonzero(unpacked(kept, len(ground.owner))).tolist():
            row[:], before = 0, descent.work
            row[element >> 6] = 1 << (element & 63)
            descent.afresh()
            for _ in part:
                found = descent.next_placement(work)
                if found or descent.exhausted:
                    break
                yield descent.work - before
                before = descent.work
            if descent.exhausted:
                kept &= ~fits[0]
            yield descent.work - before + PYTHONS_WORK


def _induced(graph: Graph, part: list[int]) -> Graph:
    number = np.full(len(graph.first) - 1, -1)
    number[part] = np.arange(len(part))
    rows = [np.arange(graph.first[node], graph.first[node + 1]) for node in part]
    rows = [row[number[graph.other[row]] >= 0] for row in rows]
    entries = np.concatenate(rows)
    return Graph(
        firsts(list(map(len, rows))), number[graph.other[entries]], graph.side[entries], graph.traffic[entries]
    )
