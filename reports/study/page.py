"""A study's page: which solver does best, the figures that show why, and every run."""

import contextlib
from dataclasses import replace
from importlib import metadata

from layerplan.reports.parts import Table, counted, rounded, shown
from layerplan.reports.prose import code_spans
from layerplan.reports.shell import ListedRun, Page, Part, RunList, Tone, column_classes
from layerplan.reports.study import charts, tables
from layerplan.reports.study.analysis import FAULTS, Study
from layerplan.reports.study.journal import RUNS_FOLDER

LIBRARIES = ("layerplan", "highspy", "pyomo", "numba", "numpy", "pyswarms", "deap", "ortools")
"""The libraries whose versions the page lists."""
RUN_HEADINGS = ["instance", "solver", "seed", "status", "objective", "bound", "seconds", "gap (%)", "reason"]


def study_page(study: Study, with_pages: set[str]) -> Page:
    """The page of a study. `with_pages` holds the keys of the runs that have a page of their own."""
    figures = charts.overview(study)
    parts: list[Part] = [*figures[:2], tables.summary(study), *figures[2:]]
    for option in study.swept():
        parts += [*charts.against(study, option), tables.sweep(study, option)]
    by_instance = tables.instances(study)
    if len(by_instance.rows) > tables.MOST_INSTANCE_ROWS:
        caption = f"{by_instance.caption} These are the first {tables.MOST_INSTANCE_ROWS}. The exports have all."
        by_instance = replace(by_instance, rows=by_instance.rows[: tables.MOST_INSTANCE_ROWS], caption=caption)
    return Page(
        title=f"{counted(len(study.solvers), 'solver')} on {counted(len(study.parameters_of), study.kind.name)}",
        tone=_tone(study),
        message=tables.verdict(study),
        parts=[*parts, by_instance, _run_list(study, with_pages)],
        footer=_footer(study),
    )


def _tone(study: Study) -> Tone:
    failed = [run.status in FAULTS for run in study.runs]
    if all(failed):
        return "bad"
    return "warning" if any(failed) or not any(run.decided for run in study.runs) else "good"


def _run_list(study: Study, with_pages: set[str]) -> RunList:
    runs = []
    for run in study.runs:
        gap = None if run.gap is None else f"{100 * run.gap:.2f}"
        numbers = map(shown, (run.objective, run.bound, rounded(run.seconds, 3), gap))
        cells = [run.instance, run.solver, str(run.seed), run.status, *numbers]
        page = f"{RUNS_FOLDER}/{run.key}.html" if run.key in with_pages else None
        runs.append(ListedRun(cells, code_spans(run.reason or ""), page, run.status in FAULTS))
    table = Table("Runs", RUN_HEADINGS, [[*run.cells, "".join(run.reason)] for run in runs], ends_in_text=True)
    return RunList(RUN_HEADINGS, column_classes(table), runs)


def _footer(study: Study) -> str:
    """The seeds, the settings, the machines and the versions."""
    settings = [f"{key} {value}" for key, value in study.settings.items() if value is not None]
    sentences = [", ".join([f"Seeds {study.seeds[0]} to {study.seeds[-1]}", *settings])]
    sentences += [f"Run one at a time on: {'; '.join(study.machines)}"] if study.machines else []
    return ". ".join([*sentences, _versions() if study.is_current else f"layerplan {study.release}"]) + "."


def _versions() -> str:
    versions = []
    for library in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    return ", ".join(versions)
