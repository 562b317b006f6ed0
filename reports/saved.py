"""The pages of what `run`, `simulate` and `sweep` saved, for `report`."""

from collections.abc import Callable
from dataclasses import replace

from layerplan.core.errors import InputError
from layerplan.core.fields import Problem
from layerplan.core.files.documents import Document
from layerplan.core.validation import validated
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.scheduling.problem import Workload
from layerplan.reports.shell import Page
from layerplan.reports.titles import title_of


def saved_page(problem: Problem, document: Document) -> Page:
    """The page of a document whose `kind` is one of `SAVED_KINDS`."""
    page = SAVED_KINDS[document["kind"]](problem, document)
    if document.get("problem_hash") in (None, problem.content_hash()):
        return page
    return replace(
        page, notes=[f"This was made for another problem than {title_of(problem)} as it is now.", *page.notes]
    )


def _run(problem: Problem, document: Document) -> Page:
    from layerplan.reports.runtime.page import run_page
    from layerplan.runtime.execution.measurements import Measurements

    page = run_page(validated(Measurements, document), f"Run of {title_of(problem)}")
    return replace(page, notes=[*page.notes, "A saved run holds no single jobs. For a timeline, use `run --report`."])


def _simulation(problem: Problem, document: Document) -> Page:
    from layerplan.reports.simulation.page import simulation_page
    from layerplan.simulation.result import WorkloadSimulation

    simulation = validated(WorkloadSimulation, document)
    if not simulation.policies:
        raise InputError("policies: the list is empty; simulate again")
    return simulation_page(simulation, f"Simulation of {title_of(problem)}")


def _sweep(problem: Problem, document: Document) -> Page:
    from layerplan.instances.scheduling.sweep import Sweep
    from layerplan.reports.scheduling.sweep import sweep_page

    if not isinstance(problem, Workload):
        raise InputError("is a sweep; give the workload that was swept")
    return sweep_page(problem, validated(Sweep, document))


def _arrivals(problem: Problem, document: Document) -> Page:
    from layerplan.instances.mapping.scenario import Simulation
    from layerplan.reports.mapping.arrivals import page

    if not isinstance(problem, Mapping):
        raise InputError("is a simulation of arrivals; give the mapping that was simulated")
    return page(problem, validated(Simulation, document))


def _replay(_problem: Problem, _document: Document) -> Page:
    raise InputError("is a replay, which does not hold its trace; draw it with `layerplan govern --report`")


SAVED_KINDS: dict[str, Callable[[Problem, Document], Page]] = {
    "run": _run,
    "simulation": _simulation,
    "sweep": _sweep,
    "arrivals": _arrivals,
    "replay": _replay,
}
"""The function that draws each kind of saved output."""
