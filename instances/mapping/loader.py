"""Build a mapping problem from its file's document and the ONNX model that it may name."""

import contextlib
import sys
from pathlib import Path

from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import is_blank
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.paths import stated_path
from layerplan.core.validation import validated
from layerplan.instances.mapping.problem import Mapping


def parse_mapping(document: Document, folder: Path) -> Mapping:
    """Validate `document`, whose model is named relative to `folder`."""
    task = document.get("task")
    models = []
    if isinstance(task, dict) and "model" in task:
        task = dict(task)
        model = task.pop("model")
        if not is_blank(model):
            if not isinstance(model, str) or task.keys() & {"nodes", "edges"}:
                raise InputError("task: give either `model`, the name of an ONNX file, or `nodes` and `edges`")
            from layerplan.core.onnx_graph import read_operators
            from layerplan.instances.mapping.fusing import fused_graph

            models.append(stated_path(folder, model))
            with naming(f"task, model {quoted(model)}"):
                task = {"name": models[0].stem} | task | fused_graph(read_operators(models[0]))
        document = document | {"task": task}
    problem = validated(Mapping, document)
    problem.read_from(*models)
    problem.content_hash()  # cached now, so that a solve does not spend its time on it
    # If the solvers' module is already imported, this process is likely to solve again, so build their arrays now.
    # Importing it here would load numba, which a process that only checks does not need.
    compiled = sys.modules.get("layerplan.instances.mapping.compiled")
    if compiled:
        with contextlib.suppress(InputError):  # a limit of the solvers, for them to report
            compiled.prepare(problem)
    return problem
