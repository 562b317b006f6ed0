import json
import math

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from layerplan.strategies.mapping.arrivals import simulate
from layerplan.strategies.mapping.live import LiveAccelerator
from support.mappings import mapping


def task(name, nodes, priority):
    return {"name": name, "priority": priority, "nodes": list(range(nodes))}


def holdings(live):
    return {other.name: len(other.elements) for other in live.running}


def test_slack_counts_over_all_preemptions_and_elements_go_back():
    live = LiveAccelerator(nx.path_graph(4))
    assert live.admit(task("low", 4, 1), slack=0.5)
    first, second, third = (live.admit(task(name, 1, 5)) for name in ("first", "second", "third"))
    assert (first.cost, list(second.lost), third.status) == (10, ["low"], "infeasible")
    assert holdings(live) == {"low": 2, "first": 1, "second": 1}
    assert live.release("first") == first.lost
    assert live.admit(task("third", 1, 5))


def test_an_element_goes_to_the_next_in_line_whoever_ends_first():
    live = LiveAccelerator(nx.path_graph(1))
    for priority, name in enumerate(("low", "middle", "high")):
        assert live.admit(task(name, 1, priority), slack=1)
    assert (live.release("middle"), live.owner("0")) == ({}, "high")
    assert live.release("high") == {"low": ["0"]}


def test_misuse_is_named():
    live = LiveAccelerator(nx.path_graph(2))
    live.admit(task("low", 1, 1))
    with pytest.raises(layerplan.InputError, match='"low" is running'):
        live.admit(task("low", 1, 1))
    with pytest.raises(layerplan.InputError, match='did you mean "low"'):
        live.release("lwo")


@settings(max_examples=50)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 6), st.integers(0, 3)), max_size=25))
def test_no_task_ever_loses_more_than_its_slack(events):
    live, sizes = LiveAccelerator({"mesh": {"rows": 3, "columns": 4}}, max_hops=2), {"whole mesh": 12}
    assert live.admit(chain(12, 0), name="whole mesh", slack="1/3", iterations=500)
    assert live.admit(chain(1, 1), name="single").lost.keys() == {"whole mesh"}
    sizes["single"] = 1
    for number, (ends, nodes, priority) in enumerate(events):
        if ends and sizes:
            live.release(name := list(sizes)[nodes % len(sizes)])
            del sizes[name]
        elif live.admit(chain(nodes, priority), name=str(number), slack="1/3", iterations=50):
            sizes[str(number)] = nodes
        elements = [element for other in live.running for element in other.elements]
        assert len(elements) == len(set(elements))
        assert all(size - holdings(live)[name] <= size // 3 for name, size in sizes.items())


def chain(nodes, priority):
    graph = nx.path_graph(nodes)
    graph.graph["priority"] = priority
    return graph


@pytest.mark.slow
def test_the_simulation_agrees_with_erlangs_formula():
    # One element is free and one can be spared, and no task may wait.
    # So `wait` has one server, `preempt` two, `pause` three.
    problem = mapping("pq qr", "", nodes=["a"], running=[{"name": "low", "slack": 0.5, "elements": ["q", "r"]}])
    found = simulate(problem, loads=[1], arrivals=3_000, deadline=10, solve_time=0)
    preempt, wait, pause = found.trials
    for trial, servers in (wait, 1), (preempt, 2), (pause, 3):
        blocked = 1 / math.factorial(servers) / sum(1 / math.factorial(k) for k in range(servers + 1))
        assert trial.met == pytest.approx(1 - blocked, abs=0.025)
    # The second server carries 0.5 − 0.2 of the load, and while it does, the background has half its elements.
    assert (wait.frame_loss, preempt.frame_loss) == (0, pytest.approx(0.15, abs=0.015))
    assert pause.frame_loss > 2 * preempt.frame_loss


def test_solve_time_is_counted_in():
    found = simulate(mapping("pq", "ab"), loads=[0.001], arrivals=20, solve_time=6, policies=["preempt"])
    assert (found.trials[0].met, found.trials[0].median_response) == (0, pytest.approx(16))


@pytest.mark.slow
def test_the_command_saves_and_draws(cli, examples, tmp_path, open_page):
    done = cli(
        "simulate", examples / "brake.yaml", "--loads", "0.1,1", "--arrivals", 20, "--json", "--report", "a.html"
    )
    assert len(json.loads(done.stdout)["trials"]) == 6
    page = open_page(tmp_path / "a.html")
    assert (page.locator(".figure").count(), page.locator("tbody tr").count()) == (3, 6)
    assert "below the run time" in cli("simulate", examples / "brake.yaml", "--deadline", 1).stderr


def test_a_negative_seed_is_accepted():
    live = LiveAccelerator({"elements": ["p"]})
    assert live.admit({"nodes": ["a"]}, seed=-1).placement == {"a": "p"}
