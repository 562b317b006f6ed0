import random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from layerplan.core.budget import Budget
from layerplan.formulations.mapping.bounds import lower_bound
from layerplan.heuristics.mapping.fitness import violation_and_cost
from layerplan.heuristics.mapping.particles import Relaxed
from layerplan.heuristics.mapping.quantized import Quantized
from layerplan.heuristics.mapping.region import build_region
from layerplan.heuristics.mapping.shaving import Shaver
from layerplan.heuristics.mapping.ullmann import UllmannSearch
from layerplan.instances.mapping.arrays import unpacked
from layerplan.instances.mapping.compiled import compile_mapping
from layerplan.instances.mapping.problem import Mapping
from support.mappings import least_cost, mapping, random_mapping

SEEDS = st.integers(0, 10**6)


@pytest.mark.parametrize(("solver", "cases"), [("ullmann", 400), ("auto", 100), ("highs", 100)])
@pytest.mark.slow
def test_exact_solvers_agree_with_brute_force(solver, cases):
    preempting = 0
    for problem in map(random_mapping, range(cases)):
        result, cost = layerplan.solve(problem, solver, time_limit=600), least_cost(problem)
        assert (result.status, result.objective) == ("infeasible" if cost is None else "optimal", cost)
        preempting += bool(result.lost)
    assert preempting > cases / 20


@pytest.mark.parametrize("solver", ["beam", "grasp", "pso:particles=8"])
@settings(max_examples=60)
@given(SEEDS)
@pytest.mark.slow
def test_heuristics_find_the_best_or_say_unknown(solver, seed):
    problem = random_mapping(seed)
    result, cost = layerplan.solve(problem, solver, iterations=30), least_cost(problem)
    assert result.objective == cost
    assert result.status == "unknown" if cost is None else result.bound <= cost


@pytest.mark.parametrize(("solver", "cases", "nodes"), [("ullmann", 300, 8), ("highs", 40, 6)])
@pytest.mark.slow
def test_verdicts_agree_with_networkx(solver, cases, nodes):
    verdicts = set()
    for seed in range(cases):
        directed = seed % 3 == 0
        pattern = nx.gnp_random_graph(nodes, 0.25 if directed else 0.4, seed, directed)
        target = nx.gnp_random_graph(nodes + 4, random.Random(seed).uniform(0.2, 0.5), seed + 1, directed)
        matcher = (nx.isomorphism.DiGraphMatcher if directed else nx.isomorphism.GraphMatcher)(target, pattern)
        status = layerplan.solve(Mapping(accelerator=target, task=pattern), solver, time_limit=600).status
        assert status == ("optimal" if matcher.subgraph_is_monomorphic() else "infeasible")
        verdicts.add(status)
    assert len(verdicts) == 2


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([1, 2]))
@pytest.mark.slow
def test_all_different_filtering_and_shaving_keep_a_planted_placement(seed, hops):
    [problem] = layerplan.generate("mapping", seed=seed, rows=9, nodes=30, hops=hops, busy=0.1, general=0.4).values()
    compiled = UllmannSearch(compile_mapping(problem, hops), Budget()).filter_domains()
    shaver = Shaver(compiled, seed)
    shaver.advance(400)
    elements = [compiled.target_graph.chip.number[problem.origin["placement"][name]] for name in compiled.pattern.names]
    assert not shaver.exhausted
    assert unpacked(shaver.fits, compiled.target_graph.size)[range(30), elements].all()
    assert layerplan.solve(problem, first=True).placement


@pytest.mark.parametrize(("links", "crowded"), [("pq rs", True), ("pq rs tu", False)])
def test_shaving_counts_the_elements_left_to_a_kind(links, crowded):
    """Each edge fits by itself. But a, c and e all need p, r or t, and t is of no use without a link."""
    elements = [{"name": name, "supports": ["x" if name in "prt" else "y"]} for name in "pqrstu"]
    nodes = [{"name": name, "needs": "x" if name in "ace" else "y"} for name in "abcdef"]
    shaver = Shaver(
        UllmannSearch(compile_mapping(mapping(links, "ab cd ef", elements, nodes), 1), Budget()).filter_domains(), 0
    )
    shaver.advance(100)
    assert shaver.exhausted == crowded


@settings(max_examples=40)
@given(SEEDS)
def test_the_bound_never_passes_the_optimum_on_a_mesh(seed):
    task, rng = nx.gnm_random_graph(6, 9, seed), random.Random(seed)
    nx.set_edge_attributes(task, {edge: rng.choice([1, 2, 5]) for edge in task.edges}, "traffic")
    problem = Mapping(accelerator=nx.grid_2d_graph(3, 3), task=task, max_hops=4)
    search = UllmannSearch(compiled := compile_mapping(problem, 4), Budget())
    search.advance(10**6)
    assert search.exhausted
    assert compiled.pattern.base_cost <= lower_bound(compiled) <= search.cost


@pytest.mark.parametrize("form", [Relaxed, Quantized])
def test_the_violation_of_a_certain_particle_counts_what_is_broken(form):
    problem = Mapping(accelerator=nx.path_graph(5), task=nx.path_graph(3), max_hops=2)
    particles = form(region := build_region(compile_mapping(problem, 2), np.arange(5)), 2, np.random.default_rng(0))
    particles.matrices[:] = 0
    particles.matrices[0, range(3), [0, 2, 3]] = particles.matrices[1, range(3), [0, 4, 0]] = particles.full
    # The first takes 2 + 1 hops. The second has two edges out of reach, at 3 hops each, and a shared element.
    assert [violation_and_cost(region, matrix, particles.full) for matrix in particles.matrices] == [(0, 3), (3, 6)]
