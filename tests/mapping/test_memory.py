"""The largest mappings fit in memory, and what would not is refused."""

import tracemalloc

import numpy as np
import pytest

import layerplan
from layerplan.heuristics.mapping import backtracker, backtracking
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.compiled import compile_mapping
from support.mappings import least_cost, random_mapping

LARGEST_MESH = {"mesh": {"rows": 256, "columns": 256}}


@pytest.mark.slow
def test_a_search_over_60_000_nodes_takes_megabytes():
    task = {"nodes": list(range(60_000)), "edges": [(node - 1, node) for node in range(1, 60_000)]}
    compiled = compile_mapping(layerplan.Mapping(accelerator=LARGEST_MESH, task=task), 1)
    rng = np.zeros(16, np.uint64)  # about half of all states double the memory once more, to a peak of 371 MB
    tracemalloc.start()
    try:
        search = backtracker.Backtracker(compiled, rng)
        search.dive()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert search.work > 1_000_000
    assert peak < 300 * 2**20


def least_found(problem):
    search = backtracker.Backtracker(compile_mapping(problem, problem.max_hops), new_rng(0, 0))
    cost = None
    while not search.exhausted:
        if found := search.next_placement(10**6):
            cost = found[1]
    return cost


def test_a_search_whose_memory_grows_on_the_way_still_finds_the_best(monkeypatch):
    def counted(memory):
        growths.append(len(memory))
        return backtracking.doubled(memory)

    growths = []
    monkeypatch.setattr(backtracking, "MOST_FIRST_WORDS", 0)
    monkeypatch.setattr(backtracker, "doubled", counted)
    for problem in map(random_mapping, range(200)):
        if problem.max_hops != "auto":
            assert least_found(problem) == pytest.approx(least_cost(problem))
    assert len(growths) > 100


def test_doubling_keeps_the_start_of_each_half():
    assert backtracking.doubled(np.arange(4))[[0, 1, 4, 5]].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("what", "mesh", "task"),
    [
        ("neighbours of one node", {}, {"nodes": list(range(1601)), "edges": [(1600, x) for x in range(1600)]}),
        ("different `needs`", {}, {"nodes": [{"name": x, "needs": f"op{x}"} for x in range(1600)]}),
        ("operations under `supports`", {"types": [[f"op{x}" for x in range(1600)]]}, {"nodes": ["a"]}),
    ],
)
@pytest.mark.slow
def test_too_many_bitsets_are_refused(what, mesh, task):
    problem = layerplan.Mapping(accelerator={"mesh": LARGEST_MESH["mesh"] | mesh}, task=task)
    with pytest.raises(layerplan.InputError, match=f"1,600 {what} are too many for 65,536 elements"):
        layerplan.solve(problem, time_limit=600)
