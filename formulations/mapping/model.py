"""The assignment MIP. `on[u, e]` is 1 if node u is on element e, and `far[j, k]` if edge j takes more than k hops.

The reach of a processing element is the set of elements within the hop limit of it. An *entry* is one end
of an edge in the task's adjacency lists, and `graph.other[entry]` is the node at the far end.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from pyomo.core import Binary, ConcreteModel, ConstraintList, Objective, Var, quicksum

from layerplan.core.vectors import Ints, ints
from layerplan.instances.mapping.arrays import MappingArrays, unpacked


class MappingModel:
    """The Pyomo model of a mapping. `base_cost` is the cost if each edge takes one hop, `start` a warm start."""

    def __init__(self, arrays: MappingArrays, base_cost: float, start: Ints | None = None) -> None:
        self.arrays = arrays
        graph, reach, static = arrays
        # By kind of node: the elements that it may take.
        fitting = [np.flatnonzero(row).tolist() for row in unpacked(static.fits, len(static.owner))]
        model = self.model = ConcreteModel("layerplan")
        model.on = Var(
            [(node, element) for node, kind in enumerate(static.kind) for element in fitting[kind]], within=Binary
        )
        self.on = [
            {element: model.on[node, element] for element in fitting[kind]} for node, kind in enumerate(static.kind)
        ]
        """By node: its variable for each element that it may take."""
        self.entries = [
            (node, entry) for node in range(len(self.on)) for entry in range(graph.first[node], graph.first[node + 1])
        ]
        self.edges = [(node, entry) for node, entry in self.entries if node < graph.other[entry]]
        """Each edge once, as its lower node and its entry there."""
        model.far = Var(
            [(edge, hops) for edge in range(len(self.edges)) for hops in range(1, reach.limit)], within=Binary
        )
        self.assignment()
        self.support()
        self.distances()
        self.preemption()
        self.objective(base_cost)
        if start is not None:
            self.load(start)

    def _near(self, entry: int, element: int, hops: int) -> list[int]:
        """The elements within `hops` of this one, in the edge's direction."""
        graph, reach, _ = self.arrays
        # An incoming edge has `side` 1. With one-way links, it uses the rows from `reach.back` on, which list senders.
        row = element + graph.side[entry] * reach.back
        span = slice(reach.first[row], reach.first[row + 1])
        near: list[int] = reach.element[span][reach.hops[span] <= hops].tolist()
        return near

    def _other_end_near(self, entry: int, element: int, hops: int) -> Any:
        """The expression that is 1 if the edge's other node is within `hops` of this element."""
        other = self.on[self.arrays.graph.other[entry]]
        return quicksum([other[near] for near in self._near(entry, element, hops) if near in other])

    def assignment(self) -> None:
        """Require Σₑ on[u, e] = 1 for each node, and Σᵤ on[u, e] ≤ 1 for each element."""
        rows = ConstraintList()
        by_element = defaultdict(list)
        self.model.assignment = rows
        for choices in self.on:
            rows.add(quicksum(choices.values()) == 1)
            for element, choice in choices.items():
                by_element[element].append(choice)
        for competing in by_element.values():
            rows.add(quicksum(competing) <= 1)

    def support(self) -> None:
        """Require on[u, e] ≤ Σ on[v, f] over the f within reach of e, for each neighbour v of u."""
        rows = self.model.support = ConstraintList()
        for node, entry in self.entries:
            for element, choice in self.on[node].items():
                rows.add(choice <= self._other_end_near(entry, element, self.arrays.reach.limit))

    def distances(self) -> None:
        """Require far[j, k] ≥ on[u, e] − Σ on[v, f] over the f within k hops of e, for edge j = (u, v)."""
        rows = self.model.distances = ConstraintList()
        for (edge, hops), far in self.model.far.items():
            node, entry = self.edges[edge]
            for element, choice in self.on[node].items():
                rows.add(choice <= far + self._other_end_near(entry, element, hops))

    def preemption(self) -> None:
        """Require that Σ on[u, e] over a running task's elements is at most what it can spare."""
        rows = ConstraintList()
        static = self.arrays.static
        self.model.preemption = rows
        self.taken = defaultdict(list)
        for (_, element), choice in self.model.on.items():
            owner = int(static.owner[element])
            if owner:  # 0 marks a free element
                self.taken[owner].append(choice)
        for owner, choices in self.taken.items():
            rows.add(quicksum(choices) <= int(static.quota[owner]))

    def objective(self, base_cost: float) -> None:
        """Minimise Σ traffic × (1 + Σₖ far[j, k]) + Σ price × elements taken."""
        graph, _, static = self.arrays
        hops = quicksum(float(graph.traffic[self.edges[edge][1]]) * far for (edge, _), far in self.model.far.items())
        taken = quicksum(float(static.price[owner]) * quicksum(choices) for owner, choices in self.taken.items())
        # The first hops are a variable's cost, since not every reader of MPS takes a constant.
        self.model.first_hops = Var(bounds=(1, 1))
        self.model.cost = Objective(expr=base_cost * self.model.first_hops + hops + taken)

    def load(self, element_of: Ints) -> None:
        """Set the variables to a valid placement, as a warm start."""
        self.model.first_hops.value = 1
        for (node, element), choice in self.model.on.items():
            choice.value = int(element_of[node] == element)
        for (edge, hops), far in self.model.far.items():
            node, entry = self.edges[edge]
            far.value = int(element_of[self.arrays.graph.other[entry]] not in self._near(entry, element_of[node], hops))

    def decode(self) -> Ints:
        """Read each node's element from the variables' values."""
        return ints([next(element for element, choice in choices.items() if choice.value) for choices in self.on])
