"""JSON Schemas of the files that users type, made from the types that read them."""

from typing import Any

from layerplan.api.kinds import KINDS
from layerplan.core.errors import InputError, unknown
from layerplan.core.fields import Data
from layerplan.reports.schemas.generator import FileSchemaGenerator
from layerplan.runtime.governor.replay.levels import WrittenLadder

FILES: dict[str, type[Data]] = {name: kind.problem for name, kind in KINDS.items()} | {"levels": WrittenLadder}


def schema(kind: str) -> dict[str, Any]:
    """The JSON Schema of a `workload`, `plan`, `selection`, `mapping` or `levels` file, for editors."""
    if kind not in FILES:
        raise InputError(unknown("kind", kind, FILES))
    result = FILES[kind].model_json_schema(schema_generator=FileSchemaGenerator)
    return {"$schema": FileSchemaGenerator.schema_dialect, **result, "title": f"layerplan {kind}"}
