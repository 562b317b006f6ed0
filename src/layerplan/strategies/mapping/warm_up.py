"""Load the mapping kernels that a trial run on an easy problem would not reach."""

import functools

from layerplan.core.budget import Budget
from layerplan.formulations.mapping.certificates import shortage_certificate
from layerplan.heuristics.mapping import beam, ullmann
from layerplan.heuristics.mapping.annealing import anneal, construct, load_placement, new_working_placement
from layerplan.heuristics.rng import new_rng
from layerplan.instances.mapping.compiled import compile_mapping
from layerplan.instances.mapping.problem import Mapping


@functools.cache
def load_kernels() -> None:
    """Call each kernel once on a tiny problem, so that no solve compiles or loads one within its time limit."""
    running = [{"name": "other", "elements": ["p"]}]
    problem = Mapping.model_validate(
        {"accelerator": {"elements": ["p", "q"]}, "running": running, "task": {"nodes": ["a"]}}
    )
    compiled = compile_mapping(problem, 1)
    shortage_certificate(compiled)
    ullmann.UllmannSearch(compiled, Budget()).filter_domains()
    ullmann.UllmannSearch(compiled, Budget()).advance(1)
    beam.BeamSearch(compiled, 0, 0).advance(1)
    working = new_working_placement(compiled.arrays, compiled.distances, new_rng(0, 0))
    construct(compiled.arrays, working, 0, 1.0, 1.0)
    load_placement(compiled.arrays, working, working.best)
    compiled.hops_of(working.best)
    anneal(compiled.arrays, working, 1, 1.0, 1.0, 1.0)
