"""The record of selection: one variant for each task. Adding a solver is one new file and one row here."""

from layerplan.api.kind import Kind
from layerplan.core.validation import validated
from layerplan.instances.selection.checker import check_selection
from layerplan.instances.selection.problem import Selection, signs_of_variants
from layerplan.instances.selection.result import SelectionGoal, SelectionResult

KIND = Kind(
    name="selection",
    family="selection",
    command="select",
    problem=Selection,
    goal=SelectionGoal,
    result=SelectionResult,
    format_score=signs_of_variants,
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
