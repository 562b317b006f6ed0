"""A placement's verdict, tables and figures.

A placement puts each node of a new task on one processing element of an accelerator. It may preempt running tasks, by
taking some of their elements.
"""

from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.result import MappingResult
from layerplan.instances.mapping.routes import link_load, losses
from layerplan.reports.figures.figure import Figure
from layerplan.reports.parts import Cell, Table, counted, percent, shown

BUSIEST_LINKS = 10
"""The number of most heavily loaded links that are listed."""


def promise(problem: Mapping, result: MappingResult) -> str:
    """The sentence that says what was placed, what it took from running tasks, and the cost."""
    hops = result.max_hops or problem.max_hops
    within = "" if hops == "auto" else f" within {counted(hops, 'hop')}"
    taken = sum(map(len, losses(problem, result.placement or {}).values()))
    taking = f", taking {counted(taken, 'element')} from running tasks" if taken else ""
    return f"Placed {counted(len(problem.task.nodes), 'node')}{within}{taking}. The cost is {shown(result.objective)}"


def tables(problem: Mapping, result: MappingResult) -> list[Table]:
    """Tables of each node's element, the preempted tasks and the busiest links."""
    placement = result.placement or {}
    lost = losses(problem, placement)
    giver = {element: name for name, elements in lost.items() for element in elements}
    nodes: list[list[Cell]] = []
    for number, node in enumerate(problem.task.nodes, 1):
        element = placement[node.name]
        nodes.append([node.name, number, element, giver.get(element)] if lost else [node.name, number, element])
    running: list[list[Cell]] = []
    for task in problem.running:
        size = len(task.elements) + task.lost  # `task.lost` counts what it gave up before this placement
        if task.name in lost and size:
            slowdown = (len(lost[task.name]) + task.lost) / size
            running.append([task.name, len(lost[task.name]), size, percent(slowdown), percent(float(task.slack))])
    busiest = sorted(link_load(problem, placement), key=lambda link: -link[2])[:BUSIEST_LINKS]
    found = [
        Table("Nodes", ["node", "number", "element", *(["taken from"] if lost else [])], nodes),
        Table("Preempted tasks", ["running task", "loses", "of", "slows by", "slack"], running),
        Table("Busiest links", ["link", "traffic"], [[f"{one} → {other}", load] for one, other, load in busiest]),
    ]
    return [table for table in found if table.rows]


def parts(problem: Mapping, result: MappingResult) -> list[Figure | Table]:
    """The picture of the placement on the accelerator, and the tables."""
    from layerplan.reports.mapping.picture import picture

    return [picture(problem, result.placement or {}), *tables(problem, result)]
