import itertools
import json
import subprocess
import sys
from threading import Event

import highspy
import pytest

import layerplan
from layerplan.core.budget import Budget
from support.mappings import mapping


def generated(**parameters):
    [problem] = layerplan.generate("mapping", **parameters).values()
    return problem


@pytest.mark.parametrize(
    ("solver", "iterations"), [("auto", 300), ("beam", 200), ("grasp", 200), ("pso", 3), ("pso:quantized=true", 3)]
)
def test_a_seed_gives_one_answer_on_any_number_of_workers(solver, iterations):
    problem = generated(nodes=30, rows=10, busy=0.5)
    runs = [layerplan.solve(problem, solver, iterations=iterations, seed=3, workers=count) for count in (1, 3)]
    assert runs[0].placement is not None
    assert runs[0].placement == runs[1].placement


@pytest.mark.parametrize("solver", ["auto", "ullmann", "beam", "grasp", "pso"])
def test_cancelling_returns_the_best_so_far(solver):
    cancel, problem = Event(), generated(network="vit")
    result = layerplan.solve(
        problem, solver, time_limit=600, cancel=cancel, on_progress=lambda best, _: best and cancel.set()
    )
    assert result.status == "feasible"


@pytest.mark.parametrize("solver", ["auto", "beam", "grasp", "pso"])
def test_first_stops_at_one_placement_on_a_mesh_too_large_for_a_table(solver):
    result = layerplan.solve(generated(network="mobilenet_v2", rows=48), solver, first=True, time_limit=600)
    assert len(result.trace) == 1


@pytest.mark.parametrize(("network", "nodes", "edges"), [("mobilenet_v2", 64, 73), ("unet", 31, 34), ("vit", 122, 169)])
def test_real_networks_have_their_published_sizes(network, nodes, edges):
    # MobileNetV2: 52 convolutions, 10 additions, a pool and a classifier. UNet: 23 convolutions, 4 pools, 4 joins.
    task = generated(network=network).task
    assert (len(task.nodes), len(task.edges)) == (nodes, edges)


def chain(nodes, **setting):
    edges = [(node, node + skip) for skip in (1, 2) for node in range(0, nodes - skip, 5 * skip - 4)]
    return layerplan.Mapping(task={"nodes": list(range(nodes)), "edges": edges}, **setting)


@pytest.mark.parametrize("solver", ["auto", "ullmann", "beam", "grasp", "pso", "highs"])
def test_a_cancelled_solve_stops_preparing_and_leaves_nothing_half_made(solver):
    problem, cancel = chain(30, accelerator={"mesh": {"rows": 64, "columns": 64}}, max_hops=3), Event()
    cancel.set()
    assert "ran out while preparing" in layerplan.solve(problem, solver, cancel=cancel).reason
    assert layerplan.solve(problem, first=True, time_limit=600).placement


@pytest.mark.parametrize("solver", ["auto", "ullmann", "beam", "grasp"])
@pytest.mark.slow
def test_the_clock_may_run_out_at_any_look(solver, monkeypatch):
    """Whatever is under way then, the solve gives a result, and soon stops looking."""
    for allowed in (1, 3, 5, 8, 12, 18, 30, 60):
        looks = itertools.count()
        monkeypatch.setattr(Budget, "interrupted", property(lambda _, looks=looks, most=allowed: next(looks) >= most))
        problem = chain(1200, accelerator={"mesh": {"rows": 44, "columns": 44}}, max_hops=6)
        assert layerplan.solve(problem, solver, time_limit=600).status in ("feasible", "optimal", "unknown")
        assert next(looks) < allowed + 20


def test_a_shortage_counts_every_element_of_a_full_word():
    mesh = {"rows": 8, "columns": 8, "temperatures": [{"name": "r0c0", "temperature": 99}]}
    assert "(64 suit; 1 of those is over 90" in layerplan.solve(chain(64, accelerator={"mesh": mesh})).reason


def test_a_planted_placement_is_valid():
    problem = generated(absent=0.2, links="torus", hops=2)
    assert layerplan.check(problem, problem.origin).valid


@pytest.mark.parametrize("name", ["model.mps", "model.lp"])
@pytest.mark.slow
def test_the_exported_mip_has_the_same_optimum(tmp_path, name):
    layerplan.export(mapping("pq qr rs sp", "ab5 bc3 ca2", max_hops="auto"), tmp_path / name)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(tmp_path / name))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(12)


def test_a_mip_too_large_is_refused():
    assert "The MIP would have about" in layerplan.solve(generated(network="vit", rows=48), "highs").reason


@pytest.mark.slow
def test_the_commands_work_together(cli, examples, tmp_path):
    brake = examples / "brake.yaml"
    assert json.loads(cli("map", brake, "--json", "-o", "r.json").stdout)["objective"] == 39.5
    assert cli("check", brake, "r.json").stdout == "valid: the objective is 39.5\n"
    assert "10 nodes became 4" in cli("fuse", brake, "--stages", 4, "-o", "fused.json").stdout
    assert "Placed 4 nodes" in cli("map", "fused.json", "--solver", "pso", "--quantized", "--first").stdout


@pytest.mark.slow
def test_loading_and_checking_need_no_numpy(examples):
    script = (
        "import layerplan, sys; layerplan.check(layerplan.load(sys.argv[1]), {'placement': {}}); print(*sys.modules)"
    )
    modules = subprocess.run(
        [sys.executable, "-c", script, examples / "brake.yaml"], capture_output=True, text=True
    ).stdout.split()
    assert "layerplan.instances.mapping.checker" in modules
    assert not {"numpy", "numba", "networkx"} & set(modules)


@pytest.mark.slow
def test_the_picture_draws_owners_heat_and_routes_and_names_stay_text(tmp_path, open_page):
    hostile = "</script><b>x"
    elements = ["p", "q", "r", {"name": "s", "temperature": 99}]
    problem = mapping("pq qr rs", "ab bc", elements, running=[{"name": hostile, "slack": 1, "elements": ["p"]}])
    layerplan.report(problem, layerplan.solve(problem), tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.locator(".mesh .legend button").all_inner_texts() == [f"A: {hostile}", "free"]
    assert page.locator("b").count() == 0
    assert page.locator(".route").first.get_attribute("d").count("M") == 2
