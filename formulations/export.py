"""Writing a Pyomo model as an MPS or LP file."""

from pathlib import Path
from typing import Any

from layerplan.core.files.output import replacing

NEGATED = "MPS files minimise, so the objective is negated: the best value is minus the one that a solver reports."


def write_model(model: Any, path: Path, remarks: list[str]) -> None:
    """Write by the file's extension, with `remarks` as comments. Names in the file are ours, never the user's.

    An MPS file has no OBJSENSE section, which GLPK refuses and CBC ignores. So a model that maximises is changed, in
    place, to minimise its negated objective.
    """
    import pyomo.environ as pyo  # which registers the writers
    from pyomo.common.log import LoggingIntercept

    form = path.suffix.lower().removeprefix(".")
    comment = "*" if form == "mps" else "\\"
    options = {"symbolic_solver_labels": True}
    if form == "mps":
        options["skip_objective_sense"] = True
        (objective,) = model.component_data_objects(pyo.Objective, active=True)
        if not objective.is_minimizing():
            objective.expr = -objective.expr
            objective.sense = pyo.minimize
            remarks = [*remarks, NEGATED]
    with replacing(path) as scratch:
        with LoggingIntercept(module="pyomo.core"):  # it warns of a constant objective, which it writes correctly
            model.write(str(scratch), format=form, io_options=options)
        with scratch.open("a", encoding="ascii") as file:
            file.writelines(f"{comment} {remark}\n" for remark in remarks)
