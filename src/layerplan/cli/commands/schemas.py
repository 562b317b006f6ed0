"""The command `layerplan schema`, which gives the JSON Schema of a file format."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from layerplan.core.files.extensions import JSON, require_extension


def schema(
    kind: Annotated[
        str, Argument(metavar="KIND", help="The kind of file: workload, plan, selection, mapping or levels.")
    ],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Where to save it.  [default: standard output]")
    ] = None,
) -> None:
    """Write a JSON Schema, for completion in your editor."""
    from layerplan.core.files.output import require_writable, write_text
    from layerplan.reports import schemas

    text = json.dumps(schemas.schema(kind), indent=2)
    if output:
        require_extension(output, JSON)
        require_writable([output], [])
        write_text(output, f"{text}\n")
        print(f"wrote {output}")
    else:
        print(text)


COMMANDS = [schema]
