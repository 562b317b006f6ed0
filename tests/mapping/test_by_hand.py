"""Tiny cases solved by hand, on every solver."""

import pytest

import layerplan
from support.mappings import mapping

EXACT = ["auto", "ullmann", "ullmann:preset=published", "highs", "highs:warm_start=true"]
SWARMS = ["pso", "pso:preset=published", "pso:quantized=true", "pso:discrete=true", "pso:swarm=false"]
HEURISTICS = ["beam", "grasp", "grasp:preset=published", *SWARMS]
OTHER = {"name": "other", "priority": 1, "slack": 0.5, "preempt_cost": 3}


def solve(problem, solver):
    return layerplan.solve(problem, solver, **({} if solver.startswith("highs") else {"iterations": 10}))


CASES = {
    # On a square the lightest edge of a triangle goes round a corner: 5 + 3 + 2 × 2.
    "triangle": (mapping("pq qr rs sp", "ab5 bc3 ca2", max_hops=2), 12),
    # Against the ring's direction is two hops, and the lighter edge goes that way: 4 + 2 × 1.
    "one way": (mapping("", "ab4 ba1", one_way="pq qr rp", max_hops=2), 6),
    # Only q has a link to itself, which counts one hop: 2 + 1.
    "loop": (mapping("pq qr qq", "aa2 ab"), 3),
    # Across the busy q and r is 3 hops × 2 = 6. Taking one of them is 2 + 3.
    "taking": (mapping("pq qr rs", "ab2", max_hops=3, running=[OTHER | {"elements": ["q", "r"]}]), 5),
    # With lighter traffic, crossing them is cheaper: 3 × 1 against 1 + 3.
    "crossing": (mapping("pq qr rs", "ab1", max_hops=3, running=[OTHER | {"elements": ["q", "r"]}]), 3),
    # The middle is too hot to use, but not to cross.
    "hot": (mapping("pq qr", "ab", ["p", {"name": "q", "temperature": 90.5}, "r"], max_hops=2), 2),
    "no edges": (mapping("pq", "", nodes=["a", "b"]), 0),
}


@pytest.mark.parametrize("solver", EXACT + HEURISTICS)
@pytest.mark.parametrize("case", CASES)
def test_the_least_cost(case, solver):
    problem, cost = CASES[case]
    result = solve(problem, solver)
    assert result.objective == cost
    assert result.status == "optimal" or solver in HEURISTICS


TYPED = [{"name": "p", "supports": ["conv"]}, {"name": "q", "supports": ["conv"]}]
IMPOSSIBLE = {
    "odd cycle of 3 edges": mapping("pq qr rs sp", "ab bc ca"),
    'Node "a" is joined to 3 others': mapping("pq qr rs sp", "ab ac ad"),
    'Node "a" sends to 2 others': mapping("", "ab ac", one_way="pq qr rp"),
    'Node "b" needs "pool", which no element offers': mapping("pq", "ab", TYPED, ["a", {"name": "b", "needs": "pool"}]),
    "3 nodes, and the accelerator only 2 elements. `layerplan fuse --stages 2`": mapping("pq", "ab bc"),
    "1 of those is over 90 degrees": mapping("pq", "ab", ["p", {"name": "q", "temperature": 99}]),
    "running tasks cannot spare 1": mapping("pq qr", "ab bc", running=[OTHER | {"elements": ["q", "r"]}]),
    "cannot spare 2": mapping("pq qr", "ab", priority=1, running=[OTHER | {"elements": ["q", "r"]}]),
    "There is one with max_hops: 2": mapping("pq qr rs st tp", "ab bc cd da"),
    "if running tasks give up more": mapping("pq qr", "ab", running=[OTHER | {"elements": ["q"]}]),
}


@pytest.mark.parametrize("solver", ["auto", "ullmann", "highs", "beam", "grasp", "pso"])
@pytest.mark.parametrize("cause", IMPOSSIBLE)
def test_only_exact_solvers_say_infeasible_and_all_say_why(cause, solver):
    result = solve(IMPOSSIBLE[cause], solver)
    assert result.status == ("infeasible" if solver in EXACT else "unknown")
    assert cause in result.reason


@pytest.mark.parametrize("solver", ["auto", "highs", "grasp"])
def test_auto_takes_the_fewest_hops_even_if_more_are_cheaper(solver):
    # One hop needs q: 1 + 3. Two hops would cross it for 2.
    other = OTHER | {"elements": ["q"], "slack": 1}
    result = solve(mapping("pq qr", "ab", max_hops="auto", running=[other]), solver)
    assert (result.max_hops, result.objective, result.lost) == (1, 4, {"other": ["q"]})
    assert solve(mapping("pq qr rs", "ab bc cd da", max_hops="auto"), solver).max_hops == 2


def test_auto_hops_end_where_more_would_reach_nothing():
    assert layerplan.solve(mapping("pq qr st", "ab bc cd", max_hops="auto")).status == "infeasible"


def test_slack_is_exact():
    # In floating point 0.29 × 100 is 28.999..., yet 29 can be spared.
    names = [f"p{x}" for x in range(100)]
    running = [OTHER | {"slack": 0.29, "elements": names}]
    statuses = [layerplan.solve(mapping("", "", names, names[:count], running=running)).status for count in (29, 30)]
    assert statuses == ["optimal", "infeasible"]


def test_the_load_on_each_link_adds_up():
    ends = [{"name": name, "supports": [name]} for name in "pqr"]
    nodes = [{"name": node, "needs": need} for node, need in zip("abc", "pqr", strict=True)]
    result = layerplan.solve(mapping("pq qr", "ab2 ac3", ends, nodes, max_hops=2))
    assert result.link_load == [("p", "q", 5), ("q", "r", 3)]
    assert '"link_load":[["p","q",5.0],["q","r",3.0]]' in result.to_json()
