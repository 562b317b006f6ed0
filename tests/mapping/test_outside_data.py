import json
from pathlib import Path

import networkx as nx
import onnx
import pytest

import layerplan
from layerplan.core.onnx_graph import read_operators
from layerplan.instances.importers import lad
from layerplan.instances.mapping.fusing import fused_graph
from layerplan.instances.mapping.problem import Mapping


@pytest.fixture
def judge(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "judge")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    from check_mapping import check

    return lambda document, result: check(document, json.loads(result.to_json()))


@pytest.mark.slow
def test_public_pairs_are_decided_and_none_wrongly(shared, judge):
    folder, decided = shared / "data/subgraphs", 0
    for name, answer in json.loads((folder / "answers.json").read_text()).items():
        document = lad.read([folder / f"{name}.pattern.lad", folder / f"{name}.target.lad"])
        result = layerplan.solve(Mapping(**document), "ullmann", iterations=30_000)
        assert result.status in ("unknown", "optimal" if answer == "feasible" else answer)
        decided += result.status != "unknown"
        if result.placement:
            judge(document, result)
    assert decided >= 14


def test_the_judge_accepts_placements_that_preempt(judge):
    for problem in layerplan.generate("mapping", network=["unet", "mobilenet_v2"], busy=0.9).values():
        result = layerplan.solve(problem, iterations=300)
        assert result.lost
        assert judge(json.loads(problem.to_json()), result) == pytest.approx(result.objective)


@pytest.mark.parametrize("name", ["resnet50", "inception_v1", "densenet121", "shufflenet", "vgg19"])
def test_fusing_gives_the_reference_graphs(shared, name):
    reference = json.loads((shared / "data/subgraphs/networks.json").read_text())[f"{name}:fused"]
    ours = fused_graph(read_operators(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"))
    assert [("conv", "pool", "other").index(node["needs"]) for node in ours["nodes"]] == reference["types"]
    assert nx.is_isomorphic(nx.DiGraph([(x["from"], x["to"]) for x in ours["edges"]]), nx.DiGraph(reference["edges"]))
