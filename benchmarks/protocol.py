"""What the scheduling benchmarks share."""

import argparse
import shutil
from pathlib import Path
from threading import Event

import layerplan
from layerplan.reports.markup import as_markdown
from layerplan.reports.parts import Table

OUT = Path("out/bench")
SEED = 2027
"""Of the generated instances. Nothing was tuned on it."""


def run_sections(description, sections, add_options=lambda parser: None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", nargs="*", type=Path, help="Workloads to use besides the generated ones.")
    parser.add_argument("--only", choices=sections, action="append", help="Run just this section.")
    add_options(parser)
    options = parser.parse_args()
    options.given = {path.stem: layerplan.load(path) for path in options.files}
    for name in options.only or sections:
        sections[name](options)


def generated(count=1, **recipe):
    return layerplan.generate("workload", count, SEED, **recipe)


def study(name, problems, solvers, **settings):
    """Always afresh, since a study would keep the runs of an older layerplan."""
    shutil.rmtree(OUT / name, ignore_errors=True)
    return layerplan.compare(problems, solvers, OUT / name, **settings)


def layers_in(problem):
    return sum(len(task.layers) for task in problem.tasks)


def show(title, columns, rows):
    print(as_markdown(Table(title, columns, rows)), flush=True)


def first_only():
    """Settings for `solve` that stop at the first answer."""
    cancel = Event()
    return {"cancel": cancel, "on_progress": lambda objective, _: objective is not None and cancel.set()}
