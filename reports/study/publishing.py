"""The files that a study leaves for its readers."""

import contextlib
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from layerplan.core.files.output import write_text
from layerplan.reports import markup
from layerplan.reports.page import plotly_source, render
from layerplan.reports.parts import Table, counted
from layerplan.reports.study import charts, tables
from layerplan.reports.study.analysis import Study
from layerplan.reports.study.execution import PLOTLY_FILE
from layerplan.reports.study.journal import RUNS_FOLDER

PUBLISHED_FILES = ("index.html", "runs.csv", "tables.md", "tables.tex", PLOTLY_FILE)
RUN_COLUMNS = ["instance", "solver", "seed", "status", "objective", "bound", "seconds"]
RUN_COLUMNS += ["gap", "proven_gap", "seconds_to_target", "reason"]
LIBRARIES = ("layerplan", "highspy", "pyomo", "numba", "numpy", "pyswarms", "deap", "ortools")
"""The libraries whose versions the report lists."""


def publish(study: Study, folder: Path) -> None:
    """Write the study's page, its runs as CSV, and its tables as Markdown and LaTeX."""
    kept = {path.stem for path in (folder / RUNS_FOLDER).glob("*.json")}
    swept = study.swept()
    rows = []
    with_parameters = []
    for run in study.runs:
        cells = [getattr(run, column) for column in RUN_COLUMNS]
        stem = f"{RUNS_FOLDER}/{run.key}" if run.key in kept else ""
        parameters = [study.parameters_of[run.instance].get(key) for key in swept]
        rows.append([*cells, stem])
        with_parameters.append([*cells, f"{stem}.json" if stem else "", *parameters])
    write_text(folder / "runs.csv", markup.as_csv(Table("Runs", [*RUN_COLUMNS, "result", *swept], with_parameters)))

    summary = tables.summary(study)
    by_instance = tables.instances(study)
    sweeps = [(tables.sweep(study, option), charts.against(study, option)) for option in swept]
    exported = [summary, *(table for table, _ in sweeps), by_instance]
    write_text(folder / "tables.md", "\n".join(map(markup.as_markdown, exported)))
    write_text(folder / "tables.tex", "\n".join(map(markup.as_latex, exported)))
    write_text(folder / PLOTLY_FILE, plotly_source())  # for the runs' own pages, which would be 5 MB each with it
    page = render(
        "study.html",
        title=f"{counted(len(study.solvers), 'solver')} on {counted(len(study.parameters_of), study.kind.name)}",
        verdict=tables.verdict(study),
        study=study,
        summary=summary,
        figures=charts.overview(study),
        sweeps=sweeps,
        by_instance=replace(by_instance, rows=by_instance.rows[: tables.MOST_INSTANCE_ROWS]),
        runs=rows,
        versions=_versions() if study.is_current else f"layerplan {study.release}",
        plotly_url=None,
    )
    write_text(folder / "index.html", page)


def _versions() -> str:
    versions = []
    for library in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    return ", ".join(versions)
