"""A Pyomo model as an MPS or LP file."""

from pathlib import Path
from typing import Any

from layerplan.instances.files.output import replacing


def write_model(model: Any, path: Path, remarks: list[str]) -> None:
    """Write by the file's extension, with `remarks` as comments. Names in the file are ours, never the user's."""
    import pyomo.environ  # noqa: F401 (registers the writers)

    form = path.suffix.lower().removeprefix(".")
    comment = "*" if form == "mps" else "\\"
    with replacing(path) as scratch:
        model.write(str(scratch), format=form, io_options={"symbolic_solver_labels": True})
        with scratch.open("a", encoding="ascii") as file:
            file.writelines(f"{comment} {remark}\n" for remark in remarks)
