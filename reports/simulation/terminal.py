"""A simulation for a person at a terminal."""

from rich.console import Console
from rich.text import Text

from layerplan.reports.simulation import summary, tables
from layerplan.reports.terminal import print_notes, print_table
from layerplan.simulation.result import WorkloadSimulation


def print_simulation(simulation: WorkloadSimulation) -> None:
    """Print the finding, the tables and the notes. The 99th percentiles are left out where there is no noise."""
    console = Console(soft_wrap=True)
    console.print(Text(f"{summary.setting(simulation)} {summary.finding(simulation)}"))
    console.print(Text(summary.NO_PROOF))
    measures = [measure for measure in tables.MEASURES if simulation.noise or measure != "p99"]
    times = [tables.time_table(simulation, measure) for measure in measures]
    for table in (
        tables.policy_table(simulation),
        *tables.miss_tables(simulation),
        *times,
        tables.device_table(simulation),
    ):
        print_table(table)
    print_notes(summary.remarks(simulation))
