"""What the benchmarks share: their command line, their clocks and their tables."""

import argparse
import functools
import shutil
import subprocess
import sys
import time
from pathlib import Path
from threading import Event
from typing import NamedTuple

import layerplan
from layerplan.reports.markup import as_markdown
from layerplan.reports.parts import Table

OUT = Path("out/bench")
SEED = 2027
"""Of the generated instances. Nothing was tuned on it."""


# Linux's own count for the process, since getrusage would include this script's peak from before the exec.
MEASURED = """
import atexit, sys, layerplan.cli
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
layerplan.cli.main()
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """At the peak."""


class Options(argparse.Namespace):
    @functools.cached_property
    def given(self):
        """The files as problems, by name."""
        return {path.stem: layerplan.load(path) for path in self.files}


def run_sections(description, sections, add_options=lambda parser: None):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="Inputs to use besides the generated ones.")
    parser.add_argument("--only", action="append", metavar="A,B", help=f"Some of: {', '.join(sections)}.")
    add_options(parser)
    options = parser.parse_args(namespace=Options())
    names = ",".join(options.only or sections).split(",")
    if strangers := set(names) - sections.keys():
        parser.error(f"unknown section {min(strangers)}; use {', '.join(sections)}")
    for name in names:
        sections[name](options)


def timed(function, *arguments, **options):
    """What it returns, and its seconds."""
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def megabytes(status):
    """The peak, from the text of /proc/self/status."""
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def command(*arguments, folder=None):
    """The cost of `layerplan ARGUMENTS`, as a whole process."""
    line = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done, seconds = timed(subprocess.run, line, capture_output=True, text=True, cwd=folder)
    if done.returncode:
        raise RuntimeError(f"layerplan {' '.join(line[3:])} failed:\n{done.stdout}{done.stderr.partition('Name:')[0]}")
    return Cost(seconds, megabytes(done.stderr))


def generated(count=1, **recipe):
    return layerplan.generate("workload", count, SEED, **recipe)


def study(name, problems, solvers, **settings):
    """Always afresh, since a study would keep the runs of an older layerplan."""
    shutil.rmtree(OUT / name, ignore_errors=True)
    return layerplan.compare(problems, solvers, OUT / name, **settings)


def layers_in(problem):
    return sum(len(task.layers) for task in problem.tasks)


def show(title, columns, rows):
    print(as_markdown(Table(title, columns, list(rows))), flush=True)


def first_only():
    """Settings for `solve` that stop at the first answer."""
    cancel = Event()
    return {"cancel": cancel, "on_progress": lambda objective, _: objective is not None and cancel.set()}
