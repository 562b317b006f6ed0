"""The kernels that a trial run on an easy problem would not reach."""

import functools

from layerplan.core.budget import Budget
from layerplan.formulations.mapping.certificates import shortage
from layerplan.heuristics.mapping import beam, ullmann
from layerplan.heuristics.mapping.annealing import adopt, anneal, grow, new_draft
from layerplan.heuristics.mapping.rounds import quick_rng
from layerplan.instances.mapping.compiled import compile_mapping
from layerplan.instances.mapping.problem import Mapping


@functools.cache
def load_kernels() -> None:
    """So that no later solve has to compile or load one within its time limit."""
    running = [{"name": "other", "elements": ["p"]}]
    problem = Mapping.model_validate(
        {"accelerator": {"elements": ["p", "q"]}, "running": running, "task": {"nodes": ["a"]}}
    )
    compiled = compile_mapping(problem, 1)
    shortage(compiled)
    ullmann.Search(compiled, Budget()).sift()
    ullmann.Search(compiled, Budget()).advance(1)
    beam.Sweeps(compiled, 0, 0).advance(1)
    draft = new_draft(compiled.arrays, compiled.distances, quick_rng(0, 0))
    grow(compiled.arrays, draft, 0, 1.0, 1.0)
    adopt(compiled.arrays, draft, draft.best)
    compiled.hops_of(draft.best)
    anneal(compiled.arrays, draft, 1, 1.0, 1.0, 1.0)
