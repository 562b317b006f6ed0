"""A simulation as one HTML file that works offline."""

from pathlib import Path

from layerplan.api.loading import FilePath
from layerplan.core.files.extensions import HTML, require_extension
from layerplan.core.files.output import write_text
from layerplan.reports.page import render
from layerplan.reports.simulation import summary, tables
from layerplan.reports.simulation.figures import figures
from layerplan.simulation.result import WorkloadSimulation


def report_simulation(simulation: WorkloadSimulation, path: FilePath, title: str = "Simulation") -> None:
    """Draw a workload's simulation as one HTML file that works offline.

    Args:
        simulation: What `simulate` returned for a workload or a plan.
        path: The HTML file to write.
        title: The page's heading.
    """
    require_extension(Path(path), HTML)
    times = [tables.time_table(simulation, measure) for measure in tables.MEASURES]
    page = render(
        "simulation.html",
        title=title,
        finding=f"{summary.setting(simulation)} {summary.finding(simulation)}",
        no_proof=summary.NO_PROOF,
        notes=summary.remarks(simulation),
        overview=[tables.policy_table(simulation), *tables.miss_tables(simulation)],
        figures=figures(simulation),
        tables=[*times, tables.device_table(simulation)],
        plotly_url=None,
    )
    write_text(Path(path), page)
