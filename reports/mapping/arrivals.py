"""A simulation of arrivals as a table, and as a page.

Urgent tasks arrive at an accelerator on which background tasks are running. A trial is one policy at one load, and the
load is the number of arrivals in the time that one urgent task runs.
"""

from collections.abc import Callable
from typing import Any

from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.scenario import Simulation, Trial
from layerplan.reports.figures.plot import PERCENT, Plot, curve, line_keys
from layerplan.reports.parts import Cell, Table, counted, shown
from layerplan.reports.shell import Page

LEGEND = {"preempt": "preempt within slack", "wait": "wait for free elements", "pause": "pause whole tasks"}
"""What the figures call each policy."""
FOOTER = (
    "Responses and solve times are medians unless marked. A background task is taken to lose frames in proportion to "
    "the elements that it lacks, and all of them while paused. An urgent task that can no longer end in time is "
    "dropped."
)


def summary(problem: Mapping, simulation: Simulation) -> str:
    """The simulated scenario in a few sentences."""
    scenario = simulation.scenario
    solving = (
        "Measured solve time is" if scenario.solve_time is None else f"{shown(scenario.solve_time)} ms a decision is"
    )
    return (
        f"{counted(scenario.arrivals, 'arrival')} of {problem.task.name} at each load, over "
        f"{counted(len(problem.running), 'running task')}. Each runs {shown(scenario.run_time)} ms and is due "
        f"{shown(scenario.due)} ms after it arrives. {solving} counted in."
    )


def table(simulation: Simulation) -> Table:
    """A row for each policy at each load."""

    def row(trial: Trial) -> list[Cell]:
        times = trial.median_response, trial.p99_response, trial.median_solve
        shares = f"{trial.met:.2%}", f"{trial.frame_loss:.2%}"
        return [trial.policy, trial.load, *shares, *(None if time is None else f"{time:.2f}" for time in times)]

    columns = ["policy", "load", "deadlines met", "frames lost", "response (ms)", "99th pct (ms)", "solve (ms)"]
    return Table("Trials", columns, list(map(row, simulation.trials)))


def page(problem: Mapping, simulation: Simulation) -> Page:
    """The page: which policy does best, each measure against the load, and the table."""
    figures = [
        _against_load(simulation, "Urgent deadlines met", "share of the arrivals", PERCENT, lambda x: x.met),
        _against_load(simulation, "Background frames lost", "share of the frames", PERCENT, lambda x: x.frame_loss),
        _against_load(
            simulation, "Response of the tasks that ran", "99th percentile (ms)", {}, lambda x: x.p99_response
        ),
    ]
    return Page(
        title=f"Arrivals on {problem.sources[-1].name}" if problem.sources else "Arrivals",
        tone="neutral",
        message=f"{_finding(simulation)} {summary(problem, simulation)}",
        parts=[*figures, table(simulation)],
        footer=FOOTER,
    )


def _finding(simulation: Simulation) -> str:
    """Say which policy meets most deadlines at the highest load. Of equals, it is the one that loses fewest frames."""
    if not simulation.trials:
        return "Nothing was simulated."
    best = max(simulation.trials, key=lambda trial: (trial.load, trial.met, -trial.frame_loss))
    comparison = " No other policy meets more." if len(simulation.scenario.policies) > 1 else ""
    return (
        f"At a load of {shown(best.load)}, the {best.policy} policy meets {best.met:.2%} of the urgent deadlines, "
        f"and loses {best.frame_loss:.2%} of the background frames.{comparison}"
    )


def _against_load(
    simulation: Simulation, title: str, y_title: str, y_axis: dict[str, Any], value: Callable[[Trial], float | None]
) -> Plot:
    """Plot a `value` of each trial against its load, with a line for each policy."""
    policies = [policy for policy in LEGEND if any(trial.policy == policy for trial in simulation.trials)]
    legend = line_keys((LEGEND[policy] for policy in policies), with_markers=True)
    lines = []
    for series, policy in enumerate(policies):
        trials = sorted((trial for trial in simulation.trials if trial.policy == policy), key=lambda trial: trial.load)
        lines.append(curve(legend, series, (trial.load for trial in trials), map(value, trials)))
    return Plot(
        title=title,
        legend=legend,
        traces=lines,
        x_title="load (arrivals per run time)",
        y_title=y_title,
        layout={"xaxis": {"type": "log", "tickvals": simulation.scenario.loads}, "yaxis": y_axis},
        is_small=True,
    )
