"""`layerplan import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def import_files(
    form: Annotated[str | None, typer.Argument(metavar="FORMAT")] = None,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILES...")] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE")] = None,
    wants_help: Annotated[bool, typer.Option("--help")] = False,
) -> None:
    """Turn other tools' files into ours."""
    if wants_help or form is None:
        _print_help()
        raise typer.Exit(0 if wants_help else 2)

    from layerplan.api.kinds import kind_of_document
    from layerplan.instances.errors import InputError
    from layerplan.instances.files.documents import naming
    from layerplan.instances.files.output import require_writable, write_text
    from layerplan.instances.importers import importer
    from layerplan.instances.memory import without_collection

    reader = importer(form)
    if not files:
        raise InputError(f"there is nothing to import; name the files, as in `layerplan import {form} FILE`")
    require_writable([output], files)
    with without_collection():
        document = reader.read(files)
        with naming(", ".join(map(str, files))):
            text = kind_of_document(document).parse(document, files[0].parent).to_json()
    if output:
        write_text(output, text + "\n")
        print(f"wrote {output}")
    else:
        sys.stdout.buffer.write(f"{text}\n".encode())  # JSON is UTF-8, whatever the locale


def _print_help() -> None:
    """Written by hand, since listing the formats imports them, which no other command should wait for."""
    from layerplan.instances.importers import formats, importer

    print("Usage: layerplan import FORMAT FILES... [-o FILE]\n")
    print("  Turn other tools' files into ours: JSON in FILE, or else on standard output.\n\nFormats:")
    width = max(map(len, formats()))
    for name in formats():
        print(f"  {name:{width}}  {(importer(name).__doc__ or ' ').splitlines()[0]}")


import_files.__name__ = "import"  # which names the command, and is a keyword
COMMANDS = [import_files]
SETTINGS: dict[object, dict[str, object]] = {import_files: {"help_option_names": []}}
