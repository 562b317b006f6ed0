"""Small mapping problems, and brute force as their oracle."""

import itertools
import random
from fractions import Fraction

import networkx as nx

from layerplan.instances.mapping.problem import Mapping


def mapping(links, edges, elements=None, nodes=None, one_way=(), priority=9, **keys):
    """Links and edges are pairs of one-letter names, as in "pq qr"; an edge may end in its traffic, as in "ab3"."""
    links, one_way = ([list(pair) for pair in (text or "").split()] for text in (links, one_way))
    edges = [[edge[0], edge[1], float(edge[2:] or 1)] for edge in edges.split()]
    elements = elements or sorted({name for link in links + one_way for name in link})
    nodes = nodes or sorted({name for edge in edges for name in edge[:2]})
    accelerator = {"elements": elements, "links": links, "one_way_links": one_way}
    return Mapping(accelerator=accelerator, task={"priority": priority, "nodes": nodes, "edges": edges}, **keys)


def random_mapping(seed):
    """Draw a tiny problem with types, heat, loops, one-way links, repeated edges and running tasks."""
    rng = random.Random(seed)
    names = [f"p{x}" for x in range(rng.randint(4, 7))]
    nodes = [f"n{x}" for x in range(rng.randint(1, 5))]
    elements = [
        {
            "name": name,
            "supports": rng.choice([None, None, ["a"], ["a", "b"]]),
            "temperature": rng.choice([90] * 9 + [91]),
        }
        for name in names
    ]

    def pairs(among, count):
        return [
            rng.sample(among, 2) if among[1:] and rng.random() > 0.08 else [rng.choice(among)] * 2 for _ in range(count)
        ]

    held = rng.sample(names, rng.randint(0, 4))
    running = [
        {
            "name": f"t{x}",
            "priority": rng.choice([0, 0, 0, 1]),
            "slack": rng.choice([0, 0.5, 0.5, 1]),
            "elements": held[x::2],
        }
        | {"preempt_cost": rng.choice([0, 1.5, 10])}
        for x in range(2)
    ]
    return Mapping(
        accelerator={
            "elements": elements,
            "links": pairs(names, rng.randint(4, 10)),
            "one_way_links": pairs(names, rng.choice([0, 4])),
        },
        max_hops=rng.randint(1, 3),
        running=running,
        task={
            "priority": 1,
            "nodes": [{"name": name, "needs": rng.choice([None, None, "a", "b"])} for name in nodes],
            "edges": [[*pair, rng.choice([0, 0.5, 1, 3])] for pair in pairs(nodes, rng.randint(0, 2 * len(nodes) - 2))],
        },
    )


def least_cost(problem):
    """Return the least cost over every assignment, or None if none is valid."""
    chip, task = problem.accelerator, problem.task
    graph = nx.Graph(chip.links).to_directed()
    graph.add_nodes_from(element.name for element in chip.elements)
    graph.add_edges_from(chip.one_way_links)
    hops = dict(nx.all_pairs_shortest_path_length(graph, problem.max_hops))
    for name in graph:
        hops[name][name] = 1 if graph.has_edge(name, name) else None
    costs = []
    for chosen in itertools.permutations([x for x in chip.elements if (x.temperature or 0) <= 90], len(task.nodes)):
        at = {node.name: element.name for node, element in zip(task.nodes, chosen, strict=True)}
        lengths = [hops[at[edge.source]].get(at[edge.target]) for edge in task.edges]
        taken = [(other, len(set(other.elements) & set(at.values()))) for other in problem.running]
        if (
            all(lengths)
            and all(
                x.supports is None or set(n.needs) <= set(x.supports) for n, x in zip(task.nodes, chosen, strict=True)
            )
            and all(not k or (x.priority < task.priority and Fraction(k, len(x.elements)) <= x.slack) for x, k in taken)
        ):
            traffic = sum(length * edge.traffic for length, edge in zip(lengths, task.edges, strict=True))
            costs.append(traffic + sum(count * other.preempt_cost for other, count in taken))
    return min(costs, default=None)
