"""A plan from its file's document and the layer tables that its tasks and variants name."""

from pathlib import Path
from typing import Any

from layerplan.instances import limits
from layerplan.instances.errors import quoted
from layerplan.instances.fields import is_blank
from layerplan.instances.files.documents import Document, naming
from layerplan.instances.planning.plan import Plan
from layerplan.instances.scheduling.workload import Hardware
from layerplan.instances.validation import place_in, validated


def parse_plan(document: Document, folder: Path) -> Plan:
    """Validate `document`, whose tables are named relative to `folder`."""
    tables: dict[Path, list[dict[str, Any]]] = {}
    count = 0

    def with_tables(owner: Any, place: tuple[int | str, ...], inner: tuple[str, ...]) -> Any:
        nonlocal count
        if not isinstance(owner, dict):
            return owner
        if place and isinstance(table := owner.get("layers"), str) and not is_blank(table):
            if (path := folder / table.replace("\\", "/")) not in tables:
                tables[path] = _read_table(document, f"{place_in(document, place)}, table {quoted(table)}", path)
            owner = owner | {"layers": tables[path]}
        # Counted before validation, so that a table named a thousand times is refused quickly.
        count += len(owner["layers"]) if isinstance(owner.get("layers"), list) else 0
        limits.require_at_most(count, limits.LAYERS, "layers")
        if inner and isinstance(members := owner.get(inner[0]), list):
            return owner | {inner[0]: [with_tables(x, (*place, inner[0], n), inner[1:]) for n, x in enumerate(members)]}
        return owner

    plan = validated(Plan, with_tables(document, (), ("tasks", "variants")))
    plan.read_from(*tables)
    return plan


def _read_table(document: Document, place: str, path: Path) -> list[dict[str, Any]]:
    from layerplan.instances.scheduling.layer_table import read_layers

    board = validated(Hardware, {key: value for key, value in document.items() if key in Hardware.model_fields})
    with naming(place):
        return read_layers(path, board.device_names(), board.unit)
