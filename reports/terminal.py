"""Results for a person at a terminal. Users' names go in as `Text`, so that Rich never reads markup in them."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from layerplan.core.fields import Problem
from layerplan.core.result import Result
from layerplan.instances.scheduling.result import ScheduleResult
from layerplan.reports.parts import Table, shown
from layerplan.reports.views import verdict_line, view_of

MOST_ROWS = 40
"""The most rows of a table that are printed in the terminal."""
STATUS_STYLES = {"optimal": "bold green", "feasible": "bold green", "infeasible": "bold red", "unknown": "bold yellow"}


def print_result(problem: Problem, result: Result) -> None:
    """Print a result's status, verdict, tables and notes."""
    console = Console(soft_wrap=True)
    verdict = verdict_line(problem, result)
    if isinstance(result, ScheduleResult) and any(fix.per_job for fix in result.fixes or ()):
        opening, _, verdict = verdict.partition("\n")  # that it fits per job matters more than the status
        console.print(Text(opening, style="bold"))
    console.print(Text.assemble((result.status, STATUS_STYLES[result.status]), ": ", verdict))
    if result.solution is not None:
        for table in view_of(result).tables(problem, result):
            print_table(table)
    print_notes(result.notes)


def print_notes(notes: list[str]) -> None:
    """Print each note after an empty line."""
    console = Console(soft_wrap=True)
    for note in notes:
        console.print(Text.assemble("\n", ("note", "bold yellow"), ": ", note))


def print_table(table: Table, most_rows: int = MOST_ROWS) -> None:
    """Print a table's first rows, and say how many are left out."""
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a file or a pipe has no edge to wrap at
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(table.columns):
        is_text = index == 0 or (table.ends_in_text and index == len(table.columns) - 1)
        drawn.add_column(Text(column), justify="left" if is_text else "right", overflow="fold")
    for row in table.rows[:most_rows]:
        drawn.add_row(*(Text(shown(cell)) for cell in row))
    console.line()
    console.print(drawn)
    if len(table.rows) > most_rows:
        console.print(Text(f"and {len(table.rows) - most_rows} more, which the report lists"))
    if table.caption:
        console.print(Text(table.caption, style="dim"))
