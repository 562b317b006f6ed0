"""A workload from its file's document and the layer tables that it names."""

from pathlib import Path
from typing import Any

from layerplan.instances import limits
from layerplan.instances.errors import quoted
from layerplan.instances.fields import is_blank
from layerplan.instances.files.documents import Document, naming
from layerplan.instances.scheduling.workload import Hardware, Workload
from layerplan.instances.validation import place_in, validated


def parse_workload(document: Document, folder: Path) -> Workload:
    """Validate `document`, whose tables are named relative to `folder`."""
    tasks = document.get("tasks")
    tables: dict[Path, list[dict[str, Any]]] = {}
    if isinstance(tasks, list):
        limits.require_at_most(len(tasks), limits.TASKS, "tasks")
        tasks, count = list(tasks), 0
        for index, task in enumerate(tasks):
            layers = task.get("layers") if isinstance(task, dict) else None
            if isinstance(layers, str) and not is_blank(layers):
                path = folder / layers.replace("\\", "/")
                if path not in tables:
                    tables[path] = _read_table(document, index, path)
                layers = tables[path]
                tasks[index] = task | {"layers": layers}
            # Counted before validation, so that a table named a thousand times is refused quickly.
            count += len(layers) if isinstance(layers, list) else 0
            limits.require_at_most(count, limits.LAYERS, "layers")
        document = document | {"tasks": tasks}
    workload = validated(Workload, document)
    workload.read_from(*tables)
    return workload


def _read_table(document: Document, task: int, path: Path) -> list[dict[str, Any]]:
    from layerplan.instances.scheduling.layer_table import read_layers

    board = validated(Hardware, {key: value for key, value in document.items() if key != "tasks"})
    with naming(f"{place_in(document, ('tasks', task))}, table {quoted(document['tasks'][task]['layers'])}"):
        return read_layers(path, board.device_names(), board.unit)
