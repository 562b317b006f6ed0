"""A workload from its file's document and the layer tables that it names."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from layerplan.core import limits
from layerplan.core.errors import InputError, quoted
from layerplan.core.fields import is_blank
from layerplan.core.files.documents import Document, naming
from layerplan.core.files.paths import stated_path
from layerplan.core.validation import place_in, validated
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.instances.scheduling.problem import Workload
from layerplan.instances.scheduling.steps import NOT_PROFILED

if TYPE_CHECKING:
    from layerplan.instances.scheduling.layer_table import ParsedLayerTable

OnHardware = TypeVar("OnHardware", bound=Hardware)
MOST_TABLE_FIGURES = 20_000_000
"""The limit on times and transfers in all tables. Each task that names a table gets a copy, which counts."""


def parse_workload(document: Document, folder: Path) -> Workload:
    """Validate a workload's document, reading the layer tables that it names from `folder`."""
    return parse_with_tables(Workload, ("tasks",), document, folder)


def parse_with_tables(
    model: type[OnHardware], nesting: tuple[str, ...], document: Document, folder: Path
) -> OnHardware:
    """Validate `document` as a `model`, after reading the CSV tables that it names, relative to `folder`.

    `nesting` names the lists whose members may give a table's name as their `layers`, from the outside in. It is
    ("tasks",) for a workload, and ("tasks", "variants") for a plan.
    """
    tables: dict[Path, ParsedLayerTable] = {}
    num_layers = 0
    figures = 0

    def with_tables(owner: Any, place: tuple[int | str, ...], inner: tuple[str, ...]) -> Any:
        """Return `owner` with each table's name replaced by its layers, also within the lists that `inner` names.

        `owner` is the document, a task or a variant. `place` is the path to it, such as ("tasks", 2).
        """
        nonlocal num_layers, figures
        if not isinstance(owner, dict):
            return owner
        # Checked before validation, which would first complain that such a file lists no devices.
        if place and not is_blank(owner.get("steps")) and is_blank(owner.get("layers")) and "variants" not in owner:
            raise InputError(f"{place_in(document, place)}: {NOT_PROFILED}")
        if place and isinstance(table := owner.get("layers"), str) and not is_blank(table):
            path = stated_path(folder, table)
            if path not in tables:
                tables[path] = _read_table(document, f"{place_in(document, place)}, table {quoted(table)}", path)
            owner = owner | {"layers": tables[path].layers}
            figures += sum(map(_figures_in, tables[path].layers))
            limits.require_at_most(figures, MOST_TABLE_FIGURES, "times and transfers in its tasks' tables together")
        # Counted before validation, so that a table named a thousand times is refused quickly.
        num_layers += len(owner["layers"]) if isinstance(owner.get("layers"), list) else 0
        limits.require_at_most(num_layers, limits.LAYERS, "layers")
        if inner and isinstance(members := owner.get(inner[0]), list):
            limits.require_at_most(len(members), limits.TASKS, inner[0])
            return owner | {
                inner[0]: [
                    with_tables(member, (*place, inner[0], index), inner[1:]) for index, member in enumerate(members)
                ]
            }
        return owner

    expanded = with_tables(document, (), nesting)
    imported = [table.imported for table in tables.values() if table.imported]
    if imported and isinstance(origin := expanded.get("origin") or {}, dict):
        expanded = expanded | {"origin": origin | {"imported_tables": imported}}
    problem = validated(model, expanded)
    problem.read_from(*tables)
    return problem


def _figures_in(layer: dict[str, Any]) -> int:
    """How many times, transfers and watts a row of a table gives."""
    transfers = sum(len(delay) if type(delay) is dict else 1 for delay in layer["transfer"].values())
    return len(layer["time"]) + transfers + len(layer.get("power", ()))


def _read_table(document: Document, place: str, path: Path) -> "ParsedLayerTable":
    from layerplan.instances.scheduling.layer_table import read_layers

    hardware = validated(Hardware, {key: value for key, value in document.items() if key in Hardware.model_fields})
    with naming(place):
        return read_layers(path, [*hardware.pools(), *hardware.device_names()], hardware.unit)
