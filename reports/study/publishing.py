"""The files that a study leaves for its readers."""

import pickle
from dataclasses import replace
from pathlib import Path

from layerplan.api.loading import load_result
from layerplan.core.files.output import write_text
from layerplan.core.result import Verdict
from layerplan.reports import markup
from layerplan.reports.page import result_page
from layerplan.reports.parts import Table
from layerplan.reports.shell import page_html, plotly_source, write_page
from layerplan.reports.study import tables
from layerplan.reports.study.analysis import ScoredRun, Study
from layerplan.reports.study.design import PlannedRun
from layerplan.reports.study.execution import PLOTLY_FILE
from layerplan.reports.study.journal import RUNS_FOLDER
from layerplan.reports.study.page import study_page

PUBLISHED_FILES = ("index.html", "runs.csv", "tables.md", "tables.tex", PLOTLY_FILE)
RUN_COLUMNS = ["instance", "solver", "seed", "status", "objective", "bound", "seconds"]
RUN_COLUMNS += ["gap", "proven_gap", "seconds_to_target", "reason"]


def publish(study: Study, folder: Path) -> None:
    """Write the study's page, its runs as CSV, and its tables as Markdown and LaTeX."""
    kept = {path.stem for path in (folder / RUNS_FOLDER).glob("*.json")}  # the keys of the runs with a saved result
    swept = study.swept()  # the generator's parameters that differ among the instances
    rows = []
    for run in study.runs:
        result = f"{RUNS_FOLDER}/{run.key}.json" if run.key in kept else ""
        parameters = [study.parameters_of[run.instance].get(key) for key in swept]
        rows.append([*(getattr(run, column) for column in RUN_COLUMNS), result, *parameters])
        if result and run.key in study.overruled:
            _overrule_page(run, study.overruled[run.key], folder / result)
    write_text(folder / "runs.csv", markup.as_csv(Table("Runs", [*RUN_COLUMNS, "result", *swept], rows)))

    exported = [tables.summary(study), *(tables.sweep(study, option) for option in swept), tables.instances(study)]
    write_text(folder / "tables.md", "\n".join(map(markup.as_markdown, exported)))
    write_text(folder / "tables.tex", "\n".join(map(markup.as_latex, exported)))
    write_text(folder / PLOTLY_FILE, plotly_source())  # for the runs' own pages, which would be 5 MB each with it
    write_page(study_page(study, kept), folder / "index.html")


def _overrule_page(run: ScoredRun, planned: PlannedRun, result_file: Path) -> None:
    """Draw the page of a late or disproved run again, with the study's finding in place of what the solver claimed."""
    problem = pickle.loads(planned.instance.pickled)
    result = load_result(problem, result_file)
    unproven = result.model_copy(update={"status": "feasible", "bound": None, "bound_trace": []})
    page = result_page(problem, unproven, Verdict(result.objective), planned.title)
    details = "" if result.solution is None else page.message
    if run.status == "invalid":
        page = replace(page, tone="bad", status="disproved")
    else:
        page = replace(page, tone="warning", status="late")
    page = replace(page, message=f"{run.reason}\n{details}", parts=page.parts if details else [])
    write_text(result_file.with_suffix(".html"), page_html(page, f"../{PLOTLY_FILE}"))
