import json
import pickle
from pathlib import Path

import networkx as nx
import onnx
import pytest
from onnx import helper

import layerplan
from layerplan.instances.importers import lad
from layerplan.instances.mapping.accelerator import layout
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.stages import fuse
from support.mappings import mapping

FILE = """
accelerator:
  elements: [{name: p0}, {name: p1}, {name: no}]
  links: [[p0, p1], [p1, no]]
max_hops: 1
running:
  - {name: lanes, slack: 0.5, elements: [p0]}
  - {name: signs, elements: []}
task:
  nodes: [{name: a}, {name: 1.10}]
  edges: [{from: a, to: 1.10, traffic: 1e-3}]
"""


def load(tmp_path, text):
    (tmp_path / "m.yaml").write_text(text)
    return layerplan.load(tmp_path / "m.yaml")


def test_names_stay_names_and_a_problem_survives_saving(tmp_path):
    problem = load(tmp_path, FILE)
    result = layerplan.solve(problem)
    assert (set(result.placement), set(result.placement.values())) == ({"a", "1.10"}, {"p1", "no"})
    for copy in load(tmp_path, problem.to_json()), pickle.loads(pickle.dumps(problem)):
        assert (copy, copy.content_hash()) == (problem, problem.content_hash())
    assert pickle.loads(pickle.dumps(result)) == layerplan.load_result(problem, json.loads(result.to_json())) == result


def test_a_changed_copy_remembers_nothing():
    problem = mapping("pq qr rs sp", "ab bc ca")
    assert layerplan.solve(problem).status == "infeasible"
    wider = problem.model_copy(update={"max_hops": 2})
    assert (layerplan.solve(wider).objective, wider.content_hash() == problem.content_hash()) == (4, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[p1, no]", "[p1, p11]", 'accelerator: links[1]: unknown element "p11"; did you mean "p1"?'),
        ("[p1, no]", "[p0, p1, no]", "links[1]: a link is two elements' names"),
        ("elements: []", "elements: [p0]", 'running[1] "signs", elements: "p0" is owned by "lanes" too'),
        ("elements: []", "elements: [p1, p1]", '"p1" is listed twice'),
        ("elements: []", "elements: [zz]", 'unknown element "zz"'),
        ("{name: no}", "{name: p0}", 'two elements are named "p0"'),
        ("to: 1.10", "to: 1.1", 'task: edges[0]: unknown node "1.1"; did you mean "1.10"?'),
        ("from: a", "form: a", 'unknown key "form"; did you mean "from"?'),
        ("from: a, ", "", 'the key "from" is missing'),
        ("1e-3", "-1", "traffic: it should be greater than or equal to 0"),
        ("1e-3", "nan", "is not a number"),
        ("slack: 0.5", "slack: 25", "25 is more than 1; write a share"),
        ("max_hops: 1", "max_hops: 0", '"0" is not a hop limit'),
        ("  links:", "  mesh: {rows: 2, columns: 2}\n  links:", "either `mesh` or `elements`"),
        ("  links:", "  mesh: {rows: 300, columns: 300}\n  links:", "more than 65,536 elements"),
        ("  nodes:", "  model: a.onnx\n  nodes:", "either `model`"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(layerplan.InputError, match=r"m\.yaml: ") as caught:
        load(tmp_path, FILE.replace(old, new))
    assert message in str(caught.value)


@pytest.mark.parametrize(("links", "count"), [("four", 17), ("eight", 29), ("torus", 24)])
def test_meshes_have_their_links(links, count):
    mesh = {"rows": 3, "columns": 4, "links": links, "types": ["conv", ["pool", "other"]]}
    chip = layout(Mapping(accelerator={"mesh": mesh}, task=nx.path_graph(1)).accelerator)
    assert sum(map(len, chip.successors)) == 2 * count
    assert [chip.supports[chip.number[name]] for name in ("r0c0", "r1c0")] == [("conv",), ("pool", "other")]


def test_networkx_attributes_are_read():
    chip, task = nx.path_graph("pqr"), nx.DiGraph([("a", "b", {"traffic": 3, "colour": "red"})])
    nx.set_node_attributes(chip, {"p": {"pool"}, "q": {"conv"}, "r": {"conv"}}, "supports")
    task.nodes["a"]["needs"] = "pool"
    result = layerplan.solve(Mapping(accelerator=chip, task=task))
    assert (result.placement, result.objective) == ({"a": "p", "b": "q"}, 3)


def test_an_onnx_model_is_fused(tmp_path):
    steps = [("Constant", [], "w"), ("Conv", "xw", "a"), ("Sigmoid", "a", "b"), ("Mul", "ab", "c"), ("Conv", "cw", "d")]
    steps += [("Add", "cd", "e"), ("Shape", "a", "s"), ("Reshape", "es", "f"), ("MaxPool", "f", "y")]
    nodes = [helper.make_node(kind, list(inputs), [output]) for kind, inputs, output in steps]
    graph = helper.make_graph(nodes, "g", [helper.make_tensor_value_info("x", 1, [1])], [])
    onnx.save(helper.make_model(graph), tmp_path / "brake.onnx")
    text = "accelerator: {mesh: {rows: 2, columns: 2}}\ntask: {model: brake.onnx}"
    task = load(tmp_path, text).task
    assert [node.needs[0] for node in task.nodes] == ["conv", "conv", "other", "pool"]
    edges = [("Conv_1", "Conv_4"), ("Conv_1", "Add_5"), ("Conv_4", "Add_5"), ("Add_5", "MaxPool_8")]
    assert (task.name, [(edge.source, edge.target) for edge in task.edges]) == ("brake", edges)
    (tmp_path / "brake.onnx").write_text("version https://git-lfs")
    with pytest.raises(layerplan.InputError, match=r'model "brake\.onnx": is not an ONNX model'):
        load(tmp_path, text)


def test_lad_files_are_undirected_and_keep_loops(tmp_path):
    paths = [Path(tmp_path, name) for name in ("pattern", "target")]
    paths[0].write_text("2\n2 0 1\n1 0\n")
    paths[1].write_text("3\n1 1\n2 0 2\n2 1 2\n")
    assert layerplan.solve(Mapping(**lad.read(paths))).placement == {"n0": "p2", "n1": "p1"}
    paths[1].write_text("2\n1 2\n0\n")
    with pytest.raises(layerplan.InputError, match="target: line 2: there is no vertex 2"):
        lad.read(paths)


def test_stages_are_balanced_and_keep_the_traffic_between_them():
    nodes = [{"name": name, "work": work} for name, work in zip("abcde", (4, 1, 1, 2, 3), strict=True)]
    fused = fuse(mapping("pq qr", "ab2 bc cd de ac3", nodes=nodes), 3)
    assert fused.origin["stages"] == {"a": ["a"], "b..d": ["b", "c", "d"], "e": ["e"]}
    assert layerplan.solve(fused).objective == (2 + 3) + 1


def test_no_stage_needs_more_than_an_element_offers():
    elements = [{"name": "p", "supports": "conv"}, {"name": "q", "supports": "pool"}]
    nodes = [{"name": name, "needs": need} for name, need in zip("abc", ("conv", "pool", "conv"), strict=True)]
    with pytest.raises(layerplan.InputError, match="the fewest is 3"):
        fuse(mapping("pq", "ab bc", elements, nodes), 2)
