"""A simulation as one HTML file that works offline."""

from layerplan.api.loading import FilePath
from layerplan.reports.shell import Page, write_page
from layerplan.reports.simulation import summary, tables
from layerplan.reports.simulation.figures import spread_figures, tolerance_figure
from layerplan.simulation.result import WorkloadSimulation

FOOTER = (
    "`plan` runs the schedule in its order. The other policies put each network on one device. `edf` switches between "
    "layers by the earliest deadline, and `priority` by the shortest relative deadline. `fifo` runs whole networks in "
    "order of arrival. These three have the best assignment of networks to devices that a search found. `fastest` is "
    "fifo with each network on its fastest device."
)


def report_simulation(simulation: WorkloadSimulation, path: FilePath, title: str = "Simulation") -> None:
    """Draw a workload's simulation as one HTML file that works offline.

    Args:
        simulation: What `simulate` returned for a workload or a plan.
        path: The HTML file to write.
        title: The page's heading.
    """
    write_page(simulation_page(simulation, title), path)


def simulation_page(simulation: WorkloadSimulation, title: str) -> Page:
    """The page of a workload's simulation."""
    return Page(
        title=title,
        tone="neutral",
        message=f"{summary.finding(simulation)}\n{summary.setting(simulation)} {summary.NO_PROOF}",
        notes=summary.remarks(simulation),
        parts=[
            tolerance_figure(simulation),
            tables.policy_table(simulation),
            *tables.miss_tables(simulation),
            *spread_figures(simulation),
            *(tables.time_table(simulation, measure) for measure in tables.MEASURES),
            tables.device_table(simulation),
        ],
        footer=FOOTER,
    )
