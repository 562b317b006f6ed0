"""For each kind of problem: tiny instances whose optimum brute force knows, and one too hard to prove."""

import functools
import random

import layerplan
from support.brute_force import brute_force
from support.mappings import least_cost, random_mapping
from support.selections import task, valid_choices, variant
from support.workloads import tiny_document

TINY_CASES = 12
HARD = {
    "workload": {"tasks": 8, "layers": 200},
    "selection": {"tasks": 100, "resources": 10, "shape": "correlated"},
    "plan": {"tasks": 8, "variants": 5, "layers": 30},
    "mapping": {"nodes": 30, "rows": 10, "busy": 0.5},
}
"""The generator's parameters."""


def _tiny_workload(seed):
    document = tiny_document(seed)
    return layerplan.Workload.model_validate(document), brute_force(document)


def _selection_document(rng):
    def variants():
        return [variant(f"v{rank}", rng.randint(1, 9), x=rng.randint(0, 6), y=rng.randint(0, 6)) for rank in range(3)]

    tasks = [task(f"t{number}", *variants()) for number in range(3)]
    return {"capacity": {"x": rng.randint(4, 11), "y": rng.randint(4, 11)}, "tasks": tasks}


def _tiny_selection(seed):
    document = _selection_document(random.Random(seed))
    optimum = max((total for total, _, _ in valid_choices(document)), default=None)
    return layerplan.Selection.model_validate(document), optimum


def _tiny_plan(seed):
    rng = random.Random(seed)
    document = _selection_document(rng) | {"devices": ["a"]}
    for each in document["tasks"]:
        each["period"] = rng.choice([6, 12])
        for option in each["variants"]:
            option["layers"] = [{"name": "l0", "time": {"a": rng.randint(1, 4)}}]

    def has_a_schedule(variants):
        pairs = zip(document["tasks"], variants, strict=True)
        tasks = [each | {"layers": chosen["layers"], "weight": 0} for each, chosen in pairs]
        return brute_force(document | {"tasks": tasks}) is not None

    totals = (total for total, _, variants in valid_choices(document) if has_a_schedule(variants))
    return layerplan.Plan.model_validate(document), max(totals, default=None)


def _tiny_mapping(seed):
    problem = random_mapping(seed)
    return problem, least_cost(problem)


@functools.cache
def tiny_problems(kind):
    """Pairs of a problem and its optimum, which is None if it has no answer. There are some of both sorts."""
    make = {"workload": _tiny_workload, "selection": _tiny_selection, "plan": _tiny_plan, "mapping": _tiny_mapping}
    cases = [make[kind](seed) for seed in range(TINY_CASES)]
    assert {optimum is None for _, optimum in cases} == {True, False}
    return cases


@functools.cache
def hard_problem(kind):
    (problem,) = layerplan.generate(kind, **HARD[kind]).values()
    return problem
