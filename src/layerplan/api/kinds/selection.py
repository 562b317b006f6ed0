"""Selections. Adding a solver is one new file and one row here."""

from layerplan.api.record import Kind
from layerplan.instances.files.documents import Document
from layerplan.instances.selection.checker import check_selection
from layerplan.instances.selection.choice import SelectionGoal, SelectionResult
from layerplan.instances.selection.selection import Selection
from layerplan.instances.validation import validated


def _likeness(document: Document) -> int:
    if "devices" in document:
        return 0
    tasks = document.get("tasks")
    varied = isinstance(tasks, list) and any(isinstance(task, dict) and "variants" in task for task in tasks)
    return len(document.keys() & {"capacity", "scoring"}) + varied


KIND = Kind(
    name="selection",
    family="selection",
    command="select",
    problem=Selection,
    goal=SelectionGoal,
    result=SelectionResult,
    likeness=_likeness,
    parse=lambda document, _folder: validated(Selection, document),
    check=check_selection,
    generator_module="layerplan.instances.selection.generator",
    solver_modules={
        "auto": "layerplan.strategies.selection.auto",
        "highs": "layerplan.strategies.selection.highs",
        "ga": "layerplan.heuristics.selection.ga",
        "grasp": "layerplan.heuristics.selection.grasp",
        "pso": "layerplan.heuristics.selection.pso",
    },
)
