"""Printing the summary of a run in the terminal."""

from rich.console import Console
from rich.text import Text

from layerplan.reports.runtime import tables
from layerplan.reports.terminal import print_notes, print_table
from layerplan.runtime.execution.measurements import Measurements

STYLES = {"on time": "bold green", "late": "bold yellow", "failed": "bold red"}


def print_run(run: Measurements, notes: list[str]) -> None:
    """Print a run's outcome, its tables and its errors, and then these notes."""
    console = Console(soft_wrap=True)
    word, sentence = tables.verdict(run)
    console.print(Text.assemble((word, STYLES[word]), ": ", sentence))
    print_table(tables.task_table(run))
    if run.chains:
        print_table(tables.chain_table(run))
    if run.levels:
        print_table(tables.level_table(run))
    if run.switches:
        print_table(tables.switch_table(run))
    for failure in tables.failures(run):
        console.print(Text.assemble("\n", ("error", "bold red"), ": ", failure))
    print_notes(notes)
