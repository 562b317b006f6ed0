"""The commands that check, draw and export what is already there."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import changed
from layerplan.core.errors import quoted
from layerplan.core.files.extensions import HTML

MOST_VIOLATIONS = 50
"""The most violations that are printed without `--json`."""


def check(
    problem: options.ProblemFile,
    result: options.ResultFile,
    changes: options.Changes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
) -> None:
    """Validate a result, and name each rule that it breaks."""
    loaded = changed(layerplan.load(problem), changes)
    answer = layerplan.load_result(loaded, result)
    verdict = layerplan.check(loaded, answer)
    if as_json:
        print(json.dumps({"version": 1, "valid": verdict.valid, **vars(verdict)}))
    else:
        _print_verdict(verdict, _figure_lines(verdict, getattr(loaded, "unit", ""), answer.objective_name))
    raise typer.Exit(0 if verdict.valid else 1)


def report(
    problem: options.ProblemFile,
    result: options.ResultFile,
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="FILE.html", callback=options.extension_check(HTML), help="The page to write."
        ),
    ],
    changes: options.Changes = None,
) -> None:
    """Draw a saved result as one offline HTML file."""
    verdict = layerplan.report(changed(layerplan.load(problem), changes), result, output)
    print(f"wrote {output}")
    if not verdict.valid:
        _print_verdict(verdict)
        raise typer.Exit(1)
    for note in verdict.notes:
        print(f"note: {note}")


def export(
    problem: options.ProblemFile,
    output: Annotated[
        str,  # a Path would lose the slash that marks a folder
        typer.Option("-o", "--output", metavar="FILE|DIR/", help="What to write. Its extension chooses the format."),
    ],
    result: Annotated[Path | None, typer.Argument(metavar="[RESULT]", help="A schedule, as JSON.")] = None,
    changes: options.Changes = None,
    formulation: options.Formulation = None,
    objective: options.Objective = None,
    per_job: options.PerJob = False,
) -> None:
    """Write a dispatch table, a C project, or the MIP.

    The MIP goes to .mps or .lp. With a RESULT, the table goes to .csv, a C header (.h) or a Perfetto trace (.json).
    A folder (DIR/) gets a C project that runs the table: try `make && ./demo 10` there.
    """
    from layerplan.cli.progress import spinner

    settings = options.given(formulation=formulation, objective=objective, per_job=per_job or None)
    with spinner("exporting"):
        verdict = layerplan.export(changed(layerplan.load(problem), changes), output, result, **settings)
    if verdict and not verdict.valid:
        _print_verdict(verdict)
        raise typer.Exit(1)
    print(f"wrote {output}")
    for note in verdict.notes if verdict else ():
        print(f"note: {note}")


def _figure_lines(verdict: "layerplan.Verdict", unit: str, objective: str) -> Iterator[str]:
    """Describe each chain, the power and the tolerance, as the checker worked them out."""
    from layerplan.instances.scheduling.time_text import time_text

    times = " at the reserved times" if objective == "margin" else ""
    for chain in verdict.figures.get("chains", ()):
        measures = f"age {time_text(chain['age'])} {unit}, reaction {time_text(chain['reaction'])} {unit}"
        yield f"chain {quoted(chain['name'])}{times}: {measures}"
    if "power" in verdict.figures:
        yield f"mean power: {verdict.figures['power']:.10g} W"
    if failure := verdict.figures.get("fails_first"):
        from layerplan.instances.scheduling.result import FirstFailure
        from layerplan.reports.scheduling.tolerance import tolerance_sentence

        factor = verdict.figures["tolerance"]
        yield f"tolerance: {factor:.10g}. {tolerance_sentence(factor, FirstFailure(**failure))}"


def _print_verdict(verdict: "layerplan.Verdict", figures: Iterable[str] = ()) -> None:
    print(f"valid: the objective is {verdict.objective:.10g}" if verdict.valid else "invalid:")
    for violation in verdict.violations[:MOST_VIOLATIONS]:
        print(f"  {violation}")
    if len(verdict.violations) > MOST_VIOLATIONS:
        print(f"  and {len(verdict.violations) - MOST_VIOLATIONS} more, which `check --json` lists")
    for line in figures:
        print(line)
    for note in verdict.notes:
        print(f"note: {note}")


COMMANDS = [check, report, export]
