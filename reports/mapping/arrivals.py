"""A simulation of arrivals as a table, and as a page."""

from collections.abc import Callable

from layerplan.instances.mapping.problem import Mapping
from layerplan.instances.mapping.scenario import Simulation, Trial
from layerplan.reports.parts import Cell, Figure, Table, colour, counted, shown

LEGEND = {"preempt": "preempt within slack", "wait": "wait for free elements", "pause": "pause whole tasks"}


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


def page(problem: Mapping, simulation: Simulation) -> str:
    """The HTML report: the summary, the table, and each measure against the load."""
    from layerplan.reports.page import render

    figures = [
        _against_load(simulation, "Urgent deadlines met", "%", lambda trial: 100 * trial.met),
        _against_load(simulation, "Background frames lost", "%", lambda trial: 100 * trial.frame_loss),
        _against_load(
            simulation, "Response of the tasks that ran, 99th percentile", " ms", lambda trial: trial.p99_response
        ),
    ]
    title = f"Arrivals on {problem.sources[-1].name}" if problem.sources else "Arrivals"
    values = {"summary": summary(problem, simulation), "table": table(simulation), "figures": figures}
    return render("arrivals.html", title=title, plotly_url=None, **values)


def _against_load(simulation: Simulation, title: str, unit: str, value: Callable[[Trial], float | None]) -> Figure:
    lines = []
    for index, (policy, name) in enumerate(LEGEND.items()):
        if trials := sorted((x for x in simulation.trials if x.policy == policy), key=lambda trial: trial.load):
            points = {"x": [trial.load for trial in trials], "y": list(map(value, trials))}
            lines.append({"name": name, "mode": "lines+markers", "line": {"color": colour(index)}, **points})
    across = {"title": {"text": "load (arrivals per run time)"}, "type": "log", "tickvals": simulation.scenario.loads}
    return Figure(title, lines, {"height": 300, "showlegend": True, "xaxis": across, "yaxis": {"ticksuffix": unit}})
