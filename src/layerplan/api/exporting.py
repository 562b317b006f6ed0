"""A problem's MIP as a file for another solver."""

from pathlib import Path
from typing import Any

from layerplan.api.kinds import kind_of
from layerplan.api.loading import FilePath
from layerplan.api.solving import compile_kernels, split_goal
from layerplan.instances.errors import InputError
from layerplan.instances.fields import Problem
from layerplan.instances.files.output import require_writable
from layerplan.instances.memory import without_collection


def export(problem: Problem, path: FilePath, **options: Any) -> None:
    """Write the MIP as MPS or LP, by the file's extension. `options` are the goal's and the `highs` model's."""
    path, kind = Path(path), kind_of(problem)
    if path.suffix.lower() not in (".mps", ".lp"):
        raise InputError(f"{path}: the extension chooses the format; use .mps or .lp")
    require_writable([path], problem.sources)
    goal, options = split_goal(kind, options)
    compile_kernels(kind.name, "highs")
    with without_collection():
        kind.pipeline.export(problem, goal, path, options)
