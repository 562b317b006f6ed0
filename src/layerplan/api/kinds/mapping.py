"""The record of mapping: placing a network on an accelerator. Adding a solver is one new file and one row here."""

from layerplan.api.kind import Kind
from layerplan.core.files.documents import Document
from layerplan.instances.mapping.checker import check_mapping
from layerplan.instances.mapping.loader import parse_mapping
from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.result import MappingGoal, MappingResult


def _format_score(document: Document) -> int:
    """Count the keys that suggest a mapping. A file is read as the kind of problem with the highest such score."""
    return len(document.keys() & {"accelerator", "task", "max_hops", "max_temperature", "running"})


KIND = Kind(
    name="mapping",
    family="mapping",
    command="map",
    problem=Mapping,
    goal=MappingGoal,
    result=MappingResult,
    format_score=_format_score,
    parse=parse_mapping,
    check=check_mapping,
    generator_module="layerplan.instances.mapping.generator",
    solver_modules={
        "auto": "layerplan.strategies.mapping.auto",
        "ullmann": "layerplan.heuristics.mapping.ullmann",
        "highs": "layerplan.strategies.mapping.highs",
        "grasp": "layerplan.heuristics.mapping.grasp",
        "beam": "layerplan.heuristics.mapping.beam",
        "pso": "layerplan.heuristics.mapping.pso",
    },
)
