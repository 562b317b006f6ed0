"""The kernels that a trial run on an easy problem would not reach."""

import functools

from layerplan.formulations.bounds.mapping.obstacles import shortage
from layerplan.heuristics.mapping import beam, ullmann
from layerplan.heuristics.mapping.annealing import adopt, anneal, grow, new_draft
from layerplan.heuristics.mapping.rounds import quick_dice
from layerplan.instances.budget import Budget
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.site import build_site


@functools.cache
def load_kernels() -> None:
    """So that no later solve has to compile or load one within its time limit."""
    running = [{"name": "other", "elements": ["p"]}]
    problem = Mapping.model_validate(
        {"accelerator": {"elements": ["p", "q"]}, "running": running, "task": {"nodes": ["a"]}}
    )
    site = build_site(problem, 1)
    shortage(site)
    ullmann.Search(site, Budget()).sift()
    ullmann.Search(site, Budget()).advance(1)
    beam.Sweeps(site, 0, 0).advance(1)
    draft = new_draft(site.arrays, site.distances, quick_dice(0, 0))
    grow(site.arrays, draft, 0, 1.0, 1.0)
    adopt(site.arrays, draft, draft.best)
    site.hops_of(draft.best)
    anneal(site.arrays, draft, 1, 1.0, 1.0, 1.0)
