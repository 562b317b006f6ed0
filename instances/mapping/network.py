"""The task to place: a graph of nodes that pass data to each other.

Each node is placed on an element of its own, which is one processing element of the accelerator.
"""

from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, field_serializer, model_validator
from typing_extensions import Self

from layerplan.core import limits
from layerplan.core.errors import unknown
from layerplan.core.fields import Amount, Data, Name, Whole, is_blank, require_distinct
from layerplan.instances.mapping.memo import Memoizing, memoized
from layerplan.instances.mapping.values import A_LIST, Names, attributes, is_graph

EDGE_KEYS = ("from", "to", "traffic")


class Node(Data):
    """An operator, or several fused ones, that needs an element of its own."""

    name: Name
    needs: Names = ()
    """The operations that its element must support: usually one, and several once nodes are fused."""
    work: Amount = 1.0
    """The node's size, by which `fuse` balances its stages."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str | int) else given

    @field_serializer("needs")
    def _one_need_is_a_name(self, needs: tuple[str, ...]) -> str | list[str]:
        return needs[0] if len(needs) == 1 else list(needs)


class Edge(Data):
    """A flow of data from one node to another.

    In files its ends are `from` and `to`. Python, where `from` is taken, also has `source` and `target`.
    """

    model_config = ConfigDict(serialize_by_alias=True)

    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    traffic: Amount = 1.0
    """The amount of data, which is the edge's cost for each link that its path takes."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            if len(given) not in (2, 3):
                raise ValueError(f"expected an edge such as {{from: a, to: b}} or [a, b], not a list of {len(given)}")
            return dict(zip(EDGE_KEYS, given, strict=False))
        if not isinstance(given, dict):
            return given
        spelt = {}
        for key, value in given.items():
            in_files = {"source": "from", "target": "to"}.get(key, key)
            if in_files not in EDGE_KEYS or in_files in spelt:
                raise ValueError(unknown("key", key, EDGE_KEYS))
            if key != "traffic" or not is_blank(value):
                spelt[in_files] = value
        return spelt


class Network(Memoizing):
    """The task to place: a graph of nodes and edges, with a priority.

    A NetworkX graph is accepted in its place, with `name` and `priority` among the graph's attributes.
    """

    name: Name = "task"
    priority: Whole = 0
    """The task's urgency. It may take elements only from running tasks of a lower priority."""
    nodes: Annotated[tuple[Node, ...], Field(fail_fast=True), A_LIST] = ()
    edges: Annotated[tuple[Edge, ...], Field(fail_fast=True), A_LIST] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_a_graph(cls, given: Any) -> Any:
        if not is_graph(given):
            return given
        nodes = [{"name": str(node), **attributes(found, "needs", "work")} for node, found in given.nodes(data=True)]
        edges = [
            (str(source), str(target), traffic) for source, target, traffic in given.edges(data="traffic", default=1)
        ]
        return {"name": given.name or "task", **attributes(given.graph, "priority"), "nodes": nodes, "edges": edges}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.nodes:
            raise ValueError("the task has no nodes; list some under `nodes`, or name an ONNX file as its `model`")
        limits.require_at_most(len(self.nodes), limits.LAYERS, "nodes")
        require_distinct((node.name for node in self.nodes), "nodes")
        task_columns(self)  # refuses an edge that names an unknown node
        return self


class TaskColumns(NamedTuple):
    """A task as lists indexed by node number (`names`, `needs`) and by edge number (the rest)."""

    names: list[str]
    needs: list[tuple[str, ...]]
    sources: list[int]
    targets: list[int]
    traffic: list[float]


@memoized
def task_columns(task: Network) -> TaskColumns:
    """Number the task's nodes, and refuse an edge that names an unknown one."""
    number = {node.name: position for position, node in enumerate(task.nodes)}
    for index, edge in enumerate(task.edges):
        for name in edge.source, edge.target:
            if name not in number:
                raise ValueError(f"edges[{index}]: {unknown('node', name, number)}")
    sources = [number[edge.source] for edge in task.edges]
    targets = [number[edge.target] for edge in task.edges]
    return TaskColumns(
        list(number), [node.needs for node in task.nodes], sources, targets, [edge.traffic for edge in task.edges]
    )
