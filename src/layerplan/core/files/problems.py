"""Writing a problem as the text of a file."""

import json
from pathlib import Path

import yaml

from layerplan.core.fields import Problem
from layerplan.core.files.extensions import PROBLEM, require_extension
from layerplan.core.files.output import write_text


def problem_text(problem: Problem, suffix: str = ".yaml") -> str:
    """Return a problem as JSON if the suffix is .json, and otherwise as YAML."""
    if suffix.lower() == ".json":
        return problem.to_json() + "\n"
    document = json.loads(problem.to_json())
    return yaml.dump(
        document, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )


def write_problem(path: Path, problem: Problem) -> None:
    """Save a problem as JSON if the name ends in .json, and otherwise as YAML."""
    require_extension(path, PROBLEM)
    write_text(path, problem_text(problem, path.suffix))
