"""The command `layerplan simulate`, for a workload under each policy and for urgent arrivals on a mapping."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import layerplan
from layerplan.cli import options
from layerplan.cli.changes import changed
from layerplan.cli.output import save_and_print
from layerplan.core.errors import InputError


def simulate(
    problem: Annotated[Path, Argument(metavar="PROBLEM", help="A workload's or a mapping's YAML or JSON file.")],
    result: Annotated[
        Path | None, Argument(metavar="[RESULT]", help="The workload's schedule. Without it, one is solved first.")
    ] = None,
    changes: options.Changes = None,
    noise: Annotated[
        float | None, Option(metavar="S", help="Vary each layer's time at random: 0.1 is about 10%.  [default: 0]")
    ] = None,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="The time to simulate.  [default: 1,000 of the longest period]")
    ] = None,
    policies: Annotated[str | None, Option(metavar="A,B", help="The policies to compare.  [default: all]")] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of the noise, or of a mapping's arrivals.")] = 0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Without a RESULT: the wall time for solving.  [default: 5]")
    ] = None,
    objective: Annotated[
        str | None, Option(metavar="NAME", help="Without a RESULT: what to solve for.  [default: response]")
    ] = None,
    per_job: Annotated[bool, Option("--per-job", help="Without a RESULT: give each job its own slots.")] = False,
    loads: Annotated[
        str | None,
        Option(metavar="A,B", help="Mapping: the loads, in arrivals per run time.  [default: 0.05,0.1,0.2,0.4,0.8]"),
    ] = None,
    arrivals: Annotated[
        int | None, Option(metavar="N", help="Mapping: how many urgent tasks arrive at each load.  [default: 1000]")
    ] = None,
    run_time: Annotated[
        float | None, Option(metavar="MS", help="Mapping: how long each urgent task runs.  [default: 10]")
    ] = None,
    deadline: Annotated[
        float | None, Option(metavar="MS", help="Mapping: an urgent task's deadline.  [default: 1.5 run times]")
    ] = None,
    solve_time: Annotated[
        float | None, Option(metavar="MS", help="Mapping: charge this for each decision, and not its measured time.")
    ] = None,
    as_json: options.AsJson = False,
    output: options.SavedResult = None,
    report: options.SavedReport = None,
) -> None:
    """Compare a schedule with policies that decide at run time.

    The policies are plan, edf, priority, fifo and fastest. Given a mapping, it simulates urgent arrivals instead, under
    preempt, wait and pause.
    """
    from layerplan.core.files.output import require_writable

    loaded = changed(layerplan.load(problem), changes)
    require_writable([output, report], [*loaded.sources, *([result] if result else [])])
    shared = options.given(seed=seed, policies=_items(policies))
    timing = options.given(noise=noise, duration=duration)
    solving = options.given(time_limit=time_limit, objective=objective, per_job=per_job or None)
    scenario = options.given(
        loads=_items(loads), arrivals=arrivals, run_time=run_time, deadline=deadline, solve_time=solve_time
    )
    if isinstance(loaded, layerplan.Mapping):
        if result:
            raise InputError(f"{result}: a mapping is simulated without a result; leave it out")
        _refuse(timing | solving, "is for a workload, and this is a mapping")
        _simulate_arrivals(loaded, shared | scenario, as_json, output, report)
    else:
        _refuse(scenario, "is for a mapping's arrivals")
        _refuse(solving if result else {}, "is for solving, and the schedule is given")
        _simulate_workload(loaded, result, shared | timing, solving, as_json, output, report)


def _items(text: str | None) -> list[str] | None:
    """Split an option's list at its commas and spaces."""
    return text.replace(",", " ").split() if text else None


def _refuse(settings: dict[str, Any], why: str) -> None:
    """Raise `InputError` about the first of these options, if there is one."""
    if settings:
        option = next(iter(settings)).replace("_", "-")
        raise InputError(f"--{option} {why}; leave it out")


def _simulate_workload(
    problem: Any,
    result: Path | None,
    settings: dict[str, Any],
    solving: dict[str, Any],
    as_json: bool,
    output: Path | None,
    report: Path | None,
) -> None:
    """Simulate a workload or plan, after solving it with the `solving` options if it has no `result` and needs one."""
    from layerplan.cli.progress import count_bar
    from layerplan.cli.solving import solve_with_progress
    from layerplan.simulation.simulating import checked_settings, needs_schedule

    checked = checked_settings(problem, settings)
    schedule: Any = result
    if result is None and needs_schedule(problem, checked):
        schedule = solve_with_progress(problem, "auto", solving | {"seed": checked.seed})
    with count_bar("policies") as progress:
        simulation: layerplan.WorkloadSimulation = layerplan.simulate(problem, schedule, on_trial=progress, **settings)

    def write_report(path: Path) -> None:
        from layerplan.reports.titles import title_of

        layerplan.report_simulation(simulation, path, f"Simulation of {title_of(problem)}")

    def print_summary() -> None:
        from layerplan.reports.simulation.terminal import print_simulation

        print_simulation(simulation)

    save_and_print(
        simulation,
        output=output,
        report=report,
        as_json=as_json,
        write_report=write_report,
        print_summary=print_summary,
    )


def _simulate_arrivals(
    problem: "layerplan.Mapping", settings: dict[str, Any], as_json: bool, output: Path | None, report: Path | None
) -> None:
    """Simulate urgent arrivals on a mapping's accelerator, and save and print the outcome."""
    from rich.console import Console
    from rich.live import Live

    from layerplan.reports.mapping import arrivals as view
    from layerplan.reports.shell import write_page
    from layerplan.reports.terminal import print_table

    # The progress line is redrawn only between trials, since a spinner's thread would add to the measured solve time.
    with Live(console=Console(stderr=True, quiet=not sys.stderr.isatty()), auto_refresh=False, transient=True) as line:
        simulation = layerplan.simulate(
            problem, lambda done, total: line.update(f"trial {done + 1} of {total}", refresh=True), **settings
        )

    def print_summary() -> None:
        print(view.summary(problem, simulation))
        print_table(view.table(simulation))

    save_and_print(
        simulation,
        output=output,
        report=report,
        as_json=as_json,
        write_report=lambda path: write_page(view.page(problem, simulation), path),
        print_summary=print_summary,
    )


COMMANDS = [simulate]
