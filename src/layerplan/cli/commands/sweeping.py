"""The command `layerplan sweep`, which finds a workload's margin for every combination of some values."""

import signal
from pathlib import Path
from typing import Annotated

import typer

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import assignments
from layerplan.cli.output import save_and_print
from layerplan.cli.signals import KILLED_BY
from layerplan.cli.solving import load_as


def sweep(
    workload: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="The workload's YAML or JSON file.")],
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME.KEY=VALUES", help="A list such as 20,25,30 or a range such as 20:90:5. Repeatable."
        ),
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Wall time for each point.  [default: 1]")
    ] = None,
    seed: options.Seed = 0,
    iterations: options.Iterations = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Find out which rates, speeds or numbers of devices would fit.

    For each combination of the values, it finds the margin: the factor by which all times could grow. It tries
    strictly periodic and per-job schedules. Ctrl-C keeps the combinations that are finished.
    """
    from layerplan.cli.progress import cancelled_by_ctrl_c, count_bar
    from layerplan.core.files.output import require_writable

    problem = load_as("workload", workload)
    require_writable([output, report], list(problem.sources))
    settings = options.given(time_limit=time_limit, iterations=iterations, workers=workers, seed=seed)
    with count_bar("points") as progress, cancelled_by_ctrl_c(None) as monitor:

        def on_progress(done: int, total: int) -> None:
            monitor.solving = done > 0  # until a point is finished, Ctrl-C has nothing to keep and ends the command
            progress(done, total)

        swept = layerplan.sweep(
            problem, assignments(values), cancel=monitor.cancel, on_progress=on_progress, **settings
        )

    def print_summary() -> None:
        from layerplan.reports.scheduling.sweep import sweep_notes, sweep_table, sweep_verdict
        from layerplan.reports.terminal import print_table

        print(sweep_verdict(swept))
        print_table(sweep_table(swept), most_rows=swept.size)
        for note in sweep_notes(swept):
            print(f"\nnote: {note}")

    save_and_print(
        swept,
        output=output,
        report=report,
        as_json=as_json,
        write_report=lambda path: layerplan.report_sweep(problem, swept, path),
        print_summary=print_summary,
    )
    # Points are missing only after Ctrl-C, so exit as an interrupted command does.
    raise typer.Exit(0 if len(swept.points) == swept.size else KILLED_BY + signal.SIGINT)


COMMANDS = [sweep]
